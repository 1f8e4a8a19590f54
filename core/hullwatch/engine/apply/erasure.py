"""Carry out an erasure: of a question, of a forecaster, or of a forecaster on one question.

Erasing a forecaster changes the lesson of each resolved question that they were on, and a lesson
takes a pass over its whole crowd. So lessons are taken out at once, and put back only when the next
event needs them: once for a run of erasures. Where erasures alternate with other events, a batch
does that for so many forecasts. Then it *sets aside* the rest until its end, and meanwhile new
forecasts are marked by the lessons as they were.
"""

import numpy as np

from hullwatch._native.arrays import Integers
from hullwatch.engine.apply import retirement, rewrite, scorekeeping
from hullwatch.engine.apply.context import Context
from hullwatch.engine.state import layout, seat_index
from hullwatch.engine.state.memory import Memory
from hullwatch.learning.sums import merged

FORECASTS_RETAUGHT = 500_000  # in a batch, before lessons are set aside: about a quarter second


def erase(context: Context, question_id: str, forecaster_id: str, ts: int) -> None:
    """An id that the erasure does not name is ""."""
    context.erasures.add(question_id, forecaster_id, ts)
    retirement.tick(context, _questions_touched(context, question_id, forecaster_id), ts - 1)
    retirement.clear_away(context)
    scorekeeping.erase(context, question_id, forecaster_id)
    context.memory.control.tainted |= bool(context.retirements.blocks)
    if question_id and question_id not in context.questions.numbers:
        return
    if not forecaster_id:
        _erase_question(context, question_id, ts)
    elif forecaster := context.forecasters.numbers.get(forecaster_id):
        if not question_id:
            _erase_retired_credit(context.memory, forecaster)
        _erase_forecaster(
            context, _questions_touched(context, question_id, forecaster_id), forecaster, ts
        )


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
    forecasters = seated[seated > 0].tolist()
    context.run_on(np.array([number]), layout.FORGET, ts)  # which also marks it as touched
    context.untaught.discard(number)
    context.set_aside.discard(number)
    context.count_reached(np.array([number]), [layout.KNOWN, layout.OWN], -1)
    memory.reserve()
    rewrite.erase_question(memory.state, number, ts)
    memory.clear_questions(np.array([number]))
    context.render()
    context.questions.erase(question_id, memory.questions[number].version)
    context.release_unseated(forecasters)
    context.erased[question_id] = len(context.rendering)


def _erase_forecaster(context: Context, numbers: Integers, forecaster: int, ts: int) -> None:
    memory = context.memory
    taught = numbers[memory.questions["taught"][numbers]]
    context.retaught += int(memory.questions["seated"][taught].sum())
    affordable = context.retaught <= FORECASTS_RETAUGHT
    (context.untaught if affordable else context.set_aside).update(taught.tolist())
    context.run_on(numbers, layout.SEAL, ts)
    context.run_on(numbers, layout.FORGET if affordable else layout.SET_ASIDE, ts)
    memory.run(rewrite.unseat, len(numbers), forecaster, numbers)
    # The resolved go first, back into the track records by which the others' alerts are judged.
    resolved = memory.questions["status"][numbers] == layout.RESOLVED
    context.run_on(np.concatenate([numbers[resolved], numbers[~resolved]]), layout.TOUCH, ts)
    context.release_unseated([forecaster])
