"""Score a resolved question's pools: at the end, and as a mean over its days."""

import numpy as np

from hullwatch import scoring
from hullwatch._native.arrays import Floats, fill
from hullwatch._native.compiled import inner, whole
from hullwatch.engine.publish import days
from hullwatch.engine.state.layout import (
    DAY_VECTORS,
    MAX_DAYS,
    Question,
    State,
    cutoff_of,
    day_vector,
)
from hullwatch.records import Scores
from hullwatch.scoring import SCORES
from hullwatch.times import DAY

# The scores are floats: how many days were scored, then (final, daily) × pool × score.
POOL_NAMES = Scores.__struct_fields__[1:]
_POOLS = np.array([DAY_VECTORS.index(name) for name in POOL_NAMES])
DAYS_SCORED, FINAL = 0, 1
DAILY = FINAL + len(_POOLS) * SCORES
SCORES_SIZE = DAILY + len(_POOLS) * SCORES


@inner
def score(state: State, question: Question, measured: Floats, scores: Floats) -> None:
    """Score the final figures, and the mean over every day up to the resolution's.

    A sealed day also stands for the quiet days after it. From the cutoff's day on, the final
    figures stand instead: those days were sealed with forecasts that have since been rolled back.
    """
    final, daily = state.scratch[0].final_day[:], scores[DAILY:SCORES_SIZE]
    days.as_day(measured, question.width, final)
    fill(scores[:SCORES_SIZE], 0.0)
    if not _add(state, question, final, whole(1), scores[FINAL:]):
        return
    end = min(question.day, cutoff_of(question) // DAY)
    counted = _add(state, question, final, question.resolved_at // DAY - end + 1, daily)
    rows = days.days_of(state, question)
    for age in range(len(rows)):
        row = rows[(question.days - 1 - age) % MAX_DAYS]
        if state.rows[row].ts < end:
            span, end = end - state.rows[row].ts, state.rows[row].ts
            counted += _add(state, question, state.numbers[row:], span, daily)
    scores[DAYS_SCORED] = counted
    for i in range(len(daily)):
        daily[i] /= counted


@inner
def _add(state: State, question: Question, day: Floats, times: int, into: Floats) -> int:
    """Return the days counted: none, for a crowd that is empty or that a score would give away."""
    if day[days.DAY_FORECASTERS] < max(state.control[0].withhold_below, 1):
        return 0
    for i in range(len(_POOLS)):
        pooled = day_vector(day, question.width, _POOLS[i])
        scoring.add_scores(pooled, whole(question.outcome), float(times), into[i * SCORES :])
    return times
