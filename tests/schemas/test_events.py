"""The event schema and the engine agree, on every field of every event set to many values."""

import json

import pytest

from hullwatch.events import TYPES
from tests.schemas.validators import published, validator
from tests.stack import replayed

IDS = {"question_id": "q", "forecaster_id": "ana"}
QUESTION = {"type": "question", "question_id": "q", "outcomes": ["yes", "no"]}
NUMBER = {"type": "question", "question_id": "n", "numeric": {"unit": "beds"}}
ON_NUMBER = IDS | {"question_id": "n"}
EVENTS = [
    QUESTION,
    IDS | {"probabilities": [0.7, 0.3]},
    IDS | {"type": "forecast", "probability": 0.7},
    IDS | {"choice": "yes"},
    IDS | {"ranking": ["no", "yes"]},
    IDS | {"type": "withdraw"},
    {"type": "resolve", "question_id": "q", "outcome": "yes"},
    {"type": "reopen", "question_id": "q"},
    {"type": "erase", "forecaster_id": "ana"},
    {"type": "erase", "question_id": "q"},
    {"type": "forecaster", "forecaster_id": "ana", "factor": 0},
    {"type": "tick"},
    NUMBER,
    ON_NUMBER | {"quantiles": {"0.1": 1, "0.9": 2}},
    {"type": "resolve", "question_id": "n", "value": 3},
]
TIMES = ["2026-03-01T09:00:00Z", "2026-03-01 09:00:00.25", "2026-03-01t09:00:00+0100", "2026-03-01"]
TIMES += [
    "2026-13-01T09:00:00Z",
    "2026-03-01T09:00Z",
    "1772355600",
    1772355600123,
    10**15,
    -(10**11),
]
VALUES = [None, True, "", "yes", "by_date", "é" * 256, "é" * 257, "x" * 4097, *TIMES, *TYPES]
VALUES += [0, 1, -1, 0.5, 70, 10**6 + 1, [], {}, [1], ["yes", "no"], ["yes", "yes"], ["yes", ""]]
VALUES += [[0.25, 0.75], [70, 30], [1.01, 0], [-0.01, 1], ["0.5", "0.5"], [None, 1], [True, False]]
VALUES += [{"yes": 1}, {"yes": 70, "no": 30}, {"": 1}, {"yes": None}, list(range(257))]
# Apart from the others, since to JSON Schema 1e101 is an integer, and so a name.
AMOUNTS = {
    "value": [1e101],
    "thresholds": [[1e101]],
    "quantiles": [{"0.5": 2}, {"5e-1": 2}, {"0.5": 1e101}, {"50": 2}],
    "numeric": [{"min": 1e101}, {"scale": "cubic"}, {"unit": "x" * 257}],
}
# Refusals that depend on the question or the clock, and not on the event's form.
CIRCUMSTANTIAL = {"unknown_question", "unknown_outcome", "outcomes_conflict", "future", "too_late"}


def variations(event):
    """A field that the event lacks is tried in full only on the first event of its type."""
    schema, kind = published("event")["$defs"], event.get("type", "forecast")
    fields = {"extra"}.union(*(struct["properties"] for struct in schema.values()))
    is_first = event is next(one for one in EVENTS if one.get("type", "forecast") == kind)
    yield event
    for field in sorted(fields):
        if field in event:
            yield {name: value for name, value in event.items() if name != field}
        own = field in TYPES[kind].__struct_fields__ or field == "type"
        values = VALUES + AMOUNTS.get(field, []) if own and (is_first or field in event) else [[]]
        yield from (event | {field: value} for value in values)


def refusal(event):
    lines = [json.dumps(one).encode() for one in (QUESTION, NUMBER, event)]
    return next((reason for _, reason in replayed(lines)[2]), None)


@pytest.mark.parametrize("event", EVENTS, ids=lambda event: "-".join(event))
def test_the_schema_takes_what_the_engine_takes_and_refuses_what_it_finds_malformed(event):
    schema, disagreements = validator(published("event")), []
    assert schema.is_valid(event)
    assert refusal(event) is None
    for varied in variations(event):
        reason = refusal(varied)
        if reason not in CIRCUMSTANTIAL and schema.is_valid(varied) != (reason is None):
            disagreements.append((reason, json.dumps(varied)[:200]))
    assert not disagreements


@pytest.mark.parametrize(
    ("estimate", "valid"),
    [
        ({"cdf": {"x": [1, 2], "p": [0, 1]}}, True),
        ({"cdf": {"x": [1, 2], "p": [0, 100]}}, False),
        ({"cdf": {"x": [1], "p": [1]}}, False),
        ({"bins": {"edges": [None, 1, 2], "p": [30, 70]}}, True),
        ({"bins": {"edges": [1, 2], "p": [-1]}}, False),
        ({"samples": [4e46]}, True),
        ({"samples": []}, False),
        ({"value": -1e100}, True),
        ({"value": -1e101}, False),
    ],
)
def test_they_agree_on_the_other_numeric_estimates(estimate, valid):
    event = ON_NUMBER | estimate
    assert validator(published("event")).is_valid(event) == (refusal(event) is None) == valid


@pytest.mark.parametrize("value", [[], "text", 1, None, {}, [EVENTS[1]]])
def test_neither_takes_what_is_not_an_event(value):
    assert refusal(value)
    assert not validator(published("event")).is_valid(value)
