"""Changes that rewrite rows already in the pages: new outcomes, and erasure."""

from hullwatch._native.arrays import Integers, fill
from hullwatch._native.compiled import inner, kernel, whole
from hullwatch.engine.apply import alerts
from hullwatch.engine.publish import days
from hullwatch.engine.state import blocks, crowd, pages, seats
from hullwatch.engine.state.layout import (
    ABSENT,
    DAY_SCALARS,
    DAY_VECTORS,
    HEADER,
    KINDS,
    NONE,
    PAGE_ROOM,
    WITHDRAWAL_ROW,
    YES_ROW,
    State,
    day_words,
)


@kernel
def room_to_rearrange(state: State, number: int, width: int) -> tuple[int, int]:
    """The pages and block words that `rearrange` may take."""
    question = state.questions[number]
    table, rows = seats.seats_of(state, question), 0
    for slot in range(len(table)):
        rows += table[slot].kept
    sealed = len(days.days_of(state, question))
    words = rows * (HEADER + width + 2) + sealed * (HEADER + day_words(width))
    return 2 * words // PAGE_ROOM, crowd.words_to_grow(question, width)  # two pages hold over one


@kernel
def rearrange(state: State, number: int, width: int, moves: Integers, affirm: Integers) -> None:
    """Lay a question out for new outcomes: what was at j goes to moves[j], and the rest are 0.

    A YES_ROW goes by `affirm` instead.
    """
    question = state.questions[number]
    table = seats.seats_of(state, question)
    for slot in range(len(table)):
        row = int(table[slot].newest)
        for _ in range(table[slot].kept):
            header = state.rows[row]
            if header.kind != WITHDRAWAL_ROW:
                order = affirm if header.kind == YES_ROW else moves
                new = _rewrite(state, row, whole(0), whole(1), width, order)
                seats.repoint(state, table[slot], row, new)
                pages.blank(state, row)
                row = new
            row = int(state.rows[row].next)
    sealed, scalars = days.days_of(state, question), whole(len(DAY_SCALARS))
    for place in range(len(sealed)):
        row = sealed[place]
        sealed[place] = _rewrite(state, row, scalars, whole(len(DAY_VECTORS)), width, moves)
        pages.blank(state, row)
    if question.outcome >= 0:
        question.outcome = moves[question.outcome]
    for kind in range(KINDS):
        alert = question.alerts[kind]
        if alert.version:
            alert.outcome = moves[alert.outcome]
        if alert.first_outcome != NONE:
            alert.first_outcome = moves[alert.first_outcome]
    crowd.dismantle(state, question)
    question.width = width
    crowd.build(state, question)


@inner
def _rewrite(state: State, row: int, first: int, vectors: int, width: int, moves: Integers) -> int:
    """Copy a row, rearranging the vectors that begin at `first` in its payload."""
    size, growth = state.rows[row].size - HEADER, vectors * (width - len(moves))
    new = pages.append_like(state, row, size + growth)
    source, target = state.numbers[row:], state.numbers[new:]
    fill(target[: size + growth], 0.0)
    for i in range(size):
        which, j = divmod(i - first, len(moves))
        if which < 0:
            target[i] = source[i]
        elif which < vectors:
            target[first + which * width + moves[j]] = source[i]
        else:
            target[i + growth] = source[i]
    return new


@kernel
def unseat(state: State, forecaster: int, numbers: Integers) -> None:
    for i in range(len(numbers)):
        question = state.questions[numbers[i]]
        table = seats.seats_of(state, question)
        slot = seats.find(table, forecaster)
        # Taking a forecast out can set off a recount, which must not find its rows again.
        kept, table[slot].kept = table[slot].kept, 0
        crowd.replace(state, question, slot, NONE)
        table[slot].kept = kept
        seats.vacate(state, question, table[slot])


@kernel
def erase_question(state: State, number: int, ts: int) -> None:
    """Close a question's alerts, and give up its rows and blocks."""
    question = state.questions[number]
    question.version += 1
    question.ts = max(question.ts, ts)
    crowd.dismantle(state, question)
    question.status = ABSENT
    for kind in range(KINDS):
        if question.alerts[kind].version:
            alerts.close(state, question, kind, alerts.ERASED)
    table, sealed = seats.seats_of(state, question), days.days_of(state, question)
    for slot in range(len(table)):
        if table[slot].forecaster > 0:
            seats.vacate(state, question, table[slot])
    for place in range(len(sealed)):
        pages.blank(state, sealed[place])
    blocks.release(state, question.seats_at)
    blocks.release(state, question.days_at)
