"""The *figures*: the numbers that describe a crowd, or its view of a threshold, in one table.

To add one, write its formula, give it a row in FIGURES, and a field in `records.Aggregate`. Its
place in memory and its JSON follow from those. Nothing here is stored: see `days` for what is.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hullwatch import pools
from hullwatch._native.arrays import Floats, copy, fill
from hullwatch._native.compiled import codes, hot, inner, view, whole
from hullwatch._native.printing import DECIMALS
from hullwatch.engine.state import axis, boxes, crowd, tallies
from hullwatch.engine.state.layout import Question, State, part_width
from hullwatch.engine.state.members import EVERYONE
from hullwatch.events import TOLERANCE
from hullwatch.learning import consensus
from hullwatch.numeric import pools as numeric_pools
from hullwatch.numeric.levels import COUNT

# A formula is given a question with a crowd, one of its parts, the figures above it in the table,
# and where to write.
Formula = Callable[[State, Question, int, Floats, Floats], None]
NUMBER, FLAG, VECTOR = codes(0, 3)  # a VECTOR has a number for each outcome


class Figure(NamedTuple):
    name: str  # of its field in `records`
    shape: int
    formula: Formula
    decimals: int = DECIMALS


@hot
def _forecasters(state: State, question: Question, part: int, figures: Floats, out: Floats) -> None:
    out[0] = question.crowd


@view
def _tally(state: State, question: Question, part: int) -> Floats:
    return tallies.of_part(question, tallies.tally_of(state, question, EVERYONE), part)


def _pool(pool: int) -> Formula:
    @hot
    def formula(state: State, question: Question, part: int, figures: Floats, out: Floats) -> None:
        pools.read_pool(_tally(state, question, part), pool, out)

    return formula


@hot
def _consensus(state: State, question: Question, part: int, figures: Floats, out: Floats) -> None:
    if question.numeric:  # `quantiles` has just pooled it
        pooled = state.scratch[0].quantiles[numeric_pools.CONSENSUS * COUNT :][:COUNT]
        axis.read_sides(state, question, part, pooled, out)
    else:
        read_consensus(state, question, EVERYONE, vector(figures, question.width, AVERAGE), out)


@inner
def read_consensus(
    state: State, question: Question, group: int, average: Floats, out: Floats
) -> None:
    size = tallies.size_of(state, question, group)
    if size < consensus.FEWEST:
        copy(average, out)
        return
    tally, pulls = tallies.tally_of(state, question, group), state.scratch[0].pulls[:]
    panel = tally[pools.tally_size(question.width) :]
    base = state.scratch[0].base[: question.width]
    weight = consensus.read_base(panel, pools.total_weight(tally), average, base)
    consensus.read_pulls(panel, size, weight, base, pulls)
    consensus.pool(question.blend, pulls, base, out)


@hot
def _spread(state: State, question: Question, part: int, figures: Floats, out: Floats) -> None:
    pools.read_spread(_tally(state, question, part), out)


@view
def _vector_of(question: Question, figures: Floats, which: int) -> Floats:
    return vector(figures, part_width(question), which)


@hot
def _entropy_gap(state: State, question: Question, part: int, figures: Floats, out: Floats) -> None:
    vote, average = _vector_of(question, figures, VOTE), _vector_of(question, figures, AVERAGE)
    out[0] = pools.entropy_gap_of(vote, average)


@hot
def _disagree(state: State, question: Question, part: int, figures: Floats, out: Floats) -> None:
    vote, average = _vector_of(question, figures, VOTE), _vector_of(question, figures, AVERAGE)
    out[0] = pools.no_common_favourite(vote, average)


@hot
def _distance(state: State, question: Question, part: int, figures: Floats, out: Floats) -> None:
    vote = _vector_of(question, figures, VOTE)
    distance = crowd.distance(state, question, part, vote, np.float64(TOLERANCE))
    out[0] = distance if distance >= TOLERANCE else 0.0


@hot
def _outside(state: State, question: Question, part: int, figures: Floats, out: Floats) -> None:
    out[0] = figures[DISTANCE] > 0


@hot
def _low(state: State, question: Question, part: int, figures: Floats, out: Floats) -> None:
    copy(boxes.boxes_of(state, question)[2 * part :][: len(out)], out)


@hot
def _high(state: State, question: Question, part: int, figures: Floats, out: Floats) -> None:
    copy(boxes.boxes_of(state, question)[question.width + 2 * part :][: len(out)], out)


FIGURES = (
    Figure("forecasters", NUMBER, _forecasters),
    Figure("average", VECTOR, _pool(pools.AVERAGE)),
    Figure("vote", VECTOR, _pool(pools.VOTE)),
    Figure("borda", VECTOR, _pool(pools.BORDA)),
    Figure("consensus", VECTOR, _consensus),
    Figure("spread", VECTOR, _spread, decimals=6),
    Figure("entropy_gap", NUMBER, _entropy_gap),
    Figure("disagree", FLAG, _disagree),
    Figure("distance", NUMBER, _distance, decimals=10),
    Figure("outside", FLAG, _outside),
    Figure("low", VECTOR, _low),
    Figure("high", VECTOR, _high),
)
BY_NAME = {figure.name: figure for figure in FIGURES}

# In memory the figures are floats: first the scalars, then the vectors.
_SCALARS = tuple(figure.name for figure in FIGURES if figure.shape != VECTOR)
_VECTORS = tuple(figure.name for figure in FIGURES if figure.shape == VECTOR)
_SCALAR_COUNT, _VECTOR_COUNT = len(_SCALARS), len(_VECTORS)


def position(name: str) -> int:
    """A figure's place among the scalars, or among the vectors."""
    return whole((_SCALARS if name in _SCALARS else _VECTORS).index(name))


FORECASTERS, DISTANCE = map(position, ["forecasters", "distance"])
AVERAGE, VOTE, CONSENSUS = map(position, ["average", "vote", "consensus"])
LOW, HIGH = map(position, ["low", "high"])


@hot
def figures_size(width: int) -> int:
    return _SCALAR_COUNT + _VECTOR_COUNT * width


@view
def vector(figures: Floats, width: int, which: int) -> Floats:
    return figures[_SCALAR_COUNT + which * width :][:width]


@hot
def _nothing(state: State, question: Question, part: int, figures: Floats) -> None:
    pass


def _followed_by(earlier: Any, figure: Figure) -> Any:
    """Compiled code cannot loop over functions, so the table becomes a chain of calls."""
    formula, which, is_vector = figure.formula, position(figure.name), figure.shape == VECTOR

    @hot
    def chain(state: State, question: Question, part: int, figures: Floats) -> None:
        earlier(state, question, part, figures)
        out = _vector_of(question, figures, which) if is_vector else figures[which : which + 1]
        formula(state, question, part, figures, out)

    return chain


_all_formulas = functools.reduce(_followed_by, FIGURES, _nothing)


@inner
def measure(state: State, question: Question, part: int, figures: Floats) -> None:
    """With no crowd, all are 0."""
    fill(figures[: figures_size(part_width(question))], 0.0)
    if question.crowd:
        _all_formulas(state, question, part, figures)
