"""Closing, expiry, embargo and retirement. `test_engine_agrees` mixes them with all else."""

import json
import random
import struct

import pytest

from hullwatch.engine import Engine, Histories
from hullwatch.engine.state import tombstones
from hullwatch.learning.board import Board
from hullwatch.replays import replay
from hullwatch.rules import Rules
from hullwatch.times import NEVER, SECOND
from tests.core.driving import DAY, erase, fed, feed, forecast, latest, question, resolve
from tests.learning.crowds import posted, sums
from tests.streams import START

HOUR = 3600


def tick(ts, **fields):
    return {"type": "tick", "ts": ts} | fields


def crowd(name="q", ts=START, said=(0.6, 0.7, 0.7, 0.7, 0.8)):
    return [forecast(f"f{i}", p, question_id=name, ts=ts) for i, p in enumerate(said)]


def test_missed_deadlines_take_effect_in_order_as_at_their_own_times():
    engine = fed(
        question(closes_at=START + 30, reveal_at=START + 20),
        forecast("ana", 0.2, expires_at=START + 10),
        forecast("bo", 0.8, expires_at=START + 30),  # at the close, and so never
        every="event",
    )
    engine.take_news()
    assert engine.due((START + 9) * SECOND, 9) == []
    assert engine.due((START + 99) * SECOND, 9) == [("q", (START + 10) * SECOND)]
    feed(engine, tick(START + 99), tick(START + 100, question_id="q"), tick(0, question_id="none"))
    assert [
        (a.version, a.ts.timestamp() - START, a.forecasters, a.average, a.closed, a.status)
        for a in engine.take_news().aggregates
    ] == [
        (4, 10, 1, None, False, "open"),
        (5, 20, 1, [0.8, 0.2], False, "open"),
        (6, 30, 1, [0.8, 0.2], True, "open"),
    ]
    assert engine.due(NEVER - 1, 9) == []
    assert engine.earliest_due == NEVER


@pytest.mark.parametrize(("known", "forecasters"), [(5, 2), (10, 2), (11, 1)])
def test_a_backdated_resolution_uses_who_stood_at_the_cutoff(known, forecasters):
    engine = fed(forecast("ana", 0.2, expires_at=START + 10), forecast("bo", 0.8), tick(START + 99))
    feed(engine, resolve(ts=START + known))
    assert latest(engine).forecasters == forecasters


@pytest.mark.parametrize("rules", [Rules(), Rules(expire_after="2h")])
@pytest.mark.parametrize(("hours_back", "stands"), [(3, 68), (9, 47), (30, 34), (60, 10)])
def test_nobody_vanishes_by_updating_often(rules, hours_back, stands):
    midnight = START - START % DAY
    engine = fed(
        *(forecast("bot", h / 100, ts=midnight + h * HOUR) for h in range(72)), rules=rules
    )
    engine = Engine.restore(engine.take_changes(), rules)
    feed(engine, resolve(ts=midnight + (71 - hours_back) * HOUR))
    assert latest(engine).average[0] == stands / 100


def test_an_ensemble_gets_one_closed_aggregate_a_question():
    engine = Engine(Rules(close_at_crowd=12, close_after="2s"))
    engine.join(Board(), 0)
    for name, models in ("all", 12), ("one down", 11):
        feed(engine, *crowd(name, said=[0.7] * models))
    feed(engine, *(resolve(question_id=name, ts=START + 5) for name in engine))
    aggregates = engine.take_news().aggregates
    assert [(a.question_id, a.forecasters, a.ts.timestamp()) for a in aggregates if a.closed] == [
        ("all", 12, START),
        ("one down", 11, START + 2),
    ]
    assert [a.scores.days for a in aggregates if a.status == "resolved"] == [1, 1]


def test_an_embargo_hides_numbers_alerts_history_scores_and_lessons_until_it_ends():
    events = *crowd(), *crowd(ts=START + DAY), resolve(ts=START + 2 * DAY)
    engine = fed(question(reveal_at=START + 3 * DAY), *events, every="event")
    _, aggregates, alerts = engine.take_news()
    assert all(a.withheld and a.embargoed for a in aggregates)
    assert {(a.average, a.spread, a.hull, a.scores) for a in aggregates} == {(None,) * 4}
    assert {day.average for day in engine.history("q")} == {None}
    assert (alerts, engine.leaderboard(), sums(posted(engine))) == ([], [], sums(posted()))
    feed(engine, tick(START + 3 * DAY))
    open_all_along = fed(question(), *events)
    assert latest(engine).scores == latest(open_all_along).scores
    assert engine.leaderboard() == open_all_along.leaderboard() != []


def ensemble(first, count):
    for q in range(first, first + count):
        rng = random.Random(q)
        yield from crowd(f"q{q}", START + q, [rng.random() for _ in range(6)])
        yield resolve(rng.choice(["yes", "no"]), question_id=f"q{q}", ts=START + q + 1)
        if q % 20 == 0:
            yield tick(START + q)


def test_retiring_changes_nothing_that_is_learned_and_a_resent_log_teaches_nothing():
    rules, events = Rules(retire_after=10), list(ensemble(0, 200))
    keeping, retiring, stored = fed(*events), Engine(rules), {}
    for start in range(0, len(events), 100):
        feed(retiring, *events[start : start + 100])
        stored |= retiring.take_changes()
        retiring = Engine.restore(stored, rules)
    assert len(retiring) < 40
    assert sums(posted(Engine.restore(stored, rules))) == sums(posted(keeping))

    verdicts = feed(
        retiring, *events[:700], forecast(question_id="q1", probability=1, ts=START + 999)
    )
    assert verdicts.counts["forecast", "accepted"] == verdicts.counts["resolve", "accepted"] == 0
    assert [refusal.reason for refusal in verdicts.refusals] == ["retired"]
    assert retiring.leaderboard() == keeping.leaderboard()

    feed(retiring, erase(forecaster_id="f0", ts=START + 999))
    stored |= retiring.take_changes()
    assert not any(b"\xa2f0" in value for key, value in stored.items() if key.startswith(b"2f"))
    for engine in retiring, Engine.restore(stored, rules):
        assert sorted(row.forecaster_id for row in engine.leaderboard()) == [
            f"f{i}" for i in range(1, 6)
        ]


def test_state_stays_flat_as_questions_retire_and_are_erased(monkeypatch):
    monkeypatch.setattr(tombstones, "MOST_REMEMBERED", 200)
    monkeypatch.setattr(tombstones, "FORGOTTEN_AT_ONCE", 10)
    monkeypatch.setattr(tombstones, "block_of", lambda hashed: hashed[0] % 8 if hashed else 0)
    engine, stored, histories, sizes = Engine(Rules(retire_after=300)), {}, Histories(), []
    for first in range(0, 12_000, 100):
        gone = [erase(question_id=f"q{first + n}", ts=START + first + 99) for n in range(30)]
        assert not feed(engine, *ensemble(first, 100), *gone).refusals
        engine.take_news()
        stored |= (changes := engine.take_changes())
        for key, value in changes.items():
            histories.take(key, value)
        sizes.append(
            (engine.census().size, sum(map(len, stored.values())), len(histories._digests))
        )
    for early, late in zip(
        *(map(max, zip(*s, strict=True)) for s in (sizes[10:30], sizes[-20:])), strict=True
    ):
        assert late <= 1.1 * early
    refusals = feed(engine, *ensemble(0, 50)).refusals  # long forgotten
    assert [refusal.reason for refusal in refusals] == ["too_old"] * 350


def test_replay_ends_with_a_tick_and_still_gives_a_retired_questions_last_aggregate(tmp_path):
    events = [question(closes_at=START + 10, ts=START), question(question_id="r", ts=START + 10)]
    (log := tmp_path / "log").write_text("not an event\n" + "\n".join(map(json.dumps, events)))
    assert replay(log).aggregates[0].closed
    assert not replay(log, until=START + 9).aggregates[0].closed
    retired = replay(log, rules=Rules(retire_after="1d"), until=START + 2 * DAY).aggregates
    assert [(a.question_id, a.closed) for a in retired] == [("q", True), ("r", False)]


@pytest.mark.parametrize("given", [0, -1, "soon", "2 hours", "1e9d", float("nan")])
def test_a_duration_that_is_none_is_refused_by_name(given):
    with pytest.raises(ValueError, match='close_after must be seconds, or text such as "90s"'):
        Rules(close_after=given)
    assert Rules(close_after="90").fingerprint == Rules(close_after="1.5m").fingerprint


@pytest.mark.parametrize("later", [2, 12])
def test_an_expiry_is_remembered_however_often_they_forecast_after_it(later):
    again = [forecast("ana", 0.9, ts=START + 5000 + n) for n in range(later)]
    first, brief = forecast("ana", 0.1), forecast("ana", 0.2, ts=START + 1, expires_at=START + 9)
    assert latest(fed(first, brief, *again, resolve(ts=START + 4000))).forecasters == 0


@pytest.mark.parametrize("between", [{"expires_at": START}, {"type": "withdraw"}])
def test_coming_and_going_all_day_keeps_few_rows(between):
    def stored(times):
        stamps = range(START + 3 * DAY, START + 3 * DAY + times)  # past the days with finer steps
        pairs = [(forecast("ana", 0.5, ts=ts), between | {"ts": ts}) for ts in stamps]
        engine = fed(forecast("bo", 0.5), *(e for one, other in pairs for e in (one, one | other)))
        return Engine.restore(engine.dump())._context.memory.pages["live"].sum()

    assert stored(50) == stored(500)


@pytest.mark.parametrize("ids", [{"forecaster_id": "ana"}, {"question_id": "q"}])
def test_an_erasure_reaches_the_rows_of_a_retired_question(ids):
    others = [
        forecast(n, 0.5, question_id="other") for n in range(50)
    ]  # which keep the page in use
    engine = fed(forecast("ana", 0.123456789), *others, resolve(), rules=Rules(retire_after=1))
    feed(engine, tick(START + 5))
    stored, secret = engine.take_changes(), struct.pack("<d", 0.123456789)
    assert any(secret in value for value in stored.values())
    feed(engine, erase(**ids, ts=START + 6))
    assert not any(secret in value for value in (stored | engine.take_changes()).values())


def test_an_erased_forecast_is_not_kept_as_the_base_of_a_move():
    engine = fed(forecast("ana", 0.123456789), rules=Rules(min_crowd=1, alert_kinds=("move",)))
    stored = engine.take_changes()
    feed(engine, erase(forecaster_id="ana"), forecast("bo", 0.9, ts=START + 1))
    assert [alert for alert in engine.take_news().alerts if alert.kind == "move"] == []
    secret = struct.pack("<d", 0.123456789)
    assert not any(secret in value for value in (stored | engine.take_changes()).values())


@pytest.mark.parametrize("afterwards", [[], [forecast("bo", 0.2, ts=START + 3)]])
def test_a_closing_does_not_bring_back_a_question_erased_in_the_same_commit(afterwards):
    engine = Engine(Rules(close_at_crowd=1))
    engine.join(Board(), 0)
    feed(engine, forecast("ana", 0.9), erase(question_id="q", ts=START + 2), *afterwards)
    erased, aggregates, _ = engine.take_news()
    assert (erased, [a.average[0] for a in aggregates]) == (["q"], [0.2] * len(afterwards))
