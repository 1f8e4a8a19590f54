"""Older rows that a seat keeps for good, so that nobody drops out of a crowd by updating often.

Of the rows that leave a seat's ring, its archive takes the last of each UTC day, and a few a day
by which the forecaster joins or leaves the crowd: a first forecast, a withdrawal, one that expired.
Early in a question's life it takes the last of each shorter step too: about 40 in all.
An archived forecast that was replaced in time stands in for those dropped after it.

An archive is a list, linked by `next` and ending in NONE, with its latest row first and the rest in
any order. Its head is the `newest` of an extra entry in the question's table.
"""

from hullwatch._native.arrays import copy
from hullwatch._native.compiled import hot, inner, whole
from hullwatch.engine.state import expiry, pages, seats
from hullwatch.engine.state.layout import NONE, Question, Seat, State
from hullwatch.engine.state.stored_layout import ARCHIVED, HEADER, SPARE, WITHDRAWAL_ROW
from hullwatch.times import DAY, NEVER, SECOND

CHANGES_A_DAY = 9  # odd, so that someone who keeps coming and going is left in the crowd
SHORT_LIFE = 2 * DAY  # any shorter is scored in parts, which need more than each day's last row
_MINUTE = 60 * SECOND


@hot
def key_of(forecaster: int) -> int:
    return seats.VACATED - forecaster


@hot
def _entry(state: State, question: Question, seat: Seat) -> Seat:
    table = seats.seats_of(state, question)
    return table[seats.find(table, key_of(whole(seat.forecaster)))]


@inner
def first(state: State, question: Question, seat: Seat) -> int:
    return whole(_entry(state, question, seat).newest) if seat.archived else NONE


@inner
def first_kept(state: State, seat: Seat) -> int:
    """With `next_kept`, this visits a seat's ring and then its archive. Both end in NONE."""
    return whole(state.rows[seat.newest].next) if seat.kept else NONE


@inner
def next_kept(state: State, question: Question, seat: Seat, row: int) -> int:
    return first(state, question, seat) if row == seat.newest else whole(state.rows[row].next)


@hot
def consider(state: State, question: Question, seat: Seat) -> None:
    """Call before a full seat drops its oldest row. The table needs room for one more entry."""
    row = seats.oldest(state, seat)
    successor = int(state.rows[row].next)
    if state.rows[successor].place == SPARE:
        successor = int(state.rows[successor].next)
    replaced_at = state.rows[successor].ts
    stays = state.rows[row].kind != WITHDRAWAL_ROW
    if question.expiring:
        stays &= expiry.of_row(state, question, row) >= replaced_at
    changes = not stays if seat.covered else state.rows[row].kind != WITHDRAWAL_ROW
    is_last = _ends_step(question, state.rows[row].ts, replaced_at)
    if changes or is_last:
        _add_copy(state, question, seat, row, replaced_at, changes, is_last)


@hot
def _ends_step(question: Question, ts: int, replaced_at: int) -> bool:
    """Steps are days. In a SHORT_LIFE they begin as minutes, and double after every four."""
    if replaced_at // DAY > ts // DAY:
        return True
    first = question.first_forecast_at
    if ts - first >= SHORT_LIFE:
        return False
    age, later = max(ts - first, 0) // _MINUTE, max(replaced_at - first, 0) // _MINUTE
    while age >= 8:
        age, later = age // 2, later // 2
    return bool(later > age)


@inner
def _add_copy(
    state: State,
    question: Question,
    seat: Seat,
    row: int,
    replaced_at: int,
    changes: bool,
    is_last: bool,
) -> None:
    day, latest, earlier = state.rows[row].ts // DAY, first(state, question, seat), 0
    if latest != NONE and seats.precedes(state.rows[row], state.rows[latest]):
        earlier = CHANGES_A_DAY
    elif latest != NONE and state.rows[latest].ts // DAY == day:
        earlier = min(state.rows[latest].place - ARCHIVED + changes, CHANGES_A_DAY)
    if earlier == CHANGES_A_DAY and not is_last:
        return
    size, expires_at = state.rows[row].size - HEADER, expiry.of_row(state, question, row)
    lasts = replaced_at <= expires_at < NEVER
    room = size + (lasts and not expiry.is_in_row(state, question, row))
    copied = pages.append_like(state, row, room)
    copy(state.numbers[row : row + size], state.numbers[copied:])
    if lasts:
        state.numbers[copied + room - 1] = NEVER
    state.rows[copied].place = ARCHIVED + earlier
    link(state, question, seat, copied)


@inner
def link(state: State, question: Question, seat: Seat, row: int) -> None:
    entry, rows = _entry(state, question, seat), state.rows
    if not seat.archived:
        entry.forecaster, entry.newest = key_of(whole(seat.forecaster)), NONE
        seat.archived = True
        question.taken += 1
    if entry.newest == NONE or seats.precedes(rows[entry.newest], rows[row]):
        rows[row].next, entry.newest = entry.newest, row
        lasts = expiry.of_row(state, question, row) == NEVER
        seat.covered = lasts and rows[row].kind != WITHDRAWAL_ROW
    else:
        rows[row].next = rows[entry.newest].next
        rows[entry.newest].next = row


@inner
def repoint(state: State, question: Question, seat: Seat, old: int, new: int) -> None:
    """Make a seat use a row's copy, whether that row is in its archive or its ring."""
    if state.rows[new].place < ARCHIVED:
        seats.repoint(state, seat, old, new)
        return
    entry = _entry(state, question, seat)
    if entry.newest == old:
        entry.newest = new
    else:
        before = int(entry.newest)
        while state.rows[before].next != old:
            before = int(state.rows[before].next)
        state.rows[before].next = new
    if seat.standing == old:
        seat.standing = new


@inner
def vacate(state: State, question: Question, seat: Seat, wipe: int) -> None:
    """Give up a seat that has no standing forecast, with its archive."""
    row = first(state, question, seat)
    while row != NONE:
        following = whole(state.rows[row].next)
        pages.discard(state, row, wipe)
        row = following
    if seat.archived:
        _entry(state, question, seat).forecaster = seats.VACATED
    seats.vacate(state, question, seat, wipe)


@hot
def latest_by(state: State, question: Question, seat: Seat, cutoff: int) -> int:
    """The seat's last row stamped at or before the cutoff, or NONE."""
    found = whole(seats.latest_in_ring(state, seat, cutoff))
    if seat.archived and seat.kept and found != seat.newest:
        return _any_later(state, question, seat, found, cutoff, whole(0))
    return found


@hot
def lesson_row(state: State, question: Question, seat: Seat, cutoff: int) -> int:
    """The same, among those that came before the resolution did."""
    found = whole(seats.lesson_row_in_ring(state, seat, cutoff))
    if seat.archived and seat.kept and found != seat.newest:
        return _any_later(state, question, seat, found, cutoff, whole(1))
    return found


@inner
def _any_later(
    state: State, question: Question, seat: Seat, found: int, cutoff: int, to_teach: int
) -> int:
    row = first(state, question, seat)
    while row != NONE:
        header = state.rows[row]
        counts = seats.can_teach(header, cutoff) if to_teach else header.ts <= cutoff
        if counts and (found == NONE or seats.precedes(state.rows[found], header)):
            found = row
        row = whole(header.next)
    return found
