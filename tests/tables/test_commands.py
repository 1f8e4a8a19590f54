"""The other commands take tables, and write aggregates as CSV."""

import csv
import io
import json
from pathlib import Path

import pytest

from hullwatch_worker.kafka import bulk
from tests.stack import wait_until

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "docs" / "examples" / "tournament.csv"
FORECASTS = (
    "question;Wer;date;p\n=1+1;ana;01/02/2026;0,5\n=1+1;bo;02/02/2026;0,7\n007;bo;02/02/2026;1\n"
)
FLAGS = "--column forecaster=Wer --date-order dmy"


@pytest.fixture(autouse=True)
def _forecasts(monkeypatch, tmp_path):
    monkeypatch.setattr(bulk, "prepare_for_bulk", lambda: None)  # it retunes the process
    (tmp_path / "a.csv").write_text(FORECASTS)


def table(text):
    assert text.startswith("\ufeff")
    return list(csv.DictReader(io.StringIO(text[1:])))


def test_the_example_is_told_as_the_docs_say_and_replays_as_its_log_does(hullwatch):
    imported = hullwatch(f"import '{EXAMPLE}' --output log.jsonl")
    assert imported.err.splitlines()[-1] in (ROOT / "docs" / "import.md").read_text("utf-8")
    direct = hullwatch(f"replay '{EXAMPLE}' --aggregates -")
    assert direct.out == hullwatch("replay log.jsonl --aggregates -").out
    assert [json.loads(line)["forecasters"] for line in direct.out.splitlines()] == [7] * 4


def test_replay_writes_csv_with_text_as_text_and_numbers_as_numbers(hullwatch):
    assert hullwatch(f"replay a.csv {FLAGS} --aggregates out.csv").status == 0
    rows = table(Path("out.csv").read_text("utf-8"))
    assert {(row["question_id"], row["outcome"]): float(row["average"]) for row in rows} == (
        pytest.approx(
            {("'=1+1", "yes"): 0.6, ("'=1+1", "no"): 0.4, ("'007", "yes"): 1, ("'007", "no"): 0}
        )
    )
    assert {row["ts"] for row in rows} == {"2026-02-02 00:00:00"}
    assert min(float(row["entropy_gap"]) for row in rows) < 0


def test_what_the_engine_refuses_is_traced_to_its_row_or_line(hullwatch):
    Path("b.csv").write_text("question,closes\n=1+1,2026-02-01\n")
    Path("log.jsonl").write_text("\n{\n")
    result = hullwatch(f"replay a.csv log.jsonl b.csv {FLAGS} --dead-letters -")
    dead = [(d["file"], d["line"], d["reason"]) for d in map(json.loads, result.out.splitlines())]
    assert dead == [("a.csv", 3, "too_late"), ("log.jsonl", 2, "malformed")]


@pytest.mark.parametrize("command", ["send", "replay", "report", "evaluate", "demo"])
def test_a_doubt_stops_every_command_before_it_starts_anything(hullwatch, command):
    assert hullwatch(f"{command} a.csv --column forecaster=Wer").failed("--date-order")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("replay log.jsonl --timezone UTC", "are for tables"),
        ("replay a.csv --alerts out.csv", "the only table written"),
        ("replay a.csv --aggregates out.xlsx", "the only table written"),
        ("tail alerts --all --csv", "--csv goes with"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(hullwatch, line, cause):
    assert hullwatch(line).failed(cause, status=2)


def test_a_sent_table_comes_back_as_csv_of_each_questions_latest(hullwatch, stack, monkeypatch):
    for name in "HULLWATCH_KAFKA", "HULLWATCH_REDIS", "HULLWATCH_NAMESPACE":
        monkeypatch.setenv(name, stack.env[name])
    stack.worker().wait_ready()

    def crowds():
        rows = table(hullwatch("tail aggregates --all --csv").out)
        return [(row["question_id"], row["forecasters"]) for row in rows if row["outcome"] == "yes"]

    assert hullwatch(f"send a.csv {FLAGS}").status == 0
    wait_until(lambda: crowds() == [("'007", "1"), ("'=1+1", "2")], "both crowds")
    Path("b.csv").write_text("question,user,date,p\n=1+1,cy,2026-02-03,0.1\n")
    Path("erase.jsonl").write_text('{"type":"erase","question_id":"007"}\n')
    assert hullwatch("send b.csv erase.jsonl").status == 0
    wait_until(lambda: crowds() == [("'=1+1", "3")], "one crowd grown and the other erased")


def test_evaluate_scores_tables_together(hullwatch):
    Path("b.csv").write_text("question,user,date,p\n=1+1,cy,2026-02-03,0.9\n")
    Path("c.csv").write_text("question,result\n=1+1,yes\n")
    _, _, row = hullwatch(f"evaluate a.csv b.csv c.csv {FLAGS}").out.splitlines()
    assert [cell.strip() for cell in row.split("|")[1:3]] == ["a.csv", "1"]


def test_an_ordered_question_gets_its_ranked_score(hullwatch):
    Path("b.csv").write_text("question,user,high,low,mid\ntide,ana,.1,.6,.3\n")
    Path("c.csv").write_text("question,outcomes,ordered,result\ntide,low|mid|high,TRUE,mid\n")
    (crowd,) = map(json.loads, hullwatch("replay b.csv c.csv --aggregates -").out.splitlines())
    assert crowd["scores"]["average"]["final"]["rps"] == pytest.approx(0.6**2 + 0.1**2)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_document_is_not_taken_for_a_log(hullwatch, indent):
    document = {"team": "x", "rows": [{"id": "q", "user": "ana", "p": 0.7}]}
    Path("set.json").write_text(json.dumps(document, indent=indent))
    assert hullwatch("replay set.json").failed("set.json is one JSON document", "jq -c")
    assert hullwatch("import set.json").failed("is JSON, not a table")


def test_an_event_may_hold_a_list_of_objects(hullwatch):
    event = {"links": [{"to": "x"}], "question_id": "q", "forecaster_id": "a", "probability": 0.7}
    Path("one.json").write_text(json.dumps(event))
    assert json.loads(hullwatch("replay one.json --aggregates -").out)["forecasters"] == 1


def test_a_folder_replays_the_same_with_its_own_aggregates_in_it(hullwatch, saved):
    saved({"cup/form.csv": "name,Rain?\nana,70\nbo,60\n"})
    for _ in range(2):
        assert hullwatch("replay cup --aggregates cup/crowd.csv").status == 0
        rows = table(Path("cup/crowd.csv").read_text("utf-8"))
        assert [float(row["average"]) for row in rows] == pytest.approx([0.65, 0.35])


def test_replay_writes_each_forecasters_scores_as_they_last_stood(hullwatch, saved):
    table = "question,name,p,result\nq,ana,0.9,no\nq,bo,0.5,no\nq,cy,0.2,no\n"
    log = '{"type":"resolve","question_id":"q","outcome":"yes"}\n'
    log += '{"type":"erase","forecaster_id":"cy"}\n'
    result = hullwatch(f"replay {saved({'a.csv': table, 'b.jsonl': log})} --scores -")
    found = {score["forecaster_id"]: score for score in map(json.loads, result.out.splitlines())}
    assert found.keys() == {"ana", "bo"}
    assert found["ana"]["brier"] < found["bo"]["brier"]
