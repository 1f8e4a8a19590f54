"""What time does to a question: expiry, closing, the end of an embargo, finality, and retirement.

A question's `due` is the earliest of these. `steps` passes them one at a time, each as at its own
time, before any later event. All that falls due at one instant makes one version.
"""

from hullwatch._native.compiled import hot, inner
from hullwatch.engine.apply import alerts, lessons, lifecycle
from hullwatch.engine.publish import snapshots
from hullwatch.engine.state import crowd, expiry
from hullwatch.engine.state.layout import (
    AGGREGATE,
    DAY_END,
    TOUCHED_FLAGS,
    Question,
    State,
    after,
    cutoff_of,
)
from hullwatch.engine.state.stored_layout import OPEN, RESOLVED
from hullwatch.times import NEVER, NO_TIME

_RETIRED_FLAG = TOUCHED_FLAGS.index("retired")


@hot
def schedule(state: State, question: Question) -> None:
    """Call after anything that may have changed its deadlines."""
    due = min(
        _next_change(state, question), _finality(state, question), _retirement(state, question)
    )
    if question.retired:
        due = NEVER
    if due != question.due:
        question.due = state.due[question.number] = due
        state.control[0].earliest_due = min(state.control[0].earliest_due, due)


@inner
def pass_next(state: State, question: Question) -> bool:
    """Say whether the question has gained a version, and not been retired."""
    due = question.due
    if due == _finality(state, question):  # which shows in no record, and so makes no version
        question.final = question.unsaved = True
        return False
    if due < _next_change(state, question):
        _retire(state, question)
        return False
    lifecycle.advance(state, question, due)
    question.clock, question.unsaved = max(question.clock, due), True
    question.closed |= question.closes_at <= due
    question.embargoed &= question.reveal_at > due
    while question.expiring and expiry.next_of(state, question) <= due:
        crowd.reconsider(state, question, expiry.next_leaf(state, question))
    return True


@hot
def _next_change(state: State, question: Question) -> int:
    due = expiry.next_of(state, question) if question.expiring else NEVER
    if question.status == OPEN and not question.closed:
        due = min(due, question.closes_at)
    return min(due, question.reveal_at) if question.embargoed else due


@hot
def _finality(state: State, question: Question) -> int:
    """When the rule `late_after` bars every forecast, however quiet the question has been."""
    if question.final or cutoff_of(question) == NEVER:
        return NEVER
    return after(cutoff_of(question), state.control[0].late_after)


@hot
def _retirement(state: State, question: Question) -> int:
    if (question.status == OPEN and not question.closed) or question.embargoed:
        return NEVER
    return after(question.ts, state.control[0].retire_after)


@inner
def _retire(state: State, question: Question) -> None:
    """Publish what is still owed of it, and keep its lesson. `retirement` clears the rest away."""
    control, last_event = state.control[0], question.ts
    if question.changed and control.snapshot_days:
        if question.day != NO_TIME:
            snapshots.of_question(state, question, DAY_END)
    elif question.changed and not control.snapshot_events:
        snapshots.of_question(state, question, AGGREGATE)
    question.version, question.ts = question.version + 1, question.due
    alerts.close_all(state, question, alerts.RETIREMENT)
    question.ts = last_event
    if question.status == RESOLVED:
        lessons.retire(state, question)
    question.retired, question.changed = True, False
    state.touched[_RETIRED_FLAG, question.number] = True
    control.retired += 1
