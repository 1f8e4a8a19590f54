"""Learn from a resolved question, and mark new forecasts with what has been learned.

A question's *lesson* is worked out from its pages alone: each forecaster's last word by the cutoff
that came without hindsight, and the blend stored with the question. So it is never stored. Before
anything that it rests on changes, it is worked out again and subtracted.
"""

from hullwatch import pools
from hullwatch._native.arrays import Integers, fill
from hullwatch._native.compiled import hot, inner, view, whole
from hullwatch.engine.state import crowd, seats
from hullwatch.engine.state.layout import KINDS, KNOWN, NONE, OPEN, OWN, Question, State
from hullwatch.learning import consensus, evidence, skill, sums
from hullwatch.learning.consensus import BLEND, FEWEST
from hullwatch.learning.sums import CREDIT
from hullwatch.pools import AVERAGE, POOLS, VOTE
from hullwatch.scoring import brier_of


@view
def _credit_of(state: State, forecaster: int) -> Integers:
    return state.credits[2 * CREDIT * forecaster : 2 * CREDIT * (forecaster + 1)]


@hot
def mark(state: State, question: Question, forecaster: int, standing: bool) -> int:
    """Mark a forecast or withdrawal, and bring an open question's blend up to date.

    This is the only way by which learning reaches a question's numbers.
    """
    control = state.control[0]
    if question.status == OPEN and question.edition != control.edition:
        _adopt_blend(state, question)
    size = question.crowd + (not standing)
    return skill.mark(_credit_of(state, forecaster), size, question.status != OPEN)


@inner
def _adopt_blend(state: State, question: Question) -> None:
    control = state.control[0]
    if control.fitted != control.edition:
        consensus.fit(state.totals, control.blend)
        control.fitted = control.edition
    for i in range(BLEND):
        question.unsaved |= question.blend[i] != control.blend[i]
        question.blend[i] = control.blend[i]
    question.edition = control.edition


@inner
def record(state: State, question: Question) -> None:
    """Keep a resolved question's part in the track records up to date. It needs no pass."""
    watched, enough = 0, question.crowd >= state.control[0].alert_crowd
    for kind in range(KINDS):
        watched |= (enough or _alerted(question, kind)) << kind
    if question.watched != watched:
        unrecord(state, question)
    if not question.recorded:
        question.recorded, question.watched = True, watched
        _count_alerts(state, question, whole(1))


@inner
def unrecord(state: State, question: Question) -> None:
    """Call before a change to the question's outcome, its cutoff or its first alerts."""
    if question.recorded:
        question.recorded = False
        _count_alerts(state, question, whole(-1))


@inner
def learn(state: State, question: Question) -> None:
    """Add a resolved question's lesson, unless that is done."""
    if not question.taught:
        question.taught = True
        _teach(state, question, whole(1), whole(1))


@inner
def forget(state: State, question: Question) -> None:
    """Call before a change to the question's outcome, or to the rows that its lesson rests on."""
    if question.taught:
        question.taught = False
        _teach(state, question, whole(-1), whole(-1))


@inner
def set_aside(state: State, question: Question) -> None:
    """The same, but the known sums keep the lesson until `Exchange.start_over`."""
    if question.taught:
        question.taught = False
        _teach(state, question, whole(-1), whole(0))


@hot
def _alerted(question: Question, kind: int) -> bool:
    alert = question.alerts[kind]
    return alert.first_outcome != NONE and alert.first_at <= crowd.cutoff(question)


@inner
def _add_to(both: Integers, lesson: Integers, own_sign: int, known_sign: int) -> None:
    """Add a lesson to the known sums and the engine's own, and leave it zeroed for the next."""
    for i in range(len(lesson)):
        both[KNOWN * len(lesson) + i] += known_sign * lesson[i]
        both[OWN * len(lesson) + i] += own_sign * lesson[i]
        lesson[i] = 0


@inner
def _count_alerts(state: State, question: Question, sign: int) -> None:
    lesson = state.scratch[0].lesson_totals[:]
    for kind in range(KINDS):
        sums.add(lesson, sums.WATCHED + kind * sums.RECORD, float(question.watched >> kind & 1))
        if _alerted(question, kind):
            alert = question.alerts[kind]
            right = alert.first_outcome == question.outcome
            evidence.add_alert(lesson, kind, right, alert.first_average)
    _add_to(state.totals, lesson, sign, sign)
    state.control[0].unposted = True


@inner
def _teach(state: State, question: Question, own_sign: int, known_sign: int) -> None:
    width, outcome, cutoff = question.width, question.outcome, crowd.cutoff(question)
    control, scratch, table = state.control[0], state.scratch[0], seats.seats_of(state, question)
    tally = scratch.lesson_tally[: crowd.tally_words(width)]
    fill(tally, 0.0)
    size = 0
    for slot in range(len(table)):
        row = seats.lesson_row(state, table[slot], cutoff)
        size += crowd.count(state, question, row, tally, whole(1))

    if size < max(FEWEST, control.withhold_below):  # the sums would give a withheld crowd away
        return

    control.edition += 1
    control.unposted = True
    pooled = scratch.lesson_pools[:]  # the pools, then the consensus, then a sharper average
    for pool in range(POOLS):
        pools.read_pool(tally, pool, pooled[pool * width :][:width])
    average, vote = pooled[AVERAGE * width :][:width], pooled[VOTE * width :][:width]
    panel, pulls, totals = (
        tally[pools.tally_size(width) :],
        scratch.pulls[:],
        scratch.lesson_totals[:],
    )
    consensus.read_pulls(panel, size, pools.total_weight(tally), average, pulls)
    consensus.pool(question.blend, pulls, average, pooled[POOLS * width :])
    consensus.add_lesson(totals, question.blend, pulls, average, outcome)
    evidence.add_regime(totals, average, vote, outcome)
    sums.add(totals, sums.QUESTIONS, 1.0)
    for pool in range(POOLS + 1):
        sums.add(totals, sums.BRIERS + pool, brier_of(pooled[pool * width :][:width], outcome))
    _add_to(state.totals, totals, own_sign, known_sign)

    sharper, credit = pooled[(POOLS + 1) * width :], scratch.lesson_credit[:]
    skill.sharpen(average, sharper)
    for slot in range(len(table)):
        row = seats.lesson_row(state, table[slot], cutoff)
        if crowd.weight_of(state, question, row):
            forecaster, forecast = table[slot].forecaster, state.numbers[row : row + width]
            skill.add_credit(credit, forecast, average, sharper, outcome)
            _add_to(_credit_of(state, forecaster), credit, own_sign, known_sign)
            state.forecasters[forecaster].unposted = True
