"""A log after the engine has been through it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

from hullwatch.engine import Engine
from hullwatch.ingest.logs import Chunk
from hullwatch.records import Aggregate, Alert, Day, Ranking, Regime, TrackRecord
from hullwatch.replays import Replay, replay_chunks
from hullwatch.rules import Rules
from hullwatch.times import DAY, EPOCH, NEVER, microseconds
from hullwatch_worker.commands.logfiles import Logs
from hullwatch_worker.kafka.bulk import prepare_for_bulk
from hullwatch_worker.report.journal import Journal, unrefused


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
    last_day: int  # in days since 1970: that of its resolution, or else of its last event

    @property
    def cutoff(self) -> int:
        """The time after which forecasts do not count."""
        deadlines = (time for time in (self.final.closes_at, self.final.resolved_at) if time)
        return min((microseconds(time, "ts") for time in deadlines), default=NEVER)

    @cached_property
    def runs(self) -> list[Run]:
        """The days that the engine scores: from the cutoff's day on, the final numbers stand."""
        if not self.history:
            return []
        days = [day_number(day.day) for day in self.history]
        settled = min(days[-1], self.cutoff // DAY, self.last_day)
        sealed = [
            Run(day, min(following, settled) - day, numbers)
            for numbers, day, following in zip(self.history, days, days[1:], strict=False)
            if day < settled
        ]
        return [*sealed, Run(settled, self.last_day - settled + 1, self.final)]


@dataclass(frozen=True)
class Learned:
    regime: Regime
    track_record: TrackRecord
    leaderboard: list[Ranking]


@dataclass(frozen=True)
class Replayed:
    rules: Rules
    courses: list[Course]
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
    engine = Engine(rules)
    in_hand: list[Chunk] = []

    def noted() -> Iterator[Chunk]:
        for chunk in chunks:
            in_hand.append(chunk)
            yield chunk

    finals, alerts, batches, forecasts = {}, [], [], 0
    for part in replay_chunks(engine, noted()):
        watch(part)
        if in_hand:
            batches.append(unrefused(in_hand.pop(), part.dead_letters))
        forecasts += part.counts["forecast", "accepted"]
        finals.update({final.question_id: final for final in part.aggregates})
        alerts += part.alerts
    courses = [
        Course(final, engine.history(name), _last_day(final))
        for name, final in sorted(finals.items())
        if name in engine
    ]
    alerts = [alert for alert in alerts if alert.question_id in engine]
    learned = Learned(engine.regime(), engine.track_record(), engine.leaderboard())
    return Replayed(rules, courses, alerts, learned, forecasts, Journal(batches, rules))


def day_number(day: date) -> int:
    """Days since 1970."""
    return day.toordinal() - EPOCH.toordinal()


def _last_day(final: Aggregate) -> int:
    return microseconds(final.resolved_at or final.ts, "ts") // DAY
