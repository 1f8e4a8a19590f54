"""Pool a crowd of numeric forecasts.

Every figure that the pools need is the first value at which some running sum reaches a target, as
all the crowd's values go by in rising order. So one *sweep* finds them all.
"""

import math
from typing import NamedTuple

from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.compiled import codes, hot, inner, kernel, whole
from hullwatch.numeric.levels import COUNT, LEVELS, MASSES
from hullwatch.numeric.sorting import heapsort

AVERAGE, MEDIAN, CONSENSUS, LOW, HIGH = codes(0, 5)
POOLED = 5 * COUNT
LEAD = whole(0)  # in a blend

TIE = 1e-9


class Members(NamedTuple):
    """A crowd. Each member's 23 inward values begin at `numbers[start]`."""

    numbers: Floats
    starts: Integers
    weights: Floats
    skills: Floats


@kernel
def workspace_size(members: int) -> int:
    """In floats, for any function of this package and for a lesson."""
    return 4096 + 5 * COUNT * members


@inner
def pool(members: Members, blend: Floats, workspace: Floats, out: Floats) -> None:
    """Write POOLED inward values, of one member or more."""
    parts(members, workspace, out)
    share = (1 + math.tanh(blend[LEAD])) / 2
    for k in range(COUNT):
        middle, fenced = workspace[k], workspace[COUNT + k]
        out[CONSENSUS * COUNT + k] = middle + share * (fenced - middle)


@inner
def parts(members: Members, workspace: Floats, out: Floats) -> None:
    """Begin the workspace with the median by skill and the fenced mixture."""
    n = len(members.starts)
    entries = workspace[1024 : 1024 + 2 * COUNT * n]
    for i in range(n):
        for k in range(COUNT):
            entries[2 * (i * COUNT + k)] = members.numbers[members.starts[i] + k]
            entries[2 * (i * COUNT + k) + 1] = 32 * i + k
    heapsort(entries, whole(2), whole(2))
    _sweep(members, entries, False, workspace[2 * COUNT :], out[:COUNT], out[COUNT : 2 * COUNT])
    fenced = workspace[COUNT : 2 * COUNT]
    _sweep(members, entries, True, workspace[2 * COUNT :], fenced, workspace[:COUNT])
    column = entries[:n]
    for k in range(COUNT):
        for i in range(n):
            column[i] = members.numbers[members.starts[i] + k]
        heapsort(column, whole(1), whole(1))
        out[LOW * COUNT + k], out[HIGH * COUNT + k] = column[0], column[n - 1]
        fenced[k] = min(max(fenced[k], column[n // 5]), column[n - 1 - n // 5])


@hot
def _sweep(
    members: Members, entries: Floats, skilled: bool, sums: Floats, mixture: Floats, median: Floats
) -> None:
    total, running, reached = 0.0, 0.0, 0
    for i in range(len(members.starts)):
        total += members.weights[i] * (members.skills[i] if skilled else 1.0)
    for k in range(COUNT):
        sums[k] = median[k] = 0.0
    for e in range(0, len(entries), 2):
        i, k = int(entries[e + 1]) >> 5, int(entries[e + 1]) & 31
        share = members.weights[i] * (members.skills[i] if skilled else 1.0) / total
        running += share * MASSES[k]
        while reached < COUNT and running >= LEVELS[reached] - TIE:
            mixture[reached] = entries[e]
            reached += 1
        before = sums[k]
        sums[k] += share
        for half in 0.5 - TIE, 0.5 + TIE:
            if before < half <= sums[k]:
                median[k] += entries[e] / 2
