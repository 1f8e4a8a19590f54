"""A forecaster's record, and the *mark* that it leaves on each new forecast of theirs.

A mark holds what was known when the forecast arrived, in a few bits of its row. Nothing learned
later changes it, so no outcome can reach back into a forecast's weight.
"""

import math

import numpy as np

from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.compiled import hot, inner
from hullwatch.learning import health
from hullwatch.learning.sums import (
    ACCURACY,
    ANSWERED,
    CATEGORICAL,
    D_D,
    D_R,
    D_S,
    S_R,
    S_S,
    add,
    read,
)
from hullwatch.scoring import accuracy_of, brier_of
from hullwatch.weights import FLOOR

BOLDNESS = 3.0  # the logarithm of a weight, for each unit of slope
DOUBT = 0.5  # added to Σ d·d, so that a short or timid record counts for little
SHARPENING_DOUBT = 0.1
PROBATION = 2.0  # questions answered for each further unit of weight allowed
ACCURACY_DOUBT = 2.0  # imagined questions at a uniform forecast's accuracy, 0.5

# From the lowest bit: skill in 6, arrival in 6, accuracy in 7.
MARK_BITS = 19
HINDSIGHT, NEUTRAL = 0, 31  # in place of a skill: the question had resolved; a weight of 1
DEGRADED = 63  # the same: the forecaster had gone bad
_STEPS = 10  # of skill, in a factor of e. Its weights run from 1/20 to 20
_SKILLS = np.exp((np.array([NEUTRAL, *range(1, DEGRADED), NEUTRAL]) - NEUTRAL) / _STEPS)
_ARRIVALS = 2.0 ** np.arange(64)
_ACCURACIES = 126


@inner
def sharpen(average: Floats, sharper: Floats) -> None:
    """What someone who only copies the crowd, and says it louder, would forecast."""
    total = 0.0
    for j in range(len(average)):
        total += average[j] ** 3
    for j in range(len(average)):
        sharper[j] = average[j] ** 3 / total


@inner
def add_credit(
    credit: Integers, forecast: Floats, average: Floats, sharper: Floats, outcome: int
) -> None:
    """Add one question to a record."""
    d_r = d_d = d_s = s_r = s_s = 0.0
    for j in range(len(forecast)):
        d, s, r = forecast[j] - average[j], sharper[j] - average[j], (j == outcome) - average[j]
        d_r, d_d, d_s = d_r + d * r, d_d + d * d, d_s + d * s
        s_r, s_s = s_r + s * r, s_s + s * s
    add(credit, ANSWERED, 1.0)
    add(credit, CATEGORICAL, 1.0)
    add(credit, D_R, d_r)
    add(credit, D_D, d_d)
    add(credit, D_S, d_s)
    add(credit, S_R, s_r)
    add(credit, S_S, s_s)
    add(credit, ACCURACY, accuracy_of(brier_of(forecast, outcome), len(forecast)))


@hot
def mark(credit: Integers, totals: Integers, crowd: int, hindsight: bool) -> int:
    """The mark of a forecast that makes, or joins, a crowd of this size.

    Skill is how far the outcomes followed the forecaster away from the average, less the part
    that merely sharpening the average would have earned on the same questions.
    """
    skill, answered = NEUTRAL, read(credit, CATEGORICAL)
    if hindsight:
        skill = HINDSIGHT
    elif answered > 0:
        copied = read(credit, D_S) * read(credit, S_R) / (read(credit, S_S) + SHARPENING_DOUBT)
        slope = (read(credit, D_R) - copied) / (read(credit, D_D) + DOUBT)
        skill = _skill_of(min(BOLDNESS * slope, math.log(1 + answered / PROBATION)))
        if (
            answered >= health.FEWEST_CHANCES
            and health.of(credit, health.period_of(totals)) == health.DEGRADED
        ):
            skill = DEGRADED
    return _packed(skill, credit, crowd)


@inner
def numeric_mark(log_skill: float, credit: Integers, crowd: int, hindsight: bool) -> int:
    """The same on a numeric question. Accuracy is still that on categorical ones."""
    return _packed(HINDSIGHT if hindsight else _skill_of(log_skill), credit, crowd)


@hot
def _skill_of(log_weight: float) -> int:
    return NEUTRAL + min(max(round(_STEPS * log_weight), 1 - NEUTRAL), NEUTRAL - 1)


@hot
def _packed(skill: int, credit: Integers, crowd: int) -> int:
    accuracy, answered = _ACCURACIES // 2, read(credit, CATEGORICAL)
    if answered > 0 and skill != HINDSIGHT:
        mean = (read(credit, ACCURACY) + ACCURACY_DOUBT / 2) / (answered + ACCURACY_DOUBT)
        accuracy = min(max(round(_ACCURACIES * mean), 0), _ACCURACIES)
    # By the crowd's size and not by the version, which one forecaster could run up by revising.
    return skill | min(round(3 * math.log2(crowd)), 63) << 6 | accuracy << 12


@hot
def is_hindsight(marked: int) -> bool:
    return marked & 63 == HINDSIGHT


@hot
def is_degraded(marked: int) -> bool:
    return marked & 63 == DEGRADED


@hot
def skill_factor(marked: int) -> float:
    return float(_SKILLS[marked & 63])


@hot
def arrival_factor(marked: int) -> float:
    """The cube of the crowd's size when the forecast arrived, to the nearest power of two."""
    return float(_ARRIVALS[marked >> 6 & 63])


@hot
def accuracy_factor(marked: int) -> float:
    """The forecaster's mean accuracy until then (Parunak et al. 2013, §4.1)."""
    return max((marked >> 12 & 127) / _ACCURACIES, FLOOR)
