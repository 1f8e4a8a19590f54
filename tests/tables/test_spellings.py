"""A file as people save it gives the clean file's log, or a message with the flag to use."""

import gzip

import pytest

CLEAN = """question,forecaster,time,probability
q,José,2026-03-02 09:05,0.011
q,bo,2026-03-14 21:00,0.7
"""
SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("0.", "0,"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN.replace("question", '"question"'),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "title": "sep=,\nOur cup; spring; 2026\nDate:,2026-03-20\n\n" + CLEAN,
    "empty rows and columns": CLEAN.replace("\n", ",\n,,,,\n \n"),
    "spaces": CLEAN.replace(",", " , "),
    "invisible marks": CLEAN.replace("é", "e\u0301").replace("q,", "q\u200b\xa0,"),
    "capitals": CLEAN.replace("question,forecaster", "QUESTION ID,Forecaster_Name"),
    "percent signs": CLEAN.replace("0.011", "1.1%").replace("0.7", "70 %"),
    "bare percentages": CLEAN.replace("0.011", "1.1").replace("0.7", "70"),
    "date and time apart": CLEAN.replace("time", "date,time").replace(" ", ","),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_file_gives_the_clean_files_log(imported, name):
    clean = imported(CLEAN)
    assert clean.field("probabilities")[0] == {"yes": 0.011, "no": 0.989}
    assert imported(SAVED[name]).events() == clean.events()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_never_guessed(imported, encoding):
    assert imported(CLEAN.encode(encoding)).failed("not UTF-8", "--encoding")
    assert (
        imported(CLEAN.encode(encoding), flags=f"--encoding {encoding}").out == imported(CLEAN).out
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("José", '"José'), "row 2: a quote is unclosed"),
        (CLEAN.replace("time", "probability"), "two columns are called"),
        ('{"question_id":"q"}\n', "is JSON"),
        ("", "it is empty"),
        (b"PK\x03\x04junk", "not a whole Excel"),
        (b"PAR1junk", "not a whole Parquet"),
        (gzip.compress(CLEAN.encode())[:-12], "cannot read"),
    ],
)
def test_a_broken_file_is_named_with_its_cause(imported, content, cause):
    assert imported(content).failed("a.csv", cause)


def timed(*cells):
    return "question,user,p,time\n" + "".join(f'q,a,.5,"{cell}"\n' for cell in cells)


@pytest.mark.parametrize(
    "cell",
    [
        "2026-03-14T15:30:00Z",
        "2026-03-14 17:30:00+02",
        "2026-03-14 10:30 -0500",
        "2026/03/14 5:30:00 PM GMT+2",
        "14/03/2026 15:30",
        "3/14/2026 3:30 pm",
        "3/14/26 15:30",
        "14.03.2026, 15:30 UTC",
        "14 Mar 2026 15:30",
        "Saturday, March 14th, 2026 at 3:30\u202fPM",
        "Sat, 14 Mar 2026 15:30:00 GMT",
        "Sat Mar 14 15:30:00 2026",
        "1773502200",
        "1773502200000",
        "46095.6458333333",
    ],
)
def test_spellings_of_one_time(imported, cell):
    assert imported(timed(cell)).field("ts") == ["2026-03-14T15:30:00Z"]


def test_a_date_with_two_meanings_is_asked_about(imported):
    text = timed("01/02/2026")
    assert imported(text).failed("row 2", "2 January 2026 or 1 February 2026", "--date-order")
    assert imported(text, flags="--date-order dmy").field("ts") == ["2026-02-01T00:00:00Z"]
    assert imported(text, flags="--date-order mdy").field("ts") == ["2026-01-02T00:00:00Z"]
    assert imported(timed("24/01/25")).failed("25 January 2024 or 24 January 2025")
    assert imported(timed("13/01/2026", "01/13/2026")).failed("different orders")


def test_one_clear_date_settles_the_table_and_is_named(imported):
    result = imported(timed("01/02/2026", "13/02/2026"))
    assert result.field("ts") == ["2026-02-01T00:00:00Z", "2026-02-13T00:00:00Z"]
    assert "day first, given '13/02/2026' in row 3" in result.err


def test_the_zone_applies_only_to_times_with_no_offset(imported):
    text = timed("2026-01-10 12:00", "2026-07-10 12:00", "2026-08-10 12:00Z", "2026-10-25 02:30")
    result = imported(text, flags="--timezone Europe/Paris")
    assert [ts[11:16] for ts in result.field("ts")] == ["11:00", "10:00", "12:00", "00:30"]
    assert "repeats some times, first '2026-10-25 02:30' in row 5" in result.err


def test_an_abbreviated_zone_needs_its_place(imported):
    text = timed("2026/11/01 1:30 AM EDT", "2026/11/01 1:30 AM EST", "2026/11/01 1:30 AM PST")
    assert imported(text).failed("--timezone")
    result = imported(text, flags="--timezone America/New_York")
    assert result.field("ts") == ["2026-11-01T05:30:00Z", "2026-11-01T06:30:00Z"]
    assert "row 4" in result.err


def test_a_column_of_mixed_scales_is_asked_about(imported):
    text = "question,user,p\nq,a,0.5\nq,b,70\n"
    assert imported(text).failed("'0.5' in row 2", "'70' in row 3", "--scale")
    percent = imported(text, flags="--scale percent").field("probabilities")
    assert [p["yes"] for p in percent] == [0.005, 0.7]
    assert imported(text, flags="--scale fraction").field("forecaster_id") == ["a"]
    assert imported("question,user,chance (%)\nq,a,0.5\n").failed("--scale")


def test_a_weight_with_two_meanings_is_asked_about(imported):
    text = "question;user;p;weight\nq;a;70%;1,234\n"
    assert imported(text).failed("'1,234' in row 2", "--decimal")
    assert imported(text, flags="--decimal point").field("weight") == [1234]
    assert imported(text, flags="--decimal comma").field("weight") == [1.234]
    assert imported(text + "q;b;0,5%;2.000,5\n").field("weight") == [1.234, 2000.5]


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
@pytest.mark.parametrize(
    "cells",
    [
        ["2026-03-14 15:30", "2026-03-14T15:30:01.25"],
        ["2026-03-14T15:30Z", "2026-03-14 15:31:00+00:00"],
        ["2026-03-14T15:30Z", "2026-03-14 15:31"],
        ["2026-03-14 15:30", "2026-02-29 15:30", "2026-03-14 24:01", "2026-03-14 23:59:60"],
        ["2026-03-14 15:30", "2026-03-14 15:30\n2026-03-14 15:31", "2999-01-01 00:00"],
    ],
)
def test_times_read_together_are_those_read_one_by_one(imported, cells, zone):
    flags = f"--timezone {zone}" * (zone != "UTC")
    one_by_one = imported(timed(*cells, "no date"), flags=flags)
    assert imported(timed(*cells), flags=flags).events() == one_by_one.events()


def test_a_column_that_seldom_repeats_is_read_as_any_other(imported, monkeypatch):
    cells = "0.7", "0.123456789012345678", "1", "0", "70%", "0,25", "1e-3", "nan", "-0.1", ""
    text = "question;user;forecast\n" + "".join(f"q;f{i};{p}\n" for i, p in enumerate(cells))
    usual = (
        imported(text, flags="--scale fraction"),
        imported(text),
        imported(text.replace("%", "e-2")),
    )
    monkeypatch.setattr("hullwatch_worker.tables.table._MANY_TEXTS", 0)
    assert imported(text, flags="--scale fraction") == usual[0]
    assert imported(text) == usual[1]
    assert imported(text.replace("%", "e-2")) == usual[2]
    assert usual[2].field("probabilities")[0] == {"yes": 0.7, "no": 0.3}
