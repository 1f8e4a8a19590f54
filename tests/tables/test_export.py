"""CSV that is safe to open in a spreadsheet."""

import csv
import io
from datetime import UTC, datetime

import pytest

from hullwatch.records import Aggregate, Group, Numeric, Threshold
from hullwatch_worker.tables.export import aggregates_csv, csv_rows


def written(*cells):
    text = csv_rows([cells], first=False).decode()
    return next(csv.reader(io.StringIO(text, newline=""), quoting=csv.QUOTE_NONNUMERIC))


@pytest.mark.parametrize(
    "text",
    [
        "=1+1",
        "+1",
        "-A1",
        "@SUM(A1)",
        " =1",
        "\tx",
        "\uff1d1",
        "007",
        "1e5",
        "3/4",
        "TRUE",
        "Mar-1",
    ],
)
def test_text_that_a_spreadsheet_would_run_or_respell_is_marked(text):
    assert written(text) == [f"'{text}"]


@pytest.mark.parametrize("text", ["q1", "42", "May", 'Rain, or "snow"?', "2 or more", "a\nb", "é"])
def test_other_text_is_untouched(text):
    assert written(text) == [text]


def test_a_formula_after_another_locales_separator_is_marked():
    assert written("a;=1+1") == ["a;'=1+1"]


def test_numbers_are_neither_quoted_nor_marked():
    assert csv_rows([[-0.904, 3, 1e-7]], first=False) == b"-0.904,3,1e-07\n"


def rows_of(**fields):
    nothing = dict.fromkeys(["average", "vote", "borda", "consensus", "entropy_gap", "hull"])
    aggregate = Aggregate(
        question_id="q", version=3, ts=datetime(2026, 3, 1, tzinfo=UTC), status="open", title=None,
        forecasters=5, disagree=False, alert_id=None, settings="", **nothing | fields,
    )  # fmt: skip
    return list(csv.DictReader(io.StringIO(aggregates_csv([aggregate]).decode("utf-8-sig"))))


def cells(rows, names):
    return [",".join(row[name] for name in names.split()) for row in rows]


def test_a_numeric_question_has_a_row_for_each_level_and_threshold():
    numeric = Numeric(
        [1.0, 9.0], [2.0, 8.0], [3.0, 7.0], [0.0, 6.0], [4.0, 10.0], None, None, "linear", "=kg",
        [0.25, 0.75], [Threshold(5.0, 0.6, 1.0, 0.7, 0.55, 0.8, 0.2, "q:3:5")], value=-1.5,
    )  # fmt: skip
    rows = rows_of(outcomes=(), numeric=numeric, tags=("a", "b"))
    assert cells(rows, "level threshold outcome average median consensus hull_high alert_id") == [
        "0.25,,,1.0,2.0,3.0,4.0,", "0.75,,,9.0,8.0,7.0,10.0,", ",5.0,above,0.6,,0.7,0.8,q:3:5",
    ]  # fmt: skip
    assert set(cells(rows, "unit tags resolution")) == {"'=kg,a|b,-1.5"}


def test_groups_have_rows_and_pools_have_columns():
    groups = {
        "bots": Group(3, [0.9, 0.1], None, pools={"median": [0.8, 0.2]}),
        "people": Group(2, None, None, withheld=True),
    }
    pools = {"median": [0.7, 0.3], "my.pools:top": [1.0, 0.0]}
    rows = rows_of(outcomes=("yes", "no"), average=[0.6, 0.4], pools=pools, by_group=groups)
    assert cells(rows[::2], "group forecasters average median own_pools withheld") == [
        ',5,0.6,0.7,{"my.pools:top":1.0},False', "bots,3,0.9,0.8,,False", "people,2,,,,True",
    ]  # fmt: skip
