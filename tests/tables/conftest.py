import json
import shlex
import sys
from typing import NamedTuple

import pytest

from hullwatch_worker import cli


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def events(self, kind=None):
        assert self.status == 0, self.err
        events = map(json.loads, self.out.splitlines())
        return [event for event in events if kind in (None, event["type"])]

    def field(self, name, kind="forecast"):
        return [event.get(name) for event in self.events(kind)]

    def chances(self):
        """Each forecaster's last chance of each question's first outcome, by question."""
        first = {event["question_id"]: event["outcomes"][0] for event in self.events("question")}
        crowds = {question: {} for question in first}
        for event in self.events("forecast"):
            question = event["question_id"]
            crowds[question][event["forecaster_id"]] = event["probabilities"].get(
                first[question], 0
            )
        return crowds

    def resolutions(self):
        return {event["question_id"]: event["outcome"] for event in self.events("resolve")}

    def failed(self, *words, status=1):
        """It wrote no events, and its last line has these words."""
        last = self.err.splitlines()[-1]
        return (self.status, self.out) == (status, "") and all(word in last for word in words)


@pytest.fixture
def hullwatch(tmp_path, monkeypatch, capfd):
    """Run a command line in this process, in an empty directory."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["hullwatch", *shlex.split(line)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return Result(stopped.value.code, *capfd.readouterr())

    return run


@pytest.fixture
def saved(tmp_path):
    """Write files, given by their paths, and return the paths for a command line."""

    def save(texts):
        for name, text in texts.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, "utf-8")
        return shlex.join(texts)

    return save


@pytest.fixture
def imported(hullwatch, tmp_path):
    """Import each text as a file: a.csv, b.csv and so on."""

    def run(*texts, flags=""):
        names = [f"{letter}.csv" for letter in "abcdef"[: len(texts)]]
        for name, text in zip(names, texts, strict=True):
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return hullwatch(f"import {' '.join(names)} {flags}")

    return run
