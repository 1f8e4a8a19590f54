"""Notice a forecaster who has gone bad, however long and good their past.

A *chance* is a question on which the rest of the crowd leaned the right way. A *miss* is a chance
on which the forecaster did not, and did not even lean as the others did. These are counted for all
time, and for this period of the stream and the last.
"""

import numpy as np

from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.compiled import codes, hot, inner, kernel
from hullwatch.events import TOLERANCE
from hullwatch.learning.sums import (
    CATEGORICAL,
    CHANCES,
    LAST,
    MISSES,
    ONE,
    PERIOD,
    RECENT_ANSWERS,
    RESOLUTIONS,
    THIS,
    USUAL_CHANCES,
    USUAL_MISSES,
)

FINE, DEGRADED, SILENT = codes(0, 3)  # in the order of `records.Health`
PERIOD_QUESTIONS = 128  # so that the two latest lie within 300 resolutions
FEWEST_CHANCES = 48  # too many to be luck
WORSE = 0.4  # the rise in the share of misses that is a fault
SANE = 0.4  # of their questions must be chances, so that a broken majority condemns nobody


@hot
def period_of(totals: Integers) -> int:
    return int(totals[RESOLUTIONS] // (PERIOD_QUESTIONS * ONE))


@hot
def _recent(credit: Integers, now: int, count: int) -> int:
    age = now - credit[PERIOD]
    return int(credit[THIS + count] * (age < 2) + credit[LAST + count] * (age < 1))


@inner
def of(credit: Integers, now: int) -> int:
    answers, chances = _recent(credit, now, RECENT_ANSWERS), _recent(credit, now, CHANCES)
    if not answers:
        return SILENT if credit[CATEGORICAL] >= PERIOD_QUESTIONS * ONE else FINE
    if min(chances, credit[USUAL_CHANCES]) < FEWEST_CHANCES or chances < SANE * answers:
        return FINE
    usual = credit[USUAL_MISSES] / credit[USUAL_CHANCES]
    return DEGRADED if _recent(credit, now, MISSES) / chances - usual >= WORSE else FINE


@inner
def add_answer(
    credit: Integers,
    forecast: Floats,
    average: Floats,
    share: float,
    outcome: int,
    was_degraded: bool,
) -> None:
    """`share` is the forecast's of the weight in the average."""
    uniform, agreement = 1 / len(forecast), 0.0
    for j in range(len(forecast)):
        lean = forecast[j] - uniform
        agreement += lean * (average[j] - uniform - share * lean)
    lean = forecast[outcome] - uniform
    chance = average[outcome] - uniform - share * lean > TOLERANCE
    miss = chance and lean <= TOLERANCE and agreement <= TOLERANCE
    credit[THIS + RECENT_ANSWERS], credit[THIS + CHANCES], credit[THIS + MISSES] = 1, chance, miss
    if not was_degraded:  # or a fault would in time become usual
        credit[USUAL_CHANCES], credit[USUAL_MISSES] = chance, miss


def read_all(credits: Integers, totals: Integers) -> tuple[Integers, Floats]:
    """Each one's health; and their form and usual form, NaN where chances are too few."""
    healths, forms = np.empty(len(credits), np.int64), np.full((len(credits), 2), np.nan)
    _read_all(np.array(credits, order="C"), np.array(totals), healths, forms)
    return healths, forms


@kernel
def _read_all(credits: Integers, totals: Integers, healths: Integers, forms: Floats) -> None:
    now = period_of(totals)
    for i in range(len(credits)):
        credit = credits[i]
        healths[i], chances = of(credit, now), _recent(credit, now, CHANCES)
        if chances >= FEWEST_CHANCES:
            forms[i, 0] = 1 - _recent(credit, now, MISSES) / chances
        if credit[USUAL_CHANCES] >= FEWEST_CHANCES:
            forms[i, 1] = 1 - credit[USUAL_MISSES] / credit[USUAL_CHANCES]
