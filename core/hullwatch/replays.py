"""Run the engine over events that have already happened, with no servers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple, get_args

from hullwatch._native.allocator import collector_slowed
from hullwatch.api.feeding import applied, checked
from hullwatch.api.queries import Queries
from hullwatch.api.results import DeadLetter as DeadLetter
from hullwatch.api.results import Records, dead_letters
from hullwatch.api.sources import IMPORT_IT, Reader, Source
from hullwatch.api.values import When, microseconds
from hullwatch.engine import Engine, Every, Result, Verdicts
from hullwatch.events import Question
from hullwatch.ingest.logs import Chunk
from hullwatch.records import Aggregate, Alert
from hullwatch.rules import Rules
from hullwatch.times import NO_TIME


class Renaming(NamedTuple):
    """A question event that renamed or removed outcomes."""

    version: int  # its question's, afterwards
    event: Question


class Part(NamedTuple):
    """What came of some of the events."""

    aggregates: list[Aggregate]
    alerts: list[Alert]
    dead_letters: list[DeadLetter]
    counts: Counter[tuple[str, Result]]  # of events, by type and result
    renamings: Sequence[Renaming] = ()


@dataclass
class Replay(Queries):
    """What came of them all. Its methods ask about the state in which they ended."""

    aggregates: Records[Aggregate] = field(repr=False)
    alerts: Records[Alert] = field(repr=False)
    dead_letters: Records[DeadLetter] = field(repr=False)
    counts: Counter[tuple[str, Result]]
    _engine: Engine = field(repr=False, compare=False)

    def _aggregates(self) -> Iterable[Aggregate]:
        return self.aggregates


def replay(
    *sources: Source, rules: Rules | None = None, every: Every = "end", until: When | None = None
) -> Replay:
    """Replay log files, dicts or DataFrames, one after another, and gather all that comes out.

    At the end, deadlines pass up to `until`, or else up to the latest time among the events.
    """
    rules, end = checked(rules), None if until is None else microseconds(until, "until")
    engine, reader = Engine(rules, every), Reader(strict=rules.strict)
    whole = Replay(Records(Aggregate), Records(Alert), Records(DeadLetter), Counter(), engine)
    with collector_slowed():
        for part in replay_chunks(engine, chain.from_iterable(map(reader.chunks, sources)), end):
            whole.aggregates.extend(part.aggregates)
            whole.alerts.extend(part.alerts)
            whole.dead_letters.extend(part.dead_letters)
            whole.counts.update(part.counts)
    if 0 < sum(d.reason == "malformed" for d in whole.dead_letters) == whole.counts.total():
        raise ValueError(f"no line is an event: {whole.dead_letters[0].detail}; {IMPORT_IT}")
    return whole


def replay_chunks(
    engine: Engine, chunks: Iterable[Chunk], until: int | None = None
) -> Iterator[Part]:
    """Yield what comes of each chunk before waiting for the next, and then the last aggregates."""
    latest = NO_TIME
    for chunk, verdicts in applied(engine, chunks):
        engine.take_retired()
        latest = max(latest, chunk.batch.latest_time())
        _, aggregates, alerts = engine.take_news(latest=False)
        dead = dead_letters(chunk, verdicts)
        yield Part(aggregates, alerts, dead, verdicts.counts, _renamings(chunk, verdicts))
    engine.tick(latest if until is None else until)
    _, aggregates, alerts = engine.take_news(latest=False)
    yield Part(aggregates, alerts, [], Counter())
    for aggregates in engine.last_aggregates():
        yield Part(aggregates, [], [], Counter())


def _renamings(chunk: Chunk, verdicts: Verdicts) -> list[Renaming]:
    renamings = {
        i: Renaming(verdicts.versions.item(i), event)
        for i, event in chunk.batch.others.items()
        if isinstance(event, Question)
        and (event.renames or event.removes)
        and get_args(Result)[verdicts.results[i]] == "accepted"
    }
    return [renamings[i] for i in sorted(renamings)]
