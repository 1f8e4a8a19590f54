"""A log after the engine has been through it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hullwatch._native.arrays import Flags
from hullwatch.engine import Engine
from hullwatch.evaluation import cutoff, whole_log
from hullwatch.ingest.batches import Batch
from hullwatch.ingest.logs import Chunk
from hullwatch.records import (
    ALERT_KINDS,
    Aggregate,
    Alert,
    AlertKind,
    Day,
    Ranking,
    Regime,
    TrackRecord,
)
from hullwatch.replays import Replay, replay_chunks
from hullwatch.rules import Rules
from hullwatch.times import DAY, EPOCH, microseconds
from hullwatch_worker.commands.logfiles import Logs
from hullwatch_worker.kafka.bulk import prepare_for_bulk
from hullwatch_worker.report.journal import Journal


class Run(NamedTuple):
    """A day with events, and the quiet days after it."""

    day: int
    span: int
    numbers: Day | Aggregate


@dataclass(frozen=True)
class Course:
    """One question from start to end."""

    final: Aggregate
    history: list[Day]
    last_day: int  # in days since 1970: that of its resolution, or else of its last change

    @cached_property
    def runs(self) -> list[Run]:
        """The days that the engine scores: from the cutoff's day on, the final numbers stand."""
        if not self.history:
            return []
        days = [day_number(day.day) for day in self.history]
        settled = min(days[-1], cutoff(self.final) // DAY, self.last_day)
        sealed = [
            Run(day, min(following, settled) - day, numbers)
            for numbers, day, following in zip(self.history, days, days[1:], strict=False)
            if day < settled
        ]
        return [*sealed, Run(settled, self.last_day - settled + 1, self.final)]


@dataclass(frozen=True)
class Learned:
    regime: Regime
    track_records: dict[AlertKind, TrackRecord]
    leaderboard: list[Ranking]


@dataclass(frozen=True)
class Replayed:
    rules: Rules
    courses: list[Course]
    embargoed: int  # questions still so at the log's end, of which nothing else is kept
    alerts: list[Alert]
    learned: Learned
    forecasts: int  # that the engine accepted
    journal: Journal

    @property
    def resolved(self) -> int:
        return sum(course.final.status == "resolved" for course in self.courses)


def read(logs: Logs, rules: Rules) -> Replayed:
    """Replay the logs of a command line, with progress, and report their refused lines."""
    prepare_for_bulk()
    with contextlib.closing(logs.chunks("Replaying")) as chunks:
        log = replayed(chunks, rules, lambda part: logs.refuse(part.dead_letters))
    logs.report()
    return log


def replayed(
    chunks: Iterable[Chunk], rules: Rules, watch: Callable[[Replay], None] = lambda part: None
) -> Replayed:
    """Run the engine over a log. `watch` sees what comes of each chunk."""
    rules = whole_log(rules)
    engine = Engine(rules)
    batches: list[Batch] = []
    refused: list[Flags] = []
    line_numbers = np.empty(0, np.int64)  # of the chunk in hand, which may come out in parts

    def noted() -> Iterator[Chunk]:
        nonlocal line_numbers
        for chunk in chunks:
            batches.append(chunk.batch)
            refused.append(np.zeros(len(chunk.batch), np.bool_))
            line_numbers = chunk.line_numbers
            yield chunk

    finals, alerts, forecasts = {}, [], 0
    for part in replay_chunks(engine, noted()):
        watch(part)
        if part.dead_letters:
            refused[-1] |= np.isin(line_numbers, [dead.line_number for dead in part.dead_letters])
        forecasts += part.counts["forecast", "accepted"]
        finals.update({final.question_id: final for final in part.aggregates})
        alerts += part.alerts
    shown = {name: f for name, f in sorted(finals.items()) if name in engine and not f.embargoed}
    records = {kind: engine.track_record(kind) for kind in ALERT_KINDS}
    return Replayed(
        rules=rules,
        courses=[Course(f, engine.history(name), _last_day(f)) for name, f in shown.items()],
        embargoed=len(engine) - len(shown),
        alerts=[alert for alert in alerts if alert.question_id in shown],
        learned=Learned(engine.regime(), records, engine.leaderboard()),
        forecasts=forecasts,
        journal=Journal(batches, refused, rules),
    )


def day_number(day: date) -> int:
    """Days since 1970."""
    return day.toordinal() - EPOCH.toordinal()


def _last_day(final: Aggregate) -> int:
    return microseconds(final.resolved_at or final.ts, "ts") // DAY
