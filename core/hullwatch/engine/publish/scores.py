"""Score a resolved question's pools: at the end, and as a mean over its days."""

import numpy as np

from hullwatch import scoring
from hullwatch._native.arrays import Floats, fill
from hullwatch._native.compiled import codes, inner, whole
from hullwatch.engine.publish import days
from hullwatch.engine.state import axis, members
from hullwatch.engine.state.layout import Question, State, cutoff_of
from hullwatch.engine.state.stored_layout import DAY_SCALARS, DAY_VECTORS, MAX_DAYS, day_vector
from hullwatch.numeric import levels
from hullwatch.numeric.levels import COUNT, MIDDLE
from hullwatch.numeric.scoring import CENTRAL_50, CENTRAL_90, covers, ruler, scaled_wis, wis
from hullwatch.records import NumericScores, Scores
from hullwatch.scoring import SCORES
from hullwatch.times import DAY

# The scores are floats: how many days were scored, then (final, daily) × pool × score.
POOL_NAMES = Scores.__struct_fields__[1:]
_POOLS = np.array([DAY_VECTORS.index(name) for name in POOL_NAMES])
NUMERIC_POOL_NAMES = NumericScores.__struct_fields__[1:]  # the first of `records.Quantiles`
NUMERIC_SCORES = 5
WIS, SCALED_WIS, ERROR, COVERED_50, COVERED_90 = codes(0, NUMERIC_SCORES)
_NUMERIC_POOLS = len(NUMERIC_POOL_NAMES)
_EACH = max(len(_POOLS) * SCORES, _NUMERIC_POOLS * NUMERIC_SCORES)
DAYS_SCORED, FINAL = 0, 1
DAILY = FINAL + _EACH
SCORES_SIZE = DAILY + _EACH
Ruler = tuple[float, float]  # see `numeric.scoring`


@inner
def score(state: State, question: Question, measured: Floats, scores: Floats) -> None:
    """Score the final figures, and the mean over every day up to the resolution's.

    A sealed day also stands for the quiet days after it. From the cutoff's day on, the final
    figures stand instead: those days were sealed with forecasts that have since been rolled back.
    """
    final, daily = state.scratch[0].final_day[:], scores[DAILY:SCORES_SIZE]
    days.as_day(measured, question.width, question.numeric, final)
    on = _ruler(state, question) if question.numeric and question.crowd else (0.0, 0.0)
    fill(scores[:SCORES_SIZE], 0.0)
    if not _add(state, question, on, final, whole(1), scores[FINAL:]):
        return
    end = min(question.day, cutoff_of(question) // DAY)
    counted = _add(state, question, on, final, question.resolved_at // DAY - end + 1, daily)
    rows = days.days_of(state, question)
    for age in range(len(rows)):
        row = rows[(question.days - 1 - age) % MAX_DAYS]
        if state.rows[row].ts < end:
            span, end = end - state.rows[row].ts, state.rows[row].ts
            counted += _add(state, question, on, state.numbers[row:], span, daily)
    scores[DAYS_SCORED] = counted
    for i in range(len(daily)):
        daily[i] /= counted


@inner
def _ruler(state: State, question: Question) -> Ruler:
    size = members.list_standing(state, question, members.EVERYONE)
    return ruler(members.listed(state, question, size), members.workspace(state, question))


@inner
def _add(state: State, question: Question, on: Ruler, day: Floats, times: int, into: Floats) -> int:
    """Return the days counted: none, for a crowd that is empty or that a score would give away."""
    if day[days.DAY_FORECASTERS] < max(state.control[0].withhold_below, 1):
        return 0
    if question.numeric:
        _add_numeric(state, question, on, day[len(DAY_SCALARS) :], times, into)
        return times
    for i in range(len(_POOLS)):
        pooled = day_vector(day, question.width, _POOLS[i])
        scoring.add_scores(pooled, whole(question.outcome), float(times), into[i * SCORES :])
    return times


@inner
def _add_numeric(
    state: State, question: Question, on: Ruler, pools: Floats, times: int, into: Floats
) -> None:
    value, pooled = axis.value_of(state, question), state.scratch[0].quantiles[:COUNT]
    # A value at the very end of an interval is covered, though a logarithm may have nudged it.
    slack = 1e-12 * max(abs(value), 1.0) * question.log
    for i in range(_NUMERIC_POOLS):
        for k in range(COUNT):
            pooled[k] = levels.inward(pools[i * COUNT + k], question.log)
        own = into[i * NUMERIC_SCORES :]
        own[WIS] += times * wis(pooled, value)
        own[SCALED_WIS] += times * scaled_wis(pooled, value, on[0], on[1])
        own[ERROR] += times * abs(pooled[MIDDLE] - value)
        own[COVERED_50] += times * covers(pooled, CENTRAL_50, value, slack)
        own[COVERED_90] += times * covers(pooled, CENTRAL_90, value, slack)
