"""The sums that all learning comes down to: the stream's *totals*, and a forecaster's *credit*.

They are fixed-point integers, so they are exact in any order, and a lesson can be taken out again.
Their positions are part of the format of `board`'s records.
"""

import numpy as np

from hullwatch._native.arrays import Integers
from hullwatch._native.compiled import codes, hot, inner, kernel, whole
from hullwatch.records import ALERT_KINDS

ONE = 2**28  # no lesson adds over 20 to a sum, so there is room for a billion of them

# A credit. ANSWERED counts questions of either type, so it is 0 only if there is no record. The
# next seven are of the CATEGORICAL ones alone. With m the average, d is their forecast less m, r is
# what happened less m, and s is a sharpened m less m.
ANSWERED, D_R, D_D, D_S, S_R, S_S, CATEGORICAL, ACCURACY = codes(0, 8)
NUMERIC_ANSWERED, NUMERIC_CREDIT = codes(8, 10)  # which begins four; see `numeric`
# The rest are plain counts. HELD is of the votes that they alone kept inside the hull; see `health`
# for the others. Each of THIS and LAST begins three: answers, chances and misses.
HELD, USUAL_CHANCES, USUAL_MISSES, PERIOD, THIS = codes(13, 18)
RECENT_ANSWERS, CHANCES, MISSES = codes(0, 3)
LAST = whole(THIS + 3)
CREDIT = int(LAST + 3)

PULLS = 5  # see `consensus`
QUESTIONS, D_R_TOTAL, D_D_TOTAL = codes(0, 3)  # here d is the blend of the pulls
SLOPE, INFORMATION, WRONG, GAP_WRONG, GAP_RIGHT = codes(3, 8)  # for the regime
BRIERS = whole(8)  # the average's, the vote's, Borda's and the consensus's
PULL_R = whole(BRIERS + 4)
PULL_PULL = whole(PULL_R + PULLS)
NUMERIC_TOTALS = whole(PULL_PULL + PULLS * PULLS)  # begins eight; see `numeric`
# Categorical questions, resolved or not, that could have an alert; and then the numeric.
REACHED = whole(NUMERIC_TOTALS + 8)
RESOLUTIONS = whole(REACHED + 2)  # ever, whatever became of them: it never falls
# A *track* is a kind of alert, or KINDS + the kind for alerts at a numeric threshold. These are the
# first track's record, and each further one lies RECORD on from the last. RAISED is of the
# questions in REACHED; the others are of the resolved.
KINDS = len(ALERT_KINDS)
TRACKS = 2 * KINDS
RECORD = 5
_RECORDS_AT = int(RESOLUTIONS + 1)
RAISED, ALERTS, RIGHT, EXPECTED, VARIANCE = codes(_RECORDS_AT, _RECORDS_AT + RECORD)
TOTALS = _RECORDS_AT + RECORD * TRACKS


@hot
def reached_index(track: int) -> int:
    return REACHED + track // KINDS


@hot
def add(sums: Integers, index: int, term: float) -> None:
    sums[index] += np.int64(np.rint(term * ONE))


@hot
def read(sums: Integers, index: int) -> float:
    return float(sums[index]) / ONE


@inner
def merge(into: Integers, other: Integers, sign: int) -> None:
    """Add one credit to another, or take it out. Only the two latest periods are kept."""
    for i in range(PERIOD):
        into[i] += sign * other[i]
    ahead = other[PERIOD] - into[PERIOD]
    for i in range(LAST - THIS):
        if ahead > 0:
            into[LAST + i], into[THIS + i] = into[THIS + i] * (ahead == 1), 0
        if ahead >= 0:
            into[THIS + i] += sign * other[THIS + i]
            into[LAST + i] += sign * other[LAST + i]
        elif ahead == -1:
            into[LAST + i] += sign * other[THIS + i]
    into[PERIOD] = max(into[PERIOD], other[PERIOD]) * (into[CATEGORICAL] != 0)


def merged(credits: Integers, others: Integers, sign: int) -> Integers:
    """The same for arrays of them, row for row."""
    result = np.array(credits, np.int64, order="C")
    _merge_rows(result, np.array(others, np.int64, order="C"), sign)
    return result


@kernel
def _merge_rows(credits: Integers, others: Integers, sign: int) -> None:
    for i in range(len(credits)):
        merge(credits[i], others[i], sign)
