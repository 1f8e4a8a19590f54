"""Working space for each question: its seats, boxes, sums and days.

Blocks are handed out one after another, and `compact` closes the gaps that released ones leave. A
block is named by the position of its first word, so 0 names none. Before it lie its size and its
question's number.
"""

from hullwatch._native.arrays import copy_many, fill
from hullwatch._native.compiled import inner, kernel, whole
from hullwatch.engine.state.layout import NONE, Question, State

_SIZE, _OWNER = -2, -1
_HEADER = 2


@inner
def allocate(state: State, question: Question, words: int) -> int:
    """Return a zeroed block, at an even position, as seats need."""
    control, size = state.control[0], words + words % 2
    block = whole(control.block_words + _HEADER)
    state.cells[block + _SIZE], state.cells[block + _OWNER] = size, question.number
    fill(state.blocks[block : block + size], 0.0)
    control.block_words = block + size
    return block


@inner
def size_of(state: State, block: int) -> int:
    return whole(state.cells[block + _SIZE])


@inner
def release(state: State, block: int) -> None:
    if block and block + state.cells[block + _SIZE] == state.control[0].block_words:
        state.control[0].block_words = block - _HEADER
    elif block:
        state.cells[block + _OWNER] = NONE
        state.control[0].released_words += _HEADER + state.cells[block + _SIZE]


@kernel
def compact(state: State) -> None:
    control, cells = state.control[0], state.cells
    old = new = _HEADER
    while old < control.block_words:
        span = _HEADER + cells[old + _SIZE]
        if cells[old + _OWNER] != NONE:
            if new != old:
                _readdress(state.questions[cells[old + _OWNER]], old, new)
                copy_many(cells[old - _HEADER :][:span], cells[new - _HEADER :])
            new += span
        old += span
    control.block_words, control.released_words = new - _HEADER, 0


@inner
def _readdress(question: Question, old: int, new: int) -> None:
    if question.seats_at == old:
        question.seats_at = new
    elif question.boxes_at == old:
        question.boxes_at = new
    elif question.sums_at == old:
        question.sums_at = new
    elif question.days_at == old:
        question.days_at = new
    elif question.watch_at == old:
        question.watch_at = new
    elif question.ranks_at == old:
        question.ranks_at = new
