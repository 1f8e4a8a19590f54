"""Pool a numeric crowd, or one of its groups: a small one by sorting it, a large one by an index.

The indexes are those of `numeric.ranks`, and are built when first read. A question has them all in
one block, which begins with where the whole crowd's is, and each group's, or 0 for none.
"""

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import hot, inner, whole
from hullwatch.engine.state import axis, blocks, members, tallies
from hullwatch.engine.state.layout import NONE, Question, State
from hullwatch.engine.state.members import EVERYONE
from hullwatch.engine.state.weighing import group_of
from hullwatch.learning import skill
from hullwatch.numeric import pools, ranks

WORTH_AN_INDEX = 500  # members


@inner
def words_for(size: int) -> int:
    """The most that one step allocates: twice over, an index and as much again for groups."""
    return 6 * ranks.size(size) if size >= WORTH_AN_INDEX else 0


@inner
def drop(state: State, question: Question) -> None:
    blocks.release(state, question.ranks_at)
    question.ranks_at = 0


@hot
def _index_of(state: State, question: Question, group: int) -> int:
    offset = state.cells[question.ranks_at + 1 + group] if question.ranks_at else 0
    return whole(question.ranks_at + offset if offset else NONE)


@inner
def note(state: State, question: Question, row: int, weight: float, sign: int) -> None:
    """Count a row in, or with a sign of -1, out."""
    quantiles, group = axis.quantiles_of(state, question, row), group_of(state, question, row)
    skilled = skill.skill_factor(state.rows[row].stamp)
    of_group = NONE if group == NONE else _index_of(state, question, group)
    for at in _index_of(state, question, EVERYONE), of_group:
        if at != NONE:
            ranks.note(state.blocks[at:], state.cells[at:], quantiles, weight, skilled, sign)


@inner
def pool(state: State, question: Question, group: int, out: Floats) -> None:
    if tallies.size_of(state, question, group) < WORTH_AN_INDEX:
        listed = members.listed(state, question, members.list_standing(state, question, group))
        pools.pool(listed, question.blend[:], members.workspace(state, question), out)
        return
    at = _index_of(state, question, group)
    if at == NONE or ranks.is_stale(state.cells[at:]):
        _build(state, question)
        at = _index_of(state, question, group)
    ranks.pool(state.blocks[at:], state.cells[at:], question.blend[:], out)


@inner
def _index_words(state: State, question: Question, group: int) -> int:
    size = tallies.size_of(state, question, group)
    return ranks.size(size) if size >= WORTH_AN_INDEX else 0


@inner
def _build(state: State, question: Question) -> None:
    groups = state.control[0].groups
    words = offset = 1 + groups
    for group in range(EVERYONE, groups):
        words += _index_words(state, question, group)
    if not question.ranks_at or blocks.size_of(state, question.ranks_at) < words:
        drop(state, question)
        question.ranks_at = blocks.allocate(state, question, words + words // 4)
    for group in range(EVERYONE, groups):
        words, at = _index_words(state, question, group), question.ranks_at + offset
        state.cells[question.ranks_at + 1 + group] = offset if words else 0
        if words:
            listed = members.listed(state, question, members.list_standing(state, question, group))
            ranks.build(
                state.blocks[at:], state.cells[at:], listed, members.workspace(state, question)
            )
            offset += words
