"""A hub's numeric forecasts and target data."""

import pytest

HEAD = "reference_date,target,horizon,target_end_date,location,output_type,output_type_id,value\n"
TASK = "2026-02-07,wk flu,1,2026-02-14,06"
ID = "horizon=1, location=06, reference_date=2026-02-07, target=wk flu, target_end_date=2026-02-14"


def rows(kind, values, task=TASK):
    return "".join(f"{task},{kind},{at},{value}\n" for at, value in values.items())


QUANTILES = rows("quantile", {"0.9": 30, "0.100": 10, "0.5": 20})


@pytest.fixture
def hub(hullwatch, saved):
    """Import a folder with these models' rows for one round, and these other files."""

    def run(models, others=()):
        texts = {f"2026-02-07-{model}.csv": HEAD + text for model, text in models.items()}
        saved({f"hub/{name}": text for name, text in (texts | dict(others)).items()})
        return hullwatch("import hub")

    return run


def estimates(result):
    fields = "quantiles", "cdf", "samples", "value", "probabilities"
    forecasts = result.events("forecast")
    return {e["forecaster_id"]: next(e[f] for f in fields if f in e) for e in forecasts}


def test_each_output_type_and_the_richest_of_several(hub):
    mean, median = rows("mean", {"NA": 21}), rows("median", {"": 20})
    samples = rows("sample", {f"s{i}": i for i in range(30)})
    result = hub(
        {
            "a": mean + QUANTILES + median,
            "b": rows("cdf", {20: 0.6, 10: 0.1}),
            "c": QUANTILES + samples,
            "d": mean + median,
            "e": mean,
            "f": samples + rows("quantile", {k / 24: k for k in range(1, 24)}),
        }
    )
    found = estimates(result)
    assert len(found.pop("f")) == 23
    assert found == {
        "a": {"0.1": 10, "0.5": 20, "0.9": 30}, "b": {"x": [10, 20], "p": [0.1, 0.6]},
        "c": list(range(30)), "d": 20, "e": 21,
    }  # fmt: skip
    assert result.field("question_id", None) == [ID] * 7


def test_a_forecasts_rows_may_lie_far_apart_and_be_respelt(imported):
    lines = [
        f"m;2026-02-07;{p};quantile;{at};{p},5\n" for at in ("0,25", "0,75") for p in range(600)
    ]
    head = "model_id;origin_date;place;output_type;output_type_id;value\n"
    found = imported(head + "".join(lines)).field("quantiles")
    assert found == [{"0.25": p + 0.5, "0.75": p + 0.5} for p in range(600)]


def test_a_spreadsheets_respelling_of_a_submission_means_the_same(imported):
    head = "model_id;place;output_type;output_type_id;value\n"
    result = imported(f"{head}m;x\xa0;quantile;0,25;969\nm;x;quantile;0,75;1.031\n")
    assert result.field("quantiles") == [{"0.25": 969, "0.75": 1031}]


def test_more_samples_than_an_event_holds_keep_their_quantiles(hub):
    (kept,) = hub({"a": rows("sample", {i: i for i in range(10_001)})}).field("samples")
    assert (len(kept), kept[0], kept[4], kept[200], kept[-1]) == (401, 0, 100, 5000, 10_000)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (rows("quantile", {0.1: 1, 0.9: "NA"}), "row 3: 'NA' is not a number"),
        (rows("quantile", {0.1: 1, 0.9: "Inf"}), "row 3: 'Inf' is not a number"),
        (rows("quantile", {10: 1, 90: 2}), "above 0 and below 1"),
        (rows("quantile", {"0.5": 1, "0.50": 2}), "0.5 is given twice"),
        (rows("quantile", {0.1: 1, 0.9: 1e101}), "over 1e+100"),
        (rows("cdf", {1: 0.6, 2: 0.5}), "falls after 1"),
        (rows("cdf", {"EW1": 0.5, "EW2": 0.6}), "'EW1' is not a number"),
    ],
)
def test_a_bad_row_spoils_only_its_forecast(hub, text, cause):
    result = hub({"a": text, "b": QUANTILES})
    assert (result.field("forecaster_id"), cause in result.err) == (["b"], True)


def test_a_task_with_categories_and_quantiles_is_two_questions(hub):
    oracle = "location,output_type,output_type_id,oracle_value\n"
    oracle += "06,pmf,up,1\n06,pmf,down,0\n06,quantile,NA,25\n"
    result = hub({"a": rows("pmf", {"up": 0.5, "down": 0.5}) + QUANTILES}, {"oracle.csv": oracle})
    ends = {e["question_id"]: e.get("outcome", e.get("value")) for e in result.events("resolve")}
    assert ends == {ID: "up", f"{ID}, output_type=numeric": 25}


SERIES = "as_of,target,target_end_date,location,location_name,observation,weekly_rate\n"


@pytest.mark.parametrize(
    ("text", "known"),
    [
        ("target,target_end_date,location,oracle_value\nwk flu,2026-02-14,06,25\n", "14"),
        ("date,location,observation\n2026-02-14,6,25\n2026-02-14,07,9\n2026-02-07,6,9\n", "14"),
        ('"",date,location,location_name,value,weekly_rate\n1,2026-02-14,06,CA,25,0.1\n', "14"),
        ("target,location,truth_date,year_week,value\nwk flu,06,2026-02-14,2026-W07,25\n", "14"),
        (
            f"{SERIES}2026-02-25,wk flu,2026-02-14,06,CA,25,0\n2026-02-25,other,2026-02-14,06,,1,\n"
            "2026-02-18,wk flu,2026-02-14,06,CA,22,0\n2026-02-26,wk flu,2026-02-14,06,CA,NA,0\n",
            "18",
        ),
        (
            "location,output_type,output_type_id,oracle_value\n06,cdf,30,1\n06,cdf,25,1\n6,cdf,20,0",
            "14",
        ),
    ],
)
def test_target_data_resolves_as_from_when_it_was_first_known(hub, text, known):
    result = hub({"a": QUANTILES}, {"truth.csv": text})
    assert result.field("value", "resolve") == [25]
    assert result.field("ts", "resolve") == [f"2026-02-{known}T23:59:59.999999Z"]


@pytest.mark.parametrize(
    ("more", "text", "cause"),
    [
        (QUANTILES.replace("wk flu", "wk rsv"), "2026-02-14,06,25\n", "which target it is of"),
        ("", "".join(f"2026-02-{day},06,4\n" for day in range(10, 15)), "a row a day"),
        ("", "2026-02-14,06,25\n2026-02-14,06,26\n", "neither is used"),
    ],
)
def test_target_data_that_may_be_of_something_else_resolves_nothing(hub, more, text, cause):
    result = hub({"a": QUANTILES + more}, {"truth.csv": f"date,location,value\n{text}"})
    assert (result.events("resolve"), cause in result.err) == ([], True)


def test_the_older_hubs_layout(hullwatch, saved):
    def text(day):
        return "forecast_date,target,target_end_date,location,type,quantile,value\n" + "".join(
            f"2022-01-{day},{n} wk ahead inc flu hosp,2022-01-{8 + 7 * n},US,{rest}\n"
            for n in (1, 2)
            for rest in ("point,NA,5", "quantile,0.25,4", "quantile,0.75,7")
        )

    truth = "date,location,location_name,value\n2022-01-15,US,US,6\n2022-01-22,US,US,8\n"
    texts = {"2022-01-09-a-x.csv": text("09"), "2022-01-10-b-y.csv": text(10), "truth.csv": truth}
    result = hullwatch(f"import {saved(texts)}")
    assert result.field("quantiles") == [{"0.25": 4, "0.75": 7}] * 4
    assert (len(result.events("question")), result.field("value", "resolve")) == (2, [6, 8])
