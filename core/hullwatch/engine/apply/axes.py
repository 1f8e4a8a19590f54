"""Declare a numeric question's bounds, scale and thresholds, or change them under its forecasts.

A declaration's numbers are the least value, the greatest, 1 for a log scale, and the thresholds.
"""

import math

import numpy as np

from hullwatch._native.arrays import Floats, copy
from hullwatch._native.compiled import codes, hot, inner, kernel, whole
from hullwatch._native.printing import DIGITS
from hullwatch.engine.apply import alerts, lessons
from hullwatch.engine.publish import days
from hullwatch.engine.state import archive, axis, blocks, crowd, pages, seats, watch
from hullwatch.engine.state.layout import NONE, Question, Seat, State, parts_of
from hullwatch.engine.state.stored_layout import (
    AXIS_WORDS,
    DAY_SCALARS,
    GREATEST,
    HEADER,
    LEAST,
    NUMERIC_DAY_WORDS,
    PAGE_ROOM,
    RESOLVED,
    THRESHOLD_AT,
    THRESHOLD_WORDS,
    VALUE,
    WITHDRAWAL_ROW,
)
from hullwatch.numeric import levels

_LOW, _HIGH, _LOG, _THRESHOLDS = codes(0, 4)
FITS, VALUE_OUTSIDE, NOT_POSITIVE = codes(0, 3)
_SMALLEST = 1 / levels.LARGEST


@inner
def begin(state: State, question: Question, numbers: Floats) -> None:
    """Give it a watch for this axis, with nothing remembered."""
    question.numeric, question.log = True, numbers[_LOG] != 0
    question.width, question.watch_at = 2 * (len(numbers) - _THRESHOLDS), 0
    watch.begin(state, question)
    watched = watch.floats(state, question)
    watched[LEAST], watched[GREATEST] = numbers[_LOW], numbers[_HIGH]
    for part in range(parts_of(question)):
        state.blocks[watch.start_of(question, part) + THRESHOLD_AT] = numbers[_THRESHOLDS + part]


@inner
def begin_open(state: State, question: Question) -> None:
    """For one that a forecast has made: linear, with no bounds."""
    numbers = state.scratch[0].estimate[:_THRESHOLDS]
    numbers[_LOW], numbers[_HIGH], numbers[_LOG] = -math.inf, math.inf, 0.0
    begin(state, question, numbers)


@kernel
def examine(state: State, number: int, numbers: Floats) -> tuple[int, int, int]:
    """Whether a question can take this axis; and the pages and block words that would need."""
    question, log = state.questions[number], numbers[_LOG] != 0
    value, verdict = watch.floats(state, question)[VALUE], FITS
    if question.status == RESOLVED and (_clipped(value, numbers) != value or (log and value <= 0)):
        verdict = VALUE_OUTSIDE
    table, words = seats.seats_of(state, question), 0
    for slot in range(len(table)):
        row = archive.first_kept(state, table[slot])
        while row != NONE:
            if state.rows[row].kind != WITHDRAWAL_ROW:
                words += state.rows[row].size + 2 * len(numbers)
                least = levels.outward(axis.quantiles_of(state, question, row)[0], question.log)
                if log and _clipped(least, numbers) <= 0:
                    verdict = NOT_POSITIVE
            row = archive.next_kept(state, question, table[slot], row)
    # Two pages hold over one, and a day may be sealed first.
    return verdict, 2 * words // PAGE_ROOM + 1, crowd.words_to_grow(question, 2 * len(numbers))


@inner
def change(state: State, question: Question, numbers: Floats) -> None:
    """Call once the version has advanced, with the room that `examine` asked for."""
    if _is_unchanged(state, question, numbers):
        return
    lessons.unrecord(state, question)
    lessons.forget(state, question)
    alerts.recount_raised(state, question, whole(-1))
    for part in range(parts_of(question)):
        if _place_of(axis.threshold_of(state, question, part), numbers) == NONE:
            alerts.close_part(state, question, part, alerts.REMOVED)
    crowd.dismantle(state, question)

    old, old_block = watch.floats(state, question), question.watch_at
    old_width, was_log = question.width, question.log
    begin(state, question, numbers)
    watch.floats(state, question)[VALUE] = old[VALUE]
    for start in range(AXIS_WORDS, len(old), THRESHOLD_WORDS):
        part = _place_of(old[start + THRESHOLD_AT], numbers)
        if part != NONE:
            copy(old[start:][:THRESHOLD_WORDS], state.blocks[watch.start_of(question, part) :])
    blocks.release(state, old_block)

    table = seats.seats_of(state, question)
    for slot in range(len(table)):
        row = archive.first_kept(state, table[slot])
        while row != NONE:
            if state.rows[row].kind != WITHDRAWAL_ROW:
                row = _rewrite(state, question, table[slot], row, old_width, was_log, numbers)
            row = archive.next_kept(state, question, table[slot], row)
    _clip_days(state, question, numbers)
    crowd.build(state, question)
    alerts.recount_raised(state, question, whole(1))


@hot
def _is_unchanged(state: State, question: Question, numbers: Floats) -> bool:
    watched = watch.floats(state, question)
    same = watched[LEAST] == numbers[_LOW] and watched[GREATEST] == numbers[_HIGH]
    same &= question.log == (numbers[_LOG] != 0)
    same &= parts_of(question) == len(numbers) - _THRESHOLDS
    for part in range(parts_of(question)):
        same &= _place_of(axis.threshold_of(state, question, part), numbers) == part
    return bool(same)


@inner
def _place_of(threshold: float, numbers: Floats) -> int:
    for part in range(len(numbers) - _THRESHOLDS):
        if numbers[_THRESHOLDS + part] == threshold:
            return part
    return NONE


@hot
def _clipped(value: float, numbers: Floats) -> float:
    return float(min(max(value, numbers[_LOW]), numbers[_HIGH]))


@inner
def _rewrite(
    state: State,
    question: Question,
    seat: Seat,
    row: int,
    old_width: int,
    was_log: bool,
    numbers: Floats,
) -> int:
    """Return the row that takes its place."""
    size = state.rows[row].size - HEADER - old_width
    new = pages.append_like(state, row, question.width + size)
    copy(state.numbers[row + old_width :][:size], state.numbers[new + question.width :])
    quantiles = axis.quantiles_of(state, question, new)
    for k in range(len(quantiles)):
        value = levels.outward(quantiles[k], was_log)
        if was_log and not question.log:
            value = _as_published(value)
        if question.log != was_log or _clipped(value, numbers) != value:
            quantiles[k] = levels.inward(_clipped(value, numbers), question.log)
    axis.complete_estimate(state, question, state.numbers[new:])
    archive.repoint(state, question, seat, row, new)
    pages.blank(state, row)
    return new


@inner
def _as_published(value: float) -> float:
    """exp(log(500)) is not quite 500, and would count as above a threshold there, or below it."""
    decimals = min(DIGITS - 1 - math.floor(math.log10(value)), 300)
    unit = 10.0 ** abs(decimals)
    return float(np.rint(value * unit) / unit if decimals >= 0 else np.rint(value / unit) * unit)


@inner
def _clip_days(state: State, question: Question, numbers: Floats) -> None:
    sealed = days.days_of(state, question)
    for place in range(len(sealed)):
        day = state.numbers[sealed[place] :]
        for i in range(len(DAY_SCALARS), NUMERIC_DAY_WORDS):
            value = _clipped(day[i], numbers)
            day[i] = _SMALLEST if question.log and value <= 0 else value
        pages.note_change(state, sealed[place])
