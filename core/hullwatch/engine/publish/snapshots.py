"""Copy what a record needs of a question, so that it can be rendered after later events."""

from hullwatch._native.arrays import Integers, copy
from hullwatch._native.compiled import hot, inner, kernel, uncompiled
from hullwatch.engine.publish import days, figures, groups, quantiles, scores
from hullwatch.engine.state import axis, crowd, lookahead, watch
from hullwatch.engine.state.layout import (
    ALERT,
    STILL_OPEN,
    Question,
    Snapshot,
    State,
    part_width,
    parts_of,
    track_of,
)
from hullwatch.engine.state.memory import has_room
from hullwatch.engine.state.stored_layout import (
    ESCAPE,
    KINDS,
    MOVE,
    MOVE_FROM,
    MOVE_SINCE,
    RESOLVED,
)
from hullwatch.events import MAX_OUTCOMES, MAX_THRESHOLDS
from hullwatch.learning import sums
from hullwatch.rules import Rules

_MOST_FIGURES = int(uncompiled(figures.figures_size)(MAX_OUTCOMES))
assert uncompiled(quantiles.size)(2 * MAX_THRESHOLDS) <= _MOST_FIGURES


def most_in_a_step(rules: Rules) -> int:
    """Figures: of a day's end, an aggregate, alerts, and one more set being worked on."""
    sections = 1 + len(rules.publish_groups)
    section = uncompiled(groups.section_size)(MAX_OUTCOMES, len(rules.pools))
    aggregate = _MOST_FIGURES + scores.SCORES_SIZE + sections * section
    return int(2 * aggregate + (3 * KINDS + 1) * _MOST_FIGURES)


@inner
def of_question(state: State, question: Question, record: int) -> None:
    """For an AGGREGATE or a DAY_END."""
    control, snapshot = state.control[0], _begin(state, question, record)
    snapshot.width, snapshot.outcome, snapshot.escapes = question.width, question.outcome, 0
    snapshot.alert_kind, snapshot.alert_version, snapshot.reason = ESCAPE, 0, STILL_OPEN
    for part in range(parts_of(question) - 1, -1, -1):  # ending with the first that is open
        if watch.alert(state, question, part, ESCAPE).version:
            _note_alert(state, question, part, ESCAPE, snapshot)
            snapshot.escapes += question.numeric
    measured = state.figures[control.figures :]
    size = days.measure(state, question, measured)
    if question.status == RESOLVED:
        scores.score(state, question, measured, measured[size:])
        size += scores.SCORES_SIZE
    snapshot.groups_at = size
    if control.groups or control.pools:
        size += groups.measure(state, question, measured, control.figures + size)
    control.figures += size


@inner
def of_alert(state: State, question: Question, part: int, kind: int, reason: int) -> None:
    control, snapshot = state.control[0], _begin(state, question, ALERT)
    snapshot.width, snapshot.reason, snapshot.escapes = part_width(question), reason, 0
    snapshot.outcome = axis.outcome_of(state, question, part)
    _note_alert(state, question, part, kind, snapshot)
    record = state.totals[sums.ALERTS + track_of(question, kind) * sums.RECORD :]
    copy(record[:3], snapshot.track_record[:])
    if kind == MOVE:
        snapshot.move_from = state.blocks[watch.start_of(question, part) + MOVE_FROM]
        snapshot.move_since = state.cells[watch.start_of(question, part) + MOVE_SINCE]
    measured = state.figures[control.figures :]
    days.measure(state, question, measured)
    if question.numeric:
        copy(quantiles.threshold(measured, part)[quantiles.SIDES :], measured)
    control.figures += figures.figures_size(part_width(question))


@kernel
def of_each(state: State, done: int, numbers: Integers, record: int) -> int:
    for i in range(done, len(numbers)):
        lookahead.fetch_for_snapshots(state, numbers, i)
        question = state.questions[numbers[i]]
        needs_room = question.pooled or not question.sums_at
        if not has_room(state, crowd.words_to_grow(question, question.width) * needs_room):
            return i
        crowd.unpack(state, question)
        of_question(state, question, record)
        crowd.pack_away(state, question)
    return len(numbers)


@hot
def _begin(state: State, question: Question, record: int) -> Snapshot:
    control = state.control[0]
    snapshot = state.snapshots[control.snapshots]
    snapshot.record, snapshot.question = record, question.number
    snapshot.version, snapshot.ts, snapshot.day = question.version, question.ts, question.day
    snapshot.status, snapshot.numeric = question.status, question.numeric
    snapshot.closes_at, snapshot.resolved_at = question.closes_at, question.resolved_at
    snapshot.closed, snapshot.reveal_at = question.closed, question.reveal_at
    snapshot.embargoed, snapshot.figures_at = question.embargoed, control.figures
    control.snapshots += 1
    return snapshot


@hot
def _note_alert(state: State, question: Question, part: int, kind: int, into: Snapshot) -> None:
    alert = watch.alert(state, question, part, kind)
    into.alert_kind, into.alert_version = kind, alert.version
    into.alert_outcome, into.alert_routine = alert.outcome, alert.routine
    if question.numeric:
        into.threshold = axis.threshold_of(state, question, part)
