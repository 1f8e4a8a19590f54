"""Fetch from memory what is about to be needed. It changes nothing but speed.

An operation leads to its question, that to a seat, and that to rows, each likely out of the
processor's cache. So each link is asked for a few operations after the one that leads to it.
"""

from hullwatch._native.arrays import Integers
from hullwatch._native.compiled import hot, inner, prefetch, whole
from hullwatch._native.structs import Structs
from hullwatch.engine.state import archive, boxes, seats, tallies
from hullwatch.engine.state.layout import SEAT_WORDS, SUM_SETS, Operation, Question, State
from hullwatch.engine.state.stored_layout import DEAD, KEPT, PAGE_WORDS, SPARE, is_seat_row
from hullwatch.learning.sums import CREDIT

STAGE = 4  # operations between one link and the next
QUESTION_LINES = Question.DTYPE.itemsize // 64 + 1
MOST_LINES = 16


@hot
def fetch_for(state: State, operations: Structs[Operation], now: int) -> None:
    if now + 5 * STAGE < len(operations):
        _fetch_parties(state, operations[now + 5 * STAGE])
        _fetch_seat(state, operations[now + 4 * STAGE])
        for link in range(3):
            _fetch_rows(state, operations[now + (3 - link) * STAGE], link)


@hot
def fetch_for_snapshots(state: State, numbers: Integers, now: int) -> None:
    if now + 2 * STAGE < len(numbers):
        _fetch_question(state, numbers[now + 2 * STAGE])
        _fetch_sums(state, state.questions[numbers[now + STAGE]])
        prefetch(state.blocks, state.questions[numbers[now + STAGE]].boxes_at, 0)


@hot
def _fetch_question(state: State, number: int) -> None:
    for line in range(QUESTION_LINES):
        prefetch(state.questions, number, line)


@hot
def _fetch_sums(state: State, question: Question) -> None:
    for line in range(min(tallies.words_before_groups(question) // 8 + 2, MOST_LINES)):
        prefetch(state.blocks, question.sums_at, line)


@hot
def _fetch_parties(state: State, operation: Operation) -> None:
    _fetch_question(state, whole(operation.question))
    prefetch(state.forecasters, operation.forecaster, 0)
    prefetch(state.credits, operation.forecaster * len(SUM_SETS) * CREDIT, 0)


@hot
def _fetch_seat(state: State, operation: Operation) -> None:
    if operation.question >= 0:
        question = state.questions[operation.question]
        slot = _fetch_slot(state, question, whole(operation.forecaster))
        prefetch(state.blocks, question.boxes_at + boxes.leaf_at(question, slot), 0)
        prefetch(boxes.leaf_times(state, question, slot // boxes.LEAF_SLOTS), 0, 0)
        _fetch_sums(state, question)
        prefetch(state.blocks, question.watch_at, 0)
        prefetch(state.blocks, question.watch_at, 1)
        prefetch(state.blocks, question.boxes_at, 0)


@hot
def _fetch_slot(state: State, question: Question, forecaster: int) -> int:
    slot = seats.first_slot(forecaster, int(question.slots))
    prefetch(state.seats, question.seats_at // SEAT_WORDS + slot, 0)
    return slot


@hot
def _fetch_rows(state: State, operation: Operation, link: int) -> None:
    """A seat's newest row, and then its oldest. A full one also needs the next, and its archive."""
    if operation.question < 0 or state.questions[operation.question].slots == 0:
        return
    question = state.questions[operation.question]
    table = seats.seats_of(state, question)
    seat = table[seats.find(table, int(operation.forecaster))]
    if not seat.kept:
        return
    if link == 0:
        prefetch(state.rows, seat.newest, 0)
        prefetch(state.numbers, seat.newest + 1, 0)
        if seat.kept >= KEPT:
            _fetch_slot(state, question, archive.key_of(whole(seat.forecaster)))
    elif link == 1:
        prefetch(state.rows, state.rows[seat.newest].next, 0)
        if seat.archived:
            prefetch(state.rows, archive.first(state, question, seat), 0)
    elif seat.kept >= KEPT:
        oldest = state.rows[seat.newest].next
        prefetch(state.rows, state.rows[oldest].next, 0)
        prefetch(state.numbers, oldest + 1, 0)


@inner
def fetch_seats(state: State, page: int) -> None:
    """Of a page's live rows."""
    row = page * PAGE_WORDS
    while row < page * PAGE_WORDS + state.pages[page].used:
        header = state.rows[row]
        if header.place != DEAD and is_seat_row(header):
            _fetch_slot(state, state.questions[header.question], whole(header.forecaster))
            prefetch(state.forecasters, whole(header.forecaster), 0)
        row += header.size


@inner
def fetch_rings(state: State, page: int) -> None:
    """Walk the rings of a page's live rows abreast, so that their trips to memory overlap."""
    row, walkers, places = page * PAGE_WORDS, 0, state.scratch[0].ring_rows
    while row < page * PAGE_WORDS + state.pages[page].used:
        if state.rows[row].place <= SPARE and is_seat_row(state.rows[row]):
            places[walkers], walkers = row, walkers + 1
        row += state.rows[row].size
    for _ in range(KEPT):
        for i in range(walkers):
            places[i] = state.rows[places[i]].next
