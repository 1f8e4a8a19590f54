"""A *shift*: the people forecasting now have left the older crowd behind.

It is a cumulative-sum test. Each outcome has a *run*, which a forecast raises when it lies well
above the crowd, and otherwise lowers. A shift opens when a run passes 1, and closes when it is back
at 0. Everyone counts alike whatever their weight, and once in a run, so no one account can fill it.
"""

import math

from hullwatch._native.compiled import hot, whole
from hullwatch.engine.state import boxes, watch
from hullwatch.engine.state.layout import (
    NONE,
    STILL_OPEN,
    Question,
    Seat,
    State,
    parts_of,
    reason,
    version_of,
)
from hullwatch.engine.state.stored_layout import OPEN, RUN, RUN_START, SHIFT, SPARE, WITHDRAWAL_ROW
from hullwatch.engine.state.tallies import PLAIN_UNIT, SECONDS, VERSIONS, plain_sums_of
from hullwatch.engine.state.weighing import weight_of
from hullwatch.events import TOLERANCE
from hullwatch.times import SECOND

STALE_SECONDS = 3600  # the least mean age of a crowd that can be left behind
# Added to the crowd's variance: a small gap proves little, and less against few forecasts.
LEAST_VARIANCE, FEW_VARIANCE = 0.04, 0.1
DRIFT = 0.3  # taken from each forecast's gap, which counts for at most one standard deviation
# The gaps that make a run of 1. A large crowd has more chances of a false alarm, and one that is
# still arriving needs some nine voices, where one that has long been quiet needs two.
LEAST_BAR, BAR_PER_ROOT, BAR_WHILE_FRESH = 0.6, 0.125, 4.5
EARLY_RUN = 0.35  # the most that a run can reach against a crowd of under three
OPEN_RUN = 2.0  # a run's value when its shift opens, and its most, so that a shift does not flap
_SETTLED = reason("settled")


@hot
def observe(state: State, question: Question, seat: Seat, row: int) -> None:
    """Call with a forecast's new row, before the seat or the crowd has taken it in."""
    ts, sums = state.rows[row].ts, plain_sums_of(state, question)
    question.unsaved |= ts < question.first_forecast_at
    question.first_forecast_at = min(question.first_forecast_at, ts)
    stale = (ts // SECOND - STALE_SECONDS) * question.crowd >= sums[SECONDS]
    if stale and question.crowd and question.status == OPEN and state.control[0].kinds_on[SHIFT]:
        _add_to_runs(state, question, seat, row)


@hot
def _add_to_runs(state: State, question: Question, seat: Seat, row: int) -> None:
    sums, size = plain_sums_of(state, question), whole(question.crowd)
    earlier = _last_forecast(state, seat)
    heard_at = version_of(question, state.rows[earlier]) if earlier != NONE else 0
    # Someone who has spoken more recently than the crowd has, on average, brings no news of it.
    if heard_at * size > sums[VERSIONS] or not weight_of(state, question, row):
        return
    first = question.first_forecast_at // SECOND
    life = max(state.rows[row].ts // SECOND - first, 1)
    fresh = min(2 * (sums[SECONDS] / size - first) / life, 1.0)
    bar = LEAST_BAR + BAR_PER_ROOT * math.sqrt(size + (seat.standing == NONE))
    bar += BAR_WHILE_FRESH * fresh * fresh

    watch.begin(state, question)
    for part in range(parts_of(question)):
        _add_to_part(state, question, part, row, earlier, heard_at, bar)


@hot
def _add_to_part(
    state: State, question: Question, part: int, row: int, earlier: int, heard_at: int, bar: float
) -> None:
    """`earlier` is the forecaster's last forecast, or NONE, and `heard_at` its version."""
    runs = watch.vector(state, question, part, RUN)
    starts = watch.vector(state, question, part, RUN_START)
    alert, best = watch.alert(state, question, part, SHIFT), 1.0
    for j in range(len(runs)):
        column = 2 * part + j
        gap = _gap(state, question, column, state.numbers[row + column])
        if earlier != NONE:  # a change of mind says more
            gap += state.numbers[row + column] - state.numbers[earlier + column]
        step, run = (min(max(gap, -1.0), 1.0) - DRIFT) / bar, runs[j]
        if run and heard_at >= starts[j]:  # already counted, so they can only begin it again
            if step > run + TOLERANCE and not (alert.version and alert.outcome == j):
                run = 0.0
            else:
                step = min(step, 0.0)
        if not run:
            starts[j] = question.version
        run = min(run + step, EARLY_RUN) if question.crowd < 3 else run + step
        if step > TOLERANCE and run > best + TOLERANCE:
            state.scratch[0].shift_towards[part], best = 1 + j, run
        runs[j] = min(run, OPEN_RUN)
        if run < TOLERANCE:
            runs[j] = starts[j] = 0.0


@hot
def _gap(state: State, question: Question, j: int, probability: float) -> float:
    """In standard deviations of the crowd, less its two extremes, which may be trolls."""
    sums, size = plain_sums_of(state, question), whole(question.crowd)
    count, total, squares = size, sums[2 + 2 * j] * PLAIN_UNIT, sums[3 + 2 * j] * PLAIN_UNIT
    if size > 2:
        ranges = boxes.boxes_of(state, question)
        low, high = ranges[j], ranges[question.width + j]
        count, total, squares = size - 2, total - low - high, squares - low * low - high * high
    mean = total / count
    variance = max(squares / count - mean * mean, 0.0) + LEAST_VARIANCE + FEW_VARIANCE / size
    return float((probability - mean) / math.sqrt(variance))


@hot
def _last_forecast(state: State, seat: Seat) -> int:
    """Even if it has since been withdrawn or has expired; or NONE."""
    row, found = whole(seat.newest), NONE
    if seat.kept and state.rows[row].kind != WITHDRAWAL_ROW:
        return row
    for _ in range(seat.kept):
        row = whole(state.rows[row].next)
        if state.rows[row].kind != WITHDRAWAL_ROW and state.rows[row].place != SPARE:
            found = row
    return found


@hot
def opens_towards(state: State, question: Question, part: int) -> int:
    outcome = whole(state.scratch[0].shift_towards[part] - 1)
    if outcome != NONE:
        watch.vector(state, question, part, RUN)[outcome] = OPEN_RUN
    return outcome


@hot
def reason_to_close(state: State, question: Question, part: int, outcome: int) -> int:
    return STILL_OPEN if watch.vector(state, question, part, RUN)[outcome] else _SETTLED
