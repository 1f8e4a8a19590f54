"""Factors on a forecast's weight (Parunak et al. 2013, §4.1)."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import inner, kernel
from hullwatch.checks import as_forecasts, as_numbers, unwrapped
from hullwatch.pools import entropy_of

FLOOR = 0.01  # only an exclusion takes a forecast out of the crowd


def certainty(forecast: ArrayLike) -> Any:
    """1 − H(f) / log M, and at least 0.01, for one forecast or each of a stack.

    >>> certainty([[1.0, 0.0], [0.9, 0.1], [0.5, 0.5]]).round(3)
    array([1.   , 0.531, 0.01 ])
    """
    forecasts = as_forecasts(forecast)
    stack = forecasts.reshape(-1, forecasts.shape[-1])
    factors = np.empty(len(stack))
    _certainties(stack, factors)
    return unwrapped(factors, forecasts.shape[:-1])


def recency(times: ArrayLike, opened: float, now: float) -> Any:
    """max(t − opened, 1 s) / (now − opened): how late in a question's life each forecast came.

    Times are in seconds. The denominator is the same for a whole crowd, so it cancels in a pool.

    >>> recency([0, 50, 100], opened=0, now=100)
    array([0.01, 0.5 , 1.  ])
    """
    seconds = as_numbers(times, "times")
    if not (np.isfinite(seconds).all() and math.isfinite(now - opened)):
        raise ValueError("times, opened and now must be finite")
    if now < seconds.max(initial=opened):
        raise ValueError("now must not be before opened or any of the times")
    factors = seconds.ravel() - opened
    _recencies(factors, float(now - opened))
    return unwrapped(factors, seconds.shape)


@inner
def certainty_of(forecast: Floats) -> float:
    return max(1 - entropy_of(forecast) / math.log2(len(forecast)), FLOOR)


@inner
def recency_of(seconds_since_opening: float) -> float:
    return max(seconds_since_opening, 1.0)


@kernel
def _certainties(stack: Floats, factors: Floats) -> None:
    for i in range(len(stack)):
        factors[i] = certainty_of(stack[i])


@kernel
def _recencies(ages: Floats, life: float) -> None:
    for i in range(len(ages)):
        ages[i] = recency_of(ages[i]) / recency_of(life)
