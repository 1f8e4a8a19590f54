"""How much a row counts, and in which published group."""

import numpy as np

from hullwatch import weights
from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import codes, hot, inner, whole
from hullwatch.engine.state.catalog import group_hash
from hullwatch.engine.state.layout import NONE, Question, State, estimate_words
from hullwatch.engine.state.stored_layout import HEADER, WITHDRAWAL_ROW
from hullwatch.learning import skill
from hullwatch.rules import Rules
from hullwatch.times import SECOND

LIGHTEST = 1e-280  # keeps weight × probability clear of underflow
_COLUMNS = 3  # of `State.groups`
_HASH, _FACTOR, _PLACE = codes(0, _COLUMNS)


def group_table(rules: Rules) -> Floats:
    factors, places = rules.weights.groups, {name: i for i, name in enumerate(rules.publish_groups)}
    names = {*factors, *places}
    rows = [(group_hash(name), factors.get(name, 1), places.get(name, NONE)) for name in names]
    return np.array(sorted(rows), np.float64).ravel()


@hot
def weight_of(state: State, question: Question, row: int) -> float:
    """A row's weight under the rules: the same every time, and 0 if it is not to be counted."""
    if row < 0 or state.rows[row].kind == WITHDRAWAL_ROW:
        return 0.0
    header, size, control = state.rows[row], estimate_words(question), state.control[0]
    weight, factor = 1.0, state.forecasters[header.forecaster].factor
    if header.size >= HEADER + size + 2:
        weight, listed = (
            state.numbers[row + size],
            _find(state.groups, state.numbers[row + size + 1]),
        )
        if listed != NONE:
            factor *= state.groups[listed + _FACTOR]
    if factor == 0:
        return 0.0
    if control.certainty and not question.numeric:
        factor *= weights.certainty_of(state.numbers[row : row + size])
    if control.recency:
        factor *= weights.recency_of((header.ts - question.opened_at) / SECOND)
    if control.accuracy:
        factor *= skill.accuracy_factor(header.stamp)
    return float(max(weight * factor, LIGHTEST))


@inner
def group_of(state: State, question: Question, row: int) -> int:
    """A forecast's place among the published groups, or NONE."""
    size = estimate_words(question)
    if state.rows[row].size < HEADER + size + 2:
        return NONE
    listed = _find(state.groups, state.numbers[row + size + 1])
    return NONE if listed == NONE else whole(state.groups[listed + _PLACE])


@inner
def _find(groups: Floats, group: float) -> int:
    """Where the group with this hash begins in the table, or NONE."""
    low, high = 0, len(groups) // _COLUMNS
    while low < high:
        middle = (low + high) // 2
        if groups[_COLUMNS * middle + _HASH] == group:
            return _COLUMNS * middle
        if groups[_COLUMNS * middle + _HASH] < group:
            low = middle + 1
        else:
            high = middle
    return NONE
