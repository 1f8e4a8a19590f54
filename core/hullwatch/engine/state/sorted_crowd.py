"""Pool a numeric crowd, or one of its groups."""

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import hot, inner
from hullwatch.engine.state import blocks, members
from hullwatch.engine.state.layout import Question, State
from hullwatch.numeric import pools


@hot
def words_for(size: int) -> int:
    return 0


@inner
def drop(state: State, question: Question) -> None:
    blocks.release(state, question.ranks_at)
    question.ranks_at = 0


@inner
def note(state: State, question: Question, row: int, weight: float, sign: int) -> None:
    pass


@inner
def pool(state: State, question: Question, group: int, out: Floats) -> None:
    size = members.list_standing(state, question, group)
    listed, workspace = members.listed(state, question, size), members.workspace(state, question)
    pools.pool(listed, question.blend[:], workspace, out)
