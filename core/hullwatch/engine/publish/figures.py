"""Measure a question: its figures now, its sealed days, and its scores."""

import numpy as np

from hullwatch import pools, scoring
from hullwatch._native.arrays import Floats, Integers, Record, copy, fill
from hullwatch._native.compiled import hot, inner, kernel, view, whole
from hullwatch.engine.state import blocks, crowd, lookahead, pages
from hullwatch.engine.state.layout import (
    CONSENSUS,
    CROWD,
    DAY,
    DAY_ENDED,
    DISAGREE,
    DISTANCE,
    ENTROPY_GAP,
    LOW,
    MAX_DAYS,
    NONE,
    RESOLVED,
    SCALARS,
    SCORE_FIGURES,
    SCORED,
    VECTORS,
    State,
)
from hullwatch.engine.state.memory import has_room
from hullwatch.events import MAX_OUTCOMES, TOLERANCE
from hullwatch.learning import consensus, sums
from hullwatch.pools import AVERAGE, POOLS, VOTE
from hullwatch.scoring import SCORES
from hullwatch.times import DAY as DAY_LENGTH


@view
def vector(figures: Floats, width: int, which: int) -> Floats:
    return figures[SCALARS + which * width : SCALARS + (which + 1) * width]


@view
def days_of(state: State, question: Record) -> Integers:
    """The rows of the sealed days; the nth ever sealed is at n % MAX_DAYS."""
    return state.cells[question.days_at : question.days_at + min(question.days, MAX_DAYS)]


@inner
def _days_words(days: int) -> int:
    words = 1
    while words < min(days, MAX_DAYS):
        words *= 2
    return words


@inner
def measure(state: State, question: Record, figures: Floats) -> None:
    width = question.width
    fill(figures[: SCALARS + VECTORS * width], 0.0)
    if question.crowd == 0:
        return
    for pool in range(POOLS):
        pools.read_pool(crowd.tally_of(state, question), pool, vector(figures, width, pool))
    copy(crowd.boxes_of(state, question)[: 2 * width], figures[SCALARS + LOW * width :])
    average, vote = vector(figures, width, AVERAGE), vector(figures, width, VOTE)
    _read_consensus(state, question, average, vector(figures, width, CONSENSUS))
    distance = crowd.distance(state, question, vote, np.float64(TOLERANCE))
    figures[CROWD] = question.crowd
    figures[DISTANCE] = distance if distance >= TOLERANCE else 0.0
    figures[ENTROPY_GAP] = pools.entropy_gap_of(vote, average)
    figures[DISAGREE] = pools.no_common_favourite(vote, average)


@hot
def _read_consensus(state: State, question: Record, average: Floats, pooled: Floats) -> None:
    if question.crowd < consensus.FEWEST:
        copy(average, pooled)
        return
    tally, pulls = crowd.tally_of(state, question), state.scratch[MAX_OUTCOMES:]
    panel = tally[pools.tally_size(question.width) :]
    consensus.read_pulls(panel, whole(question.crowd), pools.total_weight(tally), average, pulls)
    consensus.pool(question.blend, pulls, average, pooled)


@inner
def snapshot(state: State, question: Record, occasion: int) -> None:
    """Note the question as it is now, for an aggregate or an alert."""
    control = state.control[0]
    snapshot, figures = state.snapshots[control.snapshots], state.figures[control.figures :]
    snapshot.occasion, snapshot.question, snapshot.figures_at = (
        occasion,
        question.number,
        control.figures,
    )
    snapshot.version, snapshot.ts, snapshot.day = question.version, question.ts, question.day
    snapshot.status, snapshot.outcome = question.status, question.outcome
    snapshot.closes_at, snapshot.resolved_at = question.closes_at, question.resolved_at
    snapshot.alert_version, snapshot.alert_outcome = question.alert_version, question.alert_outcome
    snapshot.alert_routine, record = question.alert_routine, snapshot.alerts_record
    record[0], record[1] = state.totals[sums.ALERTS], state.totals[sums.RIGHT]
    record[2] = state.totals[sums.EXPECTED]
    measure(state, question, figures)
    size = SCALARS + VECTORS * question.width
    if question.status == RESOLVED:
        _score(state, question, figures, figures[size : size + SCORE_FIGURES])
        size += SCORE_FIGURES
    control.snapshots += 1
    control.figures += size


@kernel
def snapshot_each(state: State, done: int, numbers: Integers, occasion: int) -> int:
    for i in range(done, len(numbers)):
        if not has_room(state, whole(0)):
            return i
        lookahead.fetch_for_snapshots(state, numbers, i)
        snapshot(state, state.questions[numbers[i]], occasion)
    return len(numbers)


@inner
def seal_day(state: State, question: Record, new_day: int) -> None:
    """Record the day that has ended, and begin a later one."""
    if state.control[0].snapshot_days:
        snapshot(state, question, DAY_ENDED)
    row = pages.append(state, question, DAY, SCALARS + VECTORS * question.width)
    measure(state, question, state.numbers[row:])
    place, days = question.days % MAX_DAYS, days_of(state, question)
    state.rows[row].ts, state.rows[row].forecaster = question.day, place
    if len(days) == MAX_DAYS:
        pages.retire(state, days[place])
    elif len(days) & (len(days) - 1) == 0:  # a power of two, so its block is full
        old, question.days_at = (
            question.days_at,
            blocks.allocate(state, question, _days_words(len(days) + 1)),
        )
        copy(days, state.cells[question.days_at :])
        blocks.release(state, old)
    state.cells[question.days_at + place] = row
    question.day, question.days, question.unsaved = new_day, question.days + 1, True


@inner
def make_days(state: State, question: Record) -> None:
    """Give a restored question the block for its sealed days, with none filled in."""
    if question.days:
        question.days_at = blocks.allocate(state, question, _days_words(question.days))
        days = days_of(state, question)
        for place in range(len(days)):
            days[place] = NONE


@inner
def _score(state: State, question: Record, final: Floats, scores: Floats) -> None:
    """Score the final figures, and the mean over every day up to the resolution's.

    A sealed day also stands for the quiet days after it. From the cutoff's day on, the final
    figures stand instead: those days were sealed with forecasts that have since been rolled back.
    """
    fill(scores, 0.0)
    last, daily = scores[1:], scores[1 + SCORED * SCORES :]
    if not _add_scores(state, question, final, whole(1), last):
        return
    end = min(question.day, crowd.cutoff(question) // DAY_LENGTH)
    span = question.resolved_at // DAY_LENGTH - end + 1
    counted = _add_scores(state, question, final, span, daily)
    days = days_of(state, question)
    for age in range(len(days)):
        row = days[(question.days - 1 - age) % MAX_DAYS]
        if state.rows[row].ts < end:
            span, end = end - state.rows[row].ts, state.rows[row].ts
            counted += _add_scores(state, question, state.numbers[row:], span, daily)
    scores[0] = counted
    for i in range(SCORED * SCORES):
        daily[i] /= counted


@inner
def _add_scores(state: State, question: Record, figures: Floats, days: int, into: Floats) -> int:
    """Return the days counted: none, for a crowd that is empty or that a score would give away."""
    if figures[CROWD] < max(state.control[0].withhold_below, 1):
        return 0
    for pool in range(SCORED):
        pooled = vector(figures, question.width, pool)
        scoring.add_scores(pooled, question.outcome, float(days), into[pool * SCORES :])
    return days
