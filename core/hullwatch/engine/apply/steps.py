"""The engine's main loop: take operations in order, each as one step of one question."""

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import hot, inner, kernel, whole
from hullwatch._native.structs import Structs
from hullwatch.engine.apply import alerts, axes, deadlines, forecasts, lessons, lifecycle, rewrite
from hullwatch.engine.publish import snapshots
from hullwatch.engine.state import crowd, lookahead
from hullwatch.engine.state.layout import (
    ACCEPTED,
    AFTER_RETIREMENT,
    AGGREGATE,
    DECLARE,
    EVERY_STEP_MAY_SET,
    FORECAST,
    FORGET,
    LEARN,
    REFUSED,
    REOPEN,
    RESOLVE,
    REVIEW,
    SEAL,
    SET_ASIDE,
    SKIP,
    STALE,
    TICK,
    TOUCH,
    WITHDRAW,
    Operation,
    Question,
    State,
    cutoff_of,
)
from hullwatch.engine.state.memory import STEP_PAGES, has_room
from hullwatch.engine.state.stored_layout import ABSENT, OPEN, RESOLVED
from hullwatch.times import NO_TIME


@kernel
def run(state: State, done: int, operations: Structs[Operation], estimates: Floats) -> int:
    """Set each operation's result. Only an accepted one changes anything but the time."""
    i = done
    while i < len(operations):
        lookahead.fetch_for(state, operations, i)
        operation = operations[i]
        if not _reaches_question(state, operation):
            _note_version(state, operation)
            i += 1
            continue
        question = state.questions[operation.question]
        if not has_room(state, crowd.words_to_grow(question, question.width)):
            return i
        for flag in range(EVERY_STEP_MAY_SET):
            state.touched[flag, operation.question] = True
        numbers = estimates[operation.estimate : operation.estimate + operation.width]
        if question.status == ABSENT:
            lifecycle.begin(state, question, operation, numbers)
        crowd.unpack(state, question)

        action, was_closed = whole(operation.action), question.closed
        if question.due <= _time_reached(operation):
            action, is_news = TICK, deadlines.pass_next(state, question)  # the operation waits
        elif action in (FORECAST, WITHDRAW):
            operation.result = forecasts.take(state, question, operation, numbers)
            i, is_news = i + 1, operation.result == ACCEPTED
        else:
            if operation.rewrites:
                rest = estimates[operation.estimate :]
                if not _prepare_to_rewrite(state, question, operation, rest):
                    return i
            i, is_news = i + 1, _take_other(state, question, operation, numbers)
        if is_news:
            _follow_up(state, question, action, was_closed)
        operation.version = question.version
        deadlines.schedule(state, question)
        crowd.pack_away(state, question)
    return len(operations)


@hot
def _reaches_question(state: State, operation: Operation) -> bool:
    """A refused event still shows its question that time has passed."""
    if operation.action == SKIP and (operation.result != REFUSED or operation.question < 0):
        return False
    question = state.questions[operation.question]
    if question.retired and operation.action != TICK:
        operation.result = STALE if operation.ts <= question.ts else AFTER_RETIREMENT
    return not question.retired and not (operation.action == SKIP and question.status == ABSENT)


@inner
def _note_version(state: State, operation: Operation) -> None:
    """For the receipt of an operation that changes nothing. It is 0 with no such question."""
    operation.version = 0
    if operation.question >= 0:
        question = state.questions[operation.question]
        if question.status != ABSENT and not question.retired:
            operation.version = question.version


@hot
def _time_reached(operation: Operation) -> int:
    """An event at the very time of a deadline comes before it. A tick comes after."""
    if operation.action == TICK:
        return operation.ts
    is_event = operation.action in (FORECAST, WITHDRAW, DECLARE, RESOLVE, REOPEN, SKIP)
    return operation.ts - 1 if is_event else NO_TIME


@inner
def _prepare_to_rewrite(
    state: State, question: Question, operation: Operation, numbers: Floats
) -> bool:
    """Before a declaration that changes a question's rows. False if there is no room for that."""
    control = state.control[0]
    if question.numeric:  # `lifecycle` has those rewritten
        _, pages, words = axes.examine(state, whole(operation.question), numbers[: operation.width])
    else:
        pages, words = rewrite.room_to_rearrange(state, question, operation.width)
    if not has_room(state, words) or control.pages + pages + STEP_PAGES > len(state.pages):
        control.wanted_pages = pages
        return False
    if not question.numeric:
        lifecycle.turn_day(state, question, operation.ts)
        rewrite.rearrange(state, question, operation.width, numbers)
    return True


@inner
def _take_other(state: State, question: Question, operation: Operation, numbers: Floats) -> bool:
    """Say whether the question has gained a version."""
    action, version = operation.action, question.version
    if action in (DECLARE, RESOLVE, REOPEN):
        cutoff = cutoff_of(question)
        lifecycle.administer(state, question, operation, numbers)
        question.final &= cutoff_of(question) <= cutoff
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
    elif action not in (TICK, SKIP):
        raise AssertionError("an operation has an unknown action")
    return question.version != version


@hot
def _follow_up(state: State, question: Question, action: int, was_closed: bool) -> None:
    """All that comes of a new version: alerts, lessons and an aggregate."""
    control = state.control[0]
    snapshots_before = control.snapshots
    alerts.review(state, question)
    if question.status == RESOLVED:
        lessons.record(state, question)  # only now, so that its alerts close on the old record
        if action != TOUCH:  # see `erasure`
            lessons.learn(state, question)
    if action == REVIEW and control.snapshots == snapshots_before:
        question.version -= 1
        return
    question.changed = True
    control.largest_crowd = max(control.largest_crowd, question.crowd)
    if control.snapshot_events:
        snapshots.of_question(state, question, AGGREGATE)
    elif (
        control.snapshot_closings and question.closed and not was_closed and question.status == OPEN
    ):
        snapshots.of_question(state, question, AGGREGATE)
        question.changed = False
