"""Read one question's standing forecasts or days out as records. Nothing is changed."""

import numpy as np

from hullwatch._native.compiled import uncompiled
from hullwatch._native.printing import DECIMALS
from hullwatch.engine.apply.context import Context
from hullwatch.engine.publish import days, snapshots
from hullwatch.engine.state import layout, stored_layout
from hullwatch.learning.skill import MARK_BITS
from hullwatch.records import Day, StandingForecast
from hullwatch.times import NEVER, NO_TIME, as_datetime


def standing(context: Context, number: int) -> list[StandingForecast]:
    state = context.memory.state
    outcomes = context.questions.descriptions[number].outcomes
    rows = context.memory.seats_of(number)["standing"]
    rows = rows[rows >= 0]
    rows = rows[np.lexsort((state.rows["stamp"][rows], state.rows["ts"][rows]))]
    question = context.memory.questions[number]
    size = uncompiled(layout.estimate_words)(question)
    estimates = state.numbers[rows[:, None] + np.arange(size)]
    if question.numeric:
        inward = estimates[:, question.width :]
        estimates = days.significant(np.exp(inward) if question.log else inward)
    else:
        estimates = estimates.round(DECIMALS)
    weighed = state.rows["size"][rows] >= stored_layout.HEADER + size + 2
    weights = np.where(weighed, state.numbers[rows + size * weighed], 1.0)
    columns = state.rows["forecaster"][rows], estimates, weights, state.rows["ts"][rows]
    return [
        StandingForecast(
            context.forecasters.ids[forecaster],
            dict(zip(outcomes, numbers, strict=False)),
            weight,
            as_datetime(ts),
            None if outcomes else numbers,
        )
        for forecaster, numbers, weight, ts in zip(*(c.tolist() for c in columns), strict=True)
    ]


def history(context: Context, number: int) -> list[Day]:
    memory = context.memory
    question = memory.questions[number]
    if question.day == NO_TIME:
        return []
    state, size = memory.state, uncompiled(stored_layout.day_words)(question.width)
    size = stored_layout.NUMERIC_DAY_WORDS if question.numeric else size
    places = np.arange(max(question.days - stored_layout.MAX_DAYS, 0), question.days)
    rows = state.cells[question.days_at + places % stored_layout.MAX_DAYS]
    numbers = np.vstack([state.numbers[rows[:, None] + np.arange(size)], np.empty(size)])
    dates = [*state.rows["ts"][rows].tolist(), question.day]
    versions = [*(state.rows["stamp"][rows] >> MARK_BITS).tolist(), question.version]
    memory.run(snapshots.of_each, 1, np.array([number]), layout.AGGREGATE)
    memory.control.snapshots = memory.control.figures = 0
    days.as_day(memory.figures, question.width, question.numeric, numbers[-1])
    fewest_shown = NEVER if question.embargoed else context.renderer.fewest_shown
    return days.as_records(dates, versions, numbers, fewest_shown, numeric=question.numeric)
