"""A *move*: an outcome's average has risen by the rule `move` since the question's *base*.

The base is the average when the crowd was first large enough, and then at each move. A move stays
open for an hour, in which the base follows it up and only twice the rise opens another. So one
piece of news is one alert, and a crowd that wobbles does not flap.
"""

from hullwatch import pools
from hullwatch._native.arrays import Floats, copy, fill
from hullwatch._native.compiled import hot, inner
from hullwatch.engine.state import crowd, watch
from hullwatch.engine.state.layout import (
    BASE,
    BASE_AT,
    BASE_SET,
    MOVE,
    MOVE_FROM,
    MOVE_OPENED_AT,
    MOVE_SINCE,
    NONE,
    STILL_OPEN,
    Question,
    State,
    reason,
)
from hullwatch.events import TOLERANCE
from hullwatch.times import SECOND

LASTS = 3600 * SECOND
_SETTLED, _SWITCHED = reason("settled"), reason("switched")


@hot
def opens_towards(state: State, question: Question) -> int:
    average = crowd.pool_for_alert(state, question, pools.AVERAGE)
    if not question.watch_at or not watch.integers(state, question)[BASE_SET]:
        _set_base(state, question, average)
        return NONE
    outcome = _risen(state, question, average, state.control[0].move)
    if outcome != NONE:
        times, base = watch.integers(state, question), watch.vector(state, question, BASE)
        times[MOVE_OPENED_AT], times[MOVE_SINCE] = question.ts, times[BASE_AT]
        watch.floats(state, question)[MOVE_FROM] = base[outcome]
        _set_base(state, question, average)
    return outcome


@inner
def reason_to_close(state: State, question: Question, outcome: int) -> int:
    if question.ts - watch.integers(state, question)[MOVE_OPENED_AT] >= LASTS:
        return _SETTLED
    average = crowd.pool_for_alert(state, question, pools.AVERAGE)
    higher = average[outcome] > watch.vector(state, question, BASE)[outcome] + TOLERANCE
    if higher or not watch.integers(state, question)[BASE_SET]:
        _set_base(state, question, average)
    further = _risen(state, question, average, 2 * state.control[0].move)
    return STILL_OPEN if further == NONE else _SWITCHED


@inner
def forget_base(state: State, question: Question) -> None:
    """An erased forecaster had a part in it. The next review sets another."""
    if question.watch_at:
        fill(watch.vector(state, question, BASE), 0.0)
        watch.integers(state, question)[BASE_SET] = 0
        watch.floats(state, question)[MOVE_FROM] *= question.alerts[MOVE].version != 0
        question.tainted = True  # for its earlier STATE_ROWs


@hot
def _risen(state: State, question: Question, average: Floats, least: float) -> int:
    """The first of the outcomes that have risen most, if by this much; or NONE."""
    base, found, most = watch.vector(state, question, BASE), NONE, least - 2 * TOLERANCE
    for j in range(len(average)):
        if average[j] - base[j] > most + TOLERANCE:
            found, most = j, average[j] - base[j]
    return found


@inner
def _set_base(state: State, question: Question, average: Floats) -> None:
    watch.begin(state, question)
    copy(average, watch.vector(state, question, BASE))
    scalars = watch.integers(state, question)
    scalars[BASE_SET], scalars[BASE_AT] = 1, question.ts
