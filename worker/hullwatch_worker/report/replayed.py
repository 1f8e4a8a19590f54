"""A log after the engine has been through it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hullwatch._native.arrays import Integers
from hullwatch._native.spans import Spans
from hullwatch.engine import ColumnReader, Engine
from hullwatch.evaluation import Renamings, to_judge, whole_log
from hullwatch.ingest.logs import Chunk
from hullwatch.records import Aggregate, Alert, Regime
from hullwatch.replays import Part, replay_chunks
from hullwatch.rules import Rules
from hullwatch.times import DAY, since_epoch
from hullwatch_worker.commands.logfiles import Logs
from hullwatch_worker.kafka.bulk import prepare_for_bulk
from hullwatch_worker.report.journal import Journal, Past
from hullwatch_worker.report.runs import Runs, read_runs


@dataclass(frozen=True, eq=False)
class Replayed:
    """Of a question that is under embargo at the log's end, nothing is kept."""

    rules: Rules
    engine: Engine
    reader: ColumnReader
    past: Past
    finals: list[Aggregate]  # of the questions with outcomes, by id
    last_days: Integers  # theirs
    numeric: list[Aggregate]
    openings: list[Alert]  # under their questions' last names
    renamings: Renamings
    forecasts: int  # that the engine accepted

    @property
    def embargoed(self) -> int:
        return len(self.engine) - len(self.finals) - len(self.numeric)

    @property
    def resolved(self) -> int:
        """Of the questions with outcomes."""
        return sum(final.status == "resolved" for final in self.finals)

    @property
    def resolved_numeric(self) -> int:
        return sum(final.status == "resolved" for final in self.numeric)

    @cached_property
    def regime(self) -> Regime:
        return self.engine.regime()

    @cached_property
    def ids(self) -> Spans:
        """Of the `finals`."""
        return Spans.of([final.question_id.encode() for final in self.finals])

    @cached_property
    def numbers(self) -> Integers:
        """The engine's for the `finals`."""
        return self.reader.question_numbers(self.ids)

    @cached_property
    def runs(self) -> Runs:
        return read_runs(self.reader, self.numbers, self.finals, self.last_days)


def read(logs: Logs, rules: Rules) -> Replayed:
    """Replay the logs of a command line, with progress, and report their refused lines."""
    prepare_for_bulk()
    with contextlib.closing(logs.chunks("Replaying")) as chunks:
        log = replayed(chunks, rules, lambda part: logs.refuse(part.dead_letters))
    logs.report()
    return log


def replayed(
    chunks: Iterable[Chunk],
    rules: Rules,
    watch: Callable[[Part], None] = lambda part: None,
    *,
    is_twin: bool = False,
) -> Replayed:
    """Run the engine over a log. `watch` sees what comes of each chunk."""
    rules = whole_log(rules)
    engine = Engine(rules)
    reader = engine.column_reader()
    past = Past(engine, reader) if is_twin else Journal(engine, reader, rules)

    def noted() -> Iterator[Chunk]:
        for chunk in chunks:
            past.note(chunk)
            yield chunk

    latest, openings, renamings, forecasts = {}, [], Renamings(), 0
    for part in replay_chunks(engine, noted()):
        watch(part)
        renamings.add(part.renamings)
        past.note_refused(part.dead_letters)
        forecasts += part.counts["forecast", "accepted"]
        latest.update({final.question_id: final for final in part.aggregates})
        openings += [alert for alert in part.alerts if alert.state == "opened"]
    shown = {name: f for name, f in sorted(latest.items()) if name in engine and not f.embargoed}
    finals = [final for final in shown.values() if not final.numeric]
    return Replayed(
        rules=rules,
        engine=engine,
        reader=reader,
        past=past,
        finals=finals,
        last_days=last_days(finals),
        numeric=[final for final in shown.values() if final.numeric],
        openings=to_judge(openings, shown, renamings, reader),
        renamings=renamings,
        forecasts=forecasts,
    )


def last_days(finals: list[Aggregate]) -> Integers:
    """Days since 1970: of each question's resolution, or else of its last change."""
    return np.array([since_epoch(f.resolved_at or f.ts) for f in finals], np.int64) // DAY
