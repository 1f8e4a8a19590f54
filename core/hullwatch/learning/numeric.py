"""What the resolution of a numeric question teaches: who is skilled, and which pool to lean on."""

import math

from hullwatch._native.arrays import Floats, Integers, fill
from hullwatch._native.compiled import codes, inner
from hullwatch.learning.sums import add, read
from hullwatch.numeric import pools
from hullwatch.numeric.levels import COUNT
from hullwatch.numeric.pools import Members
from hullwatch.numeric.scoring import ruler, scaled_wis
from hullwatch.numeric.sorting import median

CREDIT, TOTALS = 4, 8
SAVED, PAR = codes(0, 2)  # a credit: the loss saved against the median member's, and that loss
(LEAD,) = codes(0, 1)

_FEWEST = 3
_LARGEST_TERM = 20.0  # see `sums.ONE`


@inner
def log_skill(credit: Integers) -> float:
    return min(max(5 * read(credit, SAVED) / (read(credit, PAR) + 2), -math.log(8)), math.log(8))


@inner
def fit(totals: Integers, blend: Floats) -> None:
    for j in range(len(blend)):
        blend[j] = 0.0
    blend[pools.LEAD] = read(totals, LEAD)


@inner
def lesson(
    members: Members,
    blend: Floats,
    value: float,
    workspace: Floats,
    totals: Integers,
    credits: Integers,
) -> bool:
    """Write what an inward value teaches, with a credit for each member. False if it is nothing."""
    n = len(members.starts)
    fill(totals[:TOTALS], 0)
    fill(credits[: n * CREDIT], 0)
    if n < _FEWEST:
        return False
    centre, scale = ruler(members, workspace)
    if scale == 0:
        return False

    losses, ranked = workspace[:n], workspace[n : 2 * n]
    for i in range(n):
        quantiles = members.numbers[members.starts[i] : members.starts[i] + COUNT]
        losses[i] = ranked[i] = scaled_wis(quantiles, value, centre, scale)
    par = median(ranked)
    share = _LARGEST_TERM / max(par, _LARGEST_TERM)
    for i in range(n):
        add(credits, i * CREDIT + SAVED, share * max(par - losses[i], -par))
        add(credits, i * CREDIT + PAR, share * par)

    rest = workspace[pools.POOLED :]
    pools.parts(members, rest, workspace[: pools.POOLED])
    lead = scaled_wis(rest[:COUNT], value, centre, scale)
    lead -= scaled_wis(rest[COUNT : 2 * COUNT], value, centre, scale)
    add(totals, LEAD, min(max(lead, -_LARGEST_TERM), _LARGEST_TERM))
    return True
