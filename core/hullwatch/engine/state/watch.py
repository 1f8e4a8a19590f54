"""A question's *watch*, which `stored_layout` describes. It has no block while it is empty."""

from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.compiled import hot, view
from hullwatch.engine.state import blocks
from hullwatch.engine.state.layout import Question, State, part_width, parts_of
from hullwatch.engine.state.stored_layout import (
    ALERT_WORDS,
    AXIS_WORDS,
    THRESHOLD_ALERTS,
    THRESHOLD_WORDS,
    AlertState,
    watch_vector,
    watch_words,
)


@hot
def _words(question: Question) -> int:
    if question.numeric:
        return AXIS_WORDS + THRESHOLD_WORDS * parts_of(question)
    return watch_words(question.width)


@hot
def begin(state: State, question: Question) -> None:
    """Call before writing to it."""
    if not question.watch_at:
        question.watch_at = blocks.allocate(state, question, _words(question))
    question.unsaved = True


@view
def floats(state: State, question: Question) -> Floats:
    """The whole of it."""
    size = _words(question) if question.watch_at else 0
    return state.blocks[question.watch_at : question.watch_at + size]


@view
def integers(state: State, question: Question) -> Integers:
    size = _words(question) if question.watch_at else 0
    return state.cells[question.watch_at : question.watch_at + size]


@hot
def start_of(question: Question, part: int) -> int:
    """Where a part's scalars begin among the blocks."""
    return question.watch_at + (AXIS_WORDS + THRESHOLD_WORDS * part) * question.numeric


@view
def vector(state: State, question: Question, part: int, which: int) -> Floats:
    return watch_vector(state.blocks[start_of(question, part) :], part_width(question), which)


@hot
def alert(state: State, question: Question, part: int, kind: int) -> AlertState:
    if question.numeric:
        return state.alerts[start_of(question, part) + THRESHOLD_ALERTS + kind * ALERT_WORDS]
    return question.alerts[kind]
