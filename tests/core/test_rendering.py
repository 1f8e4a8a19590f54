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


@pytest.mark.parametrize("every", ["event", "1d"])
@pytest.mark.parametrize("rules", [Rules(), Rules(withhold_below=3)])
@pytest.mark.parametrize("width", [2, 256])
def test_every_field_is_written_as_declared_and_text_stays_text(every, rules, width):
    outcomes, title = [f"{AWKWARD}{j}" for j in range(width)], "\0" * 4096
    bold = [0.6, 0.4] + [0] * (width - 2)
    forecasts = [{"forecaster_id": who, "probabilities": bold} for who in range(6)]
    events = [
        {"type": "question", "outcomes": outcomes},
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

    _, aggregates, alerts = engine.take_texts()
    seen = {Aggregate: set(), Alert: set()}
    for struct, published in (Aggregate, aggregates), (Alert, alerts):
        for key, text in (pair for t in published for pair in zip(t.keys, t.values, strict=True)):
            record = msgspec.json.decode(text, type=struct)
            as_declared = json.loads(msgspec.json.encode(record), object_pairs_hook=list)
            assert json.loads(text, object_pairs_hook=list) == as_declared
            assert key.decode() == record.question_id == AWKWARD
            assert list(record.outcomes) == outcomes
            assert record.title in (None, title)
            seen[struct] |= dict(as_declared).keys()
    assert seen[Alert] == set(Alert.__struct_encode_fields__)
    assert set(Aggregate.__struct_fields__) - seen[Aggregate] <= {"day"}
    assert ("day" in seen[Aggregate]) == (every == "1d")
