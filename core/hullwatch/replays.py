"""Run the engine over event logs, with no servers."""

import gzip
from collections import Counter
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hullwatch._native import background
from hullwatch.engine import Engine, Every, Result
from hullwatch.events import Reason, Time
from hullwatch.ingest.logs import Chunk, read_log
from hullwatch.records import Aggregate, Alert
from hullwatch.rules import Rules
from hullwatch.times import NO_TIME, microseconds

MOST_OUTPUT_BYTES = 64 << 20  # that may come of the events applied at once
TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".zip"}
_IMPORT_IT = "`hullwatch import` turns a table into an event log"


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


def replay(
    *logs: str | PathLike[str],
    rules: Rules | None = None,
    every: Every = "end",
    until: Time | None = None,
) -> Replay:
    """Replay log files, plain or `.gz`, one after another, and gather all that comes out.

    At the end, deadlines pass up to `until`, or else up to the latest time in the logs.
    """
    whole = Replay([], [], [], Counter())
    for part in replay_chunks(
        Engine(rules, every),
        _chunks(map(Path, logs)),
        None if until is None else microseconds(until, "until"),
    ):
        whole.aggregates.extend(part.aggregates)
        whole.alerts.extend(part.alerts)
        whole.dead_letters.extend(part.dead_letters)
        whole.counts.update(part.counts)
    if 0 < sum(d.reason == "malformed" for d in whole.dead_letters) == whole.counts.total():
        raise ValueError(f"no line is an event: {whole.dead_letters[0].detail}; {_IMPORT_IT}")
    return whole


def replay_chunks(
    engine: Engine, chunks: Iterable[Chunk], until: int | None = None
) -> Iterator[Replay]:
    """Yield what comes of each chunk before waiting for the next, and then the last aggregates."""
    latest = NO_TIME
    for batch, line_numbers, read_ahead in (part for c in chunks for part in _parts(engine, c)):
        intake = engine.begin(batch)
        wait = background.start(intake.run) if read_ahead else intake.run
        if read_ahead:
            read_ahead()
        wait()
        counts, refusals = intake.finish()
        engine.tidy()
        engine.take_retired()
        latest = max(latest, batch.latest_time())
        _, aggregates, alerts = engine.take_news(latest=False)
        lines = batch.values
        dead = [DeadLetter(int(line_numbers[i]), lines[i], why, how) for i, why, how in refusals]
        yield Replay(aggregates, alerts, dead, counts)
    engine.tick(latest if until is None else until)
    _, aggregates, alerts = engine.take_news(latest=False)
    yield Replay(aggregates, alerts, [], Counter())
    for aggregates in engine.last_aggregates():
        yield Replay(aggregates, [], [], Counter())


def _parts(engine: Engine, chunk: Chunk) -> Iterator[Chunk]:
    count, size = len(chunk.batch), engine.events_within(MOST_OUTPUT_BYTES, chunk.batch)
    if size >= count:
        yield chunk
        return
    for start in range(0, count, size):
        some = np.arange(start, min(start + size, count))
        yield Chunk(chunk.batch.select(some), chunk.line_numbers[some])


def _chunks(paths: Iterable[Path]) -> Iterator[Chunk]:
    for path in paths:
        if {suffix.lower() for suffix in path.suffixes[-2:]} & TABLE_SUFFIXES:
            raise ValueError(f"{path} is not an event log; {_IMPORT_IT}")
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield from read_log(stream)
