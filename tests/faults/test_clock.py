"""Deadlines pass by the wall clock, once, and as a replay of the recorded events has them."""

import json
import subprocess
import time
from collections import Counter
from datetime import datetime

import pytest

from hullwatch import times
from hullwatch.ingest.batches import decode
from hullwatch.rules import Rules
from hullwatch_worker.kafka.outgoing import RETIRED_HEADER
from tests.faults.rig import ENDLESS_BACKFILL, STEADY
from tests.faults.traps import SPRUNG, Trap
from tests.stack import HULLWATCH, assert_same, replayed, wait_until
from tests.streams import Shape, log_lines

pytestmark = pytest.mark.slow


@pytest.fixture
def rig(new_rig):
    rig = new_rig()
    rig.ticking = True
    return rig


def event(**fields):
    return json.dumps(fields).encode()


def forecast(question, forecaster, **fields):
    return event(question_id=question, forecaster_id=forecaster, probability=0.6, **fields)


def declaration(question, **fields):
    return event(type="question", question_id=question, outcomes=["no", "yes"], **fields)


def command(rig, *arguments, **options):
    done = subprocess.run([*HULLWATCH, *arguments], env=rig.env, capture_output=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def wait_closed(rig, count):
    wait_until(lambda: sum("closed" in a for a in rig.aggregates().values()) == count, "closings")


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def assert_equals_tail(rig, rules=None):
    rig.wait_drained()
    rig.assert_publishes(command(rig, "tail", "events", "--all"), rules)


def test_an_ensemble_gets_one_closed_aggregate_a_question_with_or_without_a_member(
    rig, record_property
):
    rules = Rules(close_at_crowd=12, close_after="2s")
    rig.worker(constants=STEADY, close_at_crowd=12, close_after="2s").wait_ready()
    rig.send(forecast(f"all-{q}", f) for q in range(20) for f in range(12))
    rig.send(forecast(f"short-{q}", f) for q in range(20) for f in range(11))
    wait_closed(rig, 40)
    closed = [r for r in rig.read("aggregates") if "closed" in json.loads(r.value())]
    assert Counter(json.loads(r.value())["forecasters"] for r in closed) == {12: 20, 11: 20}
    delays = [r.timestamp()[1] / 1000 - seconds(json.loads(r.value())["ts"]) for r in closed]
    record_property("seconds from a deadline to its record, at most", round(max(delays), 2))

    rig.send([event(type="resolve", question_id="short-0", outcome="yes")])
    assert_equals_tail(rig, rules)
    assert rig.aggregates()["short-0"]["status"] == "resolved"
    assert len(rig.ticks()) == 20


@pytest.mark.parametrize("partitioner", ["murmur2_random", "consistent_random"])
def test_deadlines_pass_once_and_in_order_through_kills_and_an_outage(rig, partitioner):
    """With the second partitioner, most events enter away from their home."""
    producer, count = rig.producer(partitioner=partitioner), 0

    def ask():
        nonlocal count
        now, count = time.time(), count + 1
        lines = [declaration(count, closes_at=now + 2, reveal_at=now + 0.5, ts=now)]
        lines += [forecast(count, f, expires_at=now + 0.3 * f, ts=now) for f in range(1, 9)]
        rig.send(lines, producer=producer)
        time.sleep(0.1)

    for step in "sent", "committed":
        victim = rig.worker(Trap(step, "kill", passes=20))
        while SPRUNG not in victim.output():
            assert victim.poll() is None or SPRUNG in victim.output(), victim.output()
            ask()
    ask()
    time.sleep(2.5)  # every deadline is missed
    rig.worker(), rig.worker()
    wait_closed(rig, count)
    assert_equals_tail(rig)
    assert {(a["forecasters"], "embargoed" in a) for a in rig.aggregates().values()} == {(2, False)}
    closings = Counter(r.key() for r in rig.read("aggregates") if "closed" in json.loads(r.value()))
    assert set(closings.values()) == {1}
    assert len(rig.alerts()) > count / 2  # each opens as its embargo ends


def test_a_backfill_equals_its_replay_and_holds_no_live_deadline_back(rig):
    shape = Shape(events=1500, questions=40, administration=0.15, timed=0.3, erasures=0)
    lines = log_lines("backfill", shape)
    assert any(b'"tick"' in line and b"question_id" not in line for line in lines)
    worker = rig.worker(constants=STEADY | ENDLESS_BACKFILL).wait_ready()
    command(rig, "send", "-", input=b"\n".join(usable := accepted_on_sight(lines[:700])))
    rig.send([declaration("live", closes_at=time.time() + 0.5)])
    wait_until(lambda: rig.aggregates().get("live", {}).get("closed"), "the live deadline")
    command(rig, "send", "-", input=b"\n".join(rest := accepted_on_sight(lines[700:])))
    rig.wait_drained()
    assert [json.loads(tick.value())["question_id"] for tick in rig.ticks()] == ["live"]

    worker.stop()
    rig.worker(constants=STEADY)
    rig.wait_for_ticks(usable + rest)
    assert len(rig.ticks()) > 1
    aggregates, alerts, _ = replayed(usable + rest, until=times.now())
    assert_same({q: a for q, a in rig.aggregates().items() if q != "live"}, aggregates)
    assert_same(rig.alerts(), alerts)
    assert_equals_tail(rig)


def accepted_on_sight(lines):
    unusable = decode(lines).unusable()
    return [line for i, line in enumerate(lines) if i not in unusable]


def test_a_producers_tick_for_all_reaches_every_home(rig):
    rig.worker(constants=STEADY | ENDLESS_BACKFILL)
    rig.send(declaration(q, closes_at=5, ts=1) for q in range(20))
    rig.wait_drained()
    rig.send([event(type="tick", ts=6)])
    wait_closed(rig, 20)
    assert not rig.ticks()


def test_a_retired_question_leaves_a_tombstone_that_tells_it_from_an_erased_one(rig):
    rig.worker(constants=STEADY, retire_after="1s").wait_ready()
    rig.send([forecast("old", "f"), forecast("secret", "f")])
    rig.send([event(type="resolve", question_id="old", outcome="yes")])
    rig.send([event(type="erase", question_id="secret")])
    wait_until(lambda: any(r.headers() for r in rig.read("aggregates")), "the retirement")
    *_, last, tombstone = (r for r in rig.read("aggregates") if r.key() == b"old")
    assert json.loads(last.value())["status"] == "resolved"
    assert (tombstone.value(), tombstone.headers()[0][0]) == (None, RETIRED_HEADER)
    printed = list(map(json.loads, command(rig, "tail", "aggregates", "--all")))
    assert {"question_id": "old", "retired": True} in printed
    assert {"question_id": "secret", "erased": True} in printed
