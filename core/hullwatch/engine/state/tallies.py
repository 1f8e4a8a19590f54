"""Where a question's running sums lie, and how a row is counted into them.

Its sums block has, in this order:

    a tally     the peak of its weight, then the sums of `pools` and the panel of `consensus`;
                or on a numeric question the weight, and the sums of `pools` for each threshold
    plain sums  unweighted, for shifts
    a proof     past two outcomes, what the last hull solve left
    groups      for each that is published, its size and a tally
"""

from hullwatch import hull, pools
from hullwatch._native.arrays import Floats, Integers, fill
from hullwatch._native.compiled import hot, inner, uncompiled, view, whole
from hullwatch.engine.state.layout import WIDEST_TALLY, Question, State, parts_of, version_of
from hullwatch.learning import consensus
from hullwatch.times import SECOND

SECONDS, VERSIONS = range(2)
PLAIN_UNIT = 2.0**-40  # the largest crowd's sums still fit in 63 bits
CANCELLED = 1e-14  # a tally this far below its peak weight has too few digits left
_WEIGHT_WORDS, _THRESHOLD_WORDS = uncompiled(pools.tally_size)(0), uncompiled(pools.tally_size)(2)


@hot
def tally_words(question: Question) -> int:
    """Without its peak."""
    if question.numeric:
        return _WEIGHT_WORDS + _THRESHOLD_WORDS * parts_of(question)
    return pools.tally_size(question.width) + consensus.panel_size(question.width)


@hot
def has_proof(question: Question) -> bool:
    return question.width > 2 and not question.numeric


@hot
def _proof_start(question: Question) -> int:
    return 1 + tally_words(question) + 2 + 2 * question.width


@hot
def words_before_groups(question: Question) -> int:
    return _proof_start(question) + (3 * question.width + 3) * has_proof(question)


@hot
def block_words(state: State, question: Question) -> int:
    return words_before_groups(question) + state.control[0].groups * (2 + tally_words(question))


def most_group_words(groups: int) -> int:
    return groups * (2 + WIDEST_TALLY)


@hot
def start_of(question: Question, group: int) -> int:
    """Where a group's tally has its peak, which follows its size; or with NONE, the crowd's."""
    if group < 0:
        return question.sums_at
    first = question.sums_at + words_before_groups(question)
    return first + group * (2 + tally_words(question)) + 1


@hot
def size_of(state: State, question: Question, group: int) -> int:
    return whole(question.crowd if group < 0 else state.cells[start_of(question, group) - 1])


@view
def tally_of(state: State, question: Question, group: int) -> Floats:
    return state.blocks[start_of(question, group) + 1 :][: tally_words(question)]


@view
def of_part(question: Question, tally: Floats, part: int) -> Floats:
    return tally[(_WEIGHT_WORDS + _THRESHOLD_WORDS * part) * question.numeric :]


@view
def plain_sums_of(state: State, question: Question) -> Integers:
    """Unweighted sums over the standing forecasts, as whole numbers and so exact.

    They are the SECONDS and VERSIONS at which they came, and then for each outcome, in units of
    PLAIN_UNIT, their probabilities and the squares of those.
    """
    return state.cells[question.sums_at + 1 + tally_words(question) :]


@view
def proof_of(state: State, question: Question) -> hull.Proof:
    width, anchor = question.width, question.sums_at + _proof_start(question)
    normal, support = anchor + width, anchor + 2 * width + 1
    return hull.Proof(
        state.blocks[anchor:normal],
        state.blocks[normal:support],
        state.cells[support : support + width + 2],
    )


@inner
def count(state: State, question: Question, row: int, tally: Floats, weight: float) -> None:
    """Count a row into a tally, or with its weight negated, out."""
    if question.numeric:
        _count_thresholds(state, question, row, tally, weight)
        return
    forecast = state.numbers[row : row + question.width]
    pools.count(tally, forecast, weight)
    panel = tally[pools.tally_size(question.width) :]
    consensus.count(panel, forecast, weight, state.rows[row].stamp)


@inner
def _count_thresholds(
    state: State, question: Question, row: int, tally: Floats, weight: float
) -> None:
    pools.add_term(tally, whole(0), weight)
    for part in range(parts_of(question)):
        pools.count(of_part(question, tally, part), state.numbers[row + 2 * part :][:2], weight)


@hot
def count_plainly(state: State, question: Question, row: int, sign: int) -> None:
    plain_sums, header = plain_sums_of(state, question), state.rows[row]
    plain_sums[SECONDS] += sign * (header.ts // SECOND)
    plain_sums[VERSIONS] += sign * version_of(question, header)
    for j in range(question.width):
        probability = state.numbers[row + j]
        plain_sums[2 + 2 * j] += sign * whole(probability / PLAIN_UNIT)
        plain_sums[3 + 2 * j] += sign * whole(probability * probability / PLAIN_UNIT)


@hot
def settle(state: State, question: Question, group: int) -> bool:
    """Call after each count. True if so much has cancelled that the tally must be made anew."""
    start, tally = start_of(question, group), tally_of(state, question, group)
    if not size_of(state, question, group):
        fill(state.blocks[start : start + 1 + len(tally)], 0.0)
    weight = pools.total_weight(tally)
    state.blocks[start] = max(state.blocks[start], weight)
    return bool(weight < CANCELLED * state.blocks[start])
