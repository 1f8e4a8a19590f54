"""Find every order statistic that the pools need, in one pass over a crowd's sorted values.

Each is the first value at which some running sum reaches a target. There are SUMS of those: at each
level the members' weight, their weight times skill and their count, and over all levels the mass
of the mixture by weight, and by weight times skill.

An *entry* is a pair of floats: a value, and 32 × its member's number + its level's. A member has
three *amounts*, one for each sum at a level. They are negative for a member who has left.
"""

import math

import numpy as np

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import codes, hot, inner, wide
from hullwatch.events import TOLERANCE
from hullwatch.numeric.levels import COUNT, LEVELS, MASSES

AMOUNTS = 3
WEIGHT, SKILLED, HEADS = codes(0, AMOUNTS)
MIXTURE = COUNT  # in place of a level
SUMS = AMOUNTS * (COUNT + 1)  # the last, a mixture by heads, is not used
LEAST, LOW_FENCE, HIGH_FENCE, GREATEST = codes(0, 4)  # the targets by heads

# A sweep's state has each running sum, its next target, and that target's place in a table. There
# a sum's targets rise to an infinite one, and each is overwritten with the value that reaches it.
_NEXT, _PLACE, _TABLE = SUMS, 2 * SUMS, 3 * SUMS
_ROW = 5
STATE = _TABLE + _ROW * AMOUNTS * COUNT + AMOUNTS * (COUNT + 1)


@hot
def entry_tag(member: int, level: int) -> float:
    return float(32 * member + level)


@hot
def _row(level: int, amount: int) -> int:
    return _TABLE + _ROW * AMOUNTS * level + amount * (_ROW if level < MIXTURE else COUNT + 1)


@hot
def found(state: Floats, level: int, amount: int, target: int) -> float:
    return float(state[_row(level, amount) + target])


@hot
def median(state: Floats, level: int, amount: int) -> float:
    """Where the running weight is exactly half, it is midway to the next value."""
    row = _row(level, amount)
    return float(state[row] + state[row + 1]) / 2


@inner
def begin(state: Floats, totals: Floats) -> None:
    """Set the targets, from the sum of each amount over the crowd."""
    heads = totals[HEADS]
    dropped = (heads + 5) // 10  # a tenth, rounded
    for k in range(COUNT):
        for amount in WEIGHT, SKILLED:
            row, total = _row(k, amount), totals[amount]
            state[row], state[row + 1] = total * (0.5 - TOLERANCE), total * (0.5 + TOLERANCE)
            state[row + 2] = math.inf
            state[_row(MIXTURE, amount) + k] = total * (LEVELS[k] - TOLERANCE)
        row = _row(k, HEADS)
        state[row + LEAST], state[row + LOW_FENCE] = 1, 1 + dropped
        state[row + HIGH_FENCE], state[row + GREATEST] = heads - dropped, heads
        state[row + GREATEST + 1] = math.inf
    state[_row(MIXTURE, WEIGHT) + COUNT] = state[_row(MIXTURE, SKILLED) + COUNT] = math.inf
    state[_row(MIXTURE, HEADS)] = math.inf
    for k in range(COUNT + 1):
        for amount in range(AMOUNTS):
            index, row = AMOUNTS * k + amount, _row(k, amount)
            state[index], state[_NEXT + index], state[_PLACE + index] = 0, state[row], row


@hot
def _record(state: Floats, index: int, running: float, value: float) -> None:
    while running >= state[_NEXT + index]:
        place = int(state[_PLACE + index]) & 1023  # the mask shows the compiler that it is not < 0
        state[place] = value
        state[_NEXT + index], state[_PLACE + index] = state[place + 1], place + 1


@inner
def advance(state: Floats, entries: Floats, amounts: Floats) -> None:
    """Pass sorted entries. Among equal values, those of members who left must come first."""
    last = AMOUNTS * MIXTURE
    mass, skilled_mass = state[last + WEIGHT], state[last + SKILLED]
    for e in range(len(entries) // 2):
        value, tag = entries[2 * e], int(entries[2 * e + 1]) & 0xFFFFFFFF
        member, k = AMOUNTS * (tag >> 5), tag & 31
        mass += amounts[member + WEIGHT] * MASSES[k]
        skilled_mass += amounts[member + SKILLED] * MASSES[k]
        for amount in range(AMOUNTS):
            index = AMOUNTS * k + amount
            state[index] += amounts[member + amount]
            _record(state, index, state[index], value)
        _record(state, last + WEIGHT, mass, value)
        _record(state, last + SKILLED, skilled_mass, value)
    state[last + WEIGHT], state[last + SKILLED] = mass, skilled_mass


@hot
def count(sums: Floats, tag: float, amounts: Floats) -> None:
    """Add one entry to the SUMS of some stretch of values."""
    whole_tag = int(tag) & 0xFFFFFFFF
    member, k = AMOUNTS * (whole_tag >> 5), whole_tag & 31
    for amount in range(AMOUNTS):
        sums[AMOUNTS * k + amount] += amounts[member + amount]
    for amount in WEIGHT, SKILLED:
        sums[AMOUNTS * MIXTURE + amount] += amounts[member + amount] * MASSES[k]


@wide
def skip(state: Floats, sums: Floats) -> bool:
    """Pass a whole stretch by its sums, unless a target is reached within it."""
    reached = np.int64(0)
    for index in range(SUMS):
        reached += state[index] + sums[index] >= state[_NEXT + index]
    if reached:
        return False
    for index in range(SUMS):
        state[index] += sums[index]
    return True


@inner
def advance_by_sums(state: Floats, sums: Floats, value: float) -> None:
    """Pass a stretch whose entries all have the same value."""
    for index in range(SUMS):
        state[index] += sums[index]
        _record(state, index, state[index], value)
