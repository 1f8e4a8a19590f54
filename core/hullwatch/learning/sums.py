"""The sums that all learning comes down to: the stream's *totals*, and a forecaster's *credit*.

They are fixed-point integers, so they are exact in any order, and a lesson can be taken out again.
Their positions are part of the format of `board`'s records.
"""

import numpy as np

from hullwatch._native.arrays import Integers
from hullwatch._native.compiled import codes, hot, whole

ONE = 2**28  # no lesson adds over 20 to a sum, so there is room for a billion of them

# A credit, over the questions that a forecaster answered. With m the average, d is their forecast
# less m, r is what happened less m, and s is a sharpened m less m.
ANSWERED, D_R, D_D, D_S, S_R, S_S, SCORE_SQUARES, ACCURACY = codes(0, 8)
CREDIT = 8

PULLS = 5  # see `consensus`
QUESTIONS, D_R_TOTAL, D_D_TOTAL = codes(0, 3)  # here d is the blend of the pulls
SLOPE, INFORMATION, WRONG, GAP_WRONG, GAP_RIGHT = codes(3, 8)  # for the regime
WATCHED, ALERTS, RIGHT, EXPECTED, VARIANCE = codes(8, 13)  # for the alerts' record
BRIERS = whole(13)  # the average's, the vote's, Borda's and the consensus's
PULL_R = whole(BRIERS + 4)
PULL_PULL = whole(PULL_R + PULLS)
TOTALS = int(PULL_PULL + PULLS * PULLS)


@hot
def add(twice: Integers, index: int, term: float) -> None:
    """An engine holds sums twice over: as *known*, with other partitions' in them, then its own."""
    units = np.int64(np.rint(term * ONE))  # rounds alike on both sides of 0
    twice[index] += units
    twice[len(twice) // 2 + index] += units


@hot
def read(sums: Integers, index: int) -> float:
    return float(sums[index]) / ONE
