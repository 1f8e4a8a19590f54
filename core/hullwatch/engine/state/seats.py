"""Each forecaster's *seat* on a question: their last few forecasts and withdrawals there.

A question's seats are a hash table with linear probing, keyed by forecaster number. A seat holds
a ring of up to KEPT rows in the order of (ts, version), and at times a SPARE. Of those that leave
the ring, some go to its `archive`, which has an entry of its own in the table.
"""

import numpy as np

from hullwatch._native.arrays import copy
from hullwatch._native.compiled import hot, inner, view
from hullwatch._native.structs import Structs
from hullwatch.engine.state import blocks, pages
from hullwatch.engine.state.layout import NONE, SEAT_WORDS, Question, Seat, State
from hullwatch.engine.state.stored_layout import HEADER, KEPT, SPARE, Row
from hullwatch.learning.skill import is_hindsight

FREE, VACATED = 0, -1  # in place of a forecaster; a search goes on past a vacated slot
FEWEST_SLOTS = 4
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@view
def seats_of(state: State, question: Question) -> Structs[Seat]:
    first = question.seats_at // SEAT_WORDS
    return state.seats[first : first + question.slots]


@hot
def first_slot(forecaster: int, slots: int) -> int:
    mixed = np.uint64(forecaster & 0xFFFFFFFF) * _GOLDEN
    mixed = (mixed ^ (mixed >> np.uint64(32))) * _GOLDEN
    return int(np.int64(mixed >> np.uint64(33)) & (slots - 1))


@hot
def find(seats: Structs[Seat], forecaster: int) -> int:
    """The forecaster's slot, or the free one where they would sit."""
    slot = first_slot(forecaster, len(seats))
    while seats[slot].forecaster != forecaster and seats[slot].forecaster != FREE:
        slot = (slot + 1) & (len(seats) - 1)
    return slot


@hot
def is_crowded(question: Question) -> bool:
    return bool(4 * (question.taken + 1) > 3 * question.slots)


@inner
def slots_for(seated: int) -> int:
    slots = FEWEST_SLOTS
    while 4 * seated >= 3 * slots:
        slots *= 2
    return slots


@inner
def rehash(state: State, question: Question, slots: int) -> None:
    """Move the seats to a new table of this size."""
    old, old_block = seats_of(state, question), question.seats_at
    question.seats_at, question.slots = blocks.allocate(state, question, slots * SEAT_WORDS), slots
    question.taken = 0
    new = seats_of(state, question)
    for slot in range(slots):
        new[slot].standing = NONE
    for slot in range(len(old)):
        if old[slot].forecaster not in (FREE, VACATED):
            question.taken += 1
            new[find(new, int(old[slot].forecaster))] = old[slot]
    blocks.release(state, old_block)


@hot
def occupy(state: State, question: Question, seat: Seat, forecaster: int) -> None:
    seat.forecaster = forecaster
    question.taken += 1
    question.seated += 1
    state.forecasters[forecaster].seats += 1
    note_seat(state, question, forecaster)


@hot
def note_seat(state: State, question: Question, forecaster: int) -> None:
    """Add the question to the forecaster's list, if there is room; see `seat_index`."""
    control, owner = state.control[0], state.forecasters[forecaster]
    if control.seat_links < len(state.seat_links):
        link = state.seat_links[control.seat_links]
        link.question, link.previous = question.number, owner.last_link
        owner.last_link, owner.links = control.seat_links, owner.links + 1
    control.seat_links += 1


@inner
def vacate(state: State, question: Question, seat: Seat, wipe: int) -> None:
    """Give up a seat that has no standing forecast or archive. Retire its rows, or blank them."""
    row = int(seat.newest)
    for _ in range(seat.kept):
        following = int(state.rows[row].next)
        pages.discard(state, row, wipe)
        row = following
    state.forecasters[seat.forecaster].seats -= 1
    question.tainted |= wipe != 0 and seat.kept >= KEPT  # only a full seat has retired rows
    seat.forecaster, seat.kept, seat.archived = VACATED, 0, False
    question.seated -= 1


@hot
def latest_in_ring(state: State, seat: Seat, cutoff: int) -> int:
    """The seat's last row stamped at or before the cutoff, or NONE."""
    if seat.kept == 0:
        return NONE
    row = int(seat.newest)
    if state.rows[row].ts <= cutoff:
        return row
    found = NONE
    while state.rows[state.rows[row].next].ts <= cutoff:
        row = int(state.rows[row].next)
        if state.rows[row].place != SPARE:
            found = row
    return found


@inner
def lesson_row_in_ring(state: State, seat: Seat, cutoff: int) -> int:
    """The row that a lesson rests on: the last by the cutoff that came before the resolution."""
    row, found = int(seat.newest), NONE
    if seat.kept and can_teach(state.rows[row], cutoff):
        return row
    for _ in range(seat.kept):
        row = int(state.rows[row].next)
        if can_teach(state.rows[row], cutoff):
            found = row
    return found


@hot
def can_teach(header: Row, cutoff: int) -> bool:
    return bool(header.ts <= cutoff and not is_hindsight(header.stamp))


@hot
def precedes(a: Row, b: Row) -> bool:
    return bool(a.ts < b.ts or (a.ts == b.ts and a.stamp < b.stamp))


@hot
def link(state: State, seat: Seat, row: int) -> None:
    rows = state.rows
    before = int(seat.newest) if seat.kept else row
    if seat.kept == 0 or precedes(rows[before], rows[row]):
        seat.newest = row
    else:
        while precedes(rows[rows[before].next], rows[row]):
            before = int(rows[before].next)
    rows[row].next = rows[before].next
    rows[before].next = row
    seat.kept += 1


@hot
def unlink_after(state: State, seat: Seat, before: int) -> int:
    """Retire the row that follows `before` in the ring, and return the place it held."""
    row = int(state.rows[before].next)
    place = int(state.rows[row].place)
    state.rows[before].next = state.rows[row].next
    if row == seat.newest:
        seat.newest = before
    seat.kept -= 1
    pages.retire(state, row)
    return place


@hot
def keep(state: State, seat: Seat, row: int) -> None:
    """Add a row to the seat; if that is full, in the place of its oldest."""
    place = int(seat.kept)
    if place >= KEPT:
        place = unlink_after(state, seat, before_oldest(state, seat))
    state.rows[row].place = place
    link(state, seat, row)


@hot
def oldest(state: State, seat: Seat) -> int:
    """The row that a full seat drops next."""
    return int(state.rows[before_oldest(state, seat)].next)


@hot
def before_oldest(state: State, seat: Seat) -> int:
    first = int(state.rows[seat.newest].next)
    return first if state.rows[first].place == SPARE else int(seat.newest)


@inner
def protect_lesson_row(state: State, seat: Seat, row: int) -> None:
    """Keep a copy of a row that is about to be dropped, though a lesson rests on it.

    Otherwise a forecaster could wipe out a bad score by sending forecasts after the resolution.
    """
    before = int(seat.newest)
    while seat.kept > KEPT:  # an earlier spare, from before the question was reopened
        following = int(state.rows[before].next)
        if state.rows[following].place == SPARE:
            unlink_after(state, seat, before)
            pages.blank(state, following)
        before = following
    size = state.rows[row].size - HEADER
    spare = pages.append_like(state, row, size)
    copy(state.numbers[row : row + size], state.numbers[spare:])
    state.rows[spare].place = SPARE
    link(state, seat, spare)


@inner
def repoint(state: State, seat: Seat, old: int, new: int) -> None:
    """Make a seat use a row's copy."""
    before = new
    while state.rows[before].next != old:
        before = int(state.rows[before].next)
    state.rows[before].next = new
    if seat.newest == old:
        seat.newest = new
    if seat.standing == old:
        seat.standing = new
