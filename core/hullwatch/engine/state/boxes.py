"""Each outcome's range in a crowd, kept current as forecasts come and go.

It is a binary tree of bounding boxes over the question's seats, laid out as `hull.Cloud` says. A
leaf covers LEAF_SLOTS slots, and the root is the aggregate's `low` and `high`. Only the root has
to be exact. Other boxes may be too large, which costs the hull's solver a little time, so most
forecasts leave without any being worked out again.

After the tree, the block has two times for each leaf (see `rollback`), and then the `expiry` tree.
"""

import numpy as np

from hullwatch._native.arrays import Floats, Integers, copy
from hullwatch._native.compiled import hot, inner, prefetch, view, whole
from hullwatch.engine.state import blocks, seats
from hullwatch.engine.state.layout import Question, State
from hullwatch.times import NEVER, NO_TIME

LEAF_SLOTS = 32
SHRINK_EVERY = 16  # versions, so that the boxes stay nearly right
LEAF_TIMES = 2
LAST_COUNTED, FIRST_BEYOND = range(LEAF_TIMES)


@view
def boxes_of(state: State, question: Question) -> Floats:
    """It begins with the whole crowd's box: each outcome's low, and then each one's high."""
    return state.blocks[question.boxes_at : question.boxes_at + _tree_words(question)]


@hot
def leaves_of(question: Question) -> int:
    return max(int(question.slots) // LEAF_SLOTS, 1)


@hot
def leaf_at(question: Question, slot: int) -> int:
    """Where, in the boxes, a slot's leaf begins."""
    return (leaves_of(question) + slot // LEAF_SLOTS - 1) * 2 * int(question.width)


@hot
def _tree_words(question: Question) -> int:
    return (2 * leaves_of(question) - 1) * 2 * int(question.width)


@view
def leaf_times(state: State, question: Question, leaf: int) -> Integers:
    return state.cells[question.boxes_at + _tree_words(question) + LEAF_TIMES * leaf :]


@view
def expiries_of(state: State, question: Question) -> Integers:
    """Its nodes are numbered from 1."""
    return leaf_times(state, question, leaves_of(question))[: 2 * leaves_of(question)]


@inner
def allocate(state: State, question: Question, cutoff: int) -> None:
    """Make the block, with no box filled in, and each leaf's times as wide as they could be."""
    words = _tree_words(question) + (LEAF_TIMES + 2) * leaves_of(question)
    question.boxes_at = blocks.allocate(state, question, words)
    for leaf in range(leaves_of(question)):
        times = leaf_times(state, question, leaf)
        times[LAST_COUNTED] = min(question.ts, cutoff)
        times[FIRST_BEYOND] = cutoff + 1 if question.ts > cutoff else NEVER + 1
        if question.expiring:
            times[FIRST_BEYOND] = NO_TIME
    expiries = expiries_of(state, question)
    for node in range(len(expiries)):
        expiries[node] = NEVER


@hot
def add(state: State, question: Question, slot: int, forecast: Floats) -> None:
    _stretch(boxes_of(state, question), leaves_of(question) + slot // LEAF_SLOTS, forecast)


@hot
def remove(state: State, question: Question, slot: int, forecast: Floats) -> None:
    """Call once the forecast no longer stands in the slot."""
    boxes, node = boxes_of(state, question), leaves_of(question) + slot // LEAF_SLOTS
    if _touches(boxes, forecast):
        _shrink_root(state, question, node, forecast)
    elif question.version % SHRINK_EVERY == 0:
        _refit_upwards(state, question, node)


@inner
def _shrink_root(state: State, question: Question, leaf: int, forecast: Floats) -> None:
    boxes, width, leaves = boxes_of(state, question), question.width, leaves_of(question)
    before = state.scratch[0].root_box[: 2 * width]
    copy(boxes[: 2 * width], before)
    _refit_upwards(state, question, leaf)
    for side in range(2 * width):
        node = leaf
        # The root is right once a leaf that has just been refitted reaches it.
        while (
            before[side] == forecast[side % width]
            and boxes[(node - 1) * 2 * width + side] != boxes[side]
        ):
            node = whole(1)
            while node < leaves:
                node = 2 * node + (boxes[(2 * node - 1) * 2 * width + side] != boxes[side])
            _refit_upwards(state, question, node)


@inner
def _refit_upwards(state: State, question: Question, node: int) -> None:
    while node and _refit(state, question, node):
        node //= 2


@inner
def refit_all(state: State, question: Question) -> None:
    for node in range(2 * leaves_of(question) - 1, 0, -1):
        _refit(state, question, node)


@hot
def _touches(box: Floats, forecast: Floats) -> bool:
    width, touches = len(forecast), False
    for j in range(width):
        touches |= forecast[j] == box[j] or forecast[j] == box[width + j]
    return touches


@hot
def _stretch(boxes: Floats, node: int, forecast: Floats) -> None:
    width, stretched = len(forecast), True
    while node and stretched:
        box, stretched = boxes[(node - 1) * 2 * width :], False
        for j in range(width):
            stretched |= (forecast[j] < box[j]) | (forecast[j] > box[width + j])
            box[j], box[width + j] = min(box[j], forecast[j]), max(box[width + j], forecast[j])
        node //= 2


@inner
def _refit(state: State, question: Question, node: int) -> bool:
    """Shrink a box to what is now below it, and say whether that changed it."""
    width, leaves, boxes = question.width, leaves_of(question), boxes_of(state, question)
    fresh = state.scratch[0].box
    for j in range(width):
        fresh[j], fresh[width + j] = 2.0, -1.0
    if node < leaves:
        left, right = boxes[(2 * node - 1) * 2 * width :], boxes[2 * node * 2 * width :]
        for j in range(width):
            fresh[j] = min(left[j], right[j])
            fresh[width + j] = max(left[width + j], right[width + j])
    else:
        table, first = seats.seats_of(state, question), (node - leaves) * LEAF_SLOTS
        rows, standing = state.scratch[0].box_rows, 0
        for slot in range(first, min(first + LEAF_SLOTS, len(table))):  # with no branch to miss
            prefetch(state.numbers, whole(table[slot].standing), 0)
            rows[standing] = table[slot].standing
            standing += table[slot].standing >= 0
        for j in range(width):
            low, high = fresh[j], fresh[width + j]
            for i in range(standing):
                number = state.numbers[np.uint64(rows[i] + j)]
                low, high = min(low, number), max(high, number)
            fresh[j], fresh[width + j] = low, high
    box, changed = boxes[(node - 1) * 2 * width :], False
    for j in range(2 * width):
        changed |= box[j] != fresh[j]
        box[j] = fresh[j]
    return changed
