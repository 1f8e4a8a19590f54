"""A batch's columns say what its events say when each is read by itself."""

import json
import random
from datetime import UTC, datetime, timedelta, timezone
from itertools import compress

import pytest

from hullwatch import times
from hullwatch.engine.apply import quantities
from hullwatch.events import TYPES, Forecast, Unusable
from hullwatch.ingest import columns
from hullwatch.ingest.batches import decode
from hullwatch.numeric import conversions


def batch_of(events):
    base = {"question_id": "q", "forecaster_id": "f"}
    return decode([json.dumps(base | event).encode() for event in events])


def estimates(batch):
    table, _, numbers = batch.columns
    return [numbers[start:][:n].tolist() for start, n in table[columns.ESTIMATE :].T]


@pytest.mark.parametrize("size", [0, 15, 16, 3000])
def test_a_column_of_times_equals_each_read_alone(size):
    rng = random.Random(size)

    def stamp():
        year = rng.choice([2, 1969, 2026, 2107, 2600, 9998])
        moment = datetime(year, 6, 1, tzinfo=UTC) + timedelta(
            seconds=rng.randrange(10**6), microseconds=rng.choice([0, 1, 999_999])
        )
        offset = moment.astimezone(timezone(timedelta(minutes=-210)))
        numbers = rng.uniform(-1e9, 1e11), rng.uniform(1e11, 1e13)
        return rng.choice([moment, offset, moment.replace(tzinfo=None), *numbers, None])

    stamps = [stamp() for _ in range(size)]
    written = [s.isoformat() if isinstance(s, datetime) else s for s in stamps]
    batch = batch_of({"probability": 1, "ts": ts} for ts in written)
    expected = [times.NO_TIME if s is None else times.microseconds(s, "ts") for s in stamps]
    assert batch.times.tolist() == expected
    assert batch.undated.tolist() == [s is None for s in stamps]


def test_estimates_of_any_length_are_kept_whole():
    vectors = [[random.Random(n).random()] * n for n in (2, 0, 15, 16, 5000, 1)]
    assert estimates(batch_of({"probabilities": v} for v in vectors)) == vectors


def test_quantiles_are_the_very_floats_that_python_reads():
    rng, lines, expected = random.Random(0), [], []
    spellings = [
        lambda: repr(rng.uniform(-1, 1) * 10 ** rng.randint(-5, 15)),
        lambda: f"{rng.uniform(0, 500):.{rng.randrange(16)}f}",
        lambda: f"{rng.randrange(10**18)}e-{rng.randrange(23)}",
        lambda: f"{rng.uniform(1, 9):.3f}{rng.choice(['e', 'E', 'e+', 'E-0'])}{rng.randrange(19)}",
        lambda: f"{2**53 + rng.randrange(10**6)}.0",  # half of them midway between two floats
    ]
    for _ in range(5000):
        level, value, space = rng.random(), rng.choice(spellings)(), rng.choice(["", " ", " \t\n"])
        pairs = space.join(["{", '"0.025"', ":", "7", ",", f'"{level}"', ":", value, "}"])
        lines.append(f'{{"question_id":1,"forecaster_id":2,"quantiles":{pairs},"ts":3}}'.encode())
        expected.append([0.025, 7, level, float(value)])
    batch = decode(lines)
    read = batch.forms != columns.OTHER
    assert 0.85 < read.mean() < 1
    assert list(compress(estimates(batch), read)) == list(compress(expected, read))
    assert set(batch.times) == {3 * times.SECOND}


@pytest.mark.parametrize(
    "odd",
    [
        *({"0.5": value} for value in (4e46, 1e-300, 10**30, None, "1", True, [1], {'é"}': 1})),
        *({key: 1} for key in ("", "-", "1e", "median", "5%", "0.5 ", "é", '"}\\')),
        *({}, [], [[0.5, 1]], "é\\", 5, False),
    ],
)
def test_odd_quantiles_are_read_by_themselves_and_spare_what_follows(odd):
    events = [{"quantiles": odd, "ts": 3}, {"quantiles": odd}, {"quantiles": None, "value": 1}] * 2
    base = {"question_id": "q", "forecaster_id": "f"}
    lines = [json.dumps(base | event, ensure_ascii=False).encode() for event in events]
    batch = decode(lines[:-1])
    assert (batch.forms == columns.OTHER).tolist() == [True, True, False, True, True]
    assert estimates(batch)[2] == [1]
    assert isinstance(batch[0], Unusable) or batch.times[0] == 3 * times.SECOND


def test_an_integer_of_any_size_is_read_as_its_digits():
    edges = [2**bits + step for bits in (0, 5, 7, 8, 15, 16, 31, 32, 63, 64) for step in (-1, 0, 1)]
    ids = [*edges, *(-edge for edge in edges)]
    for some in [[name] for name in ids] + [ids]:
        batch = batch_of({"question_id": n, "forecaster_id": n, "probability": 1} for n in some)
        assert batch.question_ids.texts() == batch.forecaster_ids.texts() == list(map(str, some))


def test_any_mix_of_fields_gives_the_columns_that_the_event_has():
    rng = random.Random(0)
    fields = {
        "type": [*TYPES, None, "other"],
        "question_id": ["", "é" * 200, "x" * 257, 7, None],
        "forecaster_id": ["", "é" * 256, "x" * 70_000, -300, 1.5],
        "probabilities": [[0.5, 0.5], {"a" * 40: 1, "b": 0}, dict.fromkeys("abcdefghijklmnopq", 0)],
        "probability": [0.25, None, "text"],
        "ranking": [["a", -1, 2**40], list(range(20))],
        "choice": ["a", 300],
        "weight": [2, -1],
        "group": ["g", "", 2**70, "é" * 200],
        "event_id": ["e", 5, "x" * 257],
        "expires_at": [5, "2030-01-01T00:00:00", 1e300],
        "quantiles": [{"0.1": 1, "0.9": 2}, None],
        "cdf": [{"x": [1, 2], "p": [0, 1]}, {"x": [1], "p": [0, 1]}],
        "bins": [{"edges": [0, 1, 2], "p": [1, 3]}],
        "samples": [[1, 2.5], []],
        "value": [3],
        "factor": [0],
        "outcomes": [["a", "b"]],
        "outcome": ["a"],
    }
    events = [
        {name: rng.choice(values) for name, values in fields.items() if rng.random() < 0.15}
        for _ in range(4000)
    ]
    batch = batch_of(events)
    assert set(batch.forms) == set(range(columns.OTHER + 1))
    table, numbers = batch.columns.table, estimates(batch)
    ids = zip(batch.question_ids.texts(), batch.forecaster_ids.texts(), strict=True)
    for i, (event, both) in enumerate(zip(batch, ids, strict=True)):
        assert both == (f"{event.question_id}", f"{event.forecaster_id}"), events[i]
        assert columns.TYPE_NAMES[batch.types[i]] == event.type, events[i]
        if isinstance(event, Forecast):
            assert table[columns.WEIGHT].view(float)[i] == (event.weight or 1)
            assert batch.groups[i].decode() == f"{event.group or ''}"
            assert batch.event_ids[i].decode() == f"{event.event_id or ''}"
            assert batch.expiring[i] == bool(event.expires_at)
            if event.expires_at:
                assert table[columns.EXPIRY, i] == times.microseconds(event.expires_at, "")
            if batch.forms[i] in conversions.FORMS:
                assert (batch.forms[i], numbers[i]) == quantities.estimate(event)


GOOD = b'{"question_id":"q","forecaster_id":"f","probabilities":[1,0]}'


@pytest.mark.parametrize(
    "halves",
    [(GOOD[:-1] + b',"x":', b"1}"), (GOOD[:-1] + b',"x":"}', b'{"}'), (b'{"x":[{}', b"{}]}")],
)
def test_broken_records_cannot_join_up_to_make_good_ones(halves):
    events = decode([GOOD, *halves, GOOD + b"\n" + GOOD, b" \r\n" + GOOD + b"\n"])
    assert [isinstance(event, Unusable) for event in events] == [False, True, True, True, False]


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("day", ["0001-01-01T00:00:00", "9999-12-31T23:59:59.9999999"])
@pytest.mark.parametrize("offset", ["", "Z", "+10:00", "-10:00", "+23:59", "-23:59"])
def test_the_first_and_last_times_in_any_zone_are_refused_alone(kind, day, offset):
    fields = {"type": kind, "probability": 1, "outcomes": ["a", "b"], "outcome": "a"}
    if kind == "forecaster":
        fields |= {"question_id": None, "factor": 0}
    before, event, after = batch_of([fields, fields | {"ts": day + offset}, fields])
    assert before.type == after.type == event.type == kind
    assert not isinstance(before, Unusable)
    assert event.reason == "invalid_field"
    assert "`ts`" in event.detail
