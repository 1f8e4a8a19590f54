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
    RIGHT,
    SLOPE,
    VARIANCE,
    WATCHED,
    WRONG,
    add,
    read,
)
from hullwatch.pools import entropy_gap_of, favourite_floor

COMMONPLACE = 0.4  # of the questions with a large enough crowd
LITTLE = 0.05  # more often right than the average said
ERRORS = 2.0  # standard errors by which the record has to show either
FEWEST_ALERTS = 20
SMOOTHING = 0.02  # keeps a probability of 0 out of the logarithm


@inner
def add_alert(totals: Integers, right: bool, expected: float, sign: float) -> None:
    add(totals, ALERTS, sign)
    add(totals, RIGHT, sign * right)
    add(totals, EXPECTED, sign * expected)
    add(totals, VARIANCE, sign * expected * (1 - expected))


@inner
def is_routine(totals: Integers) -> bool:
    """Whether the record shows that escapes are commonplace, or add little to the average."""
    watched, alerts = read(totals, WATCHED), read(totals, ALERTS)
    if alerts < FEWEST_ALERTS:
        return False
    spread = math.sqrt(watched * COMMONPLACE * (1 - COMMONPLACE))
    surprise = read(totals, RIGHT) - read(totals, EXPECTED)
    return (
        alerts - ERRORS * spread > COMMONPLACE * watched
        or surprise + ERRORS * math.sqrt(read(totals, VARIANCE)) < LITTLE * alerts
    )


@inner
def add_regime(totals: Integers, average: Floats, vote: Floats, outcome: int, sign: float) -> None:
    """Add the log likelihood's slope and curvature in an exponent on the average, at 1."""
    mean = squares = happened = 0.0
    for j in range(len(average)):
        share = (1 - SMOOTHING) * average[j] + SMOOTHING / len(average)
        log = math.log(share)
        mean, squares = mean + share * log, squares + share * log * log
        happened += log * (j == outcome)
    add(totals, SLOPE, sign * (happened - mean))
    add(totals, INFORMATION, sign * max(squares - mean * mean, 0.0))
    wrong = vote[outcome] <= favourite_floor(vote)
    add(totals, WRONG, sign * wrong)
    add(totals, GAP_WRONG if wrong else GAP_RIGHT, sign * entropy_gap_of(vote, average))
