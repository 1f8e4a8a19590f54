"""The *figures*: the numbers that describe a crowd, in one table.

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
from hullwatch.engine.state import boxes, crowd
from hullwatch.engine.state.layout import Question, State
from hullwatch.events import TOLERANCE
from hullwatch.learning import consensus

# A formula is given a question with a crowd, the figures above it in the table, and where to write.
Formula = Callable[[State, Question, Floats, Floats], None]
NUMBER, FLAG, VECTOR = codes(0, 3)  # a VECTOR has a number for each outcome


class Figure(NamedTuple):
    name: str  # of its field in `records`
    shape: int
    formula: Formula
    decimals: int = DECIMALS


@hot
def _forecasters(state: State, question: Question, figures: Floats, out: Floats) -> None:
    out[0] = question.crowd


def _pool(pool: int) -> Formula:
    @hot
    def formula(state: State, question: Question, figures: Floats, out: Floats) -> None:
        pools.read_pool(crowd.tally_of(state, question), pool, out)

    return formula


@hot
def _consensus(state: State, question: Question, figures: Floats, out: Floats) -> None:
    average = vector(figures, question.width, AVERAGE)
    if question.crowd < consensus.FEWEST:
        copy(average, out)
        return
    tally, pulls = crowd.tally_of(state, question), state.scratch[0].pulls[:]
    panel = tally[pools.tally_size(question.width) :]
    base = state.scratch[0].base[: question.width]
    weight = consensus.read_base(panel, pools.total_weight(tally), average, base)
    consensus.read_pulls(panel, whole(question.crowd), weight, base, pulls)
    consensus.pool(question.blend, pulls, base, out)


@hot
def _spread(state: State, question: Question, figures: Floats, out: Floats) -> None:
    pools.read_spread(crowd.tally_of(state, question), out)


@hot
def _entropy_gap(state: State, question: Question, figures: Floats, out: Floats) -> None:
    vote, average = vector(figures, question.width, VOTE), vector(figures, question.width, AVERAGE)
    out[0] = pools.entropy_gap_of(vote, average)


@hot
def _disagree(state: State, question: Question, figures: Floats, out: Floats) -> None:
    vote, average = vector(figures, question.width, VOTE), vector(figures, question.width, AVERAGE)
    out[0] = pools.no_common_favourite(vote, average)


@hot
def _distance(state: State, question: Question, figures: Floats, out: Floats) -> None:
    vote = vector(figures, question.width, VOTE)
    distance = crowd.distance(state, question, vote, np.float64(TOLERANCE))
    out[0] = distance if distance >= TOLERANCE else 0.0


@hot
def _outside(state: State, question: Question, figures: Floats, out: Floats) -> None:
    out[0] = figures[DISTANCE] > 0


@hot
def _low(state: State, question: Question, figures: Floats, out: Floats) -> None:
    copy(boxes.boxes_of(state, question)[: len(out)], out)


@hot
def _high(state: State, question: Question, figures: Floats, out: Floats) -> None:
    copy(boxes.boxes_of(state, question)[len(out) : 2 * len(out)], out)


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
AVERAGE, VOTE, CONSENSUS, HIGH = map(position, ["average", "vote", "consensus", "high"])


@hot
def figures_size(width: int) -> int:
    return _SCALAR_COUNT + _VECTOR_COUNT * width


@view
def vector(figures: Floats, width: int, which: int) -> Floats:
    return figures[_SCALAR_COUNT + which * width :][:width]


@hot
def _nothing(state: State, question: Question, figures: Floats) -> None:
    pass


def _followed_by(earlier: Any, figure: Figure) -> Any:
    """Compiled code cannot loop over functions, so the table becomes a chain of calls."""
    formula, which, is_vector = figure.formula, position(figure.name), figure.shape == VECTOR

    @hot
    def chain(state: State, question: Question, figures: Floats) -> None:
        earlier(state, question, figures)
        out = vector(figures, question.width, which) if is_vector else figures[which : which + 1]
        formula(state, question, figures, out)

    return chain


_all_formulas = functools.reduce(_followed_by, FIGURES, _nothing)


@inner
def measure(state: State, question: Question, figures: Floats) -> None:
    """With no crowd, all are 0."""
    fill(figures[: figures_size(question.width)], 0.0)
    if question.crowd:
        _all_formulas(state, question, figures)
