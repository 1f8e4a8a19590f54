"""Real workers learn from each other."""

import asyncio
import json

import pytest

from hullwatch.crowds import mixed_crowd
from hullwatch.learning import findings
from hullwatch.rules import Rules
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.lessons import Follower
from tests.core.driving import DAY, erase, question, resolve
from tests.learning.crowds import asked, in_turn
from tests.stack import engine_after, wait_until
from tests.streams import START

PROBES = [f"probe{n}" for n in range(16)]  # some on every partition


def lines(events, ts=START):
    return [json.dumps(event | {"ts": ts}).encode() for event in events]


def followed(stack):
    async def follow():
        settings = Settings(kafka=stack.kafka.address, namespace=stack.namespace)
        async with Follower(settings) as follower:
            return follower.board.leaderboard(), follower.regime(), follower.track_record()

    return asyncio.run(follow())


def test_two_workers_agree_and_a_successor_starts_with_all_that_was_learned(stack):
    def probe(prefix):
        said = {f"f{n}": 0.3 + n / 20 for n in range(10)}
        stack.send(lines([event for name in PROBES for event in asked(prefix + name, said)]))
        stack.wait_drained()
        aggregates = stack.aggregates()
        return {tuple(aggregates[prefix + name]["consensus"]) for name in PROBES}

    workers = stack.worker(), stack.worker()
    wait_until(
        lambda: [worker.metric("partitions", state="serving") for worker in workers] == [2, 2],
        "the workers to share the partitions",
        timeout=180,
    )
    (cold,) = probe("cold-")
    sent = lines(in_turn(mixed_crowd(120, 10)))
    stack.send(sent)
    for worker in workers:
        wait_until(lambda w=worker: w.metric("learned_questions") == 120, "every lesson")
    (taught,) = probe("taught-")
    assert abs(taught[0] - cold[0]) > 0.02

    engine = engine_after(sent)
    assert followed(stack) == (engine.leaderboard(), engine.regime(), engine.track_record())
    briers = findings.briers(stack.board().totals)
    scores = [a["scores"] for a in stack.aggregates().values() if "scores" in a]
    for worker in workers:
        assert worker.metric("regime", verdict=engine.regime().verdict) == 1
        assert worker.metric("regime_exponent", figure="low") == engine.regime().low
        for pool, brier in briers.items():
            published = sum(score[pool]["final"]["brier"] for score in scores) / 120
            assert worker.metric("brier_score", pool=pool) == brier
            assert brier == pytest.approx(published, abs=1e-6)

    assert [worker.stop() for worker in workers] == [0, 0]
    stack.worker().wait_ready()
    assert probe("again-") == {taught}

    stack.send(erasure := lines([erase(forecaster_id="f3")], START + 1))
    stack.wait_drained()
    latest = {record.key(): record.value() for record in stack.read("lessons")}
    assert not any(b"\xa2f3" in value for value in latest.values())
    assert followed(stack)[0] == engine_after(sent + erasure).leaderboard()


@pytest.mark.slow
def test_scores_reach_their_topic_and_the_leaderboards_of_all_partitions(stack):
    def published():
        latest = {record.key(): record.value() for record in stack.read("scores")}
        return {key: value for key, value in latest.items() if value}

    def send(events, ts):
        stack.send(some := lines(events, ts))
        stack.wait_drained()
        sent.extend(some)

    def assert_as_one_engine():
        engine, board = engine_after(sent, Rules(publish_scores=True)), stack.board()
        assert published() == engine.take_scores() != {}
        for tag in None, "t0", "t1":
            assert board.leaderboard(tag) == engine.leaderboard(tag) != []
        assert board.forecaster("f0") == engine.forecaster("f0") is not None

    sent, worker = [], stack.worker().wait_ready()
    send([question(question_id=name, tags=[f"t{n % 2}"]) for n, name in enumerate(PROBES)], START)
    send([event for name in PROBES for event in asked(name, [0.2, 0.6, 0.7, 0.9])], START)
    send([resolve(question_id=name) for name in PROBES], START + 3 * DAY)
    assert worker.stop() == 0

    worker = stack.worker(publish_scores=True).wait_ready()
    wait_until(lambda: len(published()) == 4 * len(PROBES), "the scores that were there")
    assert_as_one_engine()
    assert worker.stop() == 0

    stack.worker(publish_scores=True).wait_ready()
    changes = [
        resolve("no", question_id=PROBES[0]),
        resolve(None, question_id=PROBES[1]),
        question(question_id=PROBES[2], tags=["t1"]),
        erase(forecaster_id="f3"),
    ]
    send(changes, START + 4 * DAY)
    assert_as_one_engine()
    assert len(published()) == 3 * (len(PROBES) - 1)
