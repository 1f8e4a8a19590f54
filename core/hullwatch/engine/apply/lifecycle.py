"""A question's life: its beginning, its versions and days, and its closing and resolution."""

from hullwatch._native.compiled import hot, inner, whole
from hullwatch.engine.apply import lessons
from hullwatch.engine.publish import days, snapshots
from hullwatch.engine.state import crowd, rollback, seats
from hullwatch.engine.state.layout import (
    ANNULLED,
    DAY_END,
    DECLARE,
    KINDS,
    NONE,
    OPEN,
    REOPEN,
    RESOLVE,
    RESOLVED,
    Operation,
    Question,
    State,
)
from hullwatch.times import DAY, NEVER, NO_TIME


@inner
def begin(state: State, question: Question, operation: Operation) -> None:
    """The intake lets only an operation that will be accepted get here."""
    question.width = operation.width
    question.status, question.outcome, question.unsaved = OPEN, NONE, True
    question.opened_at, question.closes_at, question.resolved_at = operation.ts, NEVER, NEVER
    question.ts = question.day = NO_TIME
    for kind in range(KINDS):
        question.alerts[kind].first_outcome = NONE
    seats.rehash(state, question, seats.slots_for(question.seated))
    crowd.build(state, question)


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
def administer(state: State, question: Question, operation: Operation) -> None:
    """Take a DECLARE, RESOLVE or REOPEN."""
    advance(state, question, operation.ts)
    status, outcome = question.status, question.outcome
    closes_at, resolved_at = question.closes_at, question.resolved_at
    if operation.action == DECLARE and operation.closes_at != NO_TIME:
        closes_at = operation.closes_at
    elif operation.action == RESOLVE:
        if operation.dated or status == OPEN:
            resolved_at = operation.ts
        status, outcome = ANNULLED if operation.outcome == NONE else RESOLVED, operation.outcome
    elif operation.action == REOPEN:
        status, outcome, resolved_at = OPEN, NONE, NEVER

    cutoff = min(closes_at, resolved_at)
    rolls = rollback.next_affected(state, question, cutoff, whole(0)) != NONE
    lessons.unrecord(state, question)
    if rolls or outcome != question.outcome:
        lessons.forget(state, question)
    question.status, question.outcome, question.unsaved = status, outcome, True
    question.closes_at, question.resolved_at = closes_at, resolved_at
    if rolls:
        rollback.follow_cutoff(state, question)
