"""A log after the engine has been through it, and the generated twin of such a log."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import msgspec
import numpy as np

from hullwatch.crowds.models import MOST_NOISE
from hullwatch.crowds.scripts import Script, script_lines
from hullwatch.crowds.twin import Original, generated_twin
from hullwatch.engine import Engine
from hullwatch.ingest.batches import decode
from hullwatch.ingest.logs import Chunk
from hullwatch.records import Aggregate, Alert, Day, Ranking, Regime, TrackRecord
from hullwatch.replays import Replay, replay_chunks
from hullwatch.rules import Rules
from hullwatch.times import DAY, NEVER, as_datetime, microseconds
from hullwatch_worker.commands.logfiles import Logs
from hullwatch_worker.kafka.bulk import prepare_for_bulk
from hullwatch_worker.report.answers import Answers, Transcript

_CHUNK_LINES = 8192


@dataclass(frozen=True)
class Course:
    """One question from start to end."""

    final: Aggregate
    history: list[Day]
    answers: Answers
    last_day: int  # in days since 1970: that of its resolution, or else of its last event

    @property
    def cutoff(self) -> int:
        """The time after which forecasts do not count."""
        deadlines = (time for time in (self.final.closes_at, self.final.resolved_at) if time)
        return min((microseconds(time, "ts") for time in deadlines), default=NEVER)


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
    engine, transcript = Engine(rules), Transcript(rules.weights)
    in_hand: list[Chunk] = []

    def noted() -> Iterator[Chunk]:
        for chunk in chunks:
            in_hand.append(chunk)
            yield chunk

    finals, alerts = {}, []
    for part in replay_chunks(engine, noted()):
        watch(part)
        if in_hand:
            transcript.add(in_hand.pop(), part.dead_letters)
        finals.update({final.question_id: final for final in part.aggregates})
        alerts += part.alerts
    courses = [
        Course(final, engine.history(name), transcript.answers(final), _last_day(final))
        for name, final in sorted(finals.items())
        if name in engine
    ]
    alerts = [alert for alert in alerts if alert.question_id in engine]
    learned = Learned(engine.regime(), engine.track_record(), engine.leaderboard())
    return Replayed(rules, courses, alerts, learned)


def twin_lines(real: Replayed, *, noise: float = MOST_NOISE, seed: int = 0) -> Iterator[bytes]:
    """The event log of the generated twin. Its forecasters are numbered, not named."""
    originals = [original for course in real.courses if (original := _original(course))]
    return script_lines(generated_twin(originals, noise=noise, seed=seed))


def replayed_twin(real: Replayed, seed: int) -> Replayed:
    """The twin, under the same rules and over the same days."""
    lines = twin_lines(real, seed=seed)
    chunks = (
        Chunk(decode(some), np.arange(len(some)))
        for some in iter(lambda: list(islice(lines, _CHUNK_LINES)), [])
    )
    # The excluded are already gone, and the twin's ids are not those that the factors name.
    weights = msgspec.structs.replace(real.rules.weights, groups={}, forecasters={})
    twin = replayed(chunks, msgspec.structs.replace(real.rules, weights=weights))
    last_days = {course.final.question_id: course.last_day for course in real.courses}
    courses = [
        Course(course.final, course.history, course.answers, last_days[course.final.question_id])
        for course in twin.courses
    ]
    return replace(twin, courses=courses)


def _last_day(final: Aggregate) -> int:
    return microseconds(final.resolved_at or final.ts, "ts") // DAY


def _original(course: Course) -> Original | None:
    """The question's timing, and the mean and variance of its crowd on an average day."""
    final, answers = course.final, course.answers
    given, size = answers.forecasts, len(answers.forecasts)
    # A forecast enters running sums on one day and leaves on another: a count, Σp², and Σp.
    days = np.minimum(np.concatenate([answers.since, answers.until]) // DAY, course.last_day + 1)
    order = np.argsort(days, kind="stable")
    terms = np.column_stack([np.ones(size), (given**2).sum(axis=1), given])
    sums = np.concatenate([terms, -terms])[order].cumsum(axis=0)[:-1]
    spans = np.diff(days[order]) * (sums[:, 0] > 0)
    sums, spans = sums[spans > 0], spans[spans > 0]
    if not len(spans):
        return None
    crowds, squares, means = sums[:, 0], sums[:, 1], sums[:, 2:] / sums[:, :1]
    variances = (squares - crowds * (means**2).sum(axis=1)) / np.maximum(crowds - 1, 1)
    several = spans * (crowds > 1)  # a lone forecaster says nothing about the spread
    forecasters, firsts = np.unique(answers.forecasters, return_index=True)
    script = Script(
        question_id=final.question_id,
        title=final.title,
        outcomes=final.outcomes,
        ordered=final.ordered,
        kind=final.kind,
        opened_at=as_datetime(answers.opened_at),
        closes_at=final.closes_at,
        resolved_at=final.resolved_at,
        outcome=final.outcome,
        forecasters=forecasters,
        times=answers.since[firsts],
        forecasts=given[firsts],
    )
    mean = (spans @ means / spans.sum()).clip(0, 1)
    return Original(script, mean, float(several @ variances / max(several.sum(), 1)))
