"""Change who stands when a question's cutoff moves, visiting only the seats that it may affect.

For each leaf of `boxes`, no row or expiry of its seats lies strictly between the times LAST_COUNTED
and FIRST_BEYOND, and the cutoff does. While it stays between them, nobody there is affected.
"""

from hullwatch._native.arrays import Integers
from hullwatch._native.compiled import hot, inner, whole
from hullwatch.engine.state import archive, boxes, crowd, expiry, seats
from hullwatch.engine.state.boxes import FIRST_BEYOND, LAST_COUNTED, LEAF_SLOTS
from hullwatch.engine.state.layout import NONE, Question, State, cutoff_of
from hullwatch.times import NEVER, NO_TIME


@hot
def note_row(state: State, question: Question, slot: int, row: int) -> None:
    _bound(state, question, row, boxes.leaf_times(state, question, slot // LEAF_SLOTS))


@inner
def next_affected(state: State, question: Question, cutoff: int, first: int) -> int:
    """The first leaf, from this one on, that the cutoff may affect; or NONE."""
    for leaf in range(first, boxes.leaves_of(question)):
        times = boxes.leaf_times(state, question, leaf)
        if not times[LAST_COUNTED] <= cutoff < times[FIRST_BEYOND]:
            return leaf
    return NONE


@inner
def follow_cutoff(state: State, question: Question) -> None:
    cutoff, table = cutoff_of(question), seats.seats_of(state, question)
    leaf = next_affected(state, question, cutoff, whole(0))
    while leaf != NONE:
        crowd.reconsider(state, question, leaf)
        times = boxes.leaf_times(state, question, leaf)
        times[LAST_COUNTED], times[FIRST_BEYOND] = NO_TIME, NEVER + 1
        for slot in range(leaf * LEAF_SLOTS, min((leaf + 1) * LEAF_SLOTS, len(table))):
            row = archive.first_kept(state, table[slot])
            while row != NONE:
                _bound(state, question, row, times)
                row = archive.next_kept(state, question, table[slot], row)
        leaf = next_affected(state, question, cutoff, leaf + 1)


@hot
def _bound(state: State, question: Question, row: int, times: Integers) -> None:
    _exclude(times, state.rows[row].ts, cutoff_of(question))
    expires_at = expiry.of_row(state, question, row) if question.expiring else NEVER
    if expires_at != NEVER:
        _exclude(times, expires_at + 1, cutoff_of(question))


@hot
def _exclude(times: Integers, ts: int, cutoff: int) -> None:
    if ts <= cutoff:
        times[LAST_COUNTED] = max(times[LAST_COUNTED], ts)
    else:
        times[FIRST_BEYOND] = min(times[FIRST_BEYOND], ts)
