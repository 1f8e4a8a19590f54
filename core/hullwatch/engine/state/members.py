"""List a crowd's forecasts and weights, for the pools that running sums cannot give.

The list and its workspace lie past the last block, so they last until another is allocated.
"""

from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.compiled import codes, hot, inner, view, whole
from hullwatch.engine.state import seats
from hullwatch.engine.state.layout import NONE, Question, State
from hullwatch.engine.state.weighing import group_of, weight_of
from hullwatch.learning import numeric, skill
from hullwatch.numeric.pools import Members, workspace_size

EVERYONE = NONE  # in place of a group
_ROWS, _STARTS, _WEIGHTS, _SKILLS, _CREDITS = codes(0, 5)
_COLUMNS = whole(_CREDITS + numeric.CREDIT)


@hot
def words_for(size: int) -> int:
    return _COLUMNS * size + workspace_size(size)


@hot
def _column(state: State, question: Question, column: int) -> int:
    return state.control[0].block_words + column * question.seated


@inner
def add(state: State, question: Question, row: int, size: int) -> int:
    """Add a row, if it counts, to a list of this size. Return the new size."""
    weight = weight_of(state, question, row)
    if not weight:
        return size
    state.cells[_column(state, question, _ROWS) + size] = row
    state.cells[_column(state, question, _STARTS) + size] = row + question.width * question.numeric
    state.blocks[_column(state, question, _WEIGHTS) + size] = weight
    state.blocks[_column(state, question, _SKILLS) + size] = skill.skill_factor(
        state.rows[row].stamp
    )
    return size + 1


@inner
def list_standing(state: State, question: Question, group: int) -> int:
    """Return how many they are."""
    table, size = seats.seats_of(state, question), whole(0)
    for slot in range(len(table)):
        row = whole(table[slot].standing)
        if row != NONE and (group == EVERYONE or group_of(state, question, row) == group):
            size = add(state, question, row, size)
    return size


@view
def rows(state: State, question: Question, size: int) -> Integers:
    return state.cells[_column(state, question, _ROWS) :][:size]


@view
def listed(state: State, question: Question, size: int) -> Members:
    return Members(
        state.numbers,
        state.cells[_column(state, question, _STARTS) :][:size],
        state.blocks[_column(state, question, _WEIGHTS) :][:size],
        state.blocks[_column(state, question, _SKILLS) :][:size],
    )


@view
def credits(state: State, question: Question) -> Integers:
    """Room for what a lesson gives each."""
    return state.cells[_column(state, question, _CREDITS) :]


@view
def workspace(state: State, question: Question) -> Floats:
    return state.blocks[_column(state, question, _COLUMNS) :]
