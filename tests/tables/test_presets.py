"""The layouts of the Good Judgment Project, the forecast hubs and Metaculus."""

import gzip
import json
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
        "2026-02-14,01,0,quantile,0.5,120\n"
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
    assert "skipped 1 row whose output_type is 'quantile'" in result.err


def test_a_hubs_coming_round_is_not_refused_as_future(imported):
    head = "model_id,origin_date,output_type,output_type_id,value\n"
    result = imported(head + "m,2999-01-01,pmf,up,0.5\nm,2999-01-01,pmf,down,0.5\n")
    assert result.field("ts")[0] < "2999"


def test_metaculus_binary_and_multiple_choice_are_read_and_numeric_is_counted(imported):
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
    assert result.field("ts", "withdraw") == ["2025-06-04T00:00:00Z"]
    assert result.field("outcome", "resolve") == ["no", None]
    assert "skipped 1 row of numeric questions" in result.err
