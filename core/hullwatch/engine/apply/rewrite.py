"""Changes that rewrite rows already in the pages: new outcomes, and erasure."""

from hullwatch._native.arrays import Integers, Record, fill
from hullwatch._native.compiled import inner, kernel, whole
from hullwatch.engine.apply import alerts
from hullwatch.engine.publish import figures
from hullwatch.engine.state import blocks, crowd, pages, seats
from hullwatch.engine.state.layout import (
    ABSENT,
    AFFIRMATION,
    CLOSED_ERASED,
    DEAD,
    HEADER,
    NONE,
    PAGE_ROOM,
    PAGE_WORDS,
    SCALARS,
    VECTORS,
    WITHDRAWAL,
    State,
)


@kernel
def room_to_rearrange(state: State, number: int, width: int) -> tuple[int, int]:
    """The pages and block words that `rearrange` may take."""
    question = state.questions[number]
    table, rows = seats.seats_of(state, question), 0
    for slot in range(len(table)):
        rows += table[slot].kept
    days = len(figures.days_of(state, question))
    words = rows * (HEADER + width + 2) + days * (HEADER + SCALARS + VECTORS * width)
    return 2 * words // PAGE_ROOM, crowd.words_to_grow(question, width)  # two pages hold over one


@kernel
def rearrange(state: State, number: int, width: int, moves: Integers, affirm: Integers) -> None:
    """Lay a question out for new outcomes: what was at j goes to moves[j], and the rest are 0.

    Forecasts that came as `probability` go by `affirm` instead.
    """
    question = state.questions[number]
    table = seats.seats_of(state, question)
    for slot in range(len(table)):
        row = int(table[slot].newest)
        for _ in range(table[slot].kept):
            header = state.rows[row]
            if header.kind != WITHDRAWAL:
                order = affirm if header.kind == AFFIRMATION else moves
                new = _rewrite(state, row, whole(0), whole(1), width, order)
                seats.repoint(state, table[slot], row, new)
                pages.blank(state, row)
                row = new
            row = int(state.rows[row].next)
    days = figures.days_of(state, question)
    for place in range(len(days)):
        row = days[place]
        days[place] = _rewrite(state, row, whole(SCALARS), whole(VECTORS), width, moves)
        pages.blank(state, row)
    if question.outcome >= 0:
        question.outcome = moves[question.outcome]
    if question.alert_version:
        question.alert_outcome = moves[question.alert_outcome]
    if question.first_alert_outcome >= 0:
        question.first_alert_outcome = moves[question.first_alert_outcome]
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
def seated_at(state: State, forecaster: int, numbers: Integers) -> int:
    """Move the questions where the forecaster has a seat to the front, and count them."""
    found = 0
    for i in range(len(numbers)):
        table = seats.seats_of(state, state.questions[numbers[i]])
        if len(table) and table[seats.find(table, forecaster)].forecaster == forecaster:
            numbers[found] = numbers[i]
            found += 1
    return found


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
    """Leave nothing of a question but its version."""
    question = state.questions[number]
    question.version += 1
    question.ts = max(question.ts, ts)
    crowd.dismantle(state, question)
    question.status = ABSENT
    if question.alert_version:
        alerts.close(state, question, CLOSED_ERASED)
    table, days = seats.seats_of(state, question), figures.days_of(state, question)
    for slot in range(len(table)):
        if table[slot].forecaster > 0:
            seats.vacate(state, question, table[slot])
    for place in range(len(days)):
        pages.blank(state, days[place])
    blocks.release(state, question.seats_at)
    blocks.release(state, question.days_at)
    _clear(question)


@inner
def _clear(question: Record) -> None:
    question.seats_at = question.slots = question.taken = question.days_at = question.days = 0
    question.width = question.outcome = question.ts = question.day = 0
    question.opened_at = question.closes_at = question.resolved_at = 0
    question.first_alert_outcome = question.first_alert_at = question.first_alert_average = 0
    question.alert_routine = question.edition = 0
    fill(question.blend, 0.0)
    question.changed, question.unsaved, question.tainted = False, True, True


@kernel
def scrub(state: State) -> None:
    """Blank the tainted questions' retired rows, which nothing points to: so search every page."""
    for number in range(state.control[0].pages):
        row = number * PAGE_WORDS
        page = state.pages[number]
        end = row + page.used if page.live < page.used else row
        while row < end:
            header = state.rows[row]
            if header.place == DEAD and header.kind and state.questions[header.question].tainted:
                pages.blank(state, row)
            row += header.size
