"""Change who stands when a question's cutoff moves, visiting only the seats that it may affect.

For each leaf of `boxes`, no row of its seats lies strictly between the times LAST_COUNTED and
FIRST_BEYOND, and the cutoff does. While the cutoff stays between them, nobody there is affected.
"""

from hullwatch._native.arrays import Integers
from hullwatch._native.compiled import hot, inner, whole
from hullwatch.engine.state import boxes, crowd, seats
from hullwatch.engine.state.boxes import FIRST_BEYOND, LAST_COUNTED, LEAF_SLOTS
from hullwatch.engine.state.layout import NONE, Question, Seat, State
from hullwatch.times import NEVER, NO_TIME


@hot
def note_row(state: State, question: Question, slot: int, ts: int) -> None:
    """Call for each new row, which is never beyond the cutoff."""
    times = boxes.leaf_times(state, question, slot // LEAF_SLOTS)
    times[LAST_COUNTED] = max(times[LAST_COUNTED], ts)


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
    cutoff, table = crowd.cutoff(question), seats.seats_of(state, question)
    leaf = next_affected(state, question, cutoff, whole(0))
    while leaf != NONE:
        times = boxes.leaf_times(state, question, leaf)
        times[LAST_COUNTED], times[FIRST_BEYOND] = NO_TIME, NEVER
        for slot in range(leaf * LEAF_SLOTS, min((leaf + 1) * LEAF_SLOTS, len(table))):
            _bound(state, table[slot], cutoff, times)
            row = seats.latest_by(state, table[slot], cutoff)
            if row != table[slot].standing:
                crowd.replace(state, question, slot, row)
        leaf = next_affected(state, question, cutoff, leaf + 1)


@hot
def _bound(state: State, seat: Seat, cutoff: int, times: Integers) -> None:
    row = int(seat.newest)
    for _ in range(seat.kept):
        ts, row = state.rows[row].ts, int(state.rows[row].next)
        if ts <= cutoff:
            times[LAST_COUNTED] = max(times[LAST_COUNTED], ts)
        else:
            times[FIRST_BEYOND] = min(times[FIRST_BEYOND], ts)
