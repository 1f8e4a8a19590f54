"""The JSON that compiled code writes is what msgspec would make of the declared records."""

import json
import random
from datetime import UTC, datetime, timedelta

import msgspec
import numpy as np
import pytest

from hullwatch import times
from hullwatch._native import printing
from hullwatch._native.compiled import kernel
from hullwatch.engine import Engine
from hullwatch.records import Aggregate, Alert
from hullwatch.rules import Rules
from tests.core.driving import feed
from tests.streams import START

AWKWARD = "".join(map(chr, range(128))) + "é\u2028😀</script>"


@kernel
def printed(out, microseconds, number):
    at = printing.put(out, printing.put_time(out, 0, microseconds), b",")
    return printing.put_decimal(out, at, number)


def test_times_and_numbers_read_back_as_they_were():
    rng, out = random.Random(0), np.empty(100, np.uint8)
    days = [datetime(year, 3, 1, tzinfo=UTC) for year in (4, 1900, 1970, 2000, 2100, 9999)]
    edges = [times.since_epoch(day - timedelta(microseconds=n)) for day in days for n in (0, 1)]
    stamps = [times.EARLIEST, times.LATEST, -1, 0, *edges]
    stamps += [rng.randrange(times.EARLIEST, times.LATEST) for _ in range(5000)]
    for stamp in stamps:
        number = round(
            rng.choice([0, 1, -1e-11, 1e-6, 8, -8, 255]) * rng.choice([1, rng.random()]), 12
        )
        text = out[: printed(out, stamp, float(number))].tobytes()
        assert text.partition(b",")[0] == msgspec.json.encode(times.as_datetime(stamp))
        assert json.loads(b"[%b]" % text)[1] == number


@kernel
def printed_number(out, number, digits):
    return printing.put_number(out, 0, number, digits)


def test_numbers_of_any_size_keep_their_significant_digits():
    rng, out = random.Random(0), np.empty(printing.NUMBER_BYTES, np.uint8)
    edges = [f"{digits}e{power}" for digits in (1, 9.9999999999999) for power in range(-120, 120)]
    drawn = [
        f"{rng.uniform(-9, 9):.{rng.randrange(15)}f}e{rng.randint(-40, 40)}" for _ in range(9000)
    ]
    for number in map(float, ["0", "-0", "4e46", *edges, *drawn]):
        given, rounded = (
            json.loads(out[: printed_number(out, number, digits)].tobytes())
            for digits in (printing.GIVEN_DIGITS, printing.DIGITS)
        )
        assert given == number
        assert rounded == pytest.approx(number, 5.01e-12, 0)


@pytest.mark.parametrize("every", ["event", "1d"])
@pytest.mark.parametrize("rules", [Rules(), Rules(withhold_below=3)])
@pytest.mark.parametrize("width", [2, 256])
def test_every_field_is_written_as_declared_and_text_stays_text(every, rules, width):
    outcomes, title = [f"{AWKWARD}{j}" for j in range(width)], "\0" * 4096
    bold = [0.6, 0.4] + [0] * (width - 2)
    forecasts = [{"forecaster_id": who, "probabilities": bold} for who in range(6)]
    events = [
        {"type": "question", "outcomes": outcomes, "tags": [AWKWARD, "b"]},
        *forecasts,
        *({"forecaster_id": who, "choice": outcomes[1]} for who in range(3)),
        {"type": "question", "outcomes": outcomes, "title": title, "kind": "on_date"},
        {"type": "question", "outcomes": outcomes, "ordered": True, "closes_at": START + 10**7},
        {"type": "question", "outcomes": outcomes, "closes_at": START + 11 * 90_000},
        {"type": "question", "outcomes": outcomes, "reveal_at": START + 14 * 90_000 + 5},
        {"type": "question", "outcomes": outcomes},
        {"type": "question", "outcomes": outcomes, "closes_at": None},
        *forecasts,
        {"type": "resolve", "outcome": outcomes[-1]},
        {"type": "reopen"},
        {"type": "resolve", "outcome": None},
        {"type": "reopen"},
        {"type": "erase"},
    ]
    engine = Engine(rules, every)
    stamped = [e | {"question_id": AWKWARD, "ts": START + 90_000 * i} for i, e in enumerate(events)]
    assert feed(engine, *stamped).refusals == []

    records, seen = as_written(engine)
    for record in records:
        assert list(record.outcomes) == outcomes
        assert record.title in (None, title)
    assert set(Alert.__struct_encode_fields__) - seen[Alert] == {"threshold", "unit"}
    unseen = set(Aggregate.__struct_fields__) - seen[Aggregate]
    assert unseen - {"day"} == {"numeric", "pools", "by_group"}
    assert ("day" in seen[Aggregate]) == (every == "1d")


@pytest.mark.parametrize("size", [1, 1e-7, 3.3e-90, 1e14, 7.7e90])
def test_the_widest_numeric_question_is_written_as_declared_too(size):
    groups, thresholds = (AWKWARD, *map(str, range(19))), [size * (1 + n / 97) for n in range(32)]
    declaration = {"type": "question", "numeric": {"unit": AWKWARD}, "thresholds": thresholds}
    quantiles = {"0.1": -9.87654321 * size, "0.9": 19.87654321 * size}
    forecasts = [
        {"forecaster_id": who, "quantiles": quantiles, "group": groups[who % 20]}
        for who in range(70)
    ]
    events = [declaration | {"tags": [AWKWARD]}, *forecasts, {"type": "resolve", "value": size}]
    engine = Engine(Rules(publish_groups=groups, pools=("median", "geometric")), "event")
    assert feed(engine, *(event | {"question_id": AWKWARD} for event in events)).refusals == []

    records, seen = as_written(engine)
    assert {"tags", "threshold", "unit"} <= seen[Alert]
    *_, escaped, resolved = (record for record in records if isinstance(record, Aggregate))
    assert len({threshold.alert_id for threshold in escaped.numeric.thresholds}) == 32
    assert [one.at for one in escaped.numeric.thresholds] == pytest.approx(thresholds, 1e-14, 0)
    assert (resolved.numeric.value, resolved.numeric.unit) == (size, AWKWARD)
    assert resolved.by_group[AWKWARD].median == resolved.numeric.median


def as_written(engine):
    """The records, and the fields that each type has had, once their text has been checked."""
    _, aggregates, alerts = engine.take_texts()
    records, seen = [], {Aggregate: set(), Alert: set()}
    for struct, published in (Aggregate, aggregates), (Alert, alerts):
        for key, text in (pair for t in published for pair in zip(t.keys, t.values, strict=True)):
            records.append(record := msgspec.json.decode(text, type=struct))
            as_declared = json.loads(msgspec.json.encode(record), object_pairs_hook=list)
            assert json.loads(text, object_pairs_hook=list) == as_declared
            assert key.decode() == record.question_id == AWKWARD
            seen[struct] |= dict(as_declared).keys()
    return records, seen
