"""Commands run in this process where they can: a new one spends a second on its imports."""

import os
import sys

import pytest

from hullwatch_worker import cli
from hullwatch_worker.kafka import bulk
from tests.cli.running import Result


@pytest.fixture(autouse=True)
def _no_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("HULLWATCH_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def hullwatch(monkeypatch, capfd):
    monkeypatch.setattr(bulk, "prepare_for_bulk", lambda: None)

    def run(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["hullwatch", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        return Result(ending.value.code, *capfd.readouterr())

    return run


@pytest.fixture
def live(stack, monkeypatch):
    """The stack, with commands pointed at it."""
    for name in "HULLWATCH_KAFKA", "HULLWATCH_REDIS", "HULLWATCH_NAMESPACE":
        monkeypatch.setenv(name, stack.env[name])
    return stack


@pytest.fixture
def log(tmp_path):
    def write(lines, name="events.jsonl"):
        (tmp_path / name).write_bytes(b"".join(line + b"\n" for line in lines))
        return tmp_path / name

    return write
