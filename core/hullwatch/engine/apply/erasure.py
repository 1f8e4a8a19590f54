"""Carry out an erasure: of a question, of a forecaster, or of a forecaster on one question."""

import numpy as np

from hullwatch._native.arrays import Integers
from hullwatch.engine.apply import forecasters, retirement, rewrite, scorekeeping
from hullwatch.engine.apply.context import Context
from hullwatch.engine.state import layout, seat_index
from hullwatch.engine.state.memory import Memory
from hullwatch.learning.sums import merged


def erase(context: Context, question_id: str, forecaster_id: str, ts: int) -> None:
    """An id that the erasure does not name is ""."""
    context.erasures.add(question_id, forecaster_id, ts)
    touched = _questions_touched(context, question_id, forecaster_id)
    numbers = retirement.outlasting(context, touched, ts)
    scorekeeping.erase(context, question_id, forecaster_id)
    context.memory.control.tainted |= bool(context.retirements.blocks)
    if question_id and question_id not in context.questions.numbers:
        return
    if not forecaster_id:
        _erase_question(context, question_id, ts)
    elif forecaster := context.forecasters.numbers.get(forecaster_id):
        if not question_id:
            _erase_retired_credit(context.memory, forecaster)
        with forecasters.changing(context, numbers, ts):
            context.memory.run(rewrite.unseat, len(numbers), forecaster, numbers)
        context.release_unseated([forecaster])


def _questions_touched(context: Context, question_id: str, forecaster_id: str) -> Integers:
    number = context.questions.numbers.get(question_id)
    named = np.array([] if number is None else [number], np.int64)
    if not forecaster_id:
        return named
    if not (forecaster := context.forecasters.numbers.get(forecaster_id)):
        return named[:0]
    if question_id:
        return seat_index.seated_on(context.memory, forecaster, named)
    return seat_index.questions_of(context.memory, forecaster)


def _erase_retired_credit(memory: Memory, forecaster: int) -> None:
    if (retired := memory.credits[forecaster, layout.RETIRED].copy()).any():
        sets = memory.credits[forecaster]
        sets[:] = merged(sets, np.broadcast_to(retired, sets.shape), -1)
        owner = memory.forecasters[forecaster]
        owner.unposted = owner.unsaved = memory.control.unposted = memory.control.unsaved = True


def _erase_question(context: Context, question_id: str, ts: int) -> None:
    memory, number = context.memory, context.questions.numbers[question_id]
    seated = memory.seats_of(number)["forecaster"]
    people = seated[seated > 0].tolist()
    context.run_on(np.array([number]), layout.FORGET, ts)  # which also marks it as touched
    context.untaught.discard(number)
    context.set_aside.discard(number)
    context.count_reached(np.array([number]), [layout.KNOWN, layout.OWN], -1)
    memory.reserve()
    rewrite.erase_question(memory.state, number, ts)
    memory.clear_questions(np.array([number]))
    context.render()
    context.questions.erase(question_id, memory.questions[number].version)
    context.release_unseated(people)
    context.erased[question_id] = len(context.rendering)
