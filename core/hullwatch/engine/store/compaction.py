"""Keep the pages complete and small, and rebuild everything else from them."""

import numpy as np
from numpy.typing import NDArray

from hullwatch._native.arrays import Integers, Record, copy
from hullwatch._native.compiled import inner, kernel, whole
from hullwatch.engine.publish import figures
from hullwatch.engine.state import crowd, lookahead, pages, seats
from hullwatch.engine.state.layout import (
    ABSENT,
    DAY,
    DEAD,
    HEADER,
    PAGE_WORDS,
    STATE,
    STORED_WORDS,
    WITHDRAWAL,
    State,
)
from hullwatch.engine.state.memory import has_room
from hullwatch.learning.skill import MARK_BITS

Words = NDArray[np.int64]


@kernel
def save_questions(state: State, numbers: Integers, words: Words, heap: Words) -> None:
    """Append a STATE row for each. The caller reserves the pages."""
    for i in range(len(numbers)):
        question = state.questions[numbers[i]]
        if question.state_row >= 0:
            pages.retire(state, int(question.state_row))
        question.state_row = pages.append(state, question, STATE, whole(STORED_WORDS))
        copy(words[numbers[i]][:STORED_WORDS], heap[question.state_row + HEADER :])
        question.unsaved = False


@kernel
def clean(state: State, done: int, sparse: Integers) -> int:
    """Append these pages' live rows afresh, and free the pages."""
    for i in range(done, len(sparse)):
        if not has_room(state, whole(0)):
            return i
        lookahead.fetch_seats(state, sparse[i])
        lookahead.fetch_rings(state, sparse[i])
        row = sparse[i] * PAGE_WORDS
        end = row + state.pages[sparse[i]].used
        while row < end:
            if state.rows[row].place != DEAD:
                _move(state, row)
            row += state.rows[row].size
        pages.free_page(state, sparse[i])
    return len(sparse)


@inner
def _move(state: State, row: int) -> None:
    header = state.rows[row]
    question = state.questions[header.question]
    new = pages.append_like(state, row, header.size - HEADER)
    copy(state.numbers[row : row + header.size - HEADER], state.numbers[new:])
    if header.kind == STATE:
        question.state_row = new
    elif header.kind == DAY:
        state.cells[question.days_at + header.forecaster] = new
    else:
        table = seats.seats_of(state, question)
        seats.repoint(state, table[seats.find(table, int(header.forecaster))], row, new)


@kernel
def survey(state: State, words: Words, heap: Words) -> bool:
    """Restore, first pass: load each question's state, and bound how many seats it needs.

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
                if header.kind == STATE:
                    question.state_row = _later(state, int(question.state_row), row)
                elif header.kind <= WITHDRAWAL:
                    if not 0 < header.forecaster < len(state.forecasters):
                        return False
                    question.taken += header.place == 0
            row += header.size
    for number in range(len(words)):
        question = state.questions[number]
        if question.state_row < 0:
            return False
        copy(heap[question.state_row + HEADER :][:STORED_WORDS], words[number])
        header = state.rows[question.state_row]
        question.version, question.ts = header.stamp >> MARK_BITS, header.ts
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
def set_tables(state: State, done: int, total: int) -> int:
    """Restore, second pass: give each question its empty seats and days."""
    for number in range(done, total):
        question = state.questions[number]
        if question.status != ABSENT:
            slots = seats.slots_for(int(question.taken))
            if not has_room(state, 2 * slots):
                return number
            seats.rehash(state, question, slots)
            figures.make_days(state, question)
    return total


@kernel
def seat_everyone(state: State) -> None:
    """Restore, third pass: put each row where it belongs."""
    for number in range(state.control[0].pages):
        lookahead.fetch_seats(state, number)
        row = number * PAGE_WORDS
        end = row + state.pages[number].used
        while row < end:
            header = state.rows[row]
            if header.place != DEAD:
                question = state.questions[header.question]
                if header.kind == DAY:
                    place = question.days_at + header.forecaster
                    state.cells[place] = _later(state, state.cells[place], row)
                elif header.kind != STATE:
                    _seat(state, question, row)
            row += header.size


@inner
def _seat(state: State, question: Record, row: int) -> None:
    header, table = state.rows[row], seats.seats_of(state, question)
    question.version = max(question.version, header.stamp >> MARK_BITS)
    question.ts = max(question.ts, header.ts)
    seat = table[seats.find(table, int(header.forecaster))]
    if seat.forecaster == seats.FREE:
        seats.occupy(state, question, seat, int(header.forecaster))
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
def count_crowds(state: State, done: int, total: int) -> int:
    """Restore, last pass."""
    control = state.control[0]
    for number in range(done, total):
        question = state.questions[number]
        if question.status != ABSENT:
            if not has_room(state, crowd.words_to_grow(question, question.width)):
                return number
            crowd.build(state, question)
            control.largest_crowd = max(control.largest_crowd, question.crowd)
    return total
