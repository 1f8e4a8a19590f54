"""Pool a crowd of numeric forecasts.

The consensus lies between two *parts*, both by weight times skill: the median, and the mixture
kept within fences. A mixture is right to be wide where a crowd shares its errors, as a panel of
models or experts does. The errors of a very large crowd may cancel, and then the median is better.
So small and large crowds start from opposite ends, and each kind learns its own share.
"""

import math
from typing import NamedTuple

from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.compiled import codes, hot, inner, kernel
from hullwatch._native.sorting import sort_pairs, spare_size
from hullwatch.numeric import sweep
from hullwatch.numeric.levels import COUNT
from hullwatch.numeric.sweep import AMOUNTS, HEADS, MIXTURE, SKILLED, WEIGHT, found
from hullwatch.pools import pool_columns

AVERAGE, MEDIAN, CONSENSUS, LOW, HIGH = codes(0, 5)
POOLED = 5 * COUNT

# A blend has the loss that the mixture has saved against the median, in each kind of crowd.
BLEND = 2
SMALL_LEAD, LARGE_LEAD = codes(0, BLEND)
_SMALL, _LARGE = 50, 250  # members; a crowd in between is partly of each kind
_SMALL_PRIOR, _LARGE_PRIOR = 2.0, -6.0  # the log odds of the mixture's share, with nothing learned
_REACH = 4.0  # how many of the crowd's widths the mixture may lie from the median


class Members(NamedTuple):
    """A crowd. Each member's 23 inward values begin at `numbers[start]`."""

    numbers: Floats
    starts: Integers
    weights: Floats
    skills: Floats


@kernel
def workspace_size(members: int) -> int:
    """In floats, for any function of this package and for a lesson."""
    entries = COUNT * members
    return sweep.STATE + AMOUNTS * (1 + members) + 2 * entries + spare_size(entries)


@inner
def pool(members: Members, blend: Floats, workspace: Floats, out: Floats) -> None:
    """Write the POOLED inward values of one member or more."""
    sweep_crowd(members, workspace)
    read_pools(workspace, len(members.starts), blend, out)


@inner
def extra_pool(
    which: int,
    members: Members,
    width: int,
    is_numeric: bool,
    log: bool,
    workspace: Floats,
    out: Floats,
) -> None:
    """One of `hullwatch.pools.EXTRA_POOLS`, of either kind of question. It ignores skill."""
    numbers, starts, weights, _ = members
    pool_columns(which, numbers, starts, weights, is_numeric, log, workspace, out[:width])


@inner
def sort_crowd(
    members: Members, totals: Floats, amounts: Floats, entries: Floats, spare: Floats
) -> None:
    """Write what a sweep needs."""
    totals[WEIGHT] = totals[SKILLED] = totals[HEADS] = 0
    for i in range(len(members.starts)):
        enrol(amounts, i, members.weights[i], members.skills[i], 1.0, totals)
        quantiles = members.numbers[members.starts[i] :]
        own = entries[2 * COUNT * i :]
        for k in range(COUNT):
            own[2 * k], own[2 * k + 1] = quantiles[k], sweep.entry_tag(i, k)
    sort_pairs(entries, spare)


@hot
def enrol(
    amounts: Floats, member: int, weight: float, skill: float, sign: float, totals: Floats
) -> None:
    own = amounts[AMOUNTS * member :]
    own[WEIGHT], own[SKILLED], own[HEADS] = sign * weight, sign * weight * skill, sign
    for amount in range(AMOUNTS):
        totals[amount] += own[amount]


@inner
def sweep_crowd(members: Members, workspace: Floats) -> None:
    """Leave a finished sweep's state at the start of the workspace."""
    n = len(members.starts)
    totals, amounts = workspace[sweep.STATE :], workspace[sweep.STATE + AMOUNTS :]
    entries = amounts[AMOUNTS * n : (AMOUNTS + 2 * COUNT) * n]
    sort_crowd(members, totals, amounts, entries, amounts[(AMOUNTS + 2 * COUNT) * n :])
    sweep.begin(workspace, totals)
    sweep.advance(workspace, entries, amounts)


@inner
def read_pools(state: Floats, n: int, blend: Floats, out: Floats) -> None:
    middle, fenced = out[CONSENSUS * COUNT :], out[AVERAGE * COUNT :]
    read_parts(state, middle, fenced)
    large = largeness(n)
    share = (1 - large) * _logistic(_SMALL_PRIOR + blend[SMALL_LEAD])
    share += large * _logistic(_LARGE_PRIOR + blend[LARGE_LEAD])
    last = -math.inf
    for k in range(COUNT):
        # Rounding must not take it out of order, nor off a value that both parts have.
        blended = (1 - share) * middle[k] + share * fenced[k]
        last = max(last, min(blended, max(middle[k], fenced[k])), min(middle[k], fenced[k]))
        out[CONSENSUS * COUNT + k] = last
        out[AVERAGE * COUNT + k] = found(state, MIXTURE, WEIGHT, k)
        out[MEDIAN * COUNT + k] = sweep.median(state, k, WEIGHT)
        out[LOW * COUNT + k] = found(state, k, HEADS, sweep.LEAST)
        out[HIGH * COUNT + k] = found(state, k, HEADS, sweep.GREATEST)


@inner
def read_parts(state: Floats, middle: Floats, fenced: Floats) -> None:
    """The fence by rank leaves out the wildest tenth of the members at each end.

    That by distance is for when more are wild, or the crowd is too small to have a tenth. It is
    measured by the mixture's shortest half and the median's width, which no minority can blow up.
    """
    for k in range(COUNT):
        middle[k], fenced[k] = sweep.median(state, k, SKILLED), found(state, MIXTURE, SKILLED, k)
    shortest_half = math.inf
    for k in range(2, 11):  # the levels 0.05 to 0.45, and those 0.5 above
        shortest_half = min(shortest_half, fenced[k + 10] - fenced[k])
    reach = _REACH * (shortest_half + (middle[COUNT - 1] - middle[0]))
    for k in range(COUNT):
        low, high = (
            found(state, k, HEADS, sweep.LOW_FENCE),
            found(state, k, HEADS, sweep.HIGH_FENCE),
        )
        fenced[k] = min(max(min(max(fenced[k], low), high), middle[k] - reach), middle[k] + reach)


@inner
def largeness(n: int) -> float:
    """From 0 for a small crowd to 1 for a large one."""
    return min(max(math.log(n / _SMALL) / math.log(_LARGE / _SMALL), 0.0), 1.0)


@hot
def _logistic(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2
