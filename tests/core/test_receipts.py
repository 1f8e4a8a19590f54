"""Each event with an `event_id` gets one receipt, whatever becomes of it."""

import json
import random

import pytest

from hullwatch.engine import Engine
from hullwatch.records import Receipt
from tests.core.driving import erase, factor, fed, feed, forecast, question, resolve, withdraw
from tests.streams import SHAPES, START, rules_for, stream


def receipts(engine, *events):
    return [receipt for _, receipt in feed(engine, *events).receipts]


def test_a_receipt_gives_the_result_and_the_version_that_its_event_left():
    events = [
        (question(), "q", "accepted", 1),
        (forecast("ana", 0.7), "q", "accepted", 2),
        (forecast("ana", 0.1, ts=START - 1), "q", "stale", 2),
        (forecast("bo", 70), "q", "refused", 2),
        (withdraw(question_id="other"), "other", "refused", None),
        ({"type": "tick", "question_id": "q"}, "q", "accepted", 2),
        ({"type": "tick"}, None, "accepted", None),
        (factor("ana", 0.5), None, "accepted", None),
        (resolve(), "q", "accepted", 4),
        (erase(question_id="q", forecaster_id="ana"), "q", "accepted", 5),
        (erase(question_id="q"), "q", "accepted", None),
        (forecast("ana", 0.7), "q", "stale", None),
    ]
    given = receipts(Engine(), *(event | {"event_id": i} for i, (event, *_) in enumerate(events)))
    assert [(r.event_id, r.question_id, r.result, r.version) for r in given] == [
        (str(i), *expected) for i, (_, *expected) in enumerate(events)
    ]
    assert (given[3].reason, given[2].reason) == ("invalid_estimate", None)
    assert "percentage" in given[3].detail


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"type": "bet"}, "unknown_type"),
        ({"probability": "likely"}, "invalid_field"),
        ({"probability": float("nan")}, "malformed"),
        ({"probability": 1, "ts": 1e300}, "invalid_field"),
        ({"probability": 1, "note": "x" * 200_000}, "too_large"),
    ],
)
def test_an_event_that_is_refused_on_sight_has_one_too(fields, reason):
    plain = forecast("bo", 1)
    verdicts = feed(Engine(), plain, forecast(event_id="é", **fields), plain | {"event_id": 7})
    assert verdicts.receipts == [
        (1, Receipt("é", "q", "refused", None, reason, verdicts.refusals[0].detail)),
        (2, Receipt("7", "q", "accepted", 2)),
    ]


def test_there_is_none_without_an_id_that_can_be_a_key():
    events = [forecast("ana", 1, event_id=name) for name in (None, "", 1.5, "x" * 257, "\ud800")]
    assert receipts(Engine(), *events, b'{"event_id": "e", ', b'["event_id"]') == []


def test_a_retry_leaves_the_same_standing_forecast():
    event = forecast("ana", 0.7, weight=2, event_id="e", ts=START)
    engine = fed(event)
    once = engine.standing("q")
    assert receipts(engine, event)[0].result == "accepted"
    assert engine.standing("q") == once
    feed(engine, forecast("ana", 0.2, ts=START + 1))
    assert receipts(engine, event)[0].result == "stale"


@pytest.mark.parametrize("seed", range(3))
def test_receipts_are_the_same_however_events_are_batched(seed):
    shape, rng = SHAPES["timed platform"], random.Random(seed)
    lines = [
        json.dumps({"ts": now} | event | {"event_id": i}).encode()
        for i, (event, now) in enumerate(stream(seed, shape))
    ]
    whole, engine = receipts(Engine(rules_for(seed, shape)), *lines), Engine(rules_for(seed, shape))
    parts = []
    while len(parts) < len(lines):
        parts += receipts(engine, *lines[len(parts) :][: rng.choice([1, 1, 9])])
    assert parts == whole
