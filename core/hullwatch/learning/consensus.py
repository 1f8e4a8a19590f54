"""The consensus: the average, moved by a learned blend of five *pulls*.

The first three pull towards other weighted means of the crowd. Those are read from a *panel*:
running sums that a forecast can enter and leave, like the tally. The last two need only the
average.
"""

import numpy as np

from hullwatch._native.arrays import Floats, Integers, copy, dot
from hullwatch._native.compiled import codes, hot, inner, whole
from hullwatch.learning import skill
from hullwatch.learning.sums import D_D_TOTAL, D_R_TOTAL, PULL_PULL, PULL_R, PULLS, add, read
from hullwatch.pools import add_term, favourite_floor, read_sum

# Towards the skilled and sure; the skilled vote; the latest to arrive; away from a uniform
# forecast; and towards the first of two outcomes.
SURE, VOTE, LATEST, SHARPER, FIRST = codes(0, PULLS)
MEANS = 3
TRUST = PULLS  # a blend is a strength for each pull, then this
BLEND = PULLS + 1

FEWEST = 3  # a smaller crowd teaches nothing, and its consensus is its average
UNSURE = 0.03  # the weight of a uniform forecast, where a certain one has about 0.5
FEW = 2.0  # the effective crowd at which a pull has half its strength
KEPT_SHARE = 0.1  # of the average's probability, which no outcome falls below
TRUST_DOUBT = 1.0
DEGRADED_SHARE = 1e-6  # of its weight: not 0, so that a crowd of none but the degraded still pools

PRIOR = np.array([0.8, 0.2, 0.3, 0.0, 0.0])
FIRMNESS = np.array([4.0, 4.0, 4.0, 8.0, 16.0])  # of the prior, in units of Σ pull·pull
LEAST = np.array([0.0, 0.0, 0.0, -1.0, -1.0])
MOST = np.array([2.0, 2.0, 2.0, 4.0, 1.0])
_SWEEPS = 200


@hot
def panel_size(width: int) -> int:
    """Squared factors of SURE and of VOTE, and each mean's sum for each outcome.

    Then, of the forecasts of the degraded: how many, their weight, and their sum for each outcome.
    """
    return 2 * (2 + MEANS * width + 2 + width)


@hot
def count(panel: Floats, forecast: Floats, weight: float, marked: int) -> None:
    """Count a forecast in, or with its weight negated, out."""
    width, floor = len(forecast), favourite_floor(forecast)
    tied, sureness = 0, UNSURE - 1 / width  # with the squares: its distance from uniform, squared
    for j in range(width):
        tied += forecast[j] > floor
        sureness += forecast[j] * forecast[j]
    if skill.is_degraded(marked):
        _count_degraded(panel[2 * (2 + MEANS * width) :], forecast, weight)
        weight *= DEGRADED_SHARE
    skilled, latest = skill.skill_factor(marked), skill.arrival_factor(marked)
    sure = skilled * sureness
    add_term(panel, SURE, weight * sure * sure)
    add_term(panel, VOTE, weight * skilled * skilled)
    for j in range(width):
        first = 2 + MEANS * j
        add_term(panel, first + SURE, weight * sure * forecast[j])
        add_term(panel, first + VOTE, weight * skilled / tied * (forecast[j] > floor))
        add_term(panel, first + LATEST, weight * latest * forecast[j])


@inner
def _count_degraded(sums: Floats, forecast: Floats, weight: float) -> None:
    add_term(sums, whole(0), 1.0 if weight > 0 else -1.0)
    add_term(sums, whole(1), weight)
    for j in range(len(forecast)):
        add_term(sums, 2 + j, weight * forecast[j])


@inner
def read_base(panel: Floats, weight: float, average: Floats, base: Floats) -> float:
    """What the pulls start from: the average, less the degraded. Return its total weight."""
    sums = panel[2 * (2 + MEANS * len(average)) :]
    if not read_sum(sums, whole(0)):
        copy(average, base)
        return weight
    left = weight - (1 - DEGRADED_SHARE) * read_sum(sums, whole(1))
    for j in range(len(average)):
        total = weight * average[j] - (1 - DEGRADED_SHARE) * read_sum(sums, 2 + j)
        base[j] = min(max(total / left, 0.0), 1.0)
    return left


@inner
def read_pulls(panel: Floats, crowd: int, weight: float, average: Floats, pulls: Floats) -> None:
    """Write the pulls end to end. `weight` is the crowd's total."""
    width = len(average)
    for mean in range(MEANS):
        total, strength = 0.0, 1.0
        for j in range(width):
            total += read_sum(panel, 2 + MEANS * j + mean)
        if mean != LATEST:
            # The more that a few forecasters dominate a mean, the less it pulls.
            effective = max(crowd * (total / weight) * (total / read_sum(panel, mean)), 1.0)
            strength = 1 - FEW / (effective + FEW)
        for j in range(width):
            share = read_sum(panel, 2 + MEANS * j + mean) / total if total > 0 else average[j]
            pulls[mean * width + j] = strength * (min(max(share, 0.0), 1.0) - average[j])
    for j in range(width):
        pulls[SHARPER * width + j] = average[j] - 1 / width
        pulls[FIRST * width + j] = 2 * average[0] * ((j == 0) - average[j]) * (width == 2)


@hot
def _blended(blend: Floats, pulls: Floats, width: int, j: int) -> float:
    move = 0.0
    for pull in range(PULLS):
        move += blend[pull] * pulls[pull * width + j]
    return move


@inner
def pool(blend: Floats, pulls: Floats, average: Floats, pooled: Floats) -> None:
    width, total = len(average), 0.0
    for j in range(width):
        moved = average[j] + blend[TRUST] * _blended(blend, pulls, width, j)
        pooled[j] = max(moved, KEPT_SHARE * average[j])
        total += pooled[j]
    for j in range(width):
        pooled[j] /= total


@inner
def add_lesson(
    totals: Integers, blend: Floats, pulls: Floats, average: Floats, outcome: int
) -> None:
    """Add how each pull, and the blend in use, lined up with what happened."""
    width, d_r, d_d = len(average), 0.0, 0.0
    for j in range(width):
        d = _blended(blend, pulls, width, j)
        d_r, d_d = d_r + d * ((j == outcome) - average[j]), d_d + d * d
    add(totals, D_R_TOTAL, d_r)
    add(totals, D_D_TOTAL, d_d)
    for a in range(PULLS):
        one = pulls[a * width : (a + 1) * width]
        add(totals, PULL_R + a, one[outcome] - dot(one, average))
        for b in range(PULLS):
            add(totals, PULL_PULL + a * PULLS + b, dot(one, pulls[b * width :]))


@inner
def fit(totals: Integers, blend: Floats) -> None:
    """The blend with the least Brier score so far, held near the prior and within bounds.

    This is ridge regression by coordinate descent. It always starts from the prior, so that the
    same totals give the same blend. Trust is the share of their moves that past blends earned.
    """
    for a in range(PULLS):
        blend[a] = PRIOR[a]
    for _ in range(_SWEEPS):
        largest_step = 0.0
        for a in range(PULLS):
            row = PULL_PULL + a * PULLS
            slope = read(totals, PULL_R + a) + FIRMNESS[a] * (PRIOR[a] - blend[a])
            for b in range(PULLS):
                slope -= read(totals, row + b) * blend[b]
            best = blend[a] + slope / (read(totals, row + a) + FIRMNESS[a])
            best = min(max(best, LEAST[a]), MOST[a])
            largest_step, blend[a] = max(largest_step, abs(best - blend[a])), best
        if largest_step < 1e-6:
            break
    trust = (read(totals, D_R_TOTAL) + TRUST_DOUBT) / (read(totals, D_D_TOTAL) + TRUST_DOUBT)
    blend[TRUST] = min(max(trust, 0.0), 1.0)
