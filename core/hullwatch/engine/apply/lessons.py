"""Learn from a resolved question, and mark new forecasts with what has been learned.

A question's *lesson* is worked out from its pages alone: each forecaster's last word by the cutoff
that came without hindsight, and the blend stored with the question. So it is never stored. Before
anything that it rests on changes, it is worked out again and subtracted.
"""

import numpy as np

from hullwatch import pools
from hullwatch._native.arrays import Integers, Record, fill
from hullwatch._native.compiled import hot, inner, view, whole
from hullwatch.engine.state import crowd, seats
from hullwatch.engine.state.layout import NONE, OPEN, State
from hullwatch.events import MAX_OUTCOMES
from hullwatch.learning import consensus, evidence, skill, sums
from hullwatch.learning.consensus import BLEND, FEWEST
from hullwatch.learning.sums import CREDIT, PULLS
from hullwatch.pools import AVERAGE, POOLS, VOTE
from hullwatch.scoring import brier_of


@view
def _credit_of(state: State, forecaster: int) -> Integers:
    return state.credits[2 * CREDIT * forecaster : 2 * CREDIT * (forecaster + 1)]


@hot
def mark(state: State, question: Record, forecaster: int, standing: bool) -> int:
    """Mark a forecast or withdrawal, and bring an open question's blend up to date.

    This is the only way by which learning reaches a question's numbers.
    """
    control = state.control[0]
    if question.status == OPEN and question.edition != control.edition:
        _adopt_blend(state, question)
    size = question.crowd + (not standing)
    return skill.mark(_credit_of(state, forecaster), size, question.status != OPEN)


@inner
def _adopt_blend(state: State, question: Record) -> None:
    control = state.control[0]
    if control.fitted != control.edition:
        consensus.fit(state.totals, control.blend)
        control.fitted = control.edition
    for i in range(BLEND):
        question.unsaved |= question.blend[i] != control.blend[i]
        question.blend[i] = control.blend[i]
    question.edition = control.edition


@inner
def record(state: State, question: Record) -> None:
    """Keep a resolved question's part in the alerts' record up to date. It needs no pass."""
    watched = _alerted(question) or question.crowd >= state.control[0].alert_crowd
    if question.recorded and question.watched != watched:
        _record(state, question, np.float64(-1))
    if not question.recorded:
        question.watched = watched
        _record(state, question, np.float64(1))


@inner
def learn(state: State, question: Record) -> None:
    """Add a resolved question's lesson, unless that is done."""
    if not question.taught:
        question.taught = True
        _teach(state, question, np.float64(1))


@inner
def forget(state: State, question: Record) -> None:
    if question.recorded:
        _record(state, question, np.float64(-1))
    if question.taught:
        question.taught = False
        _teach(state, question, np.float64(-1))


@hot
def _alerted(question: Record) -> bool:
    first = question.first_alert_outcome
    return bool(first != NONE and question.first_alert_at <= crowd.cutoff(question))


@inner
def _record(state: State, question: Record, sign: float) -> None:
    question.recorded, state.control[0].unposted = sign > 0, True
    sums.add(state.totals, sums.WATCHED, sign * question.watched)
    if _alerted(question):
        right = question.first_alert_outcome == question.outcome
        evidence.add_alert(state.totals, right, question.first_alert_average, sign)


@inner
def _teach(state: State, question: Record, sign: float) -> None:
    width, outcome, cutoff = question.width, question.outcome, crowd.cutoff(question)
    control, totals, table = state.control[0], state.totals, seats.seats_of(state, question)
    pooled = state.scratch[MAX_OUTCOMES:][: (POOLS + 2) * width]  # then the consensus, and sharper
    pulls = state.scratch[MAX_OUTCOMES + len(pooled) :][: PULLS * width]
    tally = state.scratch[MAX_OUTCOMES + len(pooled) + len(pulls) :][: crowd.tally_words(width)]
    panel = tally[pools.tally_size(width) :]
    fill(tally, 0.0)
    size = 0
    for slot in range(len(table)):
        row = seats.lesson_row(state, table[slot], cutoff)
        size += crowd.count(state, question, row, tally, whole(1))

    if size < max(FEWEST, control.withhold_below):  # the sums would give a withheld crowd away
        return

    control.edition += 1
    control.unposted = True
    for pool in range(POOLS):
        pools.read_pool(tally, pool, pooled[pool * width :][:width])
    average, vote = pooled[AVERAGE * width :][:width], pooled[VOTE * width :][:width]
    consensus.read_pulls(panel, size, pools.total_weight(tally), average, pulls)
    consensus.pool(question.blend, pulls, average, pooled[POOLS * width :])
    consensus.add_lesson(totals, question.blend, pulls, average, outcome, sign)
    evidence.add_regime(totals, average, vote, outcome, sign)
    sums.add(totals, sums.QUESTIONS, sign)
    for pool in range(POOLS + 1):
        sums.add(
            totals, sums.BRIERS + pool, sign * brier_of(pooled[pool * width :][:width], outcome)
        )

    sharper = pooled[(POOLS + 1) * width :]
    skill.sharpen(average, sharper)
    for slot in range(len(table)):
        row = seats.lesson_row(state, table[slot], cutoff)
        if crowd.weight_of(state, question, row):
            forecaster, forecast = table[slot].forecaster, state.numbers[row : row + width]
            credit = _credit_of(state, forecaster)
            skill.add_credit(credit, forecast, average, sharper, outcome, sign)
            state.forecasters[forecaster].unposted = True
