"""What the resolution of a numeric question teaches: who is skilled, and which pool to lean on."""

import math

from hullwatch._native.arrays import Floats, Integers, fill
from hullwatch._native.compiled import codes, inner
from hullwatch._native.sorting import median_of_pairs
from hullwatch.events import TOLERANCE
from hullwatch.learning.sums import add, read
from hullwatch.numeric import pools, sweep
from hullwatch.numeric.levels import COUNT
from hullwatch.numeric.pools import LARGE_LEAD, SMALL_LEAD, Members
from hullwatch.numeric.scoring import ruler, scaled_wis

CREDIT, TOTALS = 4, 8
# A credit. Par is the median member's loss, and a place runs from 1 for the best to −1.
SAVED, PAR, PLACES, ANSWERED = codes(0, CREDIT)

_FEWEST = 3
_LARGEST_TERM = 20.0  # see `sums.ONE`


@inner
def log_skill(credit: Integers) -> float:
    """The loss saved shows who does well when it matters, and the places who does so steadily."""
    saved = read(credit, SAVED) / (read(credit, PAR) + 2)
    place = read(credit, PLACES) / (read(credit, ANSWERED) + 8)
    return min(max(3 * (saved + place), -math.log(8)), math.log(8))


@inner
def fit(totals: Integers, blend: Floats) -> None:
    for j in range(len(blend)):
        blend[j] = read(totals, j) if j < pools.BLEND else 0.0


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

    losses = workspace[: 2 * n]
    for i in range(n):
        quantiles = members.numbers[members.starts[i] : members.starts[i] + COUNT]
        losses[2 * i], losses[2 * i + 1] = scaled_wis(quantiles, value, centre, scale), i
    _credit(losses, median_of_pairs(losses, workspace[2 * n :]), credits)

    pools.sweep_crowd(members, workspace)
    middle, fenced = workspace[sweep.STATE :], workspace[sweep.STATE + COUNT :]
    pools.read_parts(workspace, middle, fenced)
    lead = scaled_wis(middle, value, centre, scale) - scaled_wis(fenced, value, centre, scale)
    lead = min(max(lead, -_LARGEST_TERM), _LARGEST_TERM)
    add(totals, SMALL_LEAD, (1 - pools.largeness(n)) * lead)
    add(totals, LARGE_LEAD, pools.largeness(n) * lead)
    return True


@inner
def _credit(losses: Floats, par: float, credits: Integers) -> None:
    """`losses` has sorted pairs of a loss and its member. Those who tie share their places."""
    n, share = len(losses) // 2, _LARGEST_TERM / max(par, _LARGEST_TERM)
    better = not_worse = 0
    for rank in range(n):
        loss, credit = losses[2 * rank], credits[CREDIT * int(losses[2 * rank + 1]) :]
        while losses[2 * better] < loss - TOLERANCE:
            better += 1
        while not_worse < n and losses[2 * not_worse] <= loss + TOLERANCE:
            not_worse += 1
        add(credit, SAVED, share * max(par - loss, -par))
        add(credit, PAR, share * par)
        add(credit, PLACES, (n - not_worse - better) / n)
        add(credit, ANSWERED, 1.0)
