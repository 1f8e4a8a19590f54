"""The sums that all learning comes down to: the stream's *totals*, and a forecaster's *credit*.

They are fixed-point integers, so they are exact in any order, and a lesson can be taken out again.
Their positions are part of the format of `board`'s records.
"""

import numpy as np

from hullwatch._native.arrays import Integers
from hullwatch._native.compiled import codes, hot, whole
from hullwatch.records import ALERT_KINDS

ONE = 2**28  # no lesson adds over 20 to a sum, so there is room for a billion of them

# A credit, over the questions that a forecaster answered. With m the average, d is their forecast
# less m, r is what happened less m, and s is a sharpened m less m.
ANSWERED, D_R, D_D, D_S, S_R, S_S, SCORE_SQUARES, ACCURACY = codes(0, 8)
CREDIT = 8

PULLS = 5  # see `consensus`
QUESTIONS, D_R_TOTAL, D_D_TOTAL = codes(0, 3)  # here d is the blend of the pulls
SLOPE, INFORMATION, WRONG, GAP_WRONG, GAP_RIGHT = codes(3, 8)  # for the regime
BRIERS = whole(8)  # the average's, the vote's, Borda's and the consensus's
PULL_R = whole(BRIERS + 4)
PULL_PULL = whole(PULL_R + PULLS)
# The track record of the first kind of alert. Each further kind's lies RECORD on from the last.
RECORD = 5
_RECORDS_AT = int(PULL_PULL + PULLS * PULLS)
WATCHED, ALERTS, RIGHT, EXPECTED, VARIANCE = codes(_RECORDS_AT, _RECORDS_AT + RECORD)
TOTALS = _RECORDS_AT + RECORD * len(ALERT_KINDS)


@hot
def add(sums: Integers, index: int, term: float) -> None:
    sums[index] += np.int64(np.rint(term * ONE))


@hot
def read(sums: Integers, index: int) -> float:
    return float(sums[index]) / ONE
