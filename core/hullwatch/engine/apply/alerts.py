"""When an alert opens, and why it closes. Reviewed after every event."""

from hullwatch import pools
from hullwatch._native.arrays import Floats, Record
from hullwatch._native.compiled import hot, inner
from hullwatch.engine.publish.figures import snapshot, vector
from hullwatch.engine.state import crowd
from hullwatch.engine.state.layout import (
    ANNULLED,
    CLOSED_ANNULLED,
    CLOSED_CROWD,
    CLOSED_RESOLVED,
    NONE,
    OPEN,
    OPENED,
    RESOLVED,
    RETURNED,
    SWITCHED,
    State,
)
from hullwatch.events import TOLERANCE
from hullwatch.learning import evidence


@hot
def review(state: State, question: Record) -> None:
    control = state.control[0]
    watched = question.status == OPEN and question.crowd >= control.alert_crowd
    vote = state.scratch[: question.width]
    if watched:
        pools.read_pool(crowd.tally_of(state, question), pools.VOTE, vote)
    if question.alert_version:
        reason = _reason_to_close(state, question, vote)
        if reason == NONE:
            return
        close(state, question, reason)
    if watched:
        favourite = pools.sole_favourite(vote)
        if favourite >= 0 and crowd.is_beyond(state, question, vote, control.margin + TOLERANCE):
            _open(state, question, favourite)


@inner
def _open(state: State, question: Record, outcome: int) -> None:
    question.alert_version, question.alert_outcome = question.version, outcome
    question.alert_routine, question.unsaved = evidence.is_routine(state.totals), True
    figures = state.figures[state.control[0].figures :]
    snapshot(state, question, OPENED)
    if question.first_alert_outcome == NONE:
        question.first_alert_outcome, question.first_alert_at = outcome, question.ts
        question.first_alert_average = vector(figures, question.width, pools.AVERAGE)[outcome]


@hot
def _reason_to_close(state: State, question: Record, vote: Floats) -> int:
    if question.status == RESOLVED:
        return CLOSED_RESOLVED
    if question.status == ANNULLED:
        return CLOSED_ANNULLED
    if question.crowd < state.control[0].alert_crowd:
        return CLOSED_CROWD
    if not crowd.is_beyond(state, question, vote, TOLERANCE):
        return RETURNED
    if vote[question.alert_outcome] <= pools.favourite_floor(vote):
        return SWITCHED
    return NONE


@inner
def close(state: State, question: Record, reason: int) -> None:
    snapshot(state, question, reason)
    question.alert_version, question.alert_outcome, question.unsaved = 0, 0, True
