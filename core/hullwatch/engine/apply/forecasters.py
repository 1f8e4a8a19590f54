"""Change how one forecaster counts on many questions: by a new factor, or for an erasure.

That changes the lesson of each resolved question that they are on, and a lesson takes a pass over
its whole crowd. So lessons are taken out at once, and put back only when the next event needs them:
once for a run of such changes. Where they alternate with other events, a batch does that for so
many forecasts. Then it *sets aside* the rest until its end, and meanwhile new forecasts are marked
by the lessons as they were.
"""

import contextlib
from collections.abc import Iterator

import numpy as np

from hullwatch._native.arrays import Integers
from hullwatch.engine.apply import retirement, rewrite, scorekeeping
from hullwatch.engine.apply.context import Context
from hullwatch.engine.state import layout, seat_index, stored_layout

FORECASTS_RETAUGHT = 500_000  # in a batch, before lessons are set aside: about a quarter second


def set_factor(context: Context, forecaster_id: str, given: float | None, ts: int) -> bool:
    """False if a later event has set it."""
    before = context.factor_of(forecaster_id)
    if not context.factors.put(forecaster_id, given, ts):
        return False
    factor, memory = context.factor_of(forecaster_id), context.memory
    if factor != before and (forecaster := context.forecasters.numbers.get(forecaster_id)):
        numbers = retirement.outlasting(context, seat_index.questions_of(memory, forecaster), ts)
        with changing(context, numbers, ts):
            memory.run(rewrite.reweigh, len(numbers), forecaster, float(factor), numbers, ts)
            memory.forecasters[forecaster].factor = factor
    scorekeeping.follow_factor(context, forecaster_id)
    return True


@contextlib.contextmanager
def changing(context: Context, numbers: Integers, ts: int) -> Iterator[None]:
    """Make these questions ready for their crowds to change, and afterwards give each a version."""
    memory = context.memory
    taught = numbers[memory.questions["taught"][numbers]]
    context.retaught += int(memory.questions["seated"][taught].sum())
    affordable = context.retaught <= FORECASTS_RETAUGHT
    (context.untaught if affordable else context.set_aside).update(taught.tolist())
    context.run_on(numbers, layout.SEAL, ts)
    context.run_on(numbers, layout.FORGET if affordable else layout.SET_ASIDE, ts)
    yield
    # The resolved go first, back into the track records by which the others' alerts are judged.
    resolved = memory.questions["status"][numbers] == stored_layout.RESOLVED
    context.run_on(np.concatenate([numbers[resolved], numbers[~resolved]]), layout.TOUCH, ts)
