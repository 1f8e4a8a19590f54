"""A *move*: an outcome's average has risen by the rule `move` since the question's *base*.

The base is the average when the crowd was first large enough, and then at each move. A move stays
open for an hour, in which the base follows it up and only twice the rise opens another. So one
piece of news is one alert, and a crowd that wobbles does not flap.
"""

from hullwatch import pools
from hullwatch._native.arrays import Floats, copy, fill
from hullwatch._native.compiled import hot, inner
from hullwatch.engine.state import crowd, watch
from hullwatch.engine.state.layout import NONE, STILL_OPEN, Question, State, parts_of, reason
from hullwatch.engine.state.stored_layout import (
    BASE,
    BASE_AT,
    BASE_SET,
    MOVE,
    MOVE_FROM,
    MOVE_OPENED_AT,
    MOVE_SINCE,
)
from hullwatch.events import TOLERANCE
from hullwatch.times import SECOND

LASTS = 3600 * SECOND
_SETTLED, _SWITCHED = reason("settled"), reason("switched")


@hot
def opens_towards(state: State, question: Question, part: int) -> int:
    average, at = (
        crowd.pool_for_alert(state, question, part, pools.AVERAGE),
        watch.start_of(question, part),
    )
    if not question.watch_at or not state.cells[at + BASE_SET]:
        _set_base(state, question, part, average)
        return NONE
    base = watch.vector(state, question, part, BASE)
    outcome = _risen(base, average, state.control[0].move)
    if outcome != NONE:
        times = state.cells[at:]
        times[MOVE_OPENED_AT], times[MOVE_SINCE] = question.ts, times[BASE_AT]
        state.blocks[at + MOVE_FROM] = base[outcome]
        _set_base(state, question, part, average)
    return outcome


@inner
def reason_to_close(state: State, question: Question, part: int, outcome: int) -> int:
    at, base = watch.start_of(question, part), watch.vector(state, question, part, BASE)
    if question.ts - state.cells[at + MOVE_OPENED_AT] >= LASTS:
        return _SETTLED
    average = crowd.pool_for_alert(state, question, part, pools.AVERAGE)
    if average[outcome] > base[outcome] + TOLERANCE or not state.cells[at + BASE_SET]:
        _set_base(state, question, part, average)
    return STILL_OPEN if _risen(base, average, 2 * state.control[0].move) == NONE else _SWITCHED


@inner
def forget_base(state: State, question: Question) -> None:
    """An erased forecaster had a part in it. The next review sets another."""
    for part in range(parts_of(question) if question.watch_at else 0):
        at = watch.start_of(question, part)
        fill(watch.vector(state, question, part, BASE), 0.0)
        state.cells[at + BASE_SET] = 0
        state.blocks[at + MOVE_FROM] *= watch.alert(state, question, part, MOVE).version != 0
        question.tainted = True  # for its earlier STATE_ROWs


@hot
def _risen(base: Floats, average: Floats, least: float) -> int:
    """The first of the outcomes that have risen most, if by this much; or NONE."""
    found, most = NONE, least - 2 * TOLERANCE
    for j in range(len(average)):
        if average[j] - base[j] > most + TOLERANCE:
            found, most = j, average[j] - base[j]
    return found


@inner
def _set_base(state: State, question: Question, part: int, average: Floats) -> None:
    watch.begin(state, question)
    copy(average, watch.vector(state, question, part, BASE))
    at = watch.start_of(question, part)
    state.cells[at + BASE_SET], state.cells[at + BASE_AT] = 1, question.ts
