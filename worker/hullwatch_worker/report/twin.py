"""The generated twin of a replayed log."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import msgspec
import numpy as np

from hullwatch.crowds.models import MOST_NOISE
from hullwatch.crowds.scripts import Script, script_lines
from hullwatch.crowds.twin import Original, generated_twin
from hullwatch.evaluation import cutoff
from hullwatch.ingest.batches import decode
from hullwatch.ingest.logs import Chunk
from hullwatch.records import Aggregate
from hullwatch.times import as_datetime, since_epoch
from hullwatch_worker.report.journal import untimed
from hullwatch_worker.report.replayed import Course, Replayed, day_number, replayed

_CHUNK_LINES = 8192


def twin_lines(real: Replayed, *, noise: float = MOST_NOISE, seed: int = 0) -> Iterator[bytes]:
    """The twin's event log. Its forecasters are numbered, not named."""
    return script_lines(generated_twin(list(_originals(real)), noise=noise, seed=seed))


def replayed_twin(real: Replayed, seed: int) -> Replayed:
    """The twin, over the same days. It has the same rules, but its closing times are declared."""
    lines = twin_lines(real, seed=seed)
    chunks = (
        Chunk(decode(some), np.arange(len(some)))
        for some in iter(lambda: list(islice(lines, _CHUNK_LINES)), [])
    )
    # The excluded are already gone, and the twin's ids are not those that the factors name.
    weights = msgspec.structs.replace(real.rules.weights, groups={}, forecasters={})
    twin = replayed(chunks, msgspec.structs.replace(untimed(real.rules), weights=weights))
    last_days = {course.final.question_id: course.last_day for course in real.courses}
    courses = [replace(one, last_day=last_days[one.final.question_id]) for one in twin.courses]
    return replace(twin, courses=courses)


def _originals(real: Replayed) -> Iterator[Original]:
    """Each question's timing, and the mean and variance of its crowd on an average day."""
    journal = real.journal
    variances = defaultdict[str, dict[int, float | None]](dict)
    for one in journal.daily():
        if one.day:
            variances[one.question_id][day_number(one.day)] = _variance(one)
    engine = journal.without_leaving()
    numbers: dict[str, int] = {}
    for course in real.courses:
        final, name = course.final, course.final.question_id
        runs = [run for run in course.runs if run.numbers.average]
        if not (runs and name in engine and (crowd := engine.standing(name))):
            continue
        firsts = journal.first_times[name]
        arrivals = [
            (min(firsts[one.forecaster_id], since_epoch(one.ts)), one.forecaster_id)
            for one in crowd
        ]
        end = cutoff(final)
        members = [
            (numbers.setdefault(who, len(numbers)), ts) for ts, who in sorted(arrivals) if ts <= end
        ]
        if not members:
            continue
        forecasters, times = np.array(sorted(members), np.int64).T
        spans = np.array([run.span for run in runs])
        mean = spans @ np.array([run.numbers.average for run in runs]) / spans.sum()
        script = Script(
            question_id=name,
            title=final.title,
            outcomes=final.outcomes,
            ordered=final.ordered,
            kind=final.kind,
            opened_at=as_datetime(int(times.min())),
            closes_at=final.closes_at,
            resolved_at=final.resolved_at,
            outcome=final.outcome,
            forecasters=forecasters,
            times=times,
            forecasts=np.tile(mean, (len(times), 1)),
        )
        yield Original(script, mean.clip(0, 1), _mean_variance(course, variances[name]))


def _mean_variance(course: Course, daily: dict[int, float | None]) -> float:
    final, total, days = course.final, 0.0, 0
    variance = None
    for day, span, numbers in course.runs:
        # A day on which nothing happened but the end of an embargo has the variance of the last.
        variance = _variance(final) if numbers is final else daily.get(day, variance)
        if variance is not None:
            total, days = total + span * variance, days + span
    return total / max(days, 1)


def _variance(question: Aggregate) -> float | None:
    """The sample variance, summed over the outcomes. A lone forecaster has none."""
    size = question.forecasters
    if not question.spread or size < 2:
        return None
    return sum(spread**2 for spread in question.spread) * size / (size - 1)
