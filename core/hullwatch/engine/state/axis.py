"""What only a numeric question has: its bounds, thresholds and value, and its rows' quantiles.

Rows hold *inward* values, which on a log scale are logarithms. All else is in the question's unit.
"""

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import hot, inner, view
from hullwatch.engine.state import watch
from hullwatch.engine.state.layout import Question, State, parts_of
from hullwatch.engine.state.stored_layout import RESOLVED, THRESHOLD_AT, VALUE
from hullwatch.numeric import levels


@view
def quantiles_of(state: State, question: Question, row: int) -> Floats:
    return state.numbers[row + question.width :][: levels.COUNT]


@hot
def threshold_of(state: State, question: Question, part: int) -> float:
    return float(state.blocks[watch.start_of(question, part) + THRESHOLD_AT])


@hot
def value_of(state: State, question: Question) -> float:
    """What it resolved to, inward."""
    return levels.inward(state.blocks[question.watch_at + VALUE], question.log)


@hot
def outcome_of(state: State, question: Question, part: int) -> int:
    """Which of a part's outcomes happened, on a question of either kind; or NONE."""
    if question.numeric and question.status == RESOLVED:
        return int(state.blocks[question.watch_at + VALUE] <= threshold_of(state, question, part))
    return int(question.outcome)


@inner
def read_sides(
    state: State, question: Question, part: int, quantiles: Floats, sides: Floats
) -> None:
    """The probabilities of being above a threshold, and of not."""
    threshold = levels.inward(threshold_of(state, question, part), question.log)
    sides[0] = levels.above(quantiles, threshold)
    sides[1] = 1 - sides[0]


@inner
def complete_estimate(state: State, question: Question, estimate: Floats) -> None:
    """Work out its probabilities from its quantiles."""
    quantiles = estimate[question.width :][: levels.COUNT]
    for part in range(parts_of(question)):
        read_sides(state, question, part, quantiles, estimate[2 * part :])
