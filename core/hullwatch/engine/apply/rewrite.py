"""Changes that rewrite rows already in the pages: new outcomes, erasure and retirement."""

from hullwatch._native.arrays import Flags, Floats, Integers, fill
from hullwatch._native.compiled import inner, kernel, whole
from hullwatch.engine.apply import alerts
from hullwatch.engine.apply.alerts import move
from hullwatch.engine.publish import days
from hullwatch.engine.state import archive, blocks, crowd, pages, seats, watch
from hullwatch.engine.state.layout import (
    ABSENT,
    DAY_SCALARS,
    DAY_VECTORS,
    HEADER,
    KINDS,
    MAX_DAYS,
    NONE,
    PAGE_ROOM,
    WATCH_SCALAR_COUNT,
    WATCH_VECTOR_COUNT,
    WITHDRAWAL_ROW,
    YES_ROW,
    Question,
    Seat,
    State,
    day_words,
)
from hullwatch.engine.state.memory import has_room


@kernel
def room_to_rearrange(state: State, number: int, width: int) -> tuple[int, int]:
    """The pages and block words that `rearrange` may take."""
    question = state.questions[number]
    table, rows = seats.seats_of(state, question), 0
    for slot in range(len(table)):
        rows += table[slot].kept
        row = archive.first(state, question, table[slot])
        while row != NONE:
            rows, row = rows + 1, whole(state.rows[row].next)
    sealed = len(days.days_of(state, question))
    words = rows * (HEADER + width + 3) + sealed * (HEADER + day_words(width))
    return 2 * words // PAGE_ROOM, crowd.words_to_grow(question, width)  # two pages hold over one


@kernel
def rearrange(state: State, number: int, width: int, moves: Integers, affirm: Integers) -> None:
    """Lay a question out for new outcomes: what was at j goes to moves[j], and the rest are 0.

    A YES_ROW goes by `affirm` instead.
    """
    question = state.questions[number]
    table = seats.seats_of(state, question)
    for slot in range(len(table)):
        seat, row = table[slot], whole(table[slot].newest)
        for _ in range(seat.kept):
            row = _rearrange_row(state, question, seat, row, width, moves, affirm)
        row = archive.first(state, question, seat)
        while row != NONE:
            row = _rearrange_row(state, question, seat, row, width, moves, affirm)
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
        if alert.had_first:
            alert.first_outcome = moves[alert.first_outcome]
    crowd.dismantle(state, question)
    old, old_block = watch.floats(state, question), question.watch_at
    question.width, question.watch_at = width, 0
    if old_block:
        watch.begin(state, question)
        new = watch.floats(state, question)
        _move_vectors(old, new, WATCH_SCALAR_COUNT, WATCH_VECTOR_COUNT, width, moves)
        blocks.release(state, old_block)


@inner
def _rearrange_row(
    state: State,
    question: Question,
    seat: Seat,
    row: int,
    width: int,
    moves: Integers,
    affirm: Integers,
) -> int:
    """Return the row that follows it."""
    kind = state.rows[row].kind
    if kind != WITHDRAWAL_ROW:
        new = _rewrite(state, row, whole(0), whole(1), width, affirm if kind == YES_ROW else moves)
        archive.repoint(state, question, seat, row, new)
        pages.blank(state, row)
        row = new
    return whole(state.rows[row].next)


@inner
def _rewrite(state: State, row: int, first: int, vectors: int, width: int, moves: Integers) -> int:
    """Copy a row, rearranging the vectors that begin at `first` in its payload."""
    size, growth = state.rows[row].size - HEADER, vectors * (width - len(moves))
    new = pages.append_like(state, row, size + growth)
    source, target = state.numbers[row : row + size], state.numbers[new : new + size + growth]
    _move_vectors(source, target, first, vectors, width, moves)
    return new


@inner
def _move_vectors(
    source: Floats, target: Floats, first: int, vectors: int, width: int, moves: Integers
) -> None:
    fill(target, 0.0)
    growth = len(target) - len(source)
    for i in range(len(source)):
        which, j = divmod(i - first, len(moves))
        if which < 0:
            target[i] = source[i]
        elif which < vectors:
            target[first + which * width + moves[j]] = source[i]
        else:
            target[i + growth] = source[i]


@kernel
def unseat(state: State, done: int, forecaster: int, numbers: Integers) -> int:
    for i in range(done, len(numbers)):
        question = state.questions[numbers[i]]
        if not has_room(state, crowd.words_to_grow(question, question.width)):
            return i
        table = seats.seats_of(state, question)
        slot = seats.find(table, forecaster)
        crowd.unpack(state, question)
        # Taking a forecast out can set off a recount, which must not find its rows again.
        kept, table[slot].kept = table[slot].kept, 0
        crowd.replace(state, question, slot, NONE)
        table[slot].kept = kept
        archive.vacate(state, question, table[slot], whole(1))
        move.forget_base(state, question)
        crowd.pack_away(state, question)
    return len(numbers)


@kernel
def erase_question(state: State, number: int, ts: int) -> None:
    """Close a question's alerts, and give up its rows and blocks."""
    question = state.questions[number]
    question.version += 1
    question.ts = max(question.ts, ts)
    crowd.dismantle(state, question)
    question.status, question.crowd, question.tainted = ABSENT, 0, True
    alerts.close_all(state, question, alerts.ERASED)
    _give_up(state, question, whole(1))


@kernel
def clear_retired(state: State, numbers: Integers, unseated: Flags) -> None:
    """Give up their rows and blocks, and mark the forecasters who were on them."""
    for i in range(len(numbers)):
        question = state.questions[numbers[i]]
        table = seats.seats_of(state, question)
        for slot in range(len(table)):
            if table[slot].forecaster > 0:
                unseated[table[slot].forecaster] = True
        question.tainted |= question.days > MAX_DAYS  # its dropped days would pass for the next's
        crowd.dismantle(state, question)
        _give_up(state, question, whole(0))


@inner
def _give_up(state: State, question: Question, wipe: int) -> None:
    table, sealed = seats.seats_of(state, question), days.days_of(state, question)
    for slot in range(len(table)):
        if table[slot].forecaster > 0:
            archive.vacate(state, question, table[slot], wipe)
    for place in range(len(sealed)):
        pages.blank(state, sealed[place])
    blocks.release(state, question.seats_at)
    blocks.release(state, question.days_at)
    blocks.release(state, question.watch_at)
