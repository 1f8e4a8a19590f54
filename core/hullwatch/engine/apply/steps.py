"""The engine's main loop: take operations in order, each as one step of one question."""

from hullwatch._native.arrays import Floats, Record, Records, copy
from hullwatch._native.compiled import hot, inner, kernel
from hullwatch.checks import normalise
from hullwatch.engine.apply import alerts, lessons
from hullwatch.engine.publish import figures
from hullwatch.engine.state import crowd, lookahead, pages, seats
from hullwatch.engine.state.layout import (
    ABSENT,
    ACCEPTED,
    ANNULLED,
    CROWD_FULL,
    CURRENT,
    DECLARE,
    FORGET,
    INVALID,
    KEPT,
    LEARN,
    NONE,
    OPEN,
    REOPEN,
    RESOLVE,
    RESOLVED,
    REVIEW,
    SEAL,
    SKIP,
    STALE,
    TOO_LATE,
    TOUCH,
    WITHDRAWAL,
    WRONG_WIDTH,
    State,
)
from hullwatch.engine.state.memory import has_room
from hullwatch.events import MAX_CROWD
from hullwatch.times import DAY, NEVER, NO_TIME


@kernel
def run(state: State, done: int, operations: Records, estimates: Floats) -> int:
    """Set each operation's result. Only an accepted one changes anything."""
    control = state.control[0]
    for i in range(done, len(operations)):
        lookahead.fetch_for(state, operations, i)
        operation = operations[i]
        if operation.kind == SKIP:
            continue
        question = state.questions[operation.question]
        if not has_room(state, crowd.words_to_grow(question, question.width)):
            return i
        state.touched[0, operation.question] = state.touched[1, operation.question] = True
        if question.status == ABSENT:
            _found(state, question, operation)

        if operation.kind <= WITHDRAWAL:
            estimate = estimates[operation.estimate : operation.estimate + operation.length]
            operation.result = _hear(state, question, operation, estimate)
            if operation.result != ACCEPTED:
                continue
        elif operation.kind >= SEAL:
            _prepare(state, question, operation)
            continue
        else:
            _administer(state, question, operation)

        snapshots = control.snapshots
        alerts.review(state, question)
        if question.status == RESOLVED:
            lessons.record(state, question)  # only now, so that its alert closes on the old record
            if operation.kind != TOUCH:  # see `erasure`
                lessons.learn(state, question)
        if operation.kind == REVIEW and control.snapshots == snapshots:
            question.version -= 1
            continue
        question.changed = True
        control.largest_crowd = max(control.largest_crowd, question.crowd)
        if control.snapshot_events:
            figures.snapshot(state, question, CURRENT)
    return len(operations)


@inner
def _found(state: State, question: Record, operation: Record) -> None:
    """Start a question. The intake lets only an operation that will be accepted get here."""
    question.width = operation.outcome if operation.kind == DECLARE else operation.length
    question.status, question.outcome, question.unsaved = OPEN, NONE, True
    question.opened_at, question.closes_at, question.resolved_at = operation.ts, NEVER, NEVER
    question.ts = question.day = NO_TIME
    question.first_alert_outcome = NONE
    seats.rehash(state, question, seats.slots_for(question.seated))
    crowd.build(state, question)


@inner
def _prepare(state: State, question: Record, operation: Record) -> None:
    """Take an operation that changes nothing published."""
    if operation.kind == FORGET:
        lessons.forget(state, question)
    elif operation.kind == LEARN:
        lessons.record(state, question)
        lessons.learn(state, question)
    else:
        _turn_day(state, question, operation.ts)


@hot
def _turn_day(state: State, question: Record, ts: int) -> None:
    if question.day != NO_TIME and ts >= (question.day + 1) * DAY:
        figures.seal_day(state, question, ts // DAY)


@hot
def _advance(state: State, question: Record, ts: int) -> None:
    _turn_day(state, question, ts)
    question.version += 1
    question.ts = max(question.ts, ts)


@hot
def _hear(state: State, question: Record, operation: Record, given: Floats) -> int:
    """Take a forecast or a withdrawal."""
    estimate = state.scratch[: len(given)]
    if operation.kind != WITHDRAWAL:
        if len(given) != question.width:
            operation.outcome = question.width  # for the refusal's detail, as is `deadline` below
            return WRONG_WIDTH
        copy(given, estimate)
        if not normalise(estimate):
            return INVALID
    if operation.ts > crowd.cutoff(question):
        operation.deadline = crowd.cutoff(question)
        operation.outcome = question.closes_at < question.resolved_at
        return TOO_LATE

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
        latest = seats.latest_by(state, seat, crowd.cutoff(question))
        if latest >= 0 and state.rows[latest].ts > operation.ts:
            return STALE

    _advance(state, question, operation.ts)
    if question.day == NO_TIME and operation.kind != WITHDRAWAL:
        question.day, question.unsaved = operation.ts // DAY, True
    if question.status != OPEN and seat.kept >= KEPT:
        seats.protect_lesson_row(state, seat, crowd.cutoff(question))
    weighed = operation.weight != 1 or operation.group != 0
    row = pages.append(state, question, int(operation.kind), len(estimate) + 2 * weighed)
    state.rows[row].forecaster, state.rows[row].ts = forecaster, operation.ts
    state.rows[row].stamp |= lessons.mark(state, question, forecaster, seat.standing >= 0)
    copy(estimate, state.numbers[row:])
    if weighed:
        state.numbers[row + len(estimate)] = operation.weight
        state.numbers[row + len(estimate) + 1] = operation.group
    seats.keep(state, seat, row)
    crowd.replace(state, question, slot, row)
    return ACCEPTED


@inner
def _administer(state: State, question: Record, operation: Record) -> None:
    """Take any other operation."""
    before, latest = crowd.cutoff(question), question.ts
    _advance(state, question, operation.ts)
    question.unsaved |= operation.kind != REVIEW
    status, outcome = question.status, question.outcome
    closes_at, resolved_at = question.closes_at, question.resolved_at
    if operation.kind == DECLARE and operation.deadline != NO_TIME:
        closes_at = operation.deadline
    elif operation.kind == RESOLVE:
        if operation.deadline != NO_TIME or status == OPEN:
            resolved_at = operation.ts
        status, outcome = ANNULLED if operation.outcome == NONE else RESOLVED, operation.outcome
    elif operation.kind == REOPEN:
        status, outcome, resolved_at = OPEN, NONE, NEVER
    after = min(closes_at, resolved_at)
    rolled = after != before and min(after, before) < latest
    if rolled or outcome != question.outcome:
        lessons.forget(state, question)
    question.status, question.outcome = status, outcome
    question.closes_at, question.resolved_at = closes_at, resolved_at
    if rolled:
        crowd.recount(state, question)
