"""Take one forecast or withdrawal: check it, store it as a row, and let it stand."""

from hullwatch._native.arrays import Floats, copy
from hullwatch._native.compiled import hot
from hullwatch.checks import normalise
from hullwatch.engine.apply import lessons, lifecycle
from hullwatch.engine.state import crowd, pages, rollback, seats
from hullwatch.engine.state.layout import (
    ACCEPTED,
    AFTER_CLOSING,
    AFTER_RESOLUTION,
    CROWD_FULL,
    FORECAST,
    FORECAST_ROW,
    INVALID,
    KEPT,
    OPEN,
    STALE,
    WITHDRAWAL_ROW,
    WRONG_WIDTH,
    Operation,
    Question,
    State,
)
from hullwatch.events import MAX_CROWD
from hullwatch.times import DAY, NO_TIME


@hot
def take(state: State, question: Question, operation: Operation, given: Floats) -> int:
    """Return the operation's result."""
    estimate, cutoff = state.scratch[0].estimate[: len(given)], crowd.cutoff(question)
    if operation.action == FORECAST:
        if len(given) != question.width:
            operation.limit = question.width
            return WRONG_WIDTH
        copy(given, estimate)
        if not normalise(estimate):
            return INVALID
    if operation.ts > cutoff:
        operation.limit = cutoff
        return AFTER_CLOSING if question.closes_at < question.resolved_at else AFTER_RESOLUTION

    forecaster = int(operation.forecaster)
    if seats.is_crowded(question):
        crowd.grow(state, question)
    table = seats.seats_of(state, question)
    slot = seats.find(table, forecaster)
    seat = table[slot]
    if seat.forecaster == seats.FREE:
        if question.seated >= MAX_CROWD:
            return CROWD_FULL
        seats.occupy(state, question, seat, forecaster)
    elif operation.ts < question.ts:
        latest = seats.latest_by(state, seat, cutoff)
        if latest >= 0 and state.rows[latest].ts > operation.ts:
            return STALE

    lifecycle.advance(state, question, operation.ts)
    if question.day == NO_TIME and operation.action == FORECAST:
        question.day, question.unsaved = operation.ts // DAY, True
    if question.status != OPEN and seat.kept >= KEPT:
        seats.protect_lesson_row(state, seat, cutoff)
    row = _append(state, question, operation, estimate)
    state.rows[row].stamp |= lessons.mark(state, question, forecaster, seat.standing >= 0)
    seats.keep(state, seat, row)
    rollback.note_row(state, question, slot, operation.ts)
    crowd.replace(state, question, slot, row)
    return ACCEPTED


@hot
def _append(state: State, question: Question, operation: Operation, estimate: Floats) -> int:
    kind = FORECAST_ROW if operation.action == FORECAST else WITHDRAWAL_ROW
    weighed = operation.weight != 1 or operation.group != 0
    row = pages.append(state, question, kind, len(estimate) + 2 * weighed)
    state.rows[row].forecaster, state.rows[row].ts = operation.forecaster, operation.ts
    copy(estimate, state.numbers[row:])
    if weighed:
        state.numbers[row + len(estimate)] = operation.weight
        state.numbers[row + len(estimate) + 1] = operation.group
    return row
