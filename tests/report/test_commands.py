"""`hullwatch simulate` and `hullwatch report`, from their command lines."""

import gzip
import json
import re
import sys

import pytest

from hullwatch.crowds import event_lines, generated_crowd, interpreted_crowd, mixed_crowd
from hullwatch.replays import replay
from hullwatch_worker import cli
from hullwatch_worker.report import replayed
from tests.report.logs import as_bytes, crowd, declare


@pytest.fixture
def hullwatch(tmp_path, monkeypatch, capfd):
    """Run a command line in this process, which spares loading the engine for each."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(replayed, "prepare_for_bulk", lambda: None)  # it retunes the process
    (tmp_path / "log.jsonl").write_bytes(as_bytes(event_lines(interpreted_crowd(6, 7))))

    def run(line):
        monkeypatch.setattr(sys, "argv", ["hullwatch", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code, *capfd.readouterr()

    return run


@pytest.mark.parametrize("model", [interpreted_crowd, generated_crowd, mixed_crowd])
def test_simulate_writes_the_librarys_crowd_and_the_engine_takes_all_of_it(hullwatch, model):
    name = model.__name__.removesuffix("_crowd")
    status, out, _ = hullwatch(f"simulate {name} --questions 9 --forecasters 4 --seed 3")
    assert (status, out.encode()) == (0, as_bytes(event_lines(model(9, 4, seed=3), seed=3)))
    hullwatch(f"simulate {name} --questions 9 --forecasters 4 --output crowd.jsonl.gz")
    result = replay("crowd.jsonl.gz")
    assert not result.dead_letters
    assert [(a.status, a.forecasters) for a in result.aggregates] == [("resolved", 4)] * 9


def test_the_defaults_in_simulates_help_are_the_real_ones(hullwatch):
    text = " ".join(hullwatch("simulate --help")[1].split())
    stated = re.findall(r"(--\w+) (?:(?!--).)*?Default: ([\d.-]+)\.", text)
    assert len(stated) == 11
    spelt_out = " ".join(f"{flag} {value}" for flag, value in stated)
    assert hullwatch(f"simulate mixed {spelt_out}") == hullwatch("simulate mixed")


def test_the_twin_from_simulate_is_the_twin_in_the_report(hullwatch):
    assert hullwatch("simulate generated --like log.jsonl --seed 5 --output twin.jsonl")[0] == 0
    real = json.loads(hullwatch("report log.jsonl --seed 5 --json -")[1])
    twin = json.loads(hullwatch("report twin.jsonl --json -")[1])
    assert real["scores"]["twin"] == twin["scores"]["real"] != real["scores"]["real"]


def test_report_writes_both_files_and_counts_refused_lines(hullwatch, tmp_path):
    events = [*crowd("q", 0, 0.6, 0.7), b"not json"]
    (tmp_path / "small.gz").write_bytes(gzip.compress(as_bytes(events)))
    status, out, err = hullwatch("report small.gz --min-crowd 2 --output page.html --json n.json")
    assert (status, out) == (0, "")
    assert "refused 1 of 3 lines" in err
    assert "Refused: 1 line." in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert json.loads((tmp_path / "n.json").read_bytes())["overview"]["real"]["escape_days"] == 1
    assert "lower --min-crowd" in hullwatch("report small.gz")[2]


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("simulate generated --sees 2", 2, "--sees does not apply to the generated crowd"),
        ("simulate interpreted --bits 40", 2, "bits must be odd"),
        ("simulate generated --outcomes 4", 2, "outcomes must be a whole number from 2 to 3"),
        ("simulate mixed --end 2999-01-01", 2, "end must be between 1980 and now"),
        ("simulate mixed --like log.jsonl", 2, "simulate generated --like"),
        ("simulate generated --like log.jsonl --questions 5", 2, "the log decides it"),
        ("simulate generated --like log.jsonl --noise 2", 2, "noise must be from 0 to 0.5"),
        ("simulate generated --like log.jsonl --output log.jsonl", 2, "is also an input"),
        ("simulate generated --like bare.jsonl", 1, "no forecasts"),
        ("report missing.jsonl", 2, "cannot read missing.jsonl"),
        ("report log.jsonl --output log.jsonl", 2, "is also an input"),
        ("report log.jsonl --json report.html", 2, "is also the file of --output"),
        ("report log.jsonl --json - --output -", 2, "cannot both"),
        ("report log.jsonl --json nowhere/n.json", 2, "there is no directory nowhere"),
        ("report broken.jsonl", 1, "no line was usable"),
    ],
)
def test_a_failure_names_its_cause_and_changes_no_file(hullwatch, tmp_path, line, status, cause):
    (tmp_path / "bare.jsonl").write_bytes(as_bytes(declare("q")))
    (tmp_path / "broken.jsonl").write_text("{}\n")
    (tmp_path / "report.html").write_text("an earlier report")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    code, out, err = hullwatch(line)
    assert (code, out) == (status, "")
    assert cause in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
