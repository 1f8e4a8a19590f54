"""The engine's main loop: take operations in order, each as one step of one question."""

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import hot, inner, kernel
from hullwatch._native.structs import Structs
from hullwatch.engine.apply import alerts, forecasts, lessons, lifecycle
from hullwatch.engine.publish import snapshots
from hullwatch.engine.state import crowd, lookahead
from hullwatch.engine.state.layout import (
    ABSENT,
    ACCEPTED,
    AGGREGATE,
    DECLARE,
    FORECAST,
    FORGET,
    LEARN,
    REOPEN,
    RESOLVE,
    RESOLVED,
    REVIEW,
    SEAL,
    SET_ASIDE,
    SKIP,
    TOUCH,
    TOUCHED_FLAGS,
    WITHDRAW,
    Operation,
    Question,
    State,
)
from hullwatch.engine.state.memory import has_room


@kernel
def run(state: State, done: int, operations: Structs[Operation], estimates: Floats) -> int:
    """Set each operation's result. Only an accepted one changes anything."""
    for i in range(done, len(operations)):
        lookahead.fetch_for(state, operations, i)
        operation = operations[i]
        if operation.action == SKIP:
            continue
        question = state.questions[operation.question]
        if not has_room(state, crowd.words_to_grow(question, question.width)):
            return i
        for flag in range(len(TOUCHED_FLAGS)):
            state.touched[flag, operation.question] = True
        if question.status == ABSENT:
            lifecycle.begin(state, question, operation)

        if operation.action in (FORECAST, WITHDRAW):
            estimate = estimates[operation.estimate : operation.estimate + operation.width]
            operation.result = forecasts.take(state, question, operation, estimate)
            is_news = operation.result == ACCEPTED
        else:
            is_news = _take_other(state, question, operation)
        if is_news:
            _follow_up(state, question, operation)
    return len(operations)


@inner
def _take_other(state: State, question: Question, operation: Operation) -> bool:
    """Say whether the question has gained a version."""
    action, version = operation.action, question.version
    if action in (DECLARE, RESOLVE, REOPEN):
        lifecycle.administer(state, question, operation)
    elif action in (TOUCH, REVIEW):
        lifecycle.advance(state, question, operation.ts)
        question.unsaved |= action == TOUCH
    elif action == SEAL:
        lifecycle.turn_day(state, question, operation.ts)
    elif action == LEARN:
        if question.status == RESOLVED:
            lessons.record(state, question)
            lessons.learn(state, question)
    elif action == FORGET:
        lessons.unrecord(state, question)
        lessons.forget(state, question)
    elif action == SET_ASIDE:
        lessons.unrecord(state, question)
        lessons.set_aside(state, question)
    else:
        raise AssertionError("an operation has an unknown action")
    return question.version != version


@hot
def _follow_up(state: State, question: Question, operation: Operation) -> None:
    """All that comes of a new version: alerts, lessons and an aggregate."""
    control = state.control[0]
    snapshots_before = control.snapshots
    alerts.review(state, question)
    if question.status == RESOLVED:
        lessons.record(state, question)  # only now, so that its alerts close on the old record
        if operation.action != TOUCH:  # see `erasure`
            lessons.learn(state, question)
    if operation.action == REVIEW and control.snapshots == snapshots_before:
        question.version -= 1
        return
    question.changed = True
    control.largest_crowd = max(control.largest_crowd, question.crowd)
    if control.snapshot_events:
        snapshots.of_question(state, question, AGGREGATE)
