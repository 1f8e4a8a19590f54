"""Pass every question's deadlines up to a time, and clear away those that have been retired."""

import numpy as np

from hullwatch._native.arrays import Integers
from hullwatch.engine.apply import rewrite, scorekeeping
from hullwatch.engine.apply.context import Context
from hullwatch.engine.state import layout
from hullwatch.times import NEVER, NO_TIME


def due_by(context: Context, ts: int, since: int = NO_TIME) -> Integers:
    """The questions with a deadline by then, the earliest first. It costs nothing if none has."""
    memory = context.memory
    if ts < memory.control.earliest_due:
        return np.empty(0, np.int64)
    due = memory.due[: len(context.questions.descriptions)]
    memory.control.earliest_due = int(due.min(initial=NEVER))
    numbers = np.flatnonzero((since <= due) & (due <= ts))
    return numbers[due[numbers].argsort(stable=True)]


def tick(context: Context, numbers: Integers, ts: int) -> None:
    if len(numbers := numbers[context.memory.due[numbers] <= ts]):
        context.run_on(numbers, layout.TICK, ts)


def outlasting(context: Context, numbers: Integers, ts: int) -> Integers:
    """Pass these questions' deadlines before an event. Return those that it still finds."""
    tick(context, numbers, ts - 1)
    staying: Integers = numbers[~context.memory.questions["retired"][numbers]]
    clear_away(context)
    return staying


def clear_away(context: Context) -> None:
    """Call between a batch's runs of operations, none of which may hold a freed number."""
    memory = context.memory
    if memory.control.retired:
        context.render()
        numbers = memory.take_flagged("retired")
        scorekeeping.retire(context, numbers)
        unseated = np.zeros(len(memory.forecasters), np.bool_)
        context.count_reached(numbers, [layout.RETIRED], 1)
        rewrite.clear_retired(memory.state, numbers, unseated)
        ids = context.questions.retire(numbers.tolist())
        for question_id, ts in zip(ids, memory.questions["ts"][numbers].tolist(), strict=True):
            context.retirements.add(question_id, "", ts)
        context.retirements.forget_oldest()
        context.retired += ids
        context.untaught.difference_update(numbers.tolist())
        memory.control.unsaved = True
        memory.recycle_questions(numbers)
        memory.control.retired = 0
        context.release_unseated(np.flatnonzero(unseated).tolist())
    if context.rules.retire_after is not None and (forgotten := context.erasures.forget_oldest()):
        memory.recycle_questions(np.array(context.questions.forget_erased(forgotten), np.int64))
