"""End times and reveal times, from a table through the engine to CSV."""

import csv
import io
import json

import pytest

from hullwatch.replays import replay
from hullwatch_worker.tables.export import aggregates_csv

ENDING = "question,forecaster,time,probability,expires at\n"
HIDDEN = "question,forecaster,time,probability,reveal time\n"
RELEASED_COLUMNS = (
    "question_id,title,status,version,ts,day,forecasters,outcome,average,vote,borda,consensus,"
    "hull_low,hull_high,outside,distance,entropy_gap,disagree,alert_id,closes_at,resolved_at,"
    "resolution"
)


@pytest.fixture
def replayed(imported, tmp_path):
    def run(text, **options):
        (tmp_path / "log").write_text("\n".join(map(json.dumps, imported(text).events())))
        result = replay(tmp_path / "log", **options)
        assert not result.dead_letters
        return result.aggregates

    return run


def test_a_forecast_ends_at_its_end_time_unless_replaced_or_that_is_to_come(replayed):
    rows = (
        "q,ana,2026-03-01,0.9,2026-03-02\nq,ana,2026-03-02,0.8,2026-03-09\n"
        "q,bo,2026-03-01,0.1,2026-03-03\nq,cy,2026-03-04,0.4,2099-01-01\n"
    )
    crowds = [(a.ts.day, a.forecasters) for a in replayed(ENDING + rows, every="event")]
    assert crowds == [(1, 0), (1, 1), (1, 2), (2, 2), (3, 1), (4, 2), (9, 1)]


def test_an_end_on_the_forecasts_own_day_is_that_days_end_and_an_earlier_one_is_refused(imported):
    result = imported(
        f"{ENDING}q,ana,2026-03-02 09:00,0.9,2026-03-02\nq,bo,2026-03-02 09:00,0.9,2026-03-01\n"
    )
    assert result.field("expires_at") == ["2026-03-02T23:59:59.999999Z"]
    assert "row 3: '2026-03-01' is before the forecast was made" in result.err


def test_a_reveal_time_that_has_passed_hides_nothing(replayed):
    [final] = replayed(f"{HIDDEN}q,ana,2026-03-01,0.9,2026-03-05\n")
    assert (final.embargoed, final.average) == (False, [0.9, 0.1])


@pytest.mark.parametrize(
    "table",
    [
        "question,forecaster,probability,reveal_at\nq,ana,0.9,2099-01-01\n",
        "question,ana,bo,Embargo until\nq,0.9,0.8,2099-01-01\n",
    ],
)
def test_a_reveal_time_holds_though_forecasts_have_no_times(imported, table):
    assert imported(table).field("reveal_at", "question") == ["2099-01-01T23:59:59.999999Z"]


@pytest.mark.parametrize(("cell", "cause"), [("soon", "not a whole date"), ("2098-01-01", "row 2")])
def test_a_doubtful_reveal_time_stops_the_import(imported, cell, cause):
    result = imported(f"{HIDDEN}q,ana,2026-03-01,0.9,2099-01-01\nq,bo,2026-03-01,0.9,{cell}\n")
    assert result.failed("'reveal time' in row 3", cause)


def test_an_embargo_that_cannot_be_declared_is_not_dropped_unsaid(imported):
    assert "it will not be hidden" in imported("question,reveal at\nq,2099-01-01\n").err


def test_the_csv_keeps_its_columns_and_has_no_numbers_under_embargo(replayed):
    rows = "".join(f"q,f{i},2026-03-0{i},0.{i + 4},2099-01-01 12:00\n" for i in range(1, 6))
    text = aggregates_csv(replayed(HIDDEN + rows, every="1d")).decode("utf-8-sig")
    found = list(csv.DictReader(io.StringIO(text)))
    assert ",".join(found[0]).startswith(f"{RELEASED_COLUMNS},closed,withheld,reveal_at,")
    numbers = RELEASED_COLUMNS.split(",")[8:17]
    assert {row[name] for row in found for name in [*numbers, "alert_id"]} == {""}
    assert {(r["withheld"], r["reveal_at"]) for r in found} == {("True", "2099-01-01 12:00:00")}
