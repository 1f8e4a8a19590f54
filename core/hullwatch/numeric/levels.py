"""How a numeric forecast is stored: as its values at 23 levels, those of the epidemic hubs.

On a log scale the stored, or *inward*, values are logarithms, and all arithmetic is done on those.
"""

import math
from statistics import NormalDist

import numpy as np

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import inner
from hullwatch.events import MAX_VALUE

LEVELS = np.array([0.01, 0.025, *(step / 20 for step in range(1, 20)), 0.975, 0.99])
LEVELS.flags.writeable = False
COUNT = len(LEVELS)
MIDDLE = COUNT // 2
LARGEST = MAX_VALUE

SCORES = np.array([NormalDist().inv_cdf(level) for level in LEVELS])  # the normal score of each
MASSES = np.diff([0, *(LEVELS[:-1] + LEVELS[1:]) / 2, 1])  # the share of 0 to 1 nearest each


@inner
def inward(x: float, log: bool) -> float:
    """On a log scale, a bound of 0 or less is no bound."""
    if not log:
        return x
    return math.log(x) if x > 0 else -math.inf


@inner
def outward(u: float, log: bool) -> float:
    return math.exp(u) if log else u


@inner
def normal_above(score: float) -> float:
    return math.erfc(score / math.sqrt(2)) / 2


@inner
def normal_score(level: float) -> float:
    """Φ⁻¹: Abramowitz and Stegun's 26.2.23, made exact by two steps of Halley's method."""
    tail = max(min(level, 1 - level), 1e-300)
    t = math.sqrt(-2 * math.log(tail))
    z = t - (2.515517 + t * (0.802853 + t * 0.010328)) / (
        1 + t * (1.432788 + t * (0.189269 + t * 0.001308))
    )
    for _ in range(2):
        step = (normal_above(z) - tail) * math.sqrt(2 * math.pi) * math.exp(z * z / 2)
        z += step / (1 - z * step / 2)
    return z if level > 0.5 else -z


@inner
def above(quantiles: Floats, threshold: float) -> float:
    """P(X > threshold), on straight lines in the normal score. Mass at it is not above."""
    k = 1
    while k < COUNT - 1 and quantiles[k] <= threshold:
        k += 1
    low, high = quantiles[k - 1], quantiles[k]
    if high <= low:
        return 1.0 if threshold < low else 0.0
    along = (threshold - low) / (high - low)
    return normal_above(SCORES[k - 1] + along * (SCORES[k] - SCORES[k - 1]))
