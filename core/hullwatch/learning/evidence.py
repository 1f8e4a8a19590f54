"""What the stream's record says of its alerts, and of the kind of crowd that it is."""

import math

from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.compiled import inner
from hullwatch.learning.sums import (
    ALERTS,
    EXPECTED,
    GAP_RIGHT,
    GAP_WRONG,
    INFORMATION,
    RAISED,
    RECORD,
    RIGHT,
    SLOPE,
    VARIANCE,
    WRONG,
    add,
    reached_index,
    read,
)
from hullwatch.pools import entropy_gap_of, favourite_floor

COMMONPLACE = 0.4  # of the questions with a large enough crowd
LITTLE = 0.05  # more often right than the average said
ERRORS = 2.0  # standard errors by which the record has to show either
FEWEST_ALERTS = 20
SMOOTHING = 0.02  # keeps a probability of 0 out of the logarithm


@inner
def add_alert(all_totals: Integers, track: int, right: bool, expected: float) -> None:
    totals = all_totals[track * RECORD :]
    add(totals, ALERTS, 1.0)
    add(totals, RIGHT, 1.0 * right)
    add(totals, EXPECTED, expected)
    add(totals, VARIANCE, expected * (1 - expected))


@inner
def is_routine(all_totals: Integers, track: int) -> bool:
    """Whether a kind is commonplace, or its record shows that it adds little to the average."""
    reached, totals = read(all_totals, reached_index(track)), all_totals[track * RECORD :]
    spread = math.sqrt(reached * COMMONPLACE * (1 - COMMONPLACE))
    raised, alerts = read(totals, RAISED), read(totals, ALERTS)
    if raised >= FEWEST_ALERTS and raised - ERRORS * spread > COMMONPLACE * reached:
        return True
    surprise = read(totals, RIGHT) - read(totals, EXPECTED)
    doubt = ERRORS * math.sqrt(read(totals, VARIANCE))
    return alerts >= FEWEST_ALERTS and surprise + doubt < LITTLE * alerts


@inner
def add_regime(totals: Integers, average: Floats, vote: Floats, outcome: int) -> None:
    """Add the log likelihood's slope and curvature in an exponent on the average, at 1."""
    mean = squares = happened = 0.0
    for j in range(len(average)):
        share = (1 - SMOOTHING) * average[j] + SMOOTHING / len(average)
        log = math.log(share)
        mean, squares = mean + share * log, squares + share * log * log
        happened += log * (j == outcome)
    add(totals, SLOPE, happened - mean)
    add(totals, INFORMATION, max(squares - mean * mean, 0.0))
    wrong = vote[outcome] <= favourite_floor(vote)
    add(totals, WRONG, 1.0 * wrong)
    add(totals, GAP_WRONG if wrong else GAP_RIGHT, entropy_gap_of(vote, average))
