"""A question's *watch*, which `layout` describes. It has a block only once something is in it."""

from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.compiled import hot, view
from hullwatch.engine.state import blocks
from hullwatch.engine.state.layout import Question, State, watch_vector, watch_words


@hot
def begin(state: State, question: Question) -> None:
    """Call before writing to it."""
    if not question.watch_at:
        question.watch_at = blocks.allocate(state, question, watch_words(question.width))
    question.unsaved = True


@view
def floats(state: State, question: Question) -> Floats:
    size = watch_words(question.width) if question.watch_at else 0
    return state.blocks[question.watch_at : question.watch_at + size]


@view
def integers(state: State, question: Question) -> Integers:
    size = watch_words(question.width) if question.watch_at else 0
    return state.cells[question.watch_at : question.watch_at + size]


@view
def vector(state: State, question: Question, which: int) -> Floats:
    return watch_vector(state.blocks[question.watch_at :], question.width, which)
