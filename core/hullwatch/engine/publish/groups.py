"""The figures that the rules `publish_groups` and `pools` add to an aggregate.

They are a *section* for the whole crowd, and then one for each group. A section has the size,
whether it is shown, the pools that a `records.Group` always has, and those that `pools` names.
Each pool has a number for each outcome or level, and NaN first if it has no answer.
"""

import math

from hullwatch import pools
from hullwatch._native.arrays import Floats, copy, fill
from hullwatch._native.compiled import codes, hot, inner, view, whole
from hullwatch.engine.publish import figures, quantiles
from hullwatch.engine.state import members, tallies
from hullwatch.engine.state.layout import NONE, Question, State
from hullwatch.engine.state.members import EVERYONE
from hullwatch.numeric import levels
from hullwatch.numeric import pools as numeric_pools
from hullwatch.numeric.levels import COUNT
from hullwatch.numeric.pools import extra_pool
from hullwatch.rules import POOLS

SIZE, SHOWN = codes(0, 2)
_SCALARS = 2
# A numeric question has its MEDIAN in place of the vote.
AVERAGE, CONSENSUS, VOTE, BORDA, NAMED = codes(0, 5)
MEDIAN = VOTE
_MEDIAN_POOL = POOLS.index("median")
# A copy for `own_pools` begins with these, and has a stamp, a weight and an estimate a member.
COPY_HEADER = 4
TARGET, MEMBERS, LENGTH, NUMERIC = codes(0, COPY_HEADER)


@hot
def length_of(width: int, numeric: bool) -> int:
    return COUNT if numeric else width


@hot
def section_size(length: int, named: int) -> int:
    return _SCALARS + (NAMED + named) * length


@view
def vector(section: Floats, length: int, which: int) -> Floats:
    return section[_SCALARS + which * length :][:length]


@inner
def measure(state: State, question: Question, measured: Floats, at: int) -> int:
    """Write them at this place among the snapshots' figures, and return how many they are.

    `measured` has the question's own figures.
    """
    control = state.control[0]
    size = section_size(length_of(question.width, question.numeric), control.pools)
    sections = state.figures[at:][: size * (1 + control.groups)]
    fill(sections, 0.0)
    _choose_shown(state, question, sections, size)
    for group in range(EVERYONE, control.groups):
        section = sections[size * (1 + group) :][:size]
        if section[SHOWN]:
            _usual_pools(state, question, group, measured, section)
            _named_pools(state, question, group, at + size * (1 + group))
    return len(sections)


@inner
def _choose_shown(state: State, question: Question, sections: Floats, size: int) -> None:
    """Taking the shown groups from the whole must not reveal a crowd too small to be shown."""
    control = state.control[0]
    rest, smallest = whole(question.crowd), NONE
    for group in range(EVERYONE, control.groups):
        section, crowd = sections[size * (1 + group) :], tallies.size_of(state, question, group)
        section[SIZE] = crowd
        section[SHOWN] = crowd >= max(control.withhold_below, 1) and not question.embargoed
        if section[SHOWN] and group != EVERYONE:
            rest -= crowd
            if smallest == NONE or crowd < tallies.size_of(state, question, smallest):
                smallest = group
    if smallest != NONE and 0 < rest < control.withhold_below:
        sections[size * (1 + smallest) + SHOWN] = False


@inner
def _usual_pools(
    state: State, question: Question, group: int, measured: Floats, section: Floats
) -> None:
    if question.numeric:
        pooled = state.scratch[0].final_day[:]
        if group == EVERYONE:
            pooled = measured[quantiles.POOLS :]
        else:
            quantiles.pool(state, question, group, pooled)
        for ours, theirs in (
            (AVERAGE, numeric_pools.AVERAGE),
            (CONSENSUS, numeric_pools.CONSENSUS),
            (MEDIAN, numeric_pools.MEDIAN),
        ):
            copy(pooled[theirs * COUNT :][:COUNT], vector(section, COUNT, ours))
        return
    tally, width = tallies.tally_of(state, question, group), question.width
    for ours, theirs in (AVERAGE, pools.AVERAGE), (VOTE, pools.VOTE), (BORDA, pools.BORDA):
        pools.read_pool(tally, theirs, vector(section, width, ours))
    average, consensus = vector(section, width, AVERAGE), vector(section, width, CONSENSUS)
    figures.read_consensus(state, question, group, average, consensus)


@inner
def _named_pools(state: State, question: Question, group: int, at: int) -> None:
    control, length = state.control[0], length_of(question.width, question.numeric)
    section, size = state.figures[at:], NONE
    for i in range(control.pools):
        pooled, kind = vector(section, length, NAMED + i), control.pool_kinds[i]
        if question.numeric and kind == _MEDIAN_POOL:  # which it has anyway, with no pass
            copy(vector(section, length, MEDIAN), pooled)
            continue
        if size == NONE:
            size = members.list_standing(state, question, group)
        if kind == NONE:
            pooled[0] = math.nan  # until `own_pools` answers
            continue
        listed, workspace = (
            members.listed(state, question, size),
            members.workspace(state, question),
        )
        extra_pool(kind, listed, length, question.numeric, question.log, workspace, pooled)
        for j in range(length):
            pooled[j] = levels.outward(pooled[j], question.log)
    if control.own_pools:
        _copy_crowd(state, question, size, at + _SCALARS + NAMED * length)


@inner
def _copy_crowd(state: State, question: Question, size: int, target: int) -> None:
    control, length = state.control[0], length_of(question.width, question.numeric)
    out, listed = state.crowds[control.crowd_words :], members.listed(state, question, size)
    out[TARGET], out[MEMBERS], out[LENGTH], out[NUMERIC] = target, size, length, question.numeric
    rows = members.rows(state, question, size)
    for i in range(size):
        member = out[COPY_HEADER + i * (2 + length) :]
        member[0], member[1] = state.rows[rows[i]].stamp, listed.weights[i]
        for j in range(length):
            member[2 + j] = levels.outward(state.numbers[listed.starts[i] + j], question.log)
    control.crowd_words += COPY_HEADER + size * (2 + length)
