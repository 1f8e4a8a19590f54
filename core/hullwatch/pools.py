"""Three ways to pool a crowd, and how they differ (Parunak et al. 2013, Eq. 15 to 18).

All three are read from a *tally*: running sums that a forecast can enter and leave. The engine
keeps one a question; the functions here fill one from an array. The *extra* pools, which are the
median, the trimmed mean and the geometric mean, are worked out from the whole crowd each time.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hullwatch._native.arrays import Flags, Floats, Integers
from hullwatch._native.compiled import codes, hot, inner, kernel, uncompiled, whole, wide
from hullwatch._native.sorting import sort_pairs, spare_size
from hullwatch.checks import as_crowd, as_forecasts, unwrapped
from hullwatch.events import TOLERANCE

AVERAGE, VOTE, BORDA = codes(0, 3)
POOLS = 3
SQUARES = POOLS  # a tally has one more sum an outcome, for the spread
_SUMS = POOLS + 1

EXTRA_POOLS = MEDIAN, TRIMMED, GEOMETRIC = codes(0, 3)  # in the order of `rules.POOLS`
_LEAST_PROBABILITY = 1e-6  # in the geometric pool, where a single 0 would be a veto


def average(forecasts: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """The weighted mean of the forecasts, one a row: Σ wᵢ fᵢⱼ / Σ wᵢ (Eq. 15).

    >>> average([[0.9, 0.1], [0.6, 0.4]], weights=[1, 2]).round(6)
    array([0.7, 0.3])
    """
    return _pool(AVERAGE, forecasts, weights)


def vote(forecasts: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """The share of weight that favours each outcome (Eq. 16). A tie splits its weight equally.

    >>> vote([[0.9, 0.1], [0.5, 0.5]])
    array([0.75, 0.25])
    """
    return _pool(VOTE, forecasts, weights)


def borda(forecasts: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """The weighted mean of the ranks M−1 … 0, over M(M−1)/2 (Eq. 17, 18). Ties share their ranks.

    >>> borda([[0.5, 0.3, 0.2], [0.2, 0.4, 0.4]]).round(3)
    array([0.333, 0.417, 0.25 ])
    """
    return _pool(BORDA, forecasts, weights)


def median(forecasts: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """Each outcome's weighted median, scaled to sum to 1. If all are 0, it is the average.

    >>> median([[0.9, 0.1], [0.8, 0.2], [0.0, 1.0]])
    array([0.8, 0.2])
    """
    return extra_pool_of_rows(MEDIAN, *as_crowd(forecasts, weights), False)


def trimmed(forecasts: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """Each outcome's mean without its highest and lowest tenth, scaled to sum to 1.

    Of n forecasts, ⌊n/10⌋ / n of the weight goes from each end. If all are 0, it is the average.

    >>> trimmed([[0.0, 1.0]] + 9 * [[0.75, 0.25]])
    array([0.75, 0.25])
    """
    return extra_pool_of_rows(TRIMMED, *as_crowd(forecasts, weights), False)


def geometric(forecasts: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """Each outcome's geometric mean, scaled to sum to 1: for two, the geometric mean of the odds.

    A probability under 10⁻⁶ counts as that, but no mean is above the greatest given, even 0.

    >>> geometric([[0.9, 0.1], [0.5, 0.5]]).round(6)
    array([0.75, 0.25])
    """
    return extra_pool_of_rows(GEOMETRIC, *as_crowd(forecasts, weights), False)


def entropy(forecast: ArrayLike) -> Any:
    """−Σ fⱼ log₂ fⱼ, in bits, of one forecast or of each in a stack.

    >>> entropy([0.5, 0.25, 0.25])
    1.5
    """
    forecasts = as_forecasts(forecast)
    stack = forecasts.reshape(-1, forecasts.shape[-1])
    bits = np.empty(len(stack))
    _entropies(stack, bits)
    return unwrapped(bits, forecasts.shape[:-1])


def entropy_gap(forecasts: ArrayLike, weights: ArrayLike | None = None) -> float:
    """H(vote) − H(average), in bits: negative where the vote is the more extreme.

    >>> round(entropy_gap([[0.8, 0.2], [0.7, 0.3]]), 3)
    -0.811
    """
    return entropy_gap_of(vote(forecasts, weights), average(forecasts, weights))


def disagree(forecasts: ArrayLike, weights: ArrayLike | None = None) -> bool:
    """Whether the vote and the average have no favourite in common.

    >>> disagree([[0.6, 0.4], [0.6, 0.4], [0.0, 1.0]])
    True
    """
    return no_common_favourite(vote(forecasts, weights), average(forecasts, weights))


def favourites(forecast: ArrayLike) -> Flags:
    """Mark the outcomes that share the highest probability, in one forecast or each of a stack.

    >>> favourites([0.4, 0.2, 0.4])
    array([ True, False,  True])
    """
    forecasts = as_forecasts(forecast)
    marks = np.empty(forecasts.shape, np.bool_)
    width = forecasts.shape[-1]
    _mark_favourites(forecasts.reshape(-1, width), marks.reshape(-1, width))
    return marks


def _pool(pool: int, forecasts: ArrayLike, weights: ArrayLike | None) -> Floats:
    crowd, weighed = as_crowd(forecasts, weights)
    width = crowd.shape[1]
    pooled = np.empty(width)
    _pool_rows(crowd, weighed, np.zeros(tally_size(width)), pool, pooled)
    return pooled


def extra_pool_of_rows(which: int, crowd: Floats, weights: Floats, is_numeric: bool) -> Floats:
    count, width = crowd.shape
    pooled, workspace = np.empty(width), np.empty(2 * count + uncompiled(spare_size)(count))
    starts = np.arange(count) * width
    pool_columns(which, crowd.ravel(), starts, weights, is_numeric, False, workspace, pooled)
    return pooled


@hot
def favourite_floor(forecast: Floats) -> float:
    """An outcome is a favourite when its probability is above this."""
    top = forecast[0]
    for j in range(1, len(forecast)):
        top = max(top, forecast[j])
    return float(top) - TOLERANCE


@hot
def sole_favourite(forecast: Floats) -> int:
    """The favourite outcome, or -1 if several tie."""
    floor, found = favourite_floor(forecast), -1
    for j in range(len(forecast)):
        if forecast[j] > floor:
            if found >= 0:
                return -1
            found = j
    return found


@kernel
def no_common_favourite(a: Floats, b: Floats) -> bool:
    floor_a, floor_b = favourite_floor(a), favourite_floor(b)
    common = 0
    for j in range(len(a)):
        common += a[j] > floor_a and b[j] > floor_b
    return common == 0


@inner
def entropy_of(forecast: Floats) -> float:
    bits = 0.0
    for j in range(len(forecast)):
        if forecast[j] > 0:
            bits -= forecast[j] * math.log2(forecast[j])
    return bits


@kernel
def entropy_gap_of(vote: Floats, average: Floats) -> float:
    return entropy_of(vote) - entropy_of(average)


@kernel
def borda_share(rank: float, width: int) -> float:
    return rank / (width * (width - 1) / 2)


@kernel
def tally_size(width: int) -> int:
    """The total weight, then the sums of each outcome; two floats each (`add_term`)."""
    return 2 * (1 + _SUMS * width)


@hot
def add_term(tally: Floats, index: int, term: float) -> None:
    # Knuth's two-sum keeps each addition's rounding error in a second float. With about 32
    # digits, a sum does not drift, and reads the same whatever order its terms came in.
    before = tally[2 * index]
    after = before + term
    taken = after - before
    tally[2 * index] = after
    tally[2 * index + 1] += (before - (after - taken)) + (term - taken)


@hot
def read_sum(tally: Floats, index: int) -> float:
    return float(tally[2 * index] + tally[2 * index + 1])


@hot
def _lead(forecast: Floats, j: int) -> int:
    """How many outcomes j beats, less those that beat it."""
    lead = 0
    for k in range(len(forecast)):
        gap = forecast[j] - forecast[k]
        lead += whole(gap >= TOLERANCE) - whole(gap <= -TOLERANCE)
    return lead


@wide
def _lead_of_many(forecast: Floats, j: int) -> int:
    return _lead(forecast, j)


@hot
def count(tally: Floats, forecast: Floats, weight: float) -> None:
    """Count a forecast in, or with its weight negated, out."""
    width, floor = len(forecast), favourite_floor(forecast)
    tied = 0
    for j in range(width):
        tied += forecast[j] > floor
    add_term(tally, whole(0), weight)
    for j in range(width):
        lead = _lead(forecast, j) if width < 16 else _lead_of_many(forecast, j)
        first = 1 + _SUMS * j
        add_term(tally, first + AVERAGE, weight * forecast[j])
        add_term(tally, first + VOTE, weight / tied * (forecast[j] > floor))
        add_term(tally, first + BORDA, weight * borda_share((lead + width - 1) / 2, width))
        add_term(tally, first + SQUARES, weight * forecast[j] * forecast[j])


@hot
def total_weight(tally: Floats) -> float:
    return read_sum(tally, whole(0))


@hot
def read_pool(tally: Floats, pool: int, pooled: Floats) -> None:
    total = total_weight(tally)
    for j in range(len(pooled)):
        pooled[j] = min(max(read_sum(tally, 1 + _SUMS * j + pool) / total, 0.0), 1.0)


@hot
def read_spread(tally: Floats, spread: Floats) -> None:
    """Each outcome's weighted standard deviation, to within about 10⁻⁸."""
    total = total_weight(tally)
    for j in range(len(spread)):
        mean = read_sum(tally, 1 + _SUMS * j + AVERAGE) / total
        squares = read_sum(tally, 1 + _SUMS * j + SQUARES) / total
        spread[j] = math.sqrt(max(squares - mean * mean, 0.0))


@kernel
def _pool_rows(crowd: Floats, weights: Floats, tally: Floats, pool: int, pooled: Floats) -> None:
    for i in range(len(crowd)):
        count(tally, crowd[i], weights[i])
    read_pool(tally, pool, pooled)


@kernel
def pool_columns(
    which: int,
    numbers: Floats,
    starts: Integers,
    weights: Floats,
    is_numeric: bool,
    log: bool,
    workspace: Floats,
    pooled: Floats,
) -> None:
    """An extra pool of the rows that begin at `starts`, a column at a time.

    Numeric rows are quantiles, or with `log` their logarithms. Others are probabilities.
    """
    count = len(starts)
    column, spare = workspace[: 2 * count], workspace[2 * count :]
    cut = (count // 10) / count if which == TRIMMED else 0.0
    for _ in range(2):
        for j in range(len(pooled)):
            for i in range(count):
                column[2 * i], column[2 * i + 1] = numbers[starts[i] + j], weights[i]
            if which == GEOMETRIC and not log:
                least = 0.0 if is_numeric else _LEAST_PROBABILITY
                pooled[j] = _geometric_mean(column, least, spare)
                continue
            sort_pairs(column, spare)
            pooled[j] = _median(column) if which == MEDIAN else _trimmed_mean(column, cut, spare)
        if is_numeric:
            for j in range(1, len(pooled)):
                if pooled[j] < pooled[j - 1]:  # by rounding
                    pooled[j] = pooled[j - 1]
            return
        total = 0.0
        for j in range(len(pooled)):
            total += pooled[j]
        if total > 0:
            for j in range(len(pooled)):
                pooled[j] /= total
            return
        which, cut = TRIMMED, 0.0  # nothing is left, so go round again for the average


@inner
def _weight_of(column: Floats) -> float:
    total = 0.0
    for i in range(1, len(column), 2):
        total += column[i]
    return total


@inner
def _median(column: Floats) -> float:
    """Where the running weight is exactly half, it is midway to the next value."""
    total, running, low = _weight_of(column), 0.0, math.nan
    for i in range(0, len(column), 2):
        running += column[i + 1]
        if math.isnan(low) and running >= total * (0.5 - TOLERANCE):
            low = column[i]
        if running >= total * (0.5 + TOLERANCE):
            break
    return float(low + column[i]) / 2


@inner
def _trimmed_mean(column: Floats, cut: float, sums: Floats) -> float:
    total, after = _weight_of(column), 0.0
    sums[0] = sums[1] = sums[2] = sums[3] = 0.0
    for i in range(0, len(column), 2):
        share = column[i + 1] / total
        before, after = after, after + share
        if cut > 0:
            if after < cut + TOLERANCE or before > 1 - cut - TOLERANCE:
                continue  # even a rounding error's worth of a wild value would spoil the mean
            share = min(share, after - cut, 1 - cut - before, 1 - 2 * cut)
        add_term(sums, whole(0), share)
        add_term(sums, whole(1), share * column[i])
    return read_sum(sums, whole(1)) / read_sum(sums, whole(0))


@inner
def _geometric_mean(column: Floats, least: float, sums: Floats) -> float:
    """Values count as `least` or more, and it is NaN if that leaves one at 0."""
    total, greatest = _weight_of(column), 0.0
    sums[0] = sums[1] = 0.0
    for i in range(0, len(column), 2):
        if max(column[i], least) <= 0:
            return math.nan
        greatest = max(greatest, column[i])
        add_term(sums, whole(0), column[i + 1] / total * math.log(max(column[i], least)))
    return min(math.exp(read_sum(sums, whole(0))), greatest)


@kernel
def _entropies(stack: Floats, bits: Floats) -> None:
    for i in range(len(stack)):
        bits[i] = entropy_of(stack[i])


@kernel
def _mark_favourites(stack: Floats, marks: Flags) -> None:
    for i in range(len(stack)):
        floor = favourite_floor(stack[i])
        for j in range(stack.shape[1]):
            marks[i, j] = stack[i, j] > floor
