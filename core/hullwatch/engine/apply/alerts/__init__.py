"""What all kinds of alert share: when they may be open, their ids, and their first on record.

Each kind is a module with two functions, called for each part of a question (see `layout`) after
every event, while it is open and has a large enough crowd. They must depend only on stored state,
or a restart would alter alerts.

    opens_towards(state, question, part)             while none is open: an outcome, or NONE
    reason_to_close(state, question, part, outcome)  while one is: a reason, or STILL_OPEN

What a kind has to remember between events goes in the question's `watch`.
"""

import functools
from typing import Any

from hullwatch import pools
from hullwatch._native.arrays import Integers
from hullwatch._native.compiled import hot, inner, kernel, whole
from hullwatch.engine.apply.alerts import escape, move, shift
from hullwatch.engine.publish import snapshots
from hullwatch.engine.state import crowd, watch
from hullwatch.engine.state.layout import (
    KNOWN,
    NONE,
    OWN,
    STILL_OPEN,
    Question,
    State,
    parts_of,
    reason,
    track_of,
)
from hullwatch.engine.state.stored_layout import ANNULLED, KINDS, RESOLVED
from hullwatch.learning import evidence, sums
from hullwatch.records import ALERT_KINDS, AlertKind

MODULES: dict[AlertKind, Any] = {"escape": escape, "shift": shift, "move": move}
ERASED, RETIREMENT, REMOVED = reason("erased"), reason("retired"), reason("removed")
_CROWD, _WITHHELD = reason("crowd"), reason("withheld")
_DISABLED = reason("disabled")
_RESOLVED, _ANNULLED = reason("resolved"), reason("annulled")


@hot
def _nothing(state: State, question: Question, part: int, barred: int) -> None:
    pass


def _followed_by(earlier: Any, name: AlertKind) -> Any:
    """Compiled code cannot loop over functions, so the kinds become a chain of calls."""
    kind = whole(ALERT_KINDS.index(name))
    opens_towards, reason_to_close = MODULES[name].opens_towards, MODULES[name].reason_to_close

    @hot
    def review_part(state: State, question: Question, part: int, barred: int) -> None:
        earlier(state, question, part, barred)
        alert = watch.alert(state, question, part, kind)
        if barred == STILL_OPEN and not state.control[0].kinds_on[kind]:
            barred = _DISABLED
        if alert.version:
            why = barred
            if barred == STILL_OPEN:
                why = reason_to_close(state, question, part, whole(alert.outcome))
            if why == STILL_OPEN:
                return
            _close(state, question, part, kind, why)
        if barred == STILL_OPEN:
            outcome = opens_towards(state, question, part)
            if outcome != NONE:
                _open(state, question, part, kind, outcome)

    return review_part


_review_part = functools.reduce(_followed_by, ALERT_KINDS, _nothing)


@hot
def review(state: State, question: Question) -> None:
    """Close and open a question's alerts as its state now asks, one kind after another."""
    barred = _reason_for_none(state, question)
    if barred == STILL_OPEN and not question.reached:
        question.reached = question.unsaved = True
        recount_raised(state, question, whole(1))
    for part in range(parts_of(question)):
        _review_part(state, question, part, barred)
        state.scratch[0].shift_towards[part] = 0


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
def _open(state: State, question: Question, part: int, kind: int, outcome: int) -> None:
    alert, track = watch.alert(state, question, part, kind), track_of(question, kind)
    alert.version, alert.outcome = question.version, outcome
    alert.routine, question.unsaved = evidence.is_routine(state.totals, track), True
    state.control[0].open_alerts[kind] += 1
    snapshots.of_alert(state, question, part, kind, STILL_OPEN)
    if not alert.had_first:
        recount_raised(state, question, whole(-1))
        average = crowd.pool_for_alert(state, question, part, pools.AVERAGE)
        alert.first_outcome, alert.first_at = outcome, question.ts
        alert.first_average, alert.had_first = average[outcome], True
        recount_raised(state, question, whole(1))


@inner
def _close(state: State, question: Question, part: int, kind: int, why: int) -> None:
    snapshots.of_alert(state, question, part, kind, why)
    alert = watch.alert(state, question, part, kind)
    alert.version, alert.outcome, question.unsaved = 0, 0, True
    state.control[0].open_alerts[kind] -= 1


@inner
def close_part(state: State, question: Question, part: int, why: int) -> None:
    for kind in range(KINDS):
        if watch.alert(state, question, part, kind).version:
            _close(state, question, part, kind, why)


@inner
def close_all(state: State, question: Question, why: int) -> None:
    for part in range(parts_of(question)):
        close_part(state, question, part, why)


@inner
def count_open(state: State, question: Question) -> None:
    """Of a restored question."""
    for part in range(parts_of(question)):
        for kind in range(KINDS):
            is_open = watch.alert(state, question, part, kind).version != 0
            state.control[0].open_alerts[kind] += is_open


@inner
def recount_raised(state: State, question: Question, sign: int) -> None:
    """Put in, or take out, its part in how common each kind is, which needs no resolution."""
    for which in KNOWN, OWN:
        _add_raised(state, question, which, sign)


@kernel
def add_raised(state: State, numbers: Integers, which: int, sign: int) -> None:
    """The same for many questions, in one of the sets of sums."""
    for i in range(len(numbers)):
        _add_raised(state, state.questions[numbers[i]], which, sign)


@inner
def _add_raised(state: State, question: Question, which: int, sign: int) -> None:
    totals = state.totals[which * sums.TOTALS :]
    for part in range(parts_of(question) if question.reached else 0):
        state.control[0].unposted = True
        sums.add(totals, sums.reached_index(track_of(question, whole(0))), 1.0 * sign)
        for kind in range(KINDS):
            if watch.alert(state, question, part, kind).had_first:
                sums.add(totals, sums.RAISED + track_of(question, kind) * sums.RECORD, 1.0 * sign)
