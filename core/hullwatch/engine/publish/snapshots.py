"""Copy what a record needs of a question, so that it can be rendered after later events."""

from hullwatch._native.arrays import Integers, copy
from hullwatch._native.compiled import hot, inner, kernel, uncompiled
from hullwatch.engine.publish import figures, scores
from hullwatch.engine.state import crowd, lookahead, watch
from hullwatch.engine.state.layout import (
    ALERT,
    ESCAPE,
    MOVE,
    MOVE_FROM,
    MOVE_SINCE,
    RESOLVED,
    STILL_OPEN,
    Question,
    State,
)
from hullwatch.engine.state.memory import has_room
from hullwatch.events import MAX_OUTCOMES
from hullwatch.learning import sums

MOST_FIGURES = uncompiled(figures.figures_size)(MAX_OUTCOMES) + scores.SCORES_SIZE


@hot
def of_question(state: State, question: Question, record: int) -> None:
    """For an AGGREGATE or a DAY_END."""
    _take(state, question, record, ESCAPE, STILL_OPEN)


@hot
def of_alert(state: State, question: Question, kind: int, reason: int) -> None:
    _take(state, question, ALERT, kind, reason)


@kernel
def of_each(state: State, done: int, numbers: Integers, record: int) -> int:
    for i in range(done, len(numbers)):
        lookahead.fetch_for_snapshots(state, numbers, i)
        question = state.questions[numbers[i]]
        if not has_room(
            state, 0 if question.sums_at else crowd.words_to_grow(question, question.width)
        ):
            return i
        crowd.unpack(state, question)
        of_question(state, question, record)
        crowd.pack_away(state, question)
    return len(numbers)


@inner
def _take(state: State, question: Question, record: int, kind: int, reason: int) -> None:
    control, alert = state.control[0], question.alerts[kind]
    snapshot = state.snapshots[control.snapshots]
    snapshot.record, snapshot.question = record, question.number
    snapshot.version, snapshot.ts, snapshot.day = question.version, question.ts, question.day
    snapshot.status, snapshot.outcome = question.status, question.outcome
    snapshot.closes_at, snapshot.resolved_at = question.closes_at, question.resolved_at
    snapshot.closed, snapshot.reveal_at = question.closed, question.reveal_at
    snapshot.embargoed = question.embargoed
    snapshot.alert_kind, snapshot.alert_version, snapshot.reason = kind, alert.version, reason
    snapshot.alert_outcome, snapshot.alert_routine = alert.outcome, alert.routine
    copy(state.totals[sums.ALERTS + kind * sums.RECORD :][:3], snapshot.track_record[:])
    if kind == MOVE:
        snapshot.move_from = watch.floats(state, question)[MOVE_FROM]
        snapshot.move_since = watch.integers(state, question)[MOVE_SINCE]
    snapshot.figures_at, measured = control.figures, state.figures[control.figures :]
    size = figures.figures_size(question.width)
    figures.measure(state, question, measured)
    if question.status == RESOLVED:
        scores.score(state, question, measured, measured[size:])
        size += scores.SCORES_SIZE
    control.snapshots += 1
    control.figures += size
