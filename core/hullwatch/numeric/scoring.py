"""How good a numeric forecast was. All values are inward."""

import math

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import hot, inner, whole
from hullwatch._native.sorting import median_of_pairs
from hullwatch.numeric.levels import COUNT, LEVELS, MIDDLE
from hullwatch.numeric.pools import Members

CENTRAL_50, CENTRAL_90 = (whole(LEVELS.tolist().index(low)) for low in (0.25, 0.05))


@hot
def _pinball(level: float, miss: float) -> float:
    return max(level * miss, (level - 1) * miss)


@inner
def wis(quantiles: Floats, value: float) -> float:
    """The weighted interval score (Bracher et al. 2021): twice the mean pinball loss."""
    total = 0.0
    for k in range(COUNT):
        total += _pinball(LEVELS[k], value - quantiles[k])
    return 2 * total / COUNT


@hot
def covers(quantiles: Floats, interval: int, value: float, slack: float) -> bool:
    """A central interval is named by the place of its lower end."""
    return bool(quantiles[interval] - slack <= value and value <= quantiles[-1 - interval] + slack)


@inner
def ruler(members: Members, workspace: Floats) -> tuple[float, float]:
    """The crowd's centre and scale. The scale is 0 only if all its values are the same.

    Neither depends on what happened, so a score on this ruler still rewards honest quantiles.
    """
    n = len(members.starts)
    pairs, spare = workspace[: 2 * COUNT * n], workspace[2 * COUNT * n :]
    for i in range(n):
        pairs[2 * i] = members.numbers[members.starts[i] + MIDDLE]
    centre = median_of_pairs(pairs[: 2 * n], spare)
    for i in range(n):
        for k in range(COUNT):
            pairs[2 * (i * COUNT + k)] = abs(members.numbers[members.starts[i] + k] - centre)
    gap = median_of_pairs(pairs, spare)
    if gap == 0:
        for j in range(COUNT * n):  # now sorted, so the sum is the same for members in any order
            gap += pairs[2 * j]
        gap /= COUNT * n
    return centre, 3 * gap


@inner
def on_ruler(value: float, centre: float, scale: float) -> float:
    return math.asinh(min(max((value - centre) / scale, -1e300), 1e300))


@inner
def scaled_wis(quantiles: Floats, value: float, centre: float, scale: float) -> float:
    """The WIS of asinh((x − centre) / scale), which has no unit. NaN if the scale is 0."""
    if scale == 0:
        return math.nan
    total, outcome = 0.0, on_ruler(value, centre, scale)
    for k in range(COUNT):
        total += _pinball(LEVELS[k], outcome - on_ruler(quantiles[k], centre, scale))
    return 2 * total / COUNT
