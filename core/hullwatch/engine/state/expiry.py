"""When a forecast expires, and which of a crowd's is next to.

An expired forecast keeps its row, and only stops standing: a cutoff that moves back brings it back.
One that would expire at or after the cutoff never does.

A tree with the shape of `boxes` holds the earliest expiry among the standing forecasts below each
node. It is kept only while the question is `expiring`.
"""

from hullwatch._native.arrays import Integers
from hullwatch._native.compiled import hot, inner, whole
from hullwatch.engine.state import boxes, seats
from hullwatch.engine.state.boxes import LEAF_SLOTS
from hullwatch.engine.state.layout import (
    NONE,
    Question,
    State,
    after,
    clock_of,
    cutoff_of,
    estimate_words,
)
from hullwatch.engine.state.stored_layout import HEADER, WITHDRAWAL_ROW
from hullwatch.times import NEVER


@hot
def is_in_row(state: State, question: Question, row: int) -> bool:
    """Weight and group come as a pair, so an odd word over is an expiry."""
    header = state.rows[row]
    return (
        header.kind != WITHDRAWAL_ROW and (header.size - HEADER - estimate_words(question)) % 2 == 1
    )


@hot
def of_row(state: State, question: Question, row: int) -> int:
    if row == NONE or state.rows[row].kind == WITHDRAWAL_ROW:
        return NEVER
    if is_in_row(state, question, row):
        return whole(state.numbers[row + state.rows[row].size - HEADER - 1])
    return after(state.rows[row].ts, state.control[0].expire_after)


@hot
def unless_expired(state: State, question: Question, row: int) -> int:
    """The row, or NONE."""
    if question.expiring and _effective(state, question, row) <= clock_of(question):
        return NONE
    return row


@hot
def next_of(state: State, question: Question) -> int:
    return int(boxes.expiries_of(state, question)[1])


@inner
def next_leaf(state: State, question: Question) -> int:
    """A leaf that has the next forecast to expire."""
    tree, leaves, node = boxes.expiries_of(state, question), boxes.leaves_of(question), 1
    while node < leaves:
        node = 2 * node + (tree[2 * node] != tree[node])
    return node - leaves


@inner
def note_replaced(state: State, question: Question, slot: int, old: int, new: int) -> None:
    """Call once the slot's standing row has changed. Either may be NONE."""
    tree, leaf = boxes.expiries_of(state, question), slot // LEAF_SLOTS
    earliest = tree[boxes.leaves_of(question) + leaf]
    leaving, arriving = _effective(state, question, old), _effective(state, question, new)
    if leaving == earliest and earliest != NEVER:
        refit(state, question, leaf)
    elif arriving < earliest:
        _set(tree, boxes.leaves_of(question) + leaf, arriving)


@inner
def refit(state: State, question: Question, leaf: int) -> None:
    table, earliest = seats.seats_of(state, question), NEVER
    for slot in range(leaf * LEAF_SLOTS, min((leaf + 1) * LEAF_SLOTS, len(table))):
        earliest = min(earliest, _effective(state, question, whole(table[slot].standing)))
    _set(boxes.expiries_of(state, question), boxes.leaves_of(question) + leaf, earliest)


@inner
def _effective(state: State, question: Question, row: int) -> int:
    expires_at = of_row(state, question, row)
    return expires_at if expires_at < cutoff_of(question) else NEVER


@hot
def _set(tree: Integers, node: int, earliest: int) -> None:
    while node and tree[node] != earliest:
        tree[node] = earliest
        earliest, node = min(earliest, tree[node ^ 1]), node // 2
