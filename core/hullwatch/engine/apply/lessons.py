"""Learn from a resolved question, and mark new forecasts with what has been learned.

A question's *lesson* is worked out from its pages alone: each forecaster's last word by the cutoff
that came without hindsight, and the blend stored with the question. So it is never stored. Before
anything that it rests on changes, it is worked out again and subtracted.
"""

import math

from hullwatch import pools
from hullwatch._native.arrays import Floats, Integers, copy, fill
from hullwatch._native.compiled import codes, hot, inner, view, whole
from hullwatch.engine.state import archive, axis, expiry, members, seats, tallies, watch
from hullwatch.engine.state.layout import (
    NONE,
    RETIRED,
    SUM_SETS,
    TOUCHED_FLAGS,
    Question,
    Seat,
    State,
    cutoff_of,
    parts_of,
    track_of,
)
from hullwatch.engine.state.stored_layout import KINDS, OPEN
from hullwatch.engine.state.weighing import weight_of
from hullwatch.events import TOLERANCE
from hullwatch.learning import consensus, evidence, health, numeric, skill, sums
from hullwatch.learning.consensus import BLEND, FEWEST
from hullwatch.learning.sums import CREDIT
from hullwatch.pools import AVERAGE, POOLS, VOTE
from hullwatch.scoring import brier_of

# How a lesson goes into each of the SUM_SETS.
Signs = tuple[int, int, int]
_OUT, _KEEP, _IN = codes(-1, 2)
_LEARN: Signs = _IN, _IN, _KEEP
_FORGET: Signs = _OUT, _OUT, _KEEP
_SET_ASIDE: Signs = _KEEP, _OUT, _KEEP
_RETIRE: Signs = _KEEP, _KEEP, _IN
_UNSCORED_FLAG = TOUCHED_FLAGS.index("unscored")


@view
def _credit_of(state: State, forecaster: int) -> Integers:
    return state.credits[len(SUM_SETS) * CREDIT * forecaster :][: len(SUM_SETS) * CREDIT]


@hot
def mark(state: State, question: Question, forecaster: int, standing: bool) -> int:
    """Mark a forecast or withdrawal, and bring an open question's blend up to date.

    This is the only way by which learning reaches a question's numbers.
    """
    control = state.control[0]
    if question.status == OPEN and question.edition != control.edition:
        _adopt_blend(state, question)
    size = question.crowd + (not standing)
    credit, hindsight = _credit_of(state, forecaster), question.status != OPEN
    if question.numeric:
        log_skill = numeric.log_skill(credit[sums.NUMERIC_CREDIT :])
        return skill.numeric_mark(log_skill, credit, size, hindsight)
    return skill.mark(credit, state.totals, size, hindsight)


@inner
def _adopt_blend(state: State, question: Question) -> None:
    control = state.control[0]
    if control.fitted != control.edition:
        consensus.fit(state.totals, control.blends[:BLEND])
        numeric.fit(state.totals[sums.NUMERIC_TOTALS :], control.blends[BLEND:])
        control.fitted = control.edition
    blend = control.blends[BLEND * question.numeric :]
    for i in range(BLEND):
        question.unsaved |= question.blend[i] != blend[i]
        question.blend[i] = blend[i]
    question.edition = control.edition


@inner
def flag_unscored(state: State, question: Question) -> None:
    question.unscored = state.touched[_UNSCORED_FLAG, question.number] = True


@inner
def record(state: State, question: Question) -> None:
    """Put a resolved question in the track records, unless that is done. It needs no pass."""
    if not question.recorded and not question.embargoed:
        question.recorded = True
        flag_unscored(state, question)
        _count_alerts(state, question, _LEARN)


@inner
def unrecord(state: State, question: Question) -> None:
    """Call before a change to the question's outcome, its cutoff or its first alerts."""
    if question.recorded:
        question.recorded = False
        flag_unscored(state, question)
        _count_alerts(state, question, _FORGET)


@inner
def learn(state: State, question: Question) -> None:
    """Add a resolved question's lesson, unless that is done, or would give an embargo away."""
    if not question.taught and not question.embargoed:
        if not question.period and not question.numeric:
            question.period, question.unsaved = 1 + health.period_of(state.totals), True
            for which in SUM_SETS:  # so that it is stored, as no row could give it back
                sums.add(state.totals, which * sums.TOTALS + sums.RESOLUTIONS, 1.0)
            state.control[0].unsaved = state.control[0].unposted = True
        question.taught = True
        _teach(state, question, _LEARN)


@inner
def forget(state: State, question: Question) -> None:
    """Call before a change to the question's outcome, or to the rows that its lesson rests on."""
    if question.taught:
        question.taught = False
        _teach(state, question, _FORGET)


@inner
def set_aside(state: State, question: Question) -> None:
    """The same, but the known sums keep the lesson until `Exchange.start_over`."""
    if question.taught:
        question.taught = False
        _teach(state, question, _SET_ASIDE)


@inner
def retire(state: State, question: Question) -> None:
    """Keep a resolved question's lesson for good, since its rows are about to go."""
    record(state, question)
    learn(state, question)
    _count_alerts(state, question, _RETIRE)
    _teach(state, question, _RETIRE)
    question.taught = question.recorded = False
    state.control[0].unsaved = True


@hot
def _row_of(state: State, question: Question, seat: Seat) -> int:
    row = archive.lesson_row(state, question, seat, cutoff_of(question))
    return expiry.unless_expired(state, question, row)


@inner
def _add_to(sets: Integers, lesson: Integers, signs: Signs) -> None:
    """Leaves the lesson zeroed, for the next."""
    for which in range(len(signs)):
        if signs[which]:
            for i in range(len(lesson)):
                sets[which * len(lesson) + i] += signs[which] * lesson[i]
    for i in range(len(lesson)):
        lesson[i] = 0


@inner
def _add_credit_to(sets: Integers, credit: Integers, signs: Signs) -> None:
    for which in range(len(signs)):
        if signs[which]:
            sums.merge(sets[which * CREDIT :][:CREDIT], credit, signs[which])
    for i in range(CREDIT):
        credit[i] = 0


@inner
def _holder(state: State, question: Question, vote: Floats, weight: float) -> int:
    """Without whom the vote's favourite would lie beyond the crowd's range; or NONE."""
    favourite, table = pools.sole_favourite(vote), seats.seats_of(state, question)
    top, second, top_row = -1.0, -1.0, NONE
    for slot in range(len(table) if favourite != NONE else 0):
        row = _row_of(state, question, table[slot])
        if weight_of(state, question, row):
            second = max(second, min(top, state.numbers[row + favourite]))
            if state.numbers[row + favourite] > top:
                top, top_row = state.numbers[row + favourite], row
    margin, share = state.control[0].margin, weight_of(state, question, top_row) / weight
    if top_row == NONE or top - second <= TOLERANCE or share >= 1 or top < vote[favourite] - margin:
        return NONE
    backs = pools.sole_favourite(state.numbers[top_row : top_row + len(vote)]) == favourite
    gap = (vote[favourite] - share * backs) / (1 - share) - second
    least_distance = gap * math.sqrt(len(vote) / (2 * len(vote) - 2))
    return whole(state.rows[top_row].forecaster) if least_distance > margin + TOLERANCE else NONE


@inner
def _count_alerts(state: State, question: Question, signs: Signs) -> None:
    lesson = state.scratch[0].lesson_totals[:]
    for part in range(parts_of(question)):
        for kind in range(KINDS):
            alert = watch.alert(state, question, part, kind)
            if alert.had_first and alert.first_at <= cutoff_of(question):
                right = alert.first_outcome == axis.outcome_of(state, question, part)
                evidence.add_alert(lesson, track_of(question, kind), right, alert.first_average)
    _add_to(state.totals, lesson, signs)
    state.control[0].unposted = True


@inner
def _teach(state: State, question: Question, signs: Signs) -> None:
    if question.numeric:
        _teach_numeric(state, question, signs)
    else:
        _teach_categorical(state, question, signs)


@hot
def _fewest(state: State) -> int:
    """The sums would give a withheld crowd away."""
    return max(FEWEST, state.control[0].withhold_below)


@inner
def _credit(state: State, forecaster: int, signs: Signs) -> None:
    """Add the scratch credit to a forecaster's."""
    _add_credit_to(_credit_of(state, forecaster), state.scratch[0].lesson_credit[:], signs)
    state.forecasters[forecaster].unposted = True
    state.forecasters[forecaster].unsaved |= signs[RETIRED] != 0


@inner
def _teach_numeric(state: State, question: Question, signs: Signs) -> None:
    control, scratch, table = state.control[0], state.scratch[0], seats.seats_of(state, question)
    size = whole(0)
    for slot in range(len(table)):
        size = members.add(state, question, _row_of(state, question, table[slot]), size)
    if size < _fewest(state):
        return
    totals, credit = scratch.lesson_totals[:], scratch.lesson_credit[:]
    credits = members.credits(state, question)
    if not numeric.lesson(
        members.listed(state, question, size),
        question.blend[:],
        axis.value_of(state, question),
        members.workspace(state, question),
        totals[sums.NUMERIC_TOTALS :],
        credits,
    ):
        return
    control.edition += 1
    control.unposted = True
    _add_to(state.totals, totals, signs)
    rows = members.rows(state, question, size)
    for i in range(size):
        sums.add(credit, sums.ANSWERED, 1.0)
        sums.add(credit, sums.NUMERIC_ANSWERED, 1.0)
        copy(credits[i * numeric.CREDIT :][: numeric.CREDIT], credit[sums.NUMERIC_CREDIT :])
        _credit(state, whole(state.rows[rows[i]].forecaster), signs)


@inner
def _teach_categorical(state: State, question: Question, signs: Signs) -> None:
    width, outcome = question.width, whole(question.outcome)
    control, scratch, table = state.control[0], state.scratch[0], seats.seats_of(state, question)
    tally = scratch.lesson_tally[: tallies.tally_words(question)]
    fill(tally, 0.0)
    size = 0
    for slot in range(len(table)):
        row = _row_of(state, question, table[slot])
        own_weight = weight_of(state, question, row)
        if own_weight:
            tallies.count(state, question, row, tally, own_weight)
            size += 1
    if size < _fewest(state):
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
    base, weight = scratch.base[:width], pools.total_weight(tally)
    consensus.read_pulls(
        panel, size, consensus.read_base(panel, weight, average, base), base, pulls
    )
    consensus.pool(question.blend, pulls, base, pooled[POOLS * width :])
    consensus.add_lesson(totals, question.blend, pulls, base, outcome)
    evidence.add_regime(totals, average, vote, outcome)
    sums.add(totals, sums.QUESTIONS, 1.0)
    for pool in range(POOLS + 1):
        sums.add(totals, sums.BRIERS + pool, brier_of(pooled[pool * width :][:width], outcome))
    _add_to(state.totals, totals, signs)

    sharper, credit = pooled[(POOLS + 1) * width :], scratch.lesson_credit[:]
    skill.sharpen(average, sharper)
    holder = _holder(state, question, vote, weight) if size > control.alert_crowd else NONE
    for slot in range(len(table)):
        row = _row_of(state, question, table[slot])
        own_weight = weight_of(state, question, row)
        if own_weight:
            forecaster, forecast = table[slot].forecaster, state.numbers[row : row + width]
            skill.add_credit(credit, forecast, average, sharper, outcome)
            degraded = skill.is_degraded(state.rows[row].stamp)
            health.add_answer(credit, forecast, average, own_weight / weight, outcome, degraded)
            credit[sums.HELD], credit[sums.PERIOD] = forecaster == holder, question.period - 1
            _credit(state, whole(forecaster), signs)
