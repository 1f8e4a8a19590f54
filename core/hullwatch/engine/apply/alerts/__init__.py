"""What all kinds of alert share: when they may be open, their ids, and their first on record.

Each kind is a module with two functions, called after every event on a question that is open and
has a large enough crowd. They must depend only on stored state, or a restart would alter alerts.

    opens_towards(state, question)             while none of its kind is open: an outcome, or NONE
    reason_to_close(state, question, outcome)  while one is: a reason, or STILL_OPEN

What a kind has to remember between events goes in the question's `watch`.
"""

import functools
from collections.abc import Callable
from typing import Any

from hullwatch import pools
from hullwatch._native.compiled import hot, inner, whole
from hullwatch.engine.apply.alerts import escape, move, shift
from hullwatch.engine.publish import snapshots
from hullwatch.engine.state import crowd
from hullwatch.engine.state.layout import (
    ANNULLED,
    KINDS,
    KNOWN,
    NONE,
    OWN,
    RESOLVED,
    STILL_OPEN,
    Question,
    State,
    reason,
)
from hullwatch.learning import evidence, sums
from hullwatch.records import ALERT_KINDS, AlertKind

MODULES: dict[AlertKind, Any] = {"escape": escape, "shift": shift, "move": move}
ERASED, RETIREMENT = reason("erased"), reason("retired")
_CROWD, _WITHHELD = reason("crowd"), reason("withheld")
_DISABLED = reason("disabled")
_RESOLVED, _ANNULLED = reason("resolved"), reason("annulled")


@hot
def _note_reached(state: State, question: Question) -> None:
    if not question.reached and _reason_for_none(state, question) == STILL_OPEN:
        question.reached = question.unsaved = True
        _count(state, sums.REACHED)


@inner
def _count(state: State, index: int) -> None:
    """Towards how common each kind is, which needs no resolution."""
    for which in KNOWN, OWN:
        sums.add(state.totals, which * sums.TOTALS + index, 1.0)
    state.control[0].unposted = True


def _followed_by(earlier: Any, name: AlertKind) -> Any:
    """Compiled code cannot loop over functions, so the kinds become a chain of calls."""
    kind = whole(ALERT_KINDS.index(name))
    opens_towards, reason_to_close = MODULES[name].opens_towards, MODULES[name].reason_to_close

    @hot
    def review(state: State, question: Question) -> None:
        earlier(state, question)
        alert, barred = question.alerts[kind], _reason_for_none(state, question)
        if barred == STILL_OPEN and not state.control[0].kinds_on[kind]:
            barred = _DISABLED
        if alert.version:
            why = barred
            if barred == STILL_OPEN:
                why = reason_to_close(state, question, whole(alert.outcome))
            if why == STILL_OPEN:
                return
            close(state, question, kind, why)
        if barred == STILL_OPEN:
            outcome = opens_towards(state, question)
            if outcome != NONE:
                _open(state, question, kind, outcome)

    return review


# Close and open a question's alerts as its state now asks, one kind after another.
review: Callable[[State, Question], None] = functools.reduce(
    _followed_by, ALERT_KINDS, _note_reached
)


@hot
def _reason_for_none(state: State, question: Question) -> int:
    """Why the question can have no alert at all, or STILL_OPEN if it can."""
    if question.status == RESOLVED:
        return _RESOLVED
    if question.status == ANNULLED:
        return _ANNULLED
    if question.embargoed:
        return _WITHHELD
    return _CROWD if question.crowd < state.control[0].alert_crowd else STILL_OPEN


@inner
def _open(state: State, question: Question, kind: int, outcome: int) -> None:
    alert = question.alerts[kind]
    alert.version, alert.outcome = question.version, outcome
    alert.routine, question.unsaved = evidence.is_routine(state.totals, kind), True
    snapshots.of_alert(state, question, kind, STILL_OPEN)
    if not alert.had_first:
        _count(state, sums.RAISED + kind * sums.RECORD)
        average = crowd.pool_for_alert(state, question, pools.AVERAGE)
        alert.first_outcome, alert.first_at = outcome, question.ts
        alert.first_average, alert.had_first = average[outcome], True


@inner
def close(state: State, question: Question, kind: int, why: int) -> None:
    snapshots.of_alert(state, question, kind, why)
    alert = question.alerts[kind]
    alert.version, alert.outcome, question.unsaved = 0, 0, True


@inner
def close_all(state: State, question: Question, why: int) -> None:
    for kind in range(KINDS):
        if question.alerts[kind].version:
            close(state, question, kind, why)
