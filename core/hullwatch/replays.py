"""Run the engine over event logs, with no servers."""

import gzip
from collections import Counter
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from hullwatch._native import background
from hullwatch.engine import Engine, Every
from hullwatch.engine.apply.intake import Result
from hullwatch.events import Reason
from hullwatch.ingest.logs import Chunk, read_log
from hullwatch.records import Aggregate, Alert
from hullwatch.rules import Rules


class DeadLetter(NamedTuple):
    line_number: int
    line: bytes
    reason: Reason
    detail: str


class Replay(NamedTuple):
    """What came of a log, or of a part of one."""

    aggregates: list[Aggregate]
    alerts: list[Alert]
    dead_letters: list[DeadLetter]
    counts: Counter[tuple[str, Result]]  # of events, by type and result


def replay(*logs: str | PathLike[str], rules: Rules | None = None, every: Every = "end") -> Replay:
    """Replay log files, plain or `.gz`, one after another, and gather all that comes out."""
    whole = Replay([], [], [], Counter())
    for part in replay_chunks(Engine(rules, every), _chunks(map(Path, logs))):
        whole.aggregates.extend(part.aggregates)
        whole.alerts.extend(part.alerts)
        whole.dead_letters.extend(part.dead_letters)
        whole.counts.update(part.counts)
    return whole


def replay_chunks(engine: Engine, chunks: Iterable[Chunk]) -> Iterator[Replay]:
    """Yield what comes of each chunk before waiting for the next, and then the last aggregates."""
    for batch, line_numbers, read_ahead in chunks:
        intake = engine.begin(batch)
        wait = background.start(intake.run) if read_ahead else intake.run
        if read_ahead:
            read_ahead()
        wait()
        counts, refusals = intake.finish()
        engine.tidy()
        _, aggregates, alerts = engine.take_news(latest=False)
        lines = batch.values
        dead = [DeadLetter(int(line_numbers[i]), lines[i], why, how) for i, why, how in refusals]
        yield Replay(aggregates, alerts, dead, counts)
    yield Replay(engine.take_news().aggregates, [], [], Counter())


def _chunks(paths: Iterable[Path]) -> Iterator[Chunk]:
    for path in paths:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield from read_log(stream)
