"""Take one forecast or withdrawal: check it, store it as a row, and let it stand."""

from hullwatch._native.arrays import Floats, copy
from hullwatch._native.compiled import hot, whole
from hullwatch.checks import normalise
from hullwatch.engine.apply import lessons, lifecycle
from hullwatch.engine.apply.alerts import shift
from hullwatch.engine.state import archive, axis, crowd, expiry, pages, rollback, seats, watch
from hullwatch.engine.state.layout import (
    ACCEPTED,
    AFTER_CLOSING,
    AFTER_RESOLUTION,
    BACKDATED,
    CROWD_FULL,
    FORECAST,
    INVALID,
    STALE,
    WRONG_KIND,
    WRONG_WIDTH,
    Operation,
    Question,
    Seat,
    State,
    after,
    cutoff_of,
    estimate_words,
)
from hullwatch.engine.state.stored_layout import (
    FORECAST_ROW,
    GREATEST,
    KEPT,
    LEAST,
    OPEN,
    WITHDRAWAL_ROW,
)
from hullwatch.events import MAX_CROWD
from hullwatch.numeric.conversions import convert
from hullwatch.times import DAY, NEVER, NO_TIME


@hot
def take(state: State, question: Question, operation: Operation, given: Floats) -> int:
    """Return the operation's result."""
    size = estimate_words(question) if operation.action == FORECAST else 0
    estimate, cutoff = state.scratch[0].estimate[:size], cutoff_of(question)
    if operation.action == FORECAST:
        result = _read_estimate(state, question, operation, given, estimate)
        if result != ACCEPTED:
            return result
    if operation.ts > cutoff:
        operation.limit = cutoff
        return AFTER_CLOSING if question.closes_at < question.resolved_at else AFTER_RESOLUTION
    reached = NEVER if question.final else question.ts
    if after(operation.ts, state.control[0].late_after) < reached:
        operation.limit = reached
        return BACKDATED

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
        latest = archive.latest_by(state, question, seat, cutoff)
        if latest >= 0 and state.rows[latest].ts > operation.ts:
            return STALE

    lifecycle.advance(state, question, operation.ts)
    if question.day == NO_TIME and operation.action == FORECAST:
        question.day, question.unsaved = operation.ts // DAY, True
    question.expiring |= operation.expires
    row = _append(state, question, operation, estimate)
    state.rows[row].stamp |= lessons.mark(state, question, forecaster, seat.standing >= 0)
    if operation.action == FORECAST:
        shift.observe(state, question, seat, row)
    if seat.kept >= KEPT:
        _keep_what_is_needed(state, question, seat)
    seats.keep(state, seat, row)
    rollback.note_row(state, question, slot, row)
    crowd.replace(state, question, slot, expiry.unless_expired(state, question, row))
    if question.crowd >= state.control[0].close_at_crowd:
        lifecycle.close_for_crowd(state, question)
    return ACCEPTED


@hot
def _read_estimate(
    state: State, question: Question, operation: Operation, given: Floats, estimate: Floats
) -> int:
    if question.numeric != (operation.form != 0):
        return WRONG_KIND
    if question.numeric:
        bounds, quantiles = watch.floats(state, question), estimate[question.width :]
        form = whole(operation.form)
        operation.limit = convert(
            form, given, bounds[LEAST], bounds[GREATEST], question.log, quantiles
        )
        if operation.limit:
            return INVALID
        axis.complete_estimate(state, question, estimate)
        return ACCEPTED
    if len(given) != question.width:
        operation.limit = question.width
        return WRONG_WIDTH
    copy(given, estimate)
    return ACCEPTED if normalise(estimate) else INVALID


@hot
def _keep_what_is_needed(state: State, question: Question, seat: Seat) -> None:
    """Of the row that a full seat is about to drop."""
    oldest = seats.oldest(state, seat)
    taught = question.status != OPEN and oldest == archive.lesson_row(
        state, question, seat, cutoff_of(question)
    )
    if question.recorded and seats.can_teach(state.rows[oldest], cutoff_of(question)):
        lessons.flag_unscored(state, question)
    archive.consider(state, question, seat)
    if taught:
        seats.protect_lesson_row(state, seat, oldest)


@hot
def _append(state: State, question: Question, operation: Operation, estimate: Floats) -> int:
    kind = FORECAST_ROW if operation.action == FORECAST else WITHDRAWAL_ROW
    weighed = operation.weight != 1 or operation.group != 0
    size = len(estimate) + 2 * weighed + operation.expires
    row = pages.append(state, question, kind, size)
    state.rows[row].forecaster, state.rows[row].ts = operation.forecaster, operation.ts
    copy(estimate, state.numbers[row:])
    if weighed:
        state.numbers[row + len(estimate)] = operation.weight
        state.numbers[row + len(estimate) + 1] = operation.group
    if operation.expires:
        state.numbers[row + size - 1] = operation.expires_at
    return row
