"""Plain sheets that forecast a number, and telling them from sheets of probabilities."""

import random
from pathlib import Path

import pytest

from hullwatch_worker.tables.amounts import amount
from hullwatch_worker.tables.numeric.rows import NumericRows

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "estimates.csv"


def sheet(head, *rows, mark=","):
    return "\n".join([f"question{mark}name{mark}{head}", *rows, ""])


def guesses(*cells, head="guess"):
    return sheet(head, *(f"q;f{i};{cell}" for i, cell in enumerate(cells)), mark=";")


@pytest.mark.parametrize(
    ("cell", "value", "unit"),
    [
        ("1,234.5", 1234.5, ""), ("1.234,5", 1234.5, ""), ("1\u202f234,5", 1234.5, ""),
        ("1'234", 1234, ""), ("1,234,567", 1234567, ""), ("12,34,567", 1234567, ""),
        ("0,123", 0.123, ""), ("1234.567", 1234.567, ""), ("4e46", 4e46, ""),
        ("−5", -5, ""), ("(500)", -500, ""), ("~500", 500, ""), ("-$3", -3, "$"),
        ("$1,200", 1200, "$"), ("1200 €", 1200, "€"), ("EUR 12,5", 12.5, "EUR"),
        ("$1.1m", 1_100_000, "$"), ("40k", 40_000, ""), ("2.3 million", 2_300_000, ""),
        ("£2bn", 2e9, "£"), ("12kg", 12, "kg"), ("12 km/h", 12, "km/h"), ("3 m", 3, "m"),
        ("21 °C", 21, "°C"), ("300 K", 300, "K"), ("2.5%", 2.5, "%"), ("5MW", 5, "MW"),
    ],
)  # fmt: skip
def test_amounts_as_people_type_them(cell, value, unit):
    found = amount(cell)
    assert (found.value, found.unit, found.doubtful) == (value, unit, False)


@pytest.mark.parametrize("cell", ["nan", "inf", "10-20", "1,2,3", "<5", "3/4", "1.2.2026", "1 2"])
def test_what_is_not_one_amount(cell):
    assert amount(cell) is None


@pytest.mark.parametrize(
    ("cells", "flags", "values"),
    [
        (["1,200", "950"], "", [1200, 950]),
        (["1.200", "2.000,5"], "", [1200, 2000.5]),
        (["1,200", "0,5"], "--scale linear", [1.2, 0.5]),
        (["1.200", "1.500"], "--decimal comma", [1200, 1500]),
        (["1.2m", "900k"], "--unit people", [1_200_000, 900_000]),
        (["1.2m", "2 metres"], "--unit m", [1.2, 2]),
    ],
)
def test_other_numbers_or_a_flag_settle_an_amount(imported, cells, flags, values):
    assert imported(guesses(*cells), flags=flags).field("value") == values


def test_an_amount_with_two_meanings_is_asked_about(imported):
    assert imported(guesses("1,200", "1,500")).failed("'1,200' in row 2", "--decimal")
    assert imported(guesses("1.2m", "1.5m")).failed("metres or millions", "--unit")


def test_a_question_has_one_unit(imported):
    result = imported(guesses("120 kg", "130", "300 lb", "140 kilos", "lots"))
    assert result.field("value") == [120, 130, 140]
    assert result.field("numeric", "question") == [{"unit": "kg"}]
    assert "row 4: '300 lb' is not in 'kg'" in result.err
    result = imported(guesses("250", "3 million", head="Guess (millions)"))
    assert (result.field("value"), "must be a number of" in result.err) == ([250], True)


@pytest.mark.parametrize(
    ("head", "flags", "levels"),
    [
        ("p5,p50,p95", "", "0.05 0.5 0.95"),
        ("5%,Median,95%", "", "0.05 0.5 0.95"),
        ("q0.1,q0.5,q0.9", "", "0.1 0.5 0.9"),
        ("q025,q50,q975", "", "0.025 0.5 0.975"),
        ("0.25,0.5,0.75", "", "0.25 0.5 0.75"),
        ("Q1,Median,Q3", "", "0.25 0.5 0.75"),
        ("10th percentile,Best guess,90th percentile", "", "0.1 0.5 0.9"),
        ("Low,Best,High", "", "0.05 0.5 0.95"),
        ("min,most likely,max", "--interval 98", "0.01 0.5 0.99"),
        ("Lower 80,Mean,Upper 80", "", "0.1 0.5 0.9"),
        ("Low (10%),Best,High (90%)", "", "0.1 0.5 0.9"),
        ("a,b,c", "--column low=a --column value=b --column high=c", "0.05 0.5 0.95"),
        ("a,b,c", "--column p20=a --column median=b --column p80=c", "0.2 0.5 0.8"),
    ],
)
def test_quantiles_and_ranges(imported, head, flags, levels):
    result = imported(sheet(head, "q,ana,3,10,31", "q,bo,4,12,", "q,cy,,9,"), flags=flags)
    low, middle, high = levels.split()
    assert result.field("quantiles") == [{low: 3, middle: 10, high: 31}, {low: 4, middle: 12}, None]
    assert result.field("value")[2] == 9
    assert result.field("numeric", "question") == [{}]


def test_a_range_says_which_levels_it_is_and_may_give_its_own_chance(imported):
    result = imported(sheet("low,high", "q,ana,3,31"))
    assert "the 5% and 95% quantiles (change this with --interval)" in result.err
    result = imported(sheet("lowest,highest,best,confidence", "q,ana,3,31,9,80%", "q,bo,1,5,2,50"))
    assert [[*each] for each in result.field("quantiles")] == [
        ["0.1", "0.5", "0.9"], ["0.25", "0.5", "0.75"],
    ]  # fmt: skip


def test_one_row_a_quantile(imported):
    rows = "q,ana,95,31", "q,ana,5,3", "q,bo,5,4", "q,bo,95,8", "q,cy,5,1"
    result = imported(sheet("percentile,value", *rows))
    assert result.field("quantiles") == [{"0.05": 3, "0.95": 31}, {"0.05": 4, "0.95": 8}]
    assert "row 6: the quantile 0.05 needs another" in result.err


@pytest.mark.parametrize(
    ("text", "chances"),
    [
        (sheet("estimate", "q,ana,70", "q,bo,40", "q,cy,150"), {"ana": 0.7, "bo": 0.4}),
        (sheet("probability,low,high", "q,ana,70,60,80"), {"ana": 0.7}),
        (sheet("forecast,lower,upper", "q,ana,0.7,0.6,0.8"), {"ana": 0.7}),
        (sheet("forecast,low,high,result", "q,ana,70,60,80,yes"), {"ana": 0.7}),
        (sheet("Low,Medium,High", "q,ana,20,30,50"), {"ana": 0.2}),
        (sheet("p1,p2,p3", "q,ana,0.2,0.3,0.5"), {"ana": 0.2}),
        (sheet("0%,25%,50%,75%", "q,ana,10,20,30,40"), {"ana": 0.1}),
        (sheet("p_yes,guess,unit", "q,ana,0.2,1200,north"), {"ana": 0.2}),
        (sheet("answer", "q,ana,2027", "q,bo,2028", "q,cy,2027", "q,di,2027"), None),
        ("question,ana,bo,max,min,median\nq,.2,.4,.4,.2,.3\n", {"ana": 0.2, "bo": 0.4}),
        (sheet("lower,same,higher,actual", "q,ana,0.1,0.2,0.7,42"), {"ana": 0.1}),
        (sheet("p,guess", "q,ana,45,1200", "q,bo,,900"), {"ana": 0.45}),
        (sheet("Low,Medium,High,median", "q,ana,63,1,36,50"), {"ana": 0.63}),
        (sheet("forecast,unit", "q,ana,70,north", "q,bo,40,south"), {"ana": 0.7, "bo": 0.4}),
        ("name,Q1,Q5,Q50\nana,0.2,0.5,0.6\n", None),
        ("name,Will it rain?,guess\nana,30,1200\n", None),
        ("question,ana,bo,volume\nq,20,40,12000\nr,30,50,900\n", {"ana": 0.2, "bo": 0.4}),
    ],
)
def test_a_sheet_of_probabilities_stays_one(imported, text, chances):
    result = imported(text)
    assert all(result.field("outcomes", "question"))
    assert chances is None or chances == result.chances()["q"]


@pytest.mark.parametrize(
    "text",
    [
        sheet("forecast", "q,ana,170", "q,bo,90", "q,cy,150"),
        sheet("prediction", "q,ana,$70", "q,bo,$90"),
        sheet("estimate,actual", "q,ana,70,64", "q,bo,90,64"),
        sheet("value,outcome", "q,ana,2.5%,2.1%", "q,bo,1.5%,2.1%"),
        sheet("guess", "How many goals?,ana,3"),
        sheet("Sales", "q,ana,1700", "q,bo,900"),
        sheet("p10,p50,p90,true value", "q,ana,20,30,50,42"),
        "Name,Guess\nana,1200\nbo,950\n",
        "Timestamp,Name,How many beans?,How old are you?\n2026-03-01 09:00,ana,70,31\n",
        "question,ana,bo,actual\nq,70,64,66\nr,1200,900,1000\n",
        "question,ana,bo,actual\nq,70,64,66\n",
    ],
)
def test_a_sheet_that_shows_itself_to_be_of_amounts(imported, text):
    result = imported(text)
    assert not any(result.field("outcomes", "question"))
    assert all(e.keys() & {"value", "quantiles"} for e in result.events("forecast"))
    assert "could not use" not in result.err
    assert "old" not in result.out


@pytest.mark.parametrize(
    "text",
    [
        sheet("guess", "q,ana,70"),
        sheet("estimate", "How many goals?,ana,3"),
        sheet("Forecast (kg)", "q,ana,70"),
        sheet("forecast,actual value", "Over 2.5 goals,ana,60,3"),
        sheet("estimate,low,high", "q,ana,70,60,80"),
        sheet("forecast", "rain,ana,70", "sales,ana,1200", "sales,bo,900"),
        sheet("answer", "q,ana,170", "q,bo,190", "q,cy,150"),
        sheet("estimate", 'q,ana,"1,200"', 'q,bo,"1,500"'),
    ],
)
def test_a_sheet_that_could_be_either_is_asked_about(imported, text):
    assert imported(text).failed("--column", "value=")
    column = text.splitlines()[0].split(",")[2]
    result = imported(text, flags=f"--column 'value={column}' --decimal point")
    assert result.field("numeric", "question")[0] is not None


def test_one_sheet_may_have_both_kinds(imported):
    shared = sheet("forecast", "Will it rain?,ana,70%", "sales,ana,1200", "sales,bo,900")
    apart = sheet("chance,guess", "Will it rain?,ana,70%,", "sales,ana,,1200", "sales,bo,,900")
    for result in imported(shared), imported(apart):
        assert result.field("value") == [None, 1200, 900]
        assert result.field("probabilities")[0] == {"yes": 0.7, "no": 0.3}


def test_a_table_of_questions_describes_and_resolves_them(imported):
    questions = (
        "question,unit,min,max,scale,thresholds,tags,true value\n"
        'q,beds,0,"10,000.0",log,500|1k,health|north,"1,050"\nr,,,,,,,void\ns,,0,,,,,-1\n'
    )
    result = imported(sheet("guess", "q,ana,900", "q,bo,0", "r,ana,170", "s,ana,200"), questions)
    assert result.events("question")[0] == {
        "type": "question", "question_id": "q", "thresholds": [500, 1000],
        "numeric": {"min": 0, "max": 10_000, "scale": "log", "unit": "beds"},
        "tags": ["health", "north"],
    }  # fmt: skip
    assert result.field("value", "resolve") == [1050, None]
    assert "row 3: 0 is not above 0" in result.err
    assert "row 4: -1 is outside the bounds" in result.err
    assert imported(questions).field("value", "resolve") == [1050, None]


def test_flags_describe_every_numeric_question(imported):
    flags = "--min 0 --max 100 --unit kg --threshold 50 --threshold 200"
    result = imported(sheet("forecast", "q,ana,70"), flags=flags)
    (question,) = result.events("question")
    assert question["numeric"] == {"min": 0, "max": 100, "unit": "kg"}
    assert (question["thresholds"], "left out the threshold 200" in result.err) == ([50], True)
    for flags in "--min 2 --max 1", "--threshold nan", "--interval 0.9":
        assert imported(sheet("forecast", "q,ana,70"), flags=flags).failed("--", status=2)


def test_dates_are_amounts_too(imported):
    result = imported(sheet("low,high,actual", "q,ana,2026-03-01,14 Mar 2026,2026-03-02"))
    assert result.field("numeric", "question") == [{"unit": "date"}]
    assert result.field("quantiles") == [{"0.05": 1772323200, "0.95": 1773446400}]
    assert result.field("value", "resolve") == [1772409600]


def test_a_file_a_forecaster_and_one_of_true_values(hullwatch, saved):
    texts = {f"{name}.csv": f"id,p5,p95\nq,{low},9\n" for name, low in [("ana", 1), ("bo", 2)]}
    texts["truth.csv"] = "id,value\nq,4\n"
    result = hullwatch(f"import {saved(texts)}")
    assert result.field("forecaster_id") == ["ana", "bo"]
    assert result.field("value", "resolve") == [4]


def test_tags_gather_from_a_questions_rows(imported):
    result = imported(sheet("p,Tags", 'q,ana,0.5,"uk, n/a/b"', "q,bo,0.5,uk|vote", "r,bo,0.5,"))
    assert result.field("tags", "question") == [["uk", "n/a/b", "vote"], None]


def test_the_example_replays_with_nothing_refused(hullwatch):
    result = hullwatch(f"replay {EXAMPLE} --aggregates crowd.csv")
    assert (result.status, "could not" in result.err, "refused" in result.err) == (0, False, False)
    assert "resolved" in Path("crowd.csv").read_text("utf-8")


def test_a_sheet_of_one_question_may_end_with_its_answer_and_average(imported):
    result = imported("Name,Weight of the ox (kg)\nana,540\nbo,610\nAverage,575\nActual,598\n")
    assert result.field("forecaster_id") == ["ana", "bo"]
    assert result.field("numeric", "question") == [{"unit": "kg"}]
    assert result.field("value", "resolve") == [598]


def test_ranges_and_prizes_beside_probabilities_are_nobodys_forecast(hullwatch, saved):
    texts = {
        "all/a.csv": sheet("p", "q,ana,0.2"),
        "all/questions.csv": "question,title,low,high,result\nq,Rain?,120,480,1\n",
        "all/prizes.csv": "name,prize\nana,500\n",
    }
    saved(texts)
    result = hullwatch("import all")
    assert (result.chances(), result.resolutions()) == ({"q": {"ana": 0.2}}, {"q": "yes"})


@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'."])
def test_a_column_in_any_countrys_spelling_keeps_its_values(imported, marks):
    rng = random.Random(marks)
    values = [
        round(rng.uniform(-1, 9) * 10 ** rng.randrange(8), rng.randrange(4)) for _ in range(300)
    ]
    cells = [
        f"{value:,}".removesuffix(".0").translate(str.maketrans(",.", marks)) for value in values
    ]
    assert imported(guesses(*cells)).field("value") == values


@pytest.mark.parametrize("flags", ["--scale linear", "--scale log"])
@pytest.mark.parametrize("head", ["guess", "low;high", "low;best;high", "q95;median;q05", "q10"])
def test_plain_rows_mean_the_same_in_bulk_as_one_by_one(imported, monkeypatch, head, flags):
    rng, odd = random.Random(head), ["", "2k", "NA", "soon", "-3", "0", "1e200"]

    def row(i):
        cells = sorted(rng.randrange(20_000) / 4 for _ in head.split(";"))
        cells = [rng.choice(odd) if rng.random() < 0.1 else cell for cell in cells]
        return ";".join(map(str, [f"q{i % 7}", f"f{i}", *cells[:: 1 if i % 30 else -1]]))

    text = sheet(head, *map(row, range(300)), mark=";")
    in_bulk = imported(text, flags=flags)
    assert head == "q10" or len(in_bulk.events("forecast")) > 200
    monkeypatch.setattr(NumericRows, "read_plain", lambda _, asked: [None] * len(asked))
    assert imported(text, flags=flags) == in_bulk
