"""Rebuild from the pages all that is derived: seats, days, sums and boxes."""

import numpy as np

from hullwatch._native.arrays import Integers
from hullwatch._native.compiled import inner, kernel, view, whole
from hullwatch.engine.apply import alerts, deadlines
from hullwatch.engine.apply.context import Context
from hullwatch.engine.publish import days
from hullwatch.engine.state import archive, crowd, expiry, lookahead, pages, seats, watch
from hullwatch.engine.state.layout import Question, State, version_of
from hullwatch.engine.state.memory import has_room
from hullwatch.engine.state.stored_layout import (
    ABSENT,
    ARCHIVED,
    DAY_ROW,
    DEAD,
    HEADER,
    KEPT,
    PAGE_WORDS,
    STATE_ROW,
    STORED_WORDS,
    is_seat_row,
)
from hullwatch.engine.store import state_rows
from hullwatch.times import NEVER


def rebuild(context: Context) -> None:
    """ValueError if the pages are not well formed."""
    memory, total = context.memory, len(context.questions.descriptions)
    context.fit()
    context.weigh(list(range(len(context.forecasters.ids))))
    if not _survey(memory.state, memory.question_words()[:total]):
        raise ValueError("a page is not well formed")
    memory.run(_make_tables, total, total)
    _seat_everyone(memory.state)
    memory.run(_count_crowds, total, total)

    used = memory.pages["used"][: memory.control.pages]
    free = np.flatnonzero(used == 0)
    memory.state.free_pages[: len(free)], memory.control.free_pages = free, len(free)
    if used.any():  # go on filling the emptiest page, or each restart would strand one
        memory.control.tail = int(np.where(used > 0, used, PAGE_WORDS + 1).argmin())


@kernel
def _survey(state: State, words: Integers) -> bool:
    """First pass: load each question's state, and bound how many seats it needs.

    False if the pages are not well formed, which later passes take on trust.
    """
    for number in range(state.control[0].pages):
        page, row = state.pages[number], number * PAGE_WORDS
        end = row + page.used
        while row < end:
            header = state.rows[row]
            if header.size < HEADER or row + header.size > end:
                return False
            if header.place != DEAD:
                if not 0 <= header.question < len(words):
                    return False
                page.live += header.size
                question = state.questions[header.question]
                if header.kind == STATE_ROW:
                    question.state_row = _later(state, int(question.state_row), row)
                elif is_seat_row(header):
                    if not 0 < header.forecaster < len(state.forecasters):
                        return False
                    question.taken += (
                        header.place == 0 or header.place == KEPT - 1
                    )  # and its archive
            row += header.size
    for number in range(len(words)):
        question = state.questions[number]
        if question.state_row < 0:
            return False
        header = state.rows[question.state_row]
        state_rows.unpack(_payload(state, question), whole(0), words[number][:STORED_WORDS])
        question.version, question.ts = version_of(question, header), header.ts
        question.expiring = state.control[0].expire_after != NEVER
    return True


@inner
def _later(state: State, held: int, row: int) -> int:
    """Of two rows for one place, keep the later version and retire the other."""
    if held < 0:
        return row
    if state.rows[held].stamp > state.rows[row].stamp:
        held, row = row, held
    pages.retire(state, held)
    return row


@kernel
def _make_tables(state: State, done: int, total: int) -> int:
    """Second pass: give each question its empty seats and days."""
    for number in range(done, total):
        question = state.questions[number]
        if question.status != ABSENT:
            slots = seats.slots_for(int(question.taken))
            if not has_room(state, 2 * slots):
                return number
            seats.rehash(state, question, slots)
            days.allocate(state, question)
            _load_watch(state, question)
    return total


@view
def _payload(state: State, question: Question) -> Integers:
    return state.words[question.state_row :][: state.rows[question.state_row].size - HEADER]


@inner
def _load_watch(state: State, question: Question) -> None:
    if state_rows.unpack(_payload(state, question), whole(STORED_WORDS), state.words[:0]):
        watch.begin(state, question)
        watched = watch.integers(state, question)
        state_rows.unpack(_payload(state, question), whole(STORED_WORDS), watched)
        question.unsaved = False


@kernel
def _seat_everyone(state: State) -> None:
    """Third pass: put each row where it belongs."""
    for number in range(state.control[0].pages):
        lookahead.fetch_seats(state, number)
        row = number * PAGE_WORDS
        end = row + state.pages[number].used
        while row < end:
            header = state.rows[row]
            if header.place != DEAD:
                question = state.questions[header.question]
                if header.kind == DAY_ROW:
                    place = question.days_at + header.forecaster
                    state.cells[place] = _later(state, state.cells[place], row)
                elif is_seat_row(header):
                    _seat(state, question, row)
            row += header.size


@inner
def _seat(state: State, question: Question, row: int) -> None:
    header, table = state.rows[row], seats.seats_of(state, question)
    if version_of(question, header) <= 0:  # it is a retired question's
        pages.retire(state, row)
        return
    question.expiring |= expiry.is_in_row(state, question, row)
    question.version = max(question.version, version_of(question, header))
    question.ts = max(question.ts, header.ts)
    seat = table[seats.find(table, int(header.forecaster))]
    if seat.forecaster == seats.FREE:
        seats.occupy(state, question, seat, int(header.forecaster))
    if header.place >= ARCHIVED:
        archive.link(state, question, seat, row)
        return
    before = int(seat.newest)
    for _ in range(seat.kept):
        rival = state.rows[state.rows[before].next]
        if rival.place == header.place:
            if rival.stamp > header.stamp:
                pages.retire(state, row)
                return
            seats.unlink_after(state, seat, before)
            break
        before = int(state.rows[before].next)
    seats.link(state, seat, row)


@kernel
def _count_crowds(state: State, done: int, total: int) -> int:
    """Last pass."""
    control = state.control[0]
    for number in range(done, total):
        question = state.questions[number]
        if question.status != ABSENT:
            if not has_room(state, crowd.words_to_grow(question, question.width)):
                return number
            crowd.build(state, question)
            alerts.count_open(state, question)
            deadlines.schedule(state, question)
            crowd.pack_away(state, question)
            control.largest_crowd = max(control.largest_crowd, question.crowd)
    return total
