"""The layouts of the Good Judgment Project, the forecast hubs, Metaculus and Fatebook."""

import gzip
import json
import zipfile
from pathlib import Path

import pytest

from tests.data import DATA


@pytest.mark.skipif(not (DATA / "gjp-original").is_dir(), reason="the GJP's tables are not here")
def test_the_gjps_own_tables_give_its_event_log(hullwatch):
    files = " ".join(f"'{path}'" for path in DATA.glob("gjp-original/*.csv"))
    result = hullwatch(f"import --preset gjp {files}")
    with gzip.open(DATA / "gjp.jsonl.gz") as lines:
        expected = [json.loads(line) for line in lines]

    def order(event):
        return event["ts"], event["question_id"], event["type"], event.get("forecaster_id", "")

    assert sorted(result.events(), key=order) == sorted(expected, key=order)
    assert result.field("ts", None) == [event["ts"] for event in expected]
    assert "40 rows with no forecaster" in result.err
    assert "row 10000: the forecast has the options ['a']" in result.err


def test_gjp_letters_withdrawals_conditions_and_voided_questions(imported):
    forecasts = "ifp_id,user_id,fcast_type,answer_option,value,timestamp\n" + "".join(
        f"1-1,007,{kind},{letter},{value},2012-01-0{day} 10:00:00\n"
        for kind, letter, value, day in [
            (0, "b", 0.8, 1),
            (1, "a", 0.2, 1),
            (4, "a", 0.2, 2),
            (4, "b", 0.8, 2),
        ]
    )
    questions = (
        "ifp_id,q_text,q_status,date_closed,outcome,options\r"
        '1-1,Café?,voided,NA,,"If it rains :  (a) Yes, by May, (b) No"\r'
    )
    result = imported(forecasts, questions.encode("mac-roman"), flags="--preset gjp")
    assert result.field("type", None) == ["question", "forecast", "withdraw", "resolve"]
    assert result.field("title", "question") == ["Café? If it rains"]
    assert result.field("outcomes", "question") == [["Yes, by May", "no"]]
    assert result.field("probabilities") == [[0.2, 0.8]]
    assert result.field("outcome", "resolve") == [None]


def test_hub_submissions_meet_whatever_their_columns_order_and_the_oracle_resolves(hullwatch):
    Path("2026-02-14-team-a.csv").write_text(
        "reference_date,location,horizon,output_type,output_type_id,value\n"
        "2026-02-14,01,0,pmf,up,0.25\n2026-02-14,01,0,pmf,down,0.75\n"
        "2026-02-14,01,0,density,0.5,120\n"
    )
    Path("all.csv").write_text(
        "model_id,horizon,location,reference_date,output_type,output_type_id,value\n"
        "team-b,0,01,2026-02-14,pmf,down,0.5\nteam-b,0,01,2026-02-14,pmf,up,0.5\n"
    )
    Path("oracle-output.csv").write_text(
        "as_of,location,horizon,output_type,output_type_id,oracle_value\n"
        "2026-03-01,01,0,pmf,up,0\n2026-03-01,01,0,pmf,down,1\n2026-03-01,02,0,pmf,up,1\n"
    )
    result = hullwatch("import oracle-output.csv 2026-02-14-team-a.csv all.csv")
    assert set(result.field("question_id", None)) == {
        "horizon=0, location=01, reference_date=2026-02-14"
    }
    assert result.field("forecaster_id") == ["team-a", "team-b"]
    assert result.field("ts") == ["2026-02-14T00:00:00Z"] * 2
    assert result.field("probabilities") == [{"up": 0.25, "down": 0.75}, {"up": 0.5, "down": 0.5}]
    assert result.field("outcome", "resolve") == ["down"]
    assert "skipped 1 row whose output_type is 'density'" in result.err


def test_a_hubs_coming_round_is_not_refused_as_future(imported):
    head = "model_id,origin_date,output_type,output_type_id,value\n"
    result = imported(head + "m,2999-01-01,pmf,up,0.5\nm,2999-01-01,pmf,down,0.5\n")
    assert result.field("ts")[0] < "2999"


def test_metaculus_binary_and_multiple_choice_are_read_and_numeric_needs_its_range(imported):
    result = imported(
        "question_id,author_id,forecaster,created_at,forecast_timestamp,forecast_endtime,type,"
        "probability_yes,probability_yes_per_category,options,resolution,actual_resolve_time\n"
        "1,11,x,2020-01-01,2025-06-03 12:00:00.5+00,2025-06-04 00:00:00+00,"
        "binary,0.25,,,no,2025-07-01 12:11:00+00\n"
        "1,11,x,2020-01-01,2025-06-02 12:00:00+00,2025-06-03 12:00:00.5+00,"
        "binary,0.5,,,no,2025-07-01 12:11:00+00\n"
        "2,11,x,2020-01-01,2025-06-01 12:00:00+00,,multiple_choice,,"
        '"[0.2,null,0.8]","[""0"",""1"",""2+""]",ambiguous,\n'
        "3,12,y,2020-01-01,2025-06-01 12:00:00+00,,numeric,,,,-24.6,2025-07-01 12:11:00+00\n"
    )
    assert result.field("probabilities") == [
        {"0": 0.2, "2+": 0.8}, {"yes": 0.5, "no": 0.5}, {"yes": 0.25, "no": 0.75},
    ]  # fmt: skip
    assert result.field("forecaster_id") == ["11"] * 3
    ends = [None, "2025-06-03T12:00:00.500000Z", "2025-06-04T00:00:00Z"]
    assert (result.field("expires_at"), result.events("withdraw")) == (ends, [])
    assert result.field("outcome", "resolve") == ["no", None]
    assert "1 row with no range" in result.err


HUB = "reference_date,location,horizon,output_type,output_type_id,value\n"
TASK = "horizon=1, location=06, reference_date=2026-02-07"


def submission(task, up):
    return f"{HUB}{task},pmf,up,{up}\n{task},pmf,down,{1 - up}\n"


def test_a_hubs_task_is_one_question_however_it_is_spelt(hullwatch, saved):
    saved(
        {
            "hub/2026-02-07-a.csv": submission("2/7/2026,6,1.0", 0.25),
            "hub/2026-02-07-b.csv": submission("2026-02-07,06,1", 0.5),
            "hub/2026-02-07-c.csv": submission("07/02/2026,6.0,1", 0.75),
            "hub/2026-02-07-d.csv": submission("2026-02-07 00:00:00,06,1", 1),
            "hub/2026-02-07-e.csv": submission("46060,06,1", 0),
            "hub/2026-02-07-f.csv": f"{HUB}2026-02-07,06,2,pmf,,0.5\n",
        }
    )
    result = hullwatch("import hub")
    assert result.chances() == {TASK: {"a": 0.25, "b": 0.5, "c": 0.75, "d": 1, "e": 0}}
    assert set(result.field("ts")) == {"2026-02-07T00:00:00Z"}


def test_a_hubs_columns_may_be_folders_and_its_latest_truth_stands(hullwatch, saved):
    head = "location,output_type_id,oracle_value\n"
    saved(
        {
            "hub/model_id=a%20b/part-0.csv": submission("2026-02-07,06,1", 0.25),
            "hub/as_of=2026-03-01/output_type=pmf/part-0.csv": f"{head}6,up,0\n6,down,1\n",
            "hub/as_of=2026-02-20/output_type=pmf/part-0.csv": f"{head}6,up,1\n6,down,0\n",
            "hub/as_of=2026-04-01/output_type=pmf/part-0.csv": f"{head}7,up,1\n7,down,0\n",
        }
    )
    result = hullwatch("import hub")
    assert (result.chances(), result.resolutions()) == ({TASK: {"a b": 0.25}}, {TASK: "down"})


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("who", ["Forecaster ID,Forecaster Username", "x,Forecaster (Anonymized)"])
def test_metaculus_own_download(hullwatch, saved, zipped, who):
    day = "2026-03-0{} 09:00:00+00:00".format
    tables = {
        "forecast_data.csv": f"Question ID,{who},Start Time,End Time,Forecaster Count,"
        "Probability Yes,Probability Yes Per Category,Continuous CDF\n"
        f"5,1,ana,{day(1)},{day(2)},,0.9,,\n5,2,bo,{day(1)},,,0.4,,\n"
        f"5,,recency_weighted,{day(1)},,2,0.65,,\n"
        f'6,1,ana,{day(1)},,,,"[0.25, None, 0.75]",\n',
        "question_data.csv": "Question ID,Question Title,Question Type,MC Options (Current),"
        "MC Options (All),Actual Close Time,Resolution,Resolution Known Time,"
        "Scheduled Close Time,CP Reveal Time\n"
        f"5,Rain?,binary,,,{day(4)},yes,{day(4)},{day(9)},{day(3)}\n7,How much?,numeric,,,,12.5,\n"
        "6,Who?,multiple_choice,"
        f""""['B', 'Other']","[""A's"", 'B', 'Other']",,annulled,,{day(8)}\n""",
        "score_data.csv": "Question ID,User ID,User Username,Score Type,Score,Coverage\n"
        "5,1,ana,peer,0.3,0.7\n",
    }
    names = saved(tables)
    if zipped:
        with zipfile.ZipFile(names := "all.zip", "w") as archive:
            for name, text in (tables | {"README.md": "About"}).items():
                archive.writestr(name, text)
    result = hullwatch(f"import {names}")
    assert result.chances() == {"5": {"ana": 0.9, "bo": 0.4}, "6": {"ana": 0.25}}
    assert result.field("outcomes", "question")[1] == ["A's", "B", "Other"]
    assert result.field("expires_at") == ["2026-03-02T09:00:00Z", None, None]
    assert result.field("reveal_at", "question") == ["2026-03-03T09:00:00Z", None]
    assert [time[8:10] for time in result.field("closes_at", "question")] == ["04", "08"]
    assert result.resolutions() == {"5": "yes", "6": None}
    assert "skipped 1 row of the site's own aggregates, 'recency_weighted'" in result.err
    assert "could not use" not in result.err


FATEBOOK = (
    "Question title,Multiple choice option,Forecast created by,Forecast (scale = 0-1),"
    "Forecast created at,Question created at,Resolution,Resolved at\n"
)


def fatebook(*rows):
    return FATEBOOK + "".join(
        f"{question},{option},ana,{p},2026-03-01 {time},{created},{result},2026-03-09 10:00:{i}\n"
        for i, (question, option, p, time, created, result) in enumerate(rows)
    )


def test_fatebooks_options_are_forecast_one_at_a_time(imported):
    result = imported(
        fatebook(
            ("Gym?", "", 0.8, "08:00:5", 1, "AMBIGUOUS"),
            ("Tea?", "green", 0.4, "11:00:00", 1, "NO"),
            ("Tea?", "black", 0.6, "11:00:9", 1, "YES"),
            ("Tea?", "green", 0.7, "09:00:00", 1, "NO"),
            ("Tea?", "black", 0.3, "09:00:00", 1, "YES"),
        )
    )
    assert result.field("probabilities") == [
        {"yes": 0.8, "no": 0.2}, {"green": 0.7, "black": 0.3}, {"green": 0.4, "black": 0.6},
    ]  # fmt: skip
    assert [ts[11:] for ts in result.field("ts")] == ["08:00:05Z", "09:00:00Z", "11:00:09Z"]
    assert result.resolutions() == {"Gym?": None, "Tea?": "black"}
    assert "could not use" not in result.err


def test_fatebooks_independent_options_and_repeated_titles_are_separate_questions(imported):
    result = imported(
        fatebook(
            ("Guests?", "Al", 0.9, "09:00:00", 1, "YES"),
            ("Guests?", "Di", 0.8, "09:00:00", 1, "YES"),
            ("Gym?", "", 0.1, "09:00:00", "Monday", "NO"),
            ("Gym?", "", 0.6, "10:00:00", "Friday", "YES"),
        )
    )
    assert result.resolutions() == {
        "Guests?: Al": "yes", "Guests?: Di": "yes", "Gym? (Monday)": "no", "Gym? (Friday)": "yes",
    }  # fmt: skip


def test_a_preset_takes_flags_for_roles_it_lacks_and_names_itself_if_it_does_not_fit(imported):
    text = "model_id,place,sent,output_type,output_type_id,value\nm,x,2026-03-01,pmf,yes,0.5\n"
    result = imported(text, flags="--column time=sent")
    assert (result.chances(), result.field("ts")) == (
        {"place=x": {"m": 0.5}},
        ["2026-03-01T00:00:00Z"],
    )
    for preset in "fatebook", "gjp", "hubverse", "metaculus":
        assert imported("a,b\n1,2\n", flags=f"--preset {preset}").failed("'a', 'b' are not")
