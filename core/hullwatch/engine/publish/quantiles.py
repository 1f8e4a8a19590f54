"""A numeric question's figures: its axis, its pools at the levels, and each threshold's own.

All are in the question's unit, and none is a logarithm.
"""

from hullwatch._native.arrays import Floats, fill
from hullwatch._native.compiled import codes, hot, inner, uncompiled, view, whole
from hullwatch.engine.publish import figures
from hullwatch.engine.state import axis, sorted_crowd, watch
from hullwatch.engine.state.layout import Question, State, parts_of
from hullwatch.engine.state.members import EVERYONE
from hullwatch.engine.state.stored_layout import AXIS_WORDS, ESCAPE
from hullwatch.numeric import levels
from hullwatch.numeric.pools import POOLED

# They begin with the crowd's size, as any figures do.
assert figures.FORECASTERS == 0
AXIS, POOLS = whole(1), whole(1 + AXIS_WORDS)
_THRESHOLDS = int(POOLS + POOLED)
# A threshold has its value, the version of its open escape or 0, and `figures` for two outcomes.
AT, ESCAPE_VERSION, SIDES = codes(0, 3)
_THRESHOLD_SIZE = int(SIDES + uncompiled(figures.figures_size)(2))


@hot
def size(width: int) -> int:
    return _THRESHOLDS + _THRESHOLD_SIZE * (width // 2)


@view
def threshold(measured: Floats, part: int) -> Floats:
    return measured[_THRESHOLDS + _THRESHOLD_SIZE * part :][:_THRESHOLD_SIZE]


@inner
def pool(state: State, question: Question, group: int, out: Floats) -> None:
    """Write POOLED values, and leave the inward ones in the scratch."""
    inward = state.scratch[0].quantiles[:]
    sorted_crowd.pool(state, question, group, inward)
    for i in range(POOLED):
        out[i] = levels.outward(inward[i], question.log)


@inner
def measure(state: State, question: Question, measured: Floats) -> None:
    fill(measured[: size(question.width)], 0.0)
    measured[figures.FORECASTERS] = question.crowd
    for i in range(AXIS_WORDS):
        measured[AXIS + i] = watch.floats(state, question)[i]
    if question.crowd:
        pool(state, question, EVERYONE, measured[POOLS:])
    for part in range(parts_of(question)):
        own = threshold(measured, part)
        own[AT] = axis.threshold_of(state, question, part)
        own[ESCAPE_VERSION] = watch.alert(state, question, part, ESCAPE).version
        figures.measure(state, question, part, own[SIDES:])
