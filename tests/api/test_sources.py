"""An event means the same in a log, a dict and a row of any DataFrame."""

import gc
import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hullwatch as hw
from hullwatch._native.allocator import RARE_COLLECTIONS
from hullwatch.api import feeding, sources
from hullwatch.engine import Engine
from hullwatch.ingest.logs import read_log
from tests.api.events import CROWD, NUMBERS, START, TOURNAMENT, as_log, event, forecast, outcome_of


def in_polars(events):
    return pl.DataFrame(events, infer_schema_length=None)


def through_parquet(events):
    file = io.BytesIO()
    in_polars(events).write_parquet(file)
    return pd.read_parquet(file)  # whose lists are arrays, and whose structs have every key


def categorical(events):
    names = "type", "question_id", "forecaster_id", "choice"
    return pd.DataFrame(events).astype(dict.fromkeys(names, "category"))


WAYS = {
    "dicts": list,
    "a generator": lambda events: (event for event in events),
    "lines": lambda events: [json.dumps(event) for event in events],
    "pandas": pd.DataFrame,
    "pandas's rows": lambda events: pd.DataFrame(events).to_dict("records"),
    "pandas's nullable types": lambda events: pd.DataFrame(events).convert_dtypes(),
    "pandas's objects": lambda events: pd.DataFrame(events).astype(object),
    "pandas's categories": categorical,
    "pandas's index": lambda events: pd.DataFrame(events).set_index(["question_id", "ts"]),
    "pandas's odd index": lambda events: pd.DataFrame(events, index=[1] * len(events)),
    "read_json": lambda events: pd.read_json(
        io.StringIO("\n".join(map(json.dumps, events))), lines=True, precise_float=True
    ),
    "parquet": through_parquet,
    "arrow types": lambda events: in_polars(events).to_pandas(use_pyarrow_extension_array=True),
    "polars": in_polars,
    "polars's NaN": lambda events: in_polars(events).with_columns(pl.col(float).fill_null(np.nan)),
    "polars's categories": lambda e: in_polars(e).with_columns(pl.col(str).cast(pl.Categorical)),
    "lazy": lambda events: in_polars(events).lazy(),
    "arrow": lambda events: in_polars(events).to_arrow(),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_in_gives_what_the_log_does(way, tmp_path, monkeypatch):
    expected = hw.replay(as_log(tmp_path / "log", TOURNAMENT + NUMBERS), every="event")
    assert (len(expected.dead_letters), expected.counts["forecast", "stale"]) == (1, 1)
    monkeypatch.setattr(sources, "_FIRST_ROWS", 3)
    assert outcome_of(hw.replay(WAYS[way](TOURNAMENT + NUMBERS), every="event")) == outcome_of(
        expected
    )


WHEN = datetime(2023, 3, 26, 1, 30, 0, 250_000, UTC)
STAMP = pd.Timestamp(WHEN)


@pytest.mark.parametrize(
    "given",
    [
        WHEN,
        WHEN.replace(tzinfo=None),
        WHEN.isoformat(),
        WHEN.timestamp(),
        np.int64(WHEN.timestamp() * 1000),
        STAMP.as_unit("ns").tz_convert("Europe/Berlin"),
        STAMP.as_unit("ms").tz_localize(None),
        STAMP.as_unit("ns").to_datetime64(),
        date(1066, 10, 14),
        np.datetime64("1066-10-14"),
    ],
    ids=repr,
)
def test_a_time_is_read_in_any_unit_and_zone(given):
    expected = datetime(1066, 10, 14, tzinfo=UTC) if "1066" in str(given) else WHEN
    events = [forecast("ana", probability=0.5) | {"ts": given}]
    frame = pd.DataFrame(events)
    for source in events, frame, frame.astype(object), pl.from_pandas(frame):
        assert hw.replay(source).aggregates[0].ts == expected


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"probability": np.nan}, "null and NaN count as none"),
        ({"probability": None, "samples": [1, np.nan]}, "must be a finite number, not null or NaN"),
        ({"probability": np.inf}, "`probability`: number out of range"),
        ({"weight": -np.inf}, "`weight`: number out of range"),
        ({"probability": None, "probabilities": np.array([0.5, np.nan])}, "`probabilities[1]`"),
        ({"probability": None, "probabilities": {"yes": 1, "no": np.nan}}, "`probabilities[...]`"),
        ({"forecaster_id": 1.5}, "`forecaster_id`: expected"),
        ({"forecaster_id": 2.0**60}, "`forecaster_id`: expected"),
        ({"forecaster_id": b"ana"}, "`forecaster_id`: expected"),
        ({"forecaster_id": pd.NA}, "`forecaster_id` is missing"),
        ({"forecaster_id": object()}, "`forecaster_id`: expected"),
        ({"probability": {(1, 2): 3}}, "`probability`: expected"),
        ({"ts": np.datetime64("20000-01-01", "s")}, "`ts`"),
        ({"ts": datetime(2999, 1, 1, tzinfo=UTC)}, "ahead of hullwatch's clock"),
    ],
)
def test_a_bad_value_is_refused_by_name_and_spoils_no_other_event(fields, cause):
    events = [forecast("ana", probability=0.5) | fields, forecast("bo", probability=0.25)]
    for source in events, pd.DataFrame(events):
        result = hw.replay(source)
        assert [(dead.line_number, cause in dead.detail) for dead in result.dead_letters] == [
            (1, True)
        ]
        assert result.aggregates[0].average == [0.25, 0.75]


def test_numpys_scalars_and_decimals_are_numbers():
    events = [
        forecast(np.int32(1), question=np.str_("q"), probability=np.float32(0.5)),
        forecast(np.float64(2), question="q", probabilities={np.str_("yes"): np.int8(1)}),
        forecast(Decimal(3), question="q", probability=Decimal("0.75"), note=object()),
    ]
    result = hw.replay(*events)
    assert [one.forecaster_id for one in result.standing("q")] == ["1", "2", "3"]
    assert result.aggregates[0].average == [0.75, 0.25]


def test_only_none_clears_a_field():
    declared = event("question", question_id="q", outcomes=["a", "b"])
    for blank, title in (None, None), (np.nan, "Kept"), (pd.NaT, "Kept"):
        result = hw.replay([declared | {"title": "Kept"}, declared | {"title": blank}])
        assert result.aggregates[0].title == title
    bounded, free = (event("question", question_id="q", numeric={"max": x}) for x in (9, None))
    assert hw.replay([bounded, free]).aggregates[0].numeric.max is None
    assert hw.replay(in_polars([bounded, free])).aggregates[0].numeric.max == 9


def test_a_frame_without_the_columns_of_events_is_told_so():
    with pytest.raises(ValueError, match=r"no column `question_id`, only \['question', 'p'\]"):
        hw.replay(pd.DataFrame({"question": [1], "p": [0.5]}))
    with pytest.raises(TypeError, match="an iterable of dicts or a DataFrame, not int"):
        hw.replay(3)
    for empty in [], pd.DataFrame(), pl.DataFrame(), pa.table({}), pd.DataFrame(CROWD)[:0]:
        assert hw.replay(empty).aggregates == []


def test_a_frame_is_left_as_it_was_and_its_other_columns_are_ignored():
    frame = pd.DataFrame(CROWD).assign(span=pd.Period("2024-01")).set_index("forecaster_id")
    frame[0] = "a column with a number for its name"
    before = frame.copy()
    assert hw.replay(frame).aggregates == hw.replay(CROWD).aggregates
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("until", [1e30, -1e30, np.nan, "soon", datetime.max.replace(tzinfo=UTC)])
def test_an_impossible_end_is_a_value_error(until):
    with pytest.raises(ValueError, match="`until` must be RFC 3339"):
        hw.replay(CROWD, until=until)


def test_a_chunk_that_is_split_still_has_the_next_read_ahead(monkeypatch):
    monkeypatch.setattr(feeding, "MOST_OUTPUT_BYTES", 1)
    [chunk] = read_log(io.BytesIO("".join(f"{json.dumps(e)}\n" for e in CROWD).encode()))
    calls = []
    parts = list(
        feeding.applied(Engine(), [chunk._replace(read_ahead=lambda: calls.append(START))])
    )
    assert (len(parts), len(calls)) == (5, 1)


def test_under_the_strict_rule_another_column_is_an_unknown_field():
    events = [TOURNAMENT[0], CROWD[0], CROWD[1] | {"wieght": 2.0}]
    rules = hw.Rules(strict=True)
    expected = outcome_of(hw.replay(events, rules=rules))
    assert [(line, "wieght" in detail) for line, _, detail in expected[2]] == [(3, True)]
    for source in pd.DataFrame(events), in_polars(events), pd.DataFrame(events).to_dict("records"):
        assert outcome_of(hw.replay(source, rules=rules)) == expected


@pytest.mark.parametrize("take", [hw.replay, lambda events: hw.Engine().submit_all(events)])
def test_the_collector_still_runs_for_a_source_and_is_left_as_it_was(take):
    before, during = gc.get_threshold(), []

    def failing():
        during.append((gc.isenabled(), gc.get_threshold()))
        yield {"question_id": "q", "forecaster_id": "f", "probability": 0.5}
        raise LookupError

    try:
        gc.set_threshold(701, 11, 12)
        with pytest.raises(LookupError):
            take(failing())
        assert (during, gc.get_threshold()) == ([(True, RARE_COLLECTIONS)], (701, 11, 12))
    finally:
        gc.set_threshold(*before)
