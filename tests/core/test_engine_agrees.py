"""The engine gives what the plain reference gives, however it is batched and restarted.

For a long soak, with every array access checked:

    SOAK_SEEDS=200 NUMBA_BOUNDSCHECK=1 uv run pytest tests/core/test_engine_agrees.py
"""

import os
import random
import re
from collections import Counter
from datetime import date, datetime

import msgspec
import numpy as np
import pytest

from hullwatch.engine import Engine
from hullwatch.engine.state.layout import CLOSE_REASONS
from hullwatch.learning.board import Board
from hullwatch.rules import Rules, Weights
from tests.core.driving import feed, forecast, withdraw
from tests.core.driving import question as declaration
from tests.reference import Reference
from tests.streams import LEARNED, SHAPES, START, Shape, rules_for, stream

SEEDS = range(int(os.environ.get("SOAK_SEEDS", 3)))
CLOSE = 2e-9


def plain(value):
    """A record in the reference's terms."""
    if isinstance(value, msgspec.Struct):
        fields = msgspec.structs.asdict(value)
        fields.pop("settings", None)
        if fields.get("day", True) is None:
            del fields["day"]
        return {name: plain(field) for name, field in fields.items() if name not in LEARNED}
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, datetime):
        return value.timestamp()
    return (value - date(1970, 1, 1)).days if isinstance(value, date) else value


def assert_same(got, expected, where):
    if isinstance(expected, dict) and isinstance(got, dict):
        assert got.keys() == expected.keys(), where
        for key, value in expected.items():
            assert_same(got[key], value, (where, key))
    elif isinstance(expected, list) and isinstance(got, list):
        for i, (item, value) in enumerate(zip(got, expected, strict=False)):
            assert_same(item, value, (where, i))
        assert len(got) == len(expected), where
    elif isinstance(expected, float) and got is not None:
        scale = (
            max(abs(expected), 1) if re.search("numeric|pools|group|quantiles", str(where)) else 1
        )
        assert abs(got - expected) <= (1e-6 if "spread" in str(where) else CLOSE) * scale, where
    else:
        assert got == expected, where


def batches(events, rng):
    start = 0
    while start < len(events):
        stop = start + rng.choice([1, 1, 2, 7, 30, 150])
        yield slice(start, stop)
        start = stop


def check_batch(engine, events, verdicts):
    received = np.array([now for _, now in events])
    given = feed(engine, *(event for event, _ in events), received=received)
    results = [verdict if verdict in ("accepted", "stale") else "refused" for verdict in verdicts]
    assert [(position, reason) for position, reason, _ in given.refusals] == [
        (i, verdicts[i]) for i, result in enumerate(results) if result == "refused"
    ]
    kinds = [event.get("type", "forecast") for event, _ in events]
    assert given.counts == Counter(zip(kinds, results, strict=True))
    assert [(i, r.event_id, r.question_id, r.reason or r.result) for i, r in given.receipts] == [
        (i, event["event_id"], event.get("question_id"), verdicts[i])
        for i, (event, _) in enumerate(events)
        if "event_id" in event
    ]


def check_state(engine, reference):
    assert set(engine) == set(reference.questions)
    crowds = 0
    for name, question in reference.questions.items():
        assert_same(plain(engine.history(name)), reference.history(name), f"{name}'s history")
        expected = {
            who: {
                "forecaster_id": who,
                "probabilities": {o: float(row.shares.get(o, 0)) for o in question.outcomes},
                "weight": row.weight,
                "ts": row.ts,
                "quantiles": getattr(row, "quantiles", None),
            }
            for who, row in reference.standing(question).items()
        }
        standing = {one.forecaster_id: plain(one) for one in engine.standing(name)}
        assert_same(standing, expected, f"{name}'s standing forecasts")
        crowds += len(expected)
    census, questions = engine.census(), reference.questions.values()
    assert census.standing_forecasts == crowds
    assert census.open_alerts == sum(len(question.alerts) for question in questions)
    assert Counter(census.questions) == Counter(question.status for question in questions)


def by_question(records):
    return sorted(records, key=lambda record: record["question_id"])


def check_replay(events, verdicts, reference, every, rng):
    engine, aggregates, alerts = Engine(reference.rules, every), [], []
    for part in batches(events, rng):
        check_batch(engine, events[part], verdicts[part])
        engine.tidy()
        news = engine.take_news(latest=part.stop >= len(events))
        aggregates += news.aggregates
        alerts += news.alerts
    expected = reference.aggregates
    if every == "1d":
        expected = reference.daily + [
            reference.aggregate(name) | {"day": question.day}
            for name, question in reference.questions.items()
            if question.day is not None
        ]
    assert_same(by_question(plain(aggregates)), by_question(expected), f"every {every}")
    assert_same(by_question(plain(alerts)), by_question(reference.alerts), "alerts")
    check_state(engine, reference)


def check_restarts(events, verdicts, reference, rng):
    """Drive the engine as a worker does, and now and then start again from what it stored."""
    engine, stored, topic, alerts = Engine(reference.rules), {}, {}, []
    for part in batches(events, rng):
        engine.join(Board(), 0)
        check_batch(engine, events[part], verdicts[part])
        news = engine.take_news()
        for name in news.erased:
            topic.pop(name, None)
        topic |= {aggregate.question_id: plain(aggregate) for aggregate in news.aggregates}
        for name in engine.take_retired():
            del topic[name]
        alerts += news.alerts
        stored |= engine.take_changes()
        if rng.random() < 0.1:
            stored = engine.dump()
        if rng.random() < 0.4:
            engine = Engine.restore(stored, reference.rules)
    assert_same(topic, {name: reference.aggregate(name) for name in reference.questions}, "topic")
    assert_same(by_question(plain(alerts)), by_question(reference.alerts), "alerts")
    check_state(Engine.restore(stored, reference.rules), reference)


def check(events, rules, seed):
    reference, rng = Reference(rules), random.Random(seed)
    verdicts = [reference.apply(event, now) for event, now in events]
    check_replay(events, verdicts, reference, "event", rng)
    check_replay(events, verdicts, reference, "1d", rng)
    check_restarts(events, verdicts, reference, rng)
    return reference, verdicts


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", SEEDS)
def test_the_engine_agrees_with_the_reference(shape, seed):
    seed = f"{shape} {seed}"
    check(stream(seed, SHAPES[shape]), rules_for(seed, SHAPES[shape]), seed)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_they_agree_on_crowds_that_outgrow_their_tables_many_times(seed):
    width, events = [(3, 2500), (40, 1000), (2, 4000), (200, 400)][seed // 3 % 4]
    shape = Shape(events, 1, events // 2, (width,), administration=0.004, erasures=0.0005)
    reference = Reference(Rules(min_crowd=10**6, alert_kinds=()), watching=False)
    events = stream(seed, shape)
    verdicts = [reference.apply(event, now) for event, now in events]
    check_restarts(events, verdicts, reference, random.Random(seed))


def test_they_agree_on_every_verdict_and_every_way_for_an_alert_to_close():
    reasons, verdicts = set(), set()
    for seed in range(6):
        reference, some = check(stream(seed, SHAPES["lifecycle"]), Rules(min_crowd=3), seed)
        reasons |= {alert["reason"] for alert in reference.alerts}
        verdicts |= set(some)
    assert reasons == {None, *CLOSE_REASONS} - {"withheld", "retired", "disabled", "removed"}
    assert verdicts == {
        *("accepted", "stale", "too_late", "invalid_estimate"),
        *("unknown_question", "unknown_outcome", "outcomes_conflict"),
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_they_agree_on_crowds_that_change_their_minds(seed):
    rng, events, now = random.Random(seed), [], START
    names = ["a", "b", "c"][: 2 + seed % 2]
    for i in range(300):
        now += rng.choice([60, 5000, 90_000])
        shares = [rng.random() + 3 * (j == i // 50 % len(names)) for j in range(len(names))]
        said = {name: share / sum(shares) for name, share in zip(names, shares, strict=True)}
        who, weight = f"f{rng.randrange(25)}", rng.choice([1, 1, 50])
        event = forecast(who, probabilities=said, weight=weight, expires_at=now + 3_000_000)
        events.append((withdraw(who) if i and rng.random() < 0.05 else event, now))
        if i == 170:
            events.append((declaration(["new", *names[::-1]]), now))
    reference, _ = check(events, Rules(weights=Weights(forecasters={"f0": 0})), seed)
    endings = {(alert["kind"], alert["reason"]) for alert in reference.alerts}
    assert endings >= {("shift", None), ("shift", "settled"), ("move", None), ("move", "settled")}


def test_they_agree_across_restarts_while_pages_are_cleaned_and_reused():
    rng, reference = random.Random(0), Reference(Rules(alert_kinds=()), watching=False)
    engine, stored, freed, reused = Engine(), {}, set(), set()
    for step in range(60):
        # Each batch leaves one row that is never revised, so cleaning has to move it.
        names = [f"once{step}", *rng.choices("abc", k=40)]
        events = [
            forecast(who, probabilities=rng.sample([0.5, 0.3, 0.2, *[0] * 9], 12), ts=START + step)
            for who in names
        ]
        verdicts = [reference.apply(event, START) for event in events]
        check_batch(engine, [(event, START) for event in events], verdicts)
        changes = engine.take_changes()
        pages = {key: len(value) > 16 for key, value in changes.items() if key.startswith(b"2p")}
        reused |= {key for key, filled in pages.items() if filled} & freed
        freed |= {key for key, filled in pages.items() if not filled}
        stored |= changes
        if step % 7 == 0:
            engine = Engine.restore(stored)
    assert reused
    restored = Engine.restore(stored)
    assert_same(plain(restored.history("q")), reference.history("q"), "history")
    assert len(restored.standing("q")) == 63
