"""A question's life: its beginning, its versions and days, and its closing and resolution."""

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import hot, inner, whole
from hullwatch.engine.apply import axes, lessons
from hullwatch.engine.publish import days, snapshots
from hullwatch.engine.state import rollback, seats, watch
from hullwatch.engine.state.layout import (
    DAY_END,
    DECLARE,
    NONE,
    REOPEN,
    RESOLVE,
    Operation,
    Question,
    State,
    after,
    clock_of,
)
from hullwatch.engine.state.stored_layout import ANNULLED, OPEN, RESOLVED, VALUE
from hullwatch.times import DAY, NEVER, NO_TIME


@inner
def begin(state: State, question: Question, operation: Operation, numbers: Floats) -> None:
    """The intake lets only an operation that will be accepted get here."""
    question.width = operation.width
    if operation.form and operation.action == DECLARE:
        axes.begin(state, question, numbers)
    elif operation.form:
        axes.begin_open(state, question)
    question.status, question.outcome, question.unsaved = OPEN, NONE, True
    question.opened_at = operation.ts
    question.resolved_at = question.first_forecast_at = NEVER
    question.closes_at = after(operation.ts, state.control[0].close_after)
    question.ts = question.day = question.clock = question.reveal_at = NO_TIME
    question.expiring = state.control[0].expire_after != NEVER
    seats.rehash(state, question, seats.slots_for(question.seated))


@hot
def turn_day(state: State, question: Question, ts: int) -> None:
    """Seal the open day, if this time is on a later one."""
    if question.day != NO_TIME and ts >= (question.day + 1) * DAY:
        if state.control[0].snapshot_days:
            snapshots.of_question(state, question, DAY_END)
        days.seal(state, question, ts // DAY)


@hot
def advance(state: State, question: Question, ts: int) -> None:
    """Begin a new version. Call before changing anything, which would reach the sealed day."""
    turn_day(state, question, ts)
    question.version += 1
    question.ts = max(question.ts, ts)


@inner
def administer(state: State, question: Question, operation: Operation, numbers: Floats) -> None:
    """Take a DECLARE, RESOLVE or REOPEN."""
    advance(state, question, operation.ts)
    status, outcome = question.status, question.outcome
    closes_at, resolved_at = question.closes_at, question.resolved_at
    value = 0.0
    if operation.action == DECLARE:
        if question.numeric:
            axes.change(state, question, numbers)
        closes_at = _declare_closing(state, question, operation.closes_at)
        _declare_embargo(question, operation.reveal_at)
    elif operation.action == RESOLVE:
        if operation.dated or status == OPEN:
            resolved_at = operation.ts
        status, outcome = ANNULLED if operation.outcome == NONE else RESOLVED, operation.outcome
        value = numbers[0] if question.numeric and status == RESOLVED else 0.0
    elif operation.action == REOPEN:
        status, outcome, resolved_at = OPEN, NONE, NEVER

    cutoff = min(closes_at, resolved_at)
    rolls = rollback.next_affected(state, question, cutoff, whole(0)) != NONE
    lessons.unrecord(state, question)
    revalued = question.numeric and operation.action != DECLARE
    revalued = revalued and value != watch.floats(state, question)[VALUE]
    if rolls or revalued or outcome != question.outcome or question.embargoed:
        lessons.forget(state, question)
    if revalued:
        watch.floats(state, question)[VALUE] = value
    question.period *= status == RESOLVED
    question.status, question.outcome, question.unsaved = status, outcome, True
    question.closed &= closes_at <= question.closes_at
    question.closed |= closes_at <= clock_of(question)
    question.closes_at, question.resolved_at = closes_at, resolved_at
    if rolls:
        rollback.follow_cutoff(state, question)


@hot
def _declare_closing(state: State, question: Question, given: int) -> int:
    """Return the new `closes_at`. Without one of its own, a question has the rules'."""
    if given == NO_TIME or (given == NEVER and not question.own_closing):
        return question.closes_at
    question.own_closing = given != NEVER
    return given if given != NEVER else after(question.opened_at, state.control[0].close_after)


@hot
def _declare_embargo(question: Question, given: int) -> None:
    if given != NO_TIME:
        question.reveal_at = NO_TIME if given == NEVER else given
        question.embargoed = question.reveal_at > clock_of(question)


@inner
def close_for_crowd(state: State, question: Question) -> None:
    """The crowd has reached `close_at_crowd`."""
    if question.status == OPEN and not question.own_closing and not question.closed:
        question.closes_at = min(question.closes_at, question.ts)
        question.closed = question.unsaved = True
        rollback.follow_cutoff(state, question)
