"""Score each forecaster of a resolved question by day, beside the crowd of the same days.

A forecast has a *span*: the days on which it was the last of its author's to stand. So whoever
withdraws, or lets a forecast expire, is scored for that day too. The crowd of every day comes from
one pass over the spans' ends, so the cost follows rows plus days. Its sums are whole numbers, which
makes the scores the same however the seats lie.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.compiled import codes, hot, inner, kernel, whole
from hullwatch.engine.state import archive, axis, expiry, seats, weighing
from hullwatch.engine.state.layout import NONE, Question, Seat, State, cutoff_of
from hullwatch.engine.state.stored_layout import MAX_DAYS
from hullwatch.events import MAX_OUTCOMES
from hullwatch.learning.consensus import FEWEST
from hullwatch.learning.ranking import (
    COMPARED,
    COVERAGE,
    DAYS,
    DIFFERENCE,
    FIGURES,
    HAPPENED,
    IN_50,
    IN_90,
    LOG_SCORE,
    LOSS,
    STATED,
    WIS,
)
from hullwatch.numeric import levels, scoring
from hullwatch.numeric.pools import Members, workspace_size
from hullwatch.pools import favourite_floor
from hullwatch.scoring import brier_of
from hullwatch.times import DAY, NEVER, SECOND

PARTS, SHORTEST_PART = 24, 60 * SECOND  # in place of days, for a short life
SHORTEST_LAST_DAY = 3600 * SECOND  # any shorter joins the one before, or a late flip would win both
LEAST_PROBABILITY = 0.001  # keeps a log score finite
LARGEST_DIFFERENCE = 2.0  # as in Brier scores, so that no numeric question outweighs another
WILDEST = 4.0  # on the ruler: beyond it, a value pulls the crowd's no further
ROWS_AT_ONCE = 1 << 15

_UNIT = 2.0**-36  # the largest crowd's sums still fit in 63 bits
_FORECASTER, _ROW, _FIRST, _STOP = codes(0, 4)  # a span. Its ends are times, and later days
_COUNTED, _COMPARED, _CROWD_LOSS = codes(0, 3)  # sums over the days before each


class Scores(NamedTuple):
    """Some questions' scores, with a row for each of their forecasters."""

    numbers: Integers  # the questions'
    ends: Integers  # of each one's rows
    forecasters: Integers
    figures: Floats  # see `ranking`


class _Work(NamedTuple):
    rows: Integers
    spans: Integers
    changes: Integers  # for each day: to the crowd's size, and to its sum at each place
    before: Floats
    estimate: Floats
    sorting: Floats


class _Outcome(NamedTuple):
    """On a numeric question: what happened, inward, and the ruler."""

    value: float
    centre: float
    scale: float


def of(state: State, numbers: Integers) -> Iterator[Scores]:
    """Of resolved questions, some at a time."""
    room, widest = ROWS_AT_ONCE, max(MAX_OUTCOMES, levels.COUNT)
    while len(numbers):
        work = _Work(
            np.empty(room, np.int64),
            np.empty((room, _STOP + 1), np.int64),
            np.empty((MAX_DAYS + 1) * (1 + widest), np.int64),
            np.empty((MAX_DAYS + 1, _CROWD_LOSS + 1)),
            np.empty(widest),
            np.empty(workspace_size(room if state.questions["numeric"][numbers].any() else 0)),
        )
        ends, forecasters = np.empty(len(numbers), np.int64), np.empty(room, np.int64)
        figures = np.empty((room, FIGURES))
        done, wanted = _score_some(state, work, Scores(numbers, ends, forecasters, figures))
        if done:
            size = ends[done - 1]
            yield Scores(numbers[:done], ends[:done], forecasters[:size], figures[:size])
        numbers, room = numbers[done:], max(wanted, ROWS_AT_ONCE)


@kernel
def _score_some(state: State, work: _Work, out: Scores) -> tuple[int, int]:
    """Return how many questions there was room for, and the next one's rows."""
    size = whole(0)
    for i in range(len(out.numbers)):
        question = state.questions[out.numbers[i]]
        rows = _count_rows(state, question)
        if size + rows > len(work.rows):
            return i, rows
        spans = work.spans[: _find_spans(state, question, work)]
        if len(spans):
            days, length = _divide_life(spans, cutoff_of(question))
            outcome = _outcome(state, question, spans, work)
            _score_crowd(state, question, outcome, spans, days, work)
            size = _score_each(state, question, outcome, spans, days, length, work, out, size)
        out.ends[i] = size
    return len(out.numbers), whole(0)


@inner
def _count_rows(state: State, question: Question) -> int:
    table, rows = seats.seats_of(state, question), 0
    for slot in range(len(table)):
        if table[slot].forecaster > 0:
            row = archive.first_kept(state, table[slot])
            while row != NONE:
                rows, row = rows + 1, archive.next_kept(state, question, table[slot], row)
    return rows


@inner
def _find_spans(state: State, question: Question, work: _Work) -> int:
    """Each forecaster's lie together, in order of time. Return how many there are."""
    table, cutoff, found = seats.seats_of(state, question), cutoff_of(question), 0
    for slot in range(len(table)):
        if table[slot].forecaster > 0:
            rows = work.rows[: _gather(state, question, table[slot], work.rows)]
            _sort(state, rows)
            for i in range(len(rows)):
                if weighing.weight_of(state, question, rows[i]):
                    until = state.rows[rows[i + 1]].ts if i + 1 < len(rows) else cutoff
                    span = work.spans[found]
                    span[_FORECASTER], span[_ROW] = table[slot].forecaster, rows[i]
                    span[_FIRST] = state.rows[rows[i]].ts
                    span[_STOP] = min(until, expiry.of_row(state, question, rows[i]))
                    found += 1
    return found


@hot
def _gather(state: State, question: Question, seat: Seat, rows: Integers) -> int:
    """The seat's rows that came by the cutoff and without hindsight. Return how many."""
    found, cutoff = 0, cutoff_of(question)
    row = archive.first_kept(state, seat)
    while row != NONE:
        rows[found] = row
        found += seats.can_teach(state.rows[row], cutoff)
        row = archive.next_kept(state, question, seat, row)
    return found


@hot
def _sort(state: State, rows: Integers) -> None:
    """Shell's sort, by time. A spare follows its archived twin, which may have lost its expiry."""
    gap = len(rows)
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for i in range(gap, len(rows)):
            row, at = rows[i], i
            while at >= gap and _is_earlier(state, row, rows[at - gap]):
                rows[at] = rows[at - gap]
                at -= gap
            rows[at] = row


@hot
def _is_earlier(state: State, one: int, other: int) -> bool:
    a, b = state.rows[one], state.rows[other]
    return bool(a.place > b.place if a.stamp == b.stamp else seats.precedes(a, b))


@inner
def _divide_life(spans: Integers, cutoff: int) -> tuple[int, int]:
    """Turn the spans' times into days from the first. Return the days' number and length."""
    start = NEVER
    for i in range(len(spans)):
        start = min(start, spans[i, _FIRST])
    if cutoff - start >= archive.SHORT_LIFE:
        start, cutoff = start - start % DAY, cutoff - SHORTEST_LAST_DAY
        length = DAY * ((cutoff - 1 - start) // (MAX_DAYS * DAY) + 1)
    else:
        length = max((cutoff - start + PARTS - 1) // PARTS, SHORTEST_PART)
    last = max(cutoff - 1 - start, 0) // length
    for i in range(len(spans)):
        first = min((spans[i, _FIRST] - start) // length, last)
        spans[i, _FIRST] = first
        spans[i, _STOP] = min(max((spans[i, _STOP] - 1 - start) // length, first), last) + 1
        if i and spans[i - 1, _FORECASTER] == spans[i, _FORECASTER]:
            spans[i - 1, _STOP] = min(spans[i - 1, _STOP], first)
    return last + 1, length


@hot
def _ends_seat(spans: Integers, i: int) -> bool:
    return bool(i + 1 == len(spans) or spans[i + 1, _FORECASTER] != spans[i, _FORECASTER])


@inner
def _outcome(state: State, question: Question, spans: Integers, work: _Work) -> _Outcome:
    """The ruler is that of everyone's last forecast."""
    if not question.numeric:
        return _Outcome(0.0, 0.0, 1.0)
    size = 0
    for i in range(len(spans)):
        work.rows[size] = spans[i, _ROW] + question.width
        size += _ends_seat(spans, i)
    unweighted = work.estimate[:0]
    members = Members(state.numbers, work.rows[:size], unweighted, unweighted)
    centre, scale = scoring.ruler(members, work.sorting)
    return _Outcome(axis.value_of(state, question), centre, scale)


@inner
def _score_crowd(
    state: State, question: Question, outcome: _Outcome, spans: Integers, days: int, work: _Work
) -> None:
    """Fill `work.before`. The crowd's forecast is the plain mean, so no weight can move it."""
    width = levels.COUNT if question.numeric else question.width
    changes, step = work.changes, 1 + width
    for i in range((days + 1) * step):
        changes[i] = 0
    for i in range(len(spans)):
        first, stop = spans[i, _FIRST] * step, spans[i, _STOP] * step
        changes[first] += 1
        changes[stop] -= 1
        for j in range(width if first < stop and outcome.scale else 0):
            term = np.int64(_term(state, question, outcome, spans[i, _ROW], j) / _UNIT)
            changes[first + 1 + j] += term
            changes[stop + 1 + j] -= term

    shown, mean, before = (
        max(state.control[0].withhold_below, 1),
        work.estimate[:width],
        work.before,
    )
    before[0, _COUNTED] = before[0, _COMPARED] = before[0, _CROWD_LOSS] = loss = 0.0
    for day in range(days):
        changed = day == 0
        for j in range(step if day else 0):  # the first day's changes become the running sums
            changed |= changes[day * step + j] != 0
            changes[j] += changes[day * step + j]
        size = changes[0]
        compared = size >= max(shown, FEWEST) and outcome.scale > 0
        if changed and compared:
            for j in range(width):
                mean[j] = changes[1 + j] * _UNIT / size
            loss = _crowd_loss(question, outcome, mean)
        before[day + 1, _COUNTED] = before[day, _COUNTED] + (size >= shown)
        before[day + 1, _COMPARED] = before[day, _COMPARED] + compared
        before[day + 1, _CROWD_LOSS] = before[day, _CROWD_LOSS] + compared * loss


@hot
def _term(state: State, question: Question, outcome: _Outcome, row: int, j: int) -> float:
    if not question.numeric:
        return float(state.numbers[row + j])
    value = scoring.on_ruler(state.numbers[row + question.width + j], outcome.centre, outcome.scale)
    return min(max(value, -WILDEST), WILDEST)


@hot
def _crowd_loss(question: Question, outcome: _Outcome, mean: Floats) -> float:
    if question.numeric:
        return scoring.wis(mean, scoring.on_ruler(outcome.value, outcome.centre, outcome.scale))
    return brier_of(mean, whole(question.outcome))


@inner
def _score_each(
    state: State,
    question: Question,
    outcome: _Outcome,
    spans: Integers,
    days: int,
    length: int,
    work: _Work,
    out: Scores,
    size: int,
) -> int:
    """Add a row to `size` for each forecaster who stood on a day that counts."""
    before = work.before
    stood = beside = loss = other = gain = most = 0.0
    longest = whole(0)
    for i in range(len(spans)):
        row, first, stop = spans[i, _ROW], spans[i, _FIRST], spans[i, _STOP]
        counted = before[stop, _COUNTED] - before[first, _COUNTED]
        if counted:
            compared = before[stop, _COMPARED] - before[first, _COMPARED]
            own, own_other = _losses(state, question, outcome, row)
            stood, loss, other = stood + counted, loss + counted * own, other + counted * own_other
            if compared:
                beside += compared
                gain += before[stop, _CROWD_LOSS] - before[first, _CROWD_LOSS] - compared * own
            if counted > most:
                most, longest = counted, row
        if stood and _ends_seat(spans, i):
            out.forecasters[size], figures = spans[i, _FORECASTER], out.figures[size]
            figures[DAYS] = math.ceil(stood * length / DAY)
            figures[COVERAGE] = stood / before[days, _COUNTED]
            figures[COMPARED] = beside / max(before[days, _COMPARED], 1.0)
            gain /= max(beside, 1.0)
            figures[DIFFERENCE] = min(max(gain, -LARGEST_DIFFERENCE), LARGEST_DIFFERENCE)
            figures[LOSS] = loss / stood
            figures[WIS if question.numeric else LOG_SCORE] = other / stood
            _calibrate(state, question, outcome, longest, figures)
            size += 1
            stood = beside = loss = other = gain = most = 0.0
    return size


@hot
def _losses(state: State, question: Question, outcome: _Outcome, row: int) -> tuple[float, float]:
    """The Brier and log scores, or the scaled and plain WIS."""
    if question.numeric:
        quantiles = axis.quantiles_of(state, question, row)
        scaled = scoring.scaled_wis(quantiles, outcome.value, outcome.centre, outcome.scale)
        return scaled, scoring.wis(quantiles, outcome.value)
    forecast = state.numbers[row : row + question.width]
    log_score = -math.log(max(forecast[question.outcome], LEAST_PROBABILITY))
    return brier_of(forecast, whole(question.outcome)), log_score


@hot
def _calibrate(
    state: State, question: Question, outcome: _Outcome, row: int, figures: Floats
) -> None:
    """By the forecast that they held longest."""
    if question.numeric:
        quantiles, value = axis.quantiles_of(state, question, row), outcome.value
        figures[IN_50] = scoring.covers(quantiles, scoring.CENTRAL_50, value, 0.0)
        figures[IN_90] = scoring.covers(quantiles, scoring.CENTRAL_90, value, 0.0)
        return
    forecast = state.numbers[row : row + question.width]
    floor, tied, stated = favourite_floor(forecast), 0, 0.0
    for j in range(len(forecast)):
        tied, stated = tied + (forecast[j] > floor), max(stated, forecast[j])
    figures[STATED], figures[HAPPENED] = stated, (forecast[question.outcome] > floor) / tied
