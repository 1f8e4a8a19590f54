"""What is refused, in what words, and that a refusal leaves nothing behind."""

import json
import os
import pickle
import time

import msgspec
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hullwatch.engine import Engine
from hullwatch.events import REASONS, RefusalError
from hullwatch.ingest.batches import decode
from hullwatch.times import NEVER, SECOND
from hullwatch_worker.kafka.routing import give_times
from tests.core.driving import erase, fed, feed, forecast, latest, question, resolve, withdraw
from tests.streams import START, log_lines

LARGEST_RECORD = 400_000
FUZZ = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 300)),
    suppress_health_check=list(HealthCheck),
)


def scene():
    return fed(
        question(closes_at=START + 100),
        forecast("ana", 0.7),
        question(["a", "b", "c"], question_id="three"),
        resolve("a", question_id="three", ts=START - 100),
        forecast(question_id="listed", probabilities=[0.5, 0.5]),
        forecast(question_id="named", probabilities={"x": 0.5, "y": 0.5}),
        number(numeric={"min": 0, "max": 100}, thresholds=[50]),
        forecast(question_id="beds", value=0),
    )


def number(**fields):
    return {"type": "question", "question_id": "beds"} | fields


def guess(**fields):
    return new(question_id="beds", **fields)


def new(**fields):
    return forecast("newcomer", **fields)


def padded(size):
    event = json.dumps(new(probability=0.5, note="")).encode()
    return event[:-2] + b"x" * (size - len(event)) + event[-2:]


def nested(depth):
    inside = b"[" * (depth - 1) + b"]" * (depth - 1)
    return json.dumps(new(probability=0.5, note=0)).encode().replace(b"0}", inside + b"}")


def names(count):
    return [f"o{j}" for j in range(count)]


def uniform(count):
    return new(question_id="fresh", probabilities=[1 / count] * count)


REFUSALS = [
    (b"", "malformed", "it is empty"),
    (b"yes, 70%", "malformed", "not a JSON object"),
    (b"[1, 2]", "malformed", "got `array`"),
    (b'{"question_id": "q"', "malformed", "truncated"),
    (b'{"question_id": "caf\xe9"}', "malformed", "not UTF-8"),
    (b'{"probability": NaN}', "malformed", "it holds NaN"),
    (b'{"question_id": "\\ud800 alone"}', "malformed", "escape"),
    (json.dumps(new(probability=0.5)).encode("utf-16"), "malformed", "not UTF-8"),
    (json.dumps(new(probability=0.5)).encode("utf-16-le"), "malformed", "not UTF-8"),
    ({"type": "bet"}, "unknown_type", "`type` must be one of forecast, question"),
    ({"type": 5}, "invalid_field", "`type`: expected `str | null`, got `int`"),
    ({"forecaster_id": "x", "probability": 1}, "invalid_field", "`question_id` is missing"),
    ({"question_id": "q", "probability": 1}, "invalid_field", "`forecaster_id` is missing"),
    (forecast(1.5, 0.5), "invalid_field", "`forecaster_id`: expected `int | str`, got `float`"),
    (b'{"question_id": ' + b"9" * 5000 + b"}", "invalid_field", "`question_id`: "),
    (withdraw(""), "invalid_field", "`forecaster_id` is missing or empty"),
    (new(probability="0.5"), "invalid_field", "`probability`: expected `float | null`"),
    (b'{"probability": 1e999}', "invalid_field", "`probability`: number out of range"),
    (new(probabilities=[0.5, None]), "invalid_field", "`probabilities[1]` must be a finite number"),
    (new(probability=1, weight=0), "invalid_field", "`weight`: expected `float` > 0"),
    (new(probability=1, weight=1_000_001), "invalid_field", "`weight`: expected `float` <= 1"),
    (new(probability=1, ts="yesterday"), "invalid_field", "`ts`: invalid RFC3339"),
    (new(probability=1, ts=START * 10**6), "invalid_field", "`ts` must be RFC 3339"),
    (question(closes_at=1e300), "invalid_field", "`closes_at` must be RFC 3339"),
    (question(["yes"]), "invalid_field", "`outcomes`: expected `array` of length >= 2"),
    (question([1, "1"]), "invalid_field", "`outcomes` has the same name twice"),
    (question(kind="soon"), "invalid_field", "`kind`: invalid enum value 'soon'"),
    (question(kind="long " * 100), "invalid_field", "`kind`: invalid enum value 'long"),
    (question(kind=" - at `$.x length <= "), "invalid_field", "`kind`: invalid enum value"),
    ({"type": "resolve", "question_id": "q"}, "invalid_field", "`outcome` is missing"),
    (erase(), "invalid_field", "needs `forecaster_id`, `question_id` or both"),
    (erase(question_id="q", forecaster_id=""), "invalid_field", "`forecaster_id` is missing"),
    (new(), "invalid_estimate", "needs one of `probabilities`, `probability`"),
    (new(probability=1, choice="yes"), "invalid_estimate", "not 2"),
    (new(probability=70), "invalid_estimate", "not 70; it looks like a percentage"),
    (new(probability=1.0000001), "invalid_estimate", "from 0 to 1, not 1.0000001"),
    (new(probabilities=[70, 30]), "invalid_estimate", "they look like percentages"),
    (new(probabilities={"yes": 70, "no": 30}), "invalid_estimate", "look like percentages"),
    (new(question_id="fresh", probabilities=[70, 30]), "invalid_estimate", "percentages"),
    (new(probabilities=[-0.01, 1]), "invalid_estimate", "from 0 to 1, not -0.01"),
    (new(probabilities=[0.5, 0.551]), "invalid_estimate", "`probabilities` must sum to 1"),
    (new(probabilities=[0.5, 0.449]), "invalid_estimate", "not to 0.949"),
    (new(probabilities=[0.5, 0.25, 0.25]), "invalid_estimate", "has 3 numbers, but the question"),
    (new(ranking=["yes", "yes"]), "invalid_estimate", "`ranking` must name each of the 2"),
    (new(question_id="named", probability=1), "invalid_estimate", "`probability` needs two"),
    (new(question_id="fresh", choice="a"), "unknown_question", "`question_id` 'fresh' has no"),
    (new(question_id="fresh", probabilities={"a": 1}), "unknown_question", "two outcomes"),
    (withdraw(question_id="fresh"), "unknown_question", "`question_id` 'fresh'"),
    (resolve(question_id="fresh"), "unknown_question", "`question_id` 'fresh'"),
    (new(choice="Yes"), "unknown_outcome", "`choice` names 'Yes', but the outcomes are ['yes'"),
    (new(probabilities={"maybe": 1}), "unknown_outcome", "`probabilities` names 'maybe'"),
    (resolve("\x1b[2J"), "unknown_outcome", "`outcome` names '\\x1b[2J'"),
    (question(["no", "yes"]), "outcomes_conflict", "`outcomes` must begin with those already"),
    (question(names(3), question_id="listed"), "outcomes_conflict", "`outcomes` must number 2"),
    (question(["x", "z"], question_id="named"), "outcomes_conflict", "must include ['x', 'y']"),
    (new(probability=1, ts=START + 101), "too_late", "closed at 2025-06-15T15:08:20Z"),
    (withdraw(question_id="three"), "too_late", "was resolved at 2025-06-15T15:05:00Z"),
    (
        guess(probabilities=[0.5, 0.5]),
        "invalid_estimate",
        "`probabilities` does not fit a question",
    ),
    (guess(probabilities={}), "invalid_estimate", "that is numeric: send `quantiles`"),
    (guess(probability=0.5), "invalid_estimate", "`probability` does not fit"),
    (guess(ranking=["a", "b"]), "invalid_estimate", "`ranking` does not fit"),
    (
        new(samples=[1, 2]),
        "invalid_estimate",
        "`samples` does not fit a question that has outcomes",
    ),
    (guess(value=1, samples=[1]), "invalid_estimate", "not 2"),
    (guess(quantiles={"5": 1, "95": 2}), "invalid_estimate", "look like percentages"),
    (guess(quantiles={"median": 1}), "invalid_estimate", "for keys, not 'median'"),
    (guess(quantiles={"nan": 1, "0.5": 2}), "invalid_estimate", "above 0 and below 1"),
    (guess(quantiles={"0.5": 1, "0.50": 2}), "invalid_estimate", "different"),
    (guess(quantiles={"0.5": float("inf")}), "malformed", "it holds Infinity"),
    (guess(cdf={"x": [1, 2], "p": [0.6, 0.4]}), "invalid_estimate", "must never fall"),
    (guess(cdf={"x": [1, 2, 3], "p": [1]}), "invalid_estimate", "`p` for each `x`, not 1 for 3"),
    (guess(cdf={"x": [1, 2]}), "invalid_field", "`cdf`: object missing required field `p`"),
    (guess(bins={"edges": [1, 2], "p": [1, 1]}), "invalid_estimate", "one more of `edges`"),
    (new(question_id="fresh", samples=[]), "invalid_estimate", "one number or more"),
    (new(question_id="fresh", value=1e101), "invalid_estimate", "1e100"),
    (number(question_id="fresh", title="?"), "unknown_question", "`outcomes` or `numeric`"),
    (number(question_id="fresh", renames={"a": "b"}), "unknown_question", "'fresh' has no"),
    (question(numeric={}), "invalid_field", "`outcomes` or `numeric`, not both"),
    (question(thresholds=[1]), "outcomes_conflict", "`thresholds` does not fit"),
    (number(outcomes=["a", "b"]), "outcomes_conflict", "`outcomes` does not fit"),
    (number(question_id="q", numeric={}), "outcomes_conflict", "`numeric` does not fit"),
    (number(numeric={"min": 100}), "invalid_field", "`min` below its `max`, not 100 and 100"),
    (number(numeric={"max": 40}), "invalid_field", "`thresholds` must be"),
    (number(numeric={"min": -1, "scale": "log"}), "invalid_field", "has a log scale"),
    (number(numeric={"scale": "log"}), "outcomes_conflict", "some forecasts reach 0"),
    (number(thresholds=[-1]), "invalid_field", "at least the question's `min`, 0, not -1"),
    (number(thresholds=[100]), "invalid_field", "no value is above it"),
    (number(thresholds=[1, 1.0]), "invalid_field", "the same number twice"),
    (resolve(question_id="beds"), "invalid_field", "that is numeric: send `value`"),
    (resolve(None, value=3), "invalid_field", "that has outcomes: send `outcome`"),
    (resolve(None, question_id="beds", value=101), "invalid_field", "`max`, 100, not 101"),
    (resolve(True, question_id="listed"), "unknown_outcome", "`outcome` names 'true'"),
    (resolve(0, question_id="named"), "unknown_outcome", "`outcome` names '0'"),
    *(
        (
            b'{"quantiles":5,' + json.dumps(event).encode()[1:],
            "invalid_field",
            "`quantiles`: expected",
        )
        for event in (new(quantiles={"0.5": 1}), new(quantiles=None, choice="maybe"))
    ),
    (question(tags=["a", "a"]), "invalid_field", "`tags` has the same name twice"),
    (question(None, renames={"yes": "no"}), "outcomes_conflict", "in use; to merge, use `removes`"),
    (question(None, renames={"yse": "aye"}), "unknown_outcome", "`renames` names 'yse'"),
    (question(None, renames={"yes": "a", "no": "a"}), "outcomes_conflict", "the same name"),
    (question(None, removes={"yes": "no"}), "outcomes_conflict", "leave two outcomes"),
    (number(question_id="three", removes={"d": "a"}), "unknown_outcome", "`removes` names 'd'"),
    (number(question_id="three", removes={"a": "d"}), "unknown_outcome", "gives to 'd'"),
    (number(question_id="three", removes={"a": "a"}), "outcomes_conflict", "nor an heir"),
    ({"type": "forecaster", "forecaster_id": "ana"}, "invalid_field", "`factor` is missing"),
    (forecast(type="forecaster", factor=0), "invalid_field", "`question_id` cannot be given"),
    (new(probability=1, expires_at=1e300), "invalid_field", "`expires_at` must be RFC 3339"),
]
LIMITS = {
    "`event_id` has 257": (lambda n: new(probability=1, event_id="é" * n), 256),
    "`tags`: expected `array` of length <= 32": (lambda n: question(tags=names(n)), 32),
    "`thresholds`: expected `array` of length <= 32": (
        lambda n: number(thresholds=[*range(n)]),
        32,
    ),
    "131,072 bytes": (padded, 128 * 1024),
    "128 levels": (nested, 128),
    "`question_id` has 257": (lambda n: new(probability=1, question_id="😀" * n), 256),
    "`forecaster_id` has 257": (lambda n: forecast("😀" * n, 1), 256),
    "`group` has 257": (lambda n: new(probability=1, group="g" * n), 256),
    "`outcomes` has 257": (lambda n: question(["yes", "no", "o" * n]), 256),
    "`outcomes`: expected `array` of length <= 256": (
        lambda n: question(names(n), question_id="fresh"),
        256,
    ),
    "`probabilities` has 257 outcomes": (uniform, 256),
    "`title`: expected `str` of length <= 4096": (lambda n: question(title="😀" * n), 4096),
}


def refusal_of(event):
    """Refuse one event, and check that nothing stored or published has changed."""
    engine = scene()
    engine.tick(NEVER - 1)  # even a refused event would pass a deadline
    engine.take_news()
    stored = engine.take_changes()
    [(_, reason, detail)] = feed(engine, event).refusals
    assert stored | engine.take_changes() == stored == engine.dump()
    assert engine.take_news() == ([], [], [])
    return reason, detail


@pytest.mark.parametrize(("event", "reason", "words"), REFUSALS, ids=range(len(REFUSALS)))
def test_a_refusal_names_its_field_and_cause_and_changes_nothing(event, reason, words):
    given_reason, detail = refusal_of(event)
    assert given_reason == reason
    assert words in detail


def test_a_refusal_can_cross_from_one_process_to_another():
    error = pickle.loads(pickle.dumps(RefusalError("future", "why")))
    assert (error.reason, error.detail) == ("future", "why")


def test_a_refused_event_does_not_stop_its_neighbours():
    engine = scene()
    events = [one for i, (bad, _, _) in enumerate(REFUSALS) for one in (bad, forecast(i, 0.5))]
    refusals = feed(engine, *events).refusals
    assert [(i, reason) for i, reason, _ in refusals] == [
        (2 * i, reason) for i, (_, reason, _) in enumerate(REFUSALS)
    ]
    assert len(engine.standing("q")) == 1 + len(REFUSALS)


def test_a_flood_of_refused_newcomers_leaves_no_record():
    engine = scene()
    stored = engine.take_changes()
    assert len(feed(engine, *(forecast(i, 70) for i in range(1000))).refusals) == 1000
    assert stored | engine.take_changes() == stored


@pytest.mark.parametrize("words", LIMITS)
def test_a_limit_admits_its_edge_and_refuses_one_more(words):
    build, limit = LIMITS[words]
    assert feed(scene(), build(limit)).refusals == []
    reason, detail = refusal_of(build(limit + 1))
    assert reason == "too_large"
    assert words in detail


@pytest.mark.parametrize(
    "event",
    [
        new(probabilities=[0.5, 0.55]),
        new(probabilities=[0.5, 0.45]),
        new(probability=0, weight=1e6),
        new(probability=1, weight=5e-324),
        new(probability=1, ts=START + 100),
        new(probability=1, note="[" * 1000 + '\\"' + "{" * 1000),
        new(probability=1, type=None, weight=None, group=None, ts=None, choice=None),
    ],
)
def test_what_is_just_allowed_is_accepted(event):
    assert feed(scene(), event).counts == {("forecast", "accepted"): 1}


def test_nesting_far_past_the_limit_never_reaches_the_parser():
    assert refusal_of(b'{"note":' + b"[" * 100_000)[0] == "too_large"


def test_a_time_over_a_minute_after_its_record_is_refused():
    batch = decode([json.dumps(new(probability=1, ts=START + s)).encode() for s in (60, 60.001)])
    batch.refuse_future(np.full(2, START * SECOND))
    [(position, reason, detail)] = Engine().apply(batch).refusals
    assert (position, reason) == (1, "future")
    assert "`ts` is 2025-06-15T15:07:40.001000Z, more than a minute after its record" in detail


@pytest.mark.parametrize("ahead", [1800, 74 * 365 * 86_400])
@pytest.mark.parametrize("wrong", ["ts", "record", "both"])
@pytest.mark.parametrize("kind", [{"type": "withdraw"}, {"probability": 0.1}])
def test_a_wrong_clock_does_not_silence_the_next_forecast(ahead, wrong, kind):
    now, who = int(time.time()), {"question_id": "q", "forecaster_id": "ana"}
    misdated = who | kind | ({} if wrong == "record" else {"ts": now + ahead})
    events = who | {"probability": 0.5}, misdated, who | {"probability": 0.9}
    batch, engine = decode([json.dumps(event).encode() for event in events]), Engine()
    recorded = np.array([now, now + ahead * (wrong != "ts"), now + 1]) * 1000
    give_times(batch, recorded, np.zeros(3, bool), None)
    assert [refusal[:2] for refusal in engine.apply(batch).refusals] == [(1, "future")]
    assert engine.standing("q")[0].probabilities["yes"] == 0.9


@pytest.mark.parametrize(
    "named", [{"probability": 0.9}, {"probabilities": {"yes": 0.9, "no": 0.1}}]
)
@pytest.mark.parametrize("order", [1, -1])
def test_lists_and_names_do_not_mix_until_the_question_is_declared(named, order):
    first, second = [forecast("a") | named, forecast("b", probabilities=[0.1, 0.9])][::order]
    for batches in [[first, second]], [[first], [second]], [[first], [second | {"group": "g"}]]:
        engine = Engine()
        [refusal] = [r for events in batches for r in feed(engine, *events).refusals]
        assert "declare the question" in refusal.detail
        assert not feed(engine, question(["no", "yes"]), second).refusals
        assert latest(engine).average == [0.1, 0.9]


@pytest.mark.parametrize(
    "estimate",
    [
        {"probability": 1 + 2e-16},
        {"probabilities": [1 + 9e-10, -9e-10]},
        {"probabilities": {"yes": 1.0, "no": -1e-17}},
    ],
)
def test_rounding_dust_beyond_0_and_1_is_accepted_and_removed(estimate):
    aggregate = latest(fed(forecast() | estimate))
    assert aggregate.average == aggregate.hull.low == aggregate.hull.high == [1, 0]
    assert refusal_of(new(probability=1 + 2e-9))[0] == "invalid_estimate"


@pytest.mark.long
def test_a_full_crowd_takes_revisions_but_no_newcomer_until_one_is_erased():
    engine, size = Engine(), 100_000
    line = json.dumps(forecast("%d", probabilities=[0.75, 0.25], ts=START)).encode()
    for first in range(0, 2_000_000, size):
        batch = decode([line % number for number in range(first, first + size)])
        assert engine.apply(batch).refusals == []
    newcomer = new(probabilities=[0.75, 0.25])
    receipt = feed(
        engine, newcomer | {"forecaster_id": 7}, newcomer, erase(forecaster_id=8), newcomer
    )
    [(position, reason, detail)] = receipt.refusals
    assert (position, reason) == (1, "crowd_full")
    assert "`forecaster_id` is new, and the question has its limit of 2,000,000" in detail
    aggregate = latest(engine)
    assert (aggregate.forecasters, aggregate.average) == (2_000_000, [0.75, 0.25])


def test_the_largest_records_fit_a_kafka_message():
    # Control characters take six bytes in JSON. The title comes first, and is kept.
    outcomes = [f"{j:03}" + "\x01" * 83 for j in range(256)]
    name, rng = "\x01" * 256, np.random.default_rng(0)
    declaration = question(outcomes, question_id=name)
    assert len(json.dumps(declaration)) > 127 * 1024
    crowd = [
        forecast(chr(0x1F600 + i) * 256, question_id=name, probabilities=shares.tolist())
        for i, shares in enumerate(rng.dirichlet(np.ones(256), 300))
    ]
    engine = fed(
        question(outcomes[:2], question_id=name, title="\x01" * 4096, ordered=True),
        declaration,
        *crowd,
        resolve(outcomes[0], question_id=name, ts=START + 86_400),
    )
    _, aggregates, alerts = engine.take_news()
    assert aggregates[0].scores
    assert alerts
    records = [*map(msgspec.json.encode, aggregates + alerts), *engine.dump().values()]
    assert 128 * 1024 < max(map(len, records)) < LARGEST_RECORD


SAMPLES = log_lines("fuzz")
FIELDS = sorted({field for line in SAMPLES for field in json.loads(line)})
WORDS = "question resolve erase withdraw q q0 yes no 0001-01-01T00:00:00+23:59 9999-12-30T23:59:59Z"
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.floats(0, 1)
    | st.text(max_size=5)
    | st.sampled_from(WORDS.split()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)


@st.composite
def mutants(draw):
    line = draw(st.sampled_from(SAMPLES))
    if draw(st.booleans()):
        changes = draw(st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=2))
        return json.dumps(json.loads(line) | changes).encode()
    start = draw(st.integers(0, len(line)))
    return line[:start] + draw(st.binary(max_size=3)) + line[start + draw(st.integers(0, 3)) :]


def check_survives(engine, values):
    """Whatever these are, each is counted, and a refused one leaves the stored state alone."""
    stored = engine.dump() | engine.take_changes()
    for value in values:
        verdicts = feed(engine, value)
        counts, refusals = verdicts.counts, verdicts.refusals
        assert counts.total() == 1
        before, stored = stored, stored | engine.take_changes()
        for _, reason, detail in refusals:
            assert reason in REASONS
            assert 0 < len(detail.encode()) < 2000
            assert stored == before
        news = engine.take_news()
        assert all(a.average is None or abs(sum(a.average) - 1) < 1e-9 for a in news.aggregates)
        msgspec.json.encode(news)
    restored = Engine.restore(stored)
    assert {q: restored.standing(q) for q in restored} == {q: engine.standing(q) for q in engine}


@FUZZ
@given(st.lists(mutants() | st.binary(max_size=40), max_size=8))
def test_no_bytes_can_upset_the_engine(values):
    engine = Engine()
    feed(engine, *SAMPLES[:20])
    check_survives(engine, values)
