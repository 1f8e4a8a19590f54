"""A question's history: the figures that `stored_layout` names, sealed as each day ends."""

from datetime import timedelta

import numpy as np

from hullwatch._native.arrays import Floats, Integers, copy, fill
from hullwatch._native.compiled import hot, inner, kernel, view, whole
from hullwatch._native.printing import DECIMALS, DIGITS
from hullwatch.engine.publish import figures, quantiles
from hullwatch.engine.state import blocks, pages
from hullwatch.engine.state.layout import NONE, Question, State
from hullwatch.engine.state.stored_layout import (
    DAY_ROW,
    DAY_SCALARS,
    DAY_VECTORS,
    MAX_DAYS,
    NUMERIC_DAY_WORDS,
    day_vector,
    day_words,
)
from hullwatch.numeric.levels import COUNT
from hullwatch.numeric.pools import POOLED
from hullwatch.records import Day, Hull, Quantiles
from hullwatch.times import EPOCH

_SCALAR_SOURCES = np.array([figures.position(name) for name in DAY_SCALARS])
_VECTOR_SOURCES = np.array([figures.position(name) for name in DAY_VECTORS])
DAY_FORECASTERS = DAY_SCALARS.index("forecasters")


@view
def days_of(state: State, question: Question) -> Integers:
    """The rows of the sealed days; the nth ever sealed is at n % MAX_DAYS."""
    return state.cells[question.days_at : question.days_at + min(question.days, MAX_DAYS)]


@inner
def _block_words(days: int) -> int:
    words = 1
    while words < min(days, MAX_DAYS):
        words *= 2
    return words


@hot
def words_of(question: Question) -> int:
    return NUMERIC_DAY_WORDS if question.numeric else day_words(question.width)


@inner
def measure(state: State, question: Question, measured: Floats) -> int:
    """Write the figures of a question of either kind, and return how many they are."""
    if question.numeric:
        quantiles.measure(state, question, measured)
        return quantiles.size(question.width)
    figures.measure(state, question, whole(0), measured)
    return figures.figures_size(question.width)


@kernel
def as_day(measured: Floats, width: int, numeric: bool, day: Floats) -> None:
    """Pick out the figures that a day keeps."""
    if numeric:
        fill(day[: len(DAY_SCALARS)], 0.0)
        day[DAY_FORECASTERS] = measured[figures.FORECASTERS]
        copy(measured[quantiles.POOLS :][:POOLED], day[len(DAY_SCALARS) :])
        return
    for i in range(len(_SCALAR_SOURCES)):
        day[i] = measured[_SCALAR_SOURCES[i]]
    for i in range(len(_VECTOR_SOURCES)):
        copy(figures.vector(measured, width, _VECTOR_SOURCES[i]), day_vector(day, width, i))


@inner
def seal(state: State, question: Question, new_day: int) -> None:
    """Record the day that has ended, and begin a later one."""
    measured = state.figures[state.control[0].figures :]  # the room that a snapshot would take
    measure(state, question, measured)
    row = pages.append(state, question, DAY_ROW, words_of(question))
    as_day(measured, question.width, question.numeric, state.numbers[row:])
    place, days = question.days % MAX_DAYS, days_of(state, question)
    state.rows[row].ts, state.rows[row].forecaster = question.day, place
    if len(days) == MAX_DAYS:
        pages.retire(state, days[place])
    elif len(days) & (len(days) - 1) == 0:  # a power of two, so its block is full
        old = question.days_at
        question.days_at = blocks.allocate(state, question, _block_words(len(days) + 1))
        copy(days, state.cells[question.days_at :])
        blocks.release(state, old)
    state.cells[question.days_at + place] = row
    question.day, question.days, question.unsaved = new_day, question.days + 1, True


@inner
def allocate(state: State, question: Question) -> None:
    """Give a restored question the block for its sealed days, with none filled in."""
    if question.days:
        question.days_at = blocks.allocate(state, question, _block_words(whole(question.days)))
        days = days_of(state, question)
        for place in range(len(days)):
            days[place] = NONE


_SCALAR_UNITS = np.array([10.0 ** figures.BY_NAME[name].decimals for name in DAY_SCALARS])


def significant(values: Floats) -> Floats:
    """As an aggregate has them."""
    rounded = [float(f"{value:.{DIGITS}g}") + 0.0 for value in values.ravel().tolist()]
    return np.reshape(rounded, values.shape)


def as_records(
    days: list[int], versions: list[int], rows: Floats, fewest_shown: int, *, numeric: bool
) -> list[Day]:
    """`rows` has each day's stored numbers."""
    first = len(DAY_SCALARS)
    scalars = (rows[:, :first] * _SCALAR_UNITS).round() / _SCALAR_UNITS + 0.0  # 0.0, never -0.0
    if numeric:
        vectors = significant(rows[:, first:]).reshape(len(days), -1, COUNT)
    else:
        vectors = rows[:, first:].reshape(len(days), len(DAY_VECTORS), -1).round(DECIMALS) + 0.0

    def record(day: int, version: int, scalars: list[float], vectors: list[list[float]]) -> Day:
        crowd, distance, entropy_gap, disagree = scalars
        head, shown = (EPOCH.date() + timedelta(day), version, int(crowd)), crowd >= fewest_shown
        if numeric or not shown:
            pools = Quantiles(*(some if shown else None for some in vectors)) if numeric else None
            return Day(*head, None, None, None, None, None, False, None, pools)
        average, vote, borda, consensus, low, high = vectors
        hull = Hull(distance > 0, distance, low, high)
        return Day(*head, average, vote, borda, consensus, entropy_gap, disagree > 0, hull)

    return list(map(record, days, versions, scalars.tolist(), vectors.tolist()))
