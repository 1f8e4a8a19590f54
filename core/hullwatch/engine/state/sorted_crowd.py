"""Pool a numeric crowd, or one of its groups: a small one by sorting it, a large one by an index.

The indexes are those of `numeric.ranks`, and are built when first read. A question has them all in
one block, which begins with an offset and a room for the whole crowd's, and for each group's. Both
are 0 for none. Each has room to grow, so that a small, busy group does not have the crowd sorted.
"""

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import codes, hot, inner, whole
from hullwatch.engine.state import axis, blocks, members, tallies
from hullwatch.engine.state.layout import NONE, Question, State
from hullwatch.engine.state.members import EVERYONE
from hullwatch.engine.state.weighing import group_of
from hullwatch.learning import skill
from hullwatch.numeric import pools, ranks

WORTH_AN_INDEX = 500  # members
_ENTRY = 2
_OFFSET, _ROOM = codes(0, _ENTRY)


@inner
def words_for(size: int, grouped: bool) -> int:
    """The most that one step allocates: twice over, an index and as much again for any groups."""
    return 3 * (1 + grouped) * ranks.size(size) if size >= WORTH_AN_INDEX else 0


@inner
def drop(state: State, question: Question) -> None:
    blocks.release(state, question.ranks_at)
    question.ranks_at = 0


@hot
def _entry_of(question: Question, group: int) -> int:
    return question.ranks_at + _ENTRY * (1 + group)


@hot
def _index_of(state: State, question: Question, group: int) -> int:
    offset = state.cells[_entry_of(question, group) + _OFFSET] if question.ranks_at else 0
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
        room = 0 if at == NONE else state.cells[_entry_of(question, group) + _ROOM]
        if _index_words(state, question, group) <= room:
            _build(state, question, group)
        else:
            _build_all(state, question)
        at = _index_of(state, question, group)
    ranks.pool(state.blocks[at:], state.cells[at:], question.blend[:], out)


@inner
def _index_words(state: State, question: Question, group: int) -> int:
    size = tallies.size_of(state, question, group)
    return ranks.size(size) if size >= WORTH_AN_INDEX else 0


@inner
def _build(state: State, question: Question, group: int) -> None:
    at = _index_of(state, question, group)
    listed = members.listed(state, question, members.list_standing(state, question, group))
    ranks.build(state.blocks[at:], state.cells[at:], listed, members.workspace(state, question))


@inner
def _room_for(state: State, question: Question, group: int) -> int:
    return _index_words(state, question, group) * 5 // 4


@inner
def _build_all(state: State, question: Question) -> None:
    groups = state.control[0].groups
    words = offset = _ENTRY * (1 + groups)
    for group in range(EVERYONE, groups):
        words += _room_for(state, question, group)
    drop(state, question)
    question.ranks_at = blocks.allocate(state, question, words)
    for group in range(EVERYONE, groups):
        room, entry = _room_for(state, question, group), _entry_of(question, group)
        if room:
            state.cells[entry + _OFFSET], state.cells[entry + _ROOM] = offset, room
            _build(state, question, group)
            offset += room
