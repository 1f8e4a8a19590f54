"""Excel and Parquet files, written by other libraries than those that read them where possible."""

import gzip
import subprocess
import sys
import zipfile
from datetime import UTC, date, datetime

import openpyxl
import pyarrow as arrow
import pytest
from pyarrow import parquet

NINE = datetime(2026, 3, 2, 9, tzinfo=UTC)
HEADER = ["question", "forecaster", "time", "probability"]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def test_a_workbook_has_questions_on_a_second_sheet(hullwatch):
    nine = NINE.replace(tzinfo=None)
    book = workbook(
        Notes=[["Fill in the next sheet"]],
        Forecasts=[
            [],
            [None, "Spring cup"],
            [None, *HEADER],
            [None, "007", 12, nine, 0.7],
            [None, 7, "bo", nine, "#DIV/0!"],
        ],
        Questions=[
            ["id", "title", "outcome", "resolved on"],
            ["007", "Rain?", True, date(2026, 3, 2)],
        ],
        Old=[HEADER, ["x", "y", nine, 0.1]],
    )
    book["Old"].sheet_state = "hidden"
    book.save("cup.xlsx")
    result = hullwatch("import cup.xlsx")
    assert result.field("question_id", None) == ["007"] * 3
    assert result.field("forecaster_id") == ["12"]
    assert result.field("ts", None)[1:] == ["2026-03-02T09:00:00Z", "2026-03-02T23:59:59.999999Z"]
    assert result.field("outcome", "resolve") == ["yes"]
    assert "cup.xlsx[Forecasts] row 5: the probability '#DIV/0!'" in result.err
    assert "cup.xlsx[Notes]: skipped" in result.err
    assert "cup.xlsx[Old]: skipped, as it is hidden" in result.err
    assert hullwatch("import cup.xlsx --sheet Old").field("question_id") == ["x"]


def test_a_merged_cell_counts_in_each_of_its_rows(hullwatch):
    book = workbook(
        Cup=[[], [None, "question", "user", "p"], [None, "q", "a", 0.1], [None, None, "b", 0.2]]
    )
    book["Cup"].merge_cells("B3:B4")
    book.save("cup.xlsx")
    assert hullwatch("import cup.xlsx").field("question_id") == ["q", "q"]


def test_parquet_keeps_its_types_meaning(hullwatch):
    columns = {
        "question": arrow.array(["007", "007", None]).dictionary_encode(),
        "user": [2**60 + 1, 2, 3],
        "time": arrow.array([NINE] * 3, arrow.timestamp("ns", "Europe/Paris")),
        "p": arrow.array([0.1, 1, 0.5], arrow.float32()),
        "raw": [b"\xff", None, b""],
    }
    parquet.write_table(arrow.table(columns), "a.parquet")
    result = hullwatch("import a.parquet")
    assert result.field("forecaster_id") == [str(2**60 + 1), "2"]
    assert result.field("probabilities") == [{"yes": 0.1, "no": 0.9}, {"yes": 1, "no": 0}]
    assert result.field("ts") == ["2026-03-02T09:00:00Z"] * 2
    assert "row 3: the question is empty" in result.err


def test_parquet_lists_are_outcomes_and_probabilities(hullwatch):
    columns = {
        "question": ["q"],
        "user": ["a"],
        "options": [["x, y", "z"]],
        "probs": [[0.25, 0.75]],
    }
    parquet.write_table(arrow.table(columns), "a.parquet")
    assert hullwatch("import a.parquet").field("probabilities") == [{"x, y": 0.25, "z": 0.75}]


def test_an_archive_may_hold_any_kind_of_table_and_other_things(hullwatch):
    workbook(Cup=[["question", "user", "p"], ["q", "a", 0.1]]).save("a.xlsx")
    with zipfile.ZipFile("all.zip", "w") as archive:
        archive.write("a.xlsx")
        archive.writestr("more/b.csv.gz", gzip.compress(b"question,user,p\nq,b,.2\n"))
        archive.writestr("__MACOSX/more/._b.csv", b"\xff")
        archive.writestr("places.csv", "town,county\nx,y,z\n")
    result = hullwatch("import all.zip")
    assert result.chances() == {"q": {"a": 0.1, "b": 0.2}}
    assert "all.zip/places.csv: skipped" in result.err
    assert "could not use" not in result.err
    zipfile.ZipFile("none.zip", "w").writestr("log.jsonl", "{}")
    assert hullwatch("import none.zip").failed("none.zip is an archive with no table")


def measured(path):
    """Import in a new process. Its error, and the most megabytes that it or a child ever held."""
    command = [
        sys.executable,
        "-c",
        "from hullwatch_worker.cli import main; main()",
        "import",
        path,
    ]
    # By way of a small process, since a child begins with its parent's peak.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:]); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)"
    )
    done = subprocess.run([sys.executable, "-c", measure, *command], capture_output=True, text=True)
    return done.stderr, int(done.stdout.splitlines()[-1])


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on memory")
@pytest.mark.parametrize("corner", ["Z1048576", "XFD1048576"])
def test_a_stray_cell_in_a_far_corner_is_one_line_and_little_memory(tmp_path, corner):
    book = workbook(Cup=[["question", "user", "p"], ["q", "a", 0.1]])
    book["Cup"][corner] = "x"
    book.save(tmp_path / "a.xlsx")
    error, megabytes = measured(tmp_path / "a.xlsx")
    assert error.count("\n") == 1
    assert "stray cell" in error
    assert megabytes < 500


@pytest.mark.skipif(sys.platform != "linux", reason="other systems count memory in other units")
@pytest.mark.parametrize("piece", [b"xxxx", b'"\n",'], ids=["one line", "many quoted lines"])
def test_a_row_of_a_gigabyte_is_one_line_and_little_memory(tmp_path, piece):
    start, more = gzip.compress(b"question,user,p\n"), gzip.compress(piece * 2**18)
    (tmp_path / "a.csv.gz").write_bytes(start + more * 1024)
    error, megabytes = measured(tmp_path / "a.csv.gz")
    assert error.count("\n") == 1
    assert "has a row of over" in error
    assert megabytes < 500


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet"])
def test_what_is_read_whole_may_not_unpack_to_far_more_than_its_size(hullwatch, name):
    start = b"PAR1" if name == "a.parquet" else b"PK\x03\x04"
    with zipfile.ZipFile("all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, start + bytes(80 << 20))
    assert hullwatch("import all.zip").failed(f"all.zip/{name} would unpack to over")


def test_a_small_parquet_file_may_not_hold_endless_rows(hullwatch):
    nothing = arrow.nulls(20_000_000)
    parquet.write_table(arrow.table({"question": nothing, "user": nothing}), "a.parquet")
    assert hullwatch("import a.parquet").failed("a.parquet would unpack to over")


def test_an_archive_within_an_archive_is_refused(hullwatch):
    with zipfile.ZipFile("inner.zip", "w") as archive:
        archive.writestr("a.csv", "question,user,p\nq,a,0.5\n")
    with zipfile.ZipFile("all.zip", "w") as archive:
        archive.write("inner.zip", "b.csv")
    assert hullwatch("import all.zip").failed("an archive within an archive")
