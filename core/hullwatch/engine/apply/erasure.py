"""Carry out an erasure: of a question, of a forecaster, or of a forecaster on one question."""

import numpy as np

from hullwatch.engine.apply import rewrite
from hullwatch.engine.apply.context import Context
from hullwatch.engine.state import layout


def erase(context: Context, question_id: str, forecaster_id: str, ts: int) -> None:
    """An id that the erasure does not name is ""."""
    context.erasures.add(question_id, forecaster_id, ts)
    if question_id and question_id not in context.questions.numbers:
        return
    if not forecaster_id:
        _erase_question(context, question_id, ts)
    elif forecaster := context.forecasters.numbers.get(forecaster_id):
        _erase_forecaster(context, question_id, forecaster, ts)


def _erase_question(context: Context, question_id: str, ts: int) -> None:
    memory, number = context.memory, context.questions.numbers[question_id]
    seated = memory.seats_of(number)["forecaster"]
    forecasters = seated[seated > 0].tolist()
    context.run_on(np.array([number]), layout.FORGET, ts)  # which also marks it as touched
    context.untaught.discard(number)
    memory.reserve()
    rewrite.erase_question(memory.state, number, ts)
    context.render()
    context.questions.erase(question_id)
    context.release_unseated(forecasters)
    context.erased.append(question_id)


def _erase_forecaster(context: Context, question_id: str, forecaster: int, ts: int) -> None:
    if question_id:
        numbers = np.array([context.questions.numbers[question_id]])
    else:
        numbers = np.arange(len(context.question_table))
    numbers = numbers[: rewrite.seated_at(context.memory.state, forecaster, numbers)]
    context.run_on(numbers, layout.SEAL, ts)
    context.run_on(numbers, layout.FORGET, ts)
    rewrite.unseat(context.memory.state, forecaster, numbers)
    # The resolved go first, back into the alerts' record. Their lessons each take a pass over the
    # crowd, so those wait for the end of a run of erasures.
    resolved = context.memory.questions["status"][numbers] == layout.RESOLVED
    context.run_on(np.concatenate([numbers[resolved], numbers[~resolved]]), layout.TOUCH, ts)
    context.untaught.update(numbers[resolved].tolist())
    context.release_unseated([forecaster])
