"""The rule for a valid forecast, and checks at the library's boundary."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import kernel
from hullwatch.events import SUM_SLACK, TOLERANCE


@kernel
def normalise(forecast: Floats) -> bool:
    """Divide a forecast by its sum, in place. False, and untouched, if it is not a valid one.

    A number that rounding has left just outside 0 to 1 is taken as the end of that range.
    """
    total = 0.0
    for j in range(len(forecast)):
        if not -TOLERANCE <= forecast[j] <= 1 + TOLERANCE:
            return False
        total += min(max(forecast[j], 0.0), 1.0)
    if abs(total - 1) >= SUM_SLACK + TOLERANCE:
        return False
    for j in range(len(forecast)):
        forecast[j] = min(max(forecast[j], 0.0), 1.0) / total
    return True


def why_invalid(numbers: list[float]) -> str:
    """Finish the sentence for numbers that `normalise` turned down."""
    total = sum(numbers)
    hint = "; they look like percentages" if abs(total - 100) <= 100 * SUM_SLACK else ""
    for number in numbers:
        if not -TOLERANCE <= number <= 1 + TOLERANCE:
            return f"must each be from 0 to 1, not {str(number).removesuffix('.0')}{hint}"
    return f"must sum to 1, give or take {SUM_SLACK}, not to {total:g}"


@kernel
def _first_invalid(stack: Floats) -> int:
    for i in range(len(stack)):
        if not normalise(stack[i]):
            return i
    return -1


def as_numbers(values: ArrayLike, name: str) -> Floats:
    try:
        return np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a regular array of numbers: {error}") from None


def as_forecasts(values: ArrayLike, name: str = "forecast") -> Floats:
    """Return a normalised copy of one forecast or a stack of them, outcomes on the last axis."""
    forecasts = as_numbers(values, name)
    if forecasts.ndim == 0 or forecasts.shape[-1] < 2:
        raise ValueError(f"{name} needs two outcomes or more on its last axis")
    stack = forecasts.reshape(-1, forecasts.shape[-1])
    if (bad := _first_invalid(stack)) >= 0:
        where = f" in row {bad}" if forecasts.ndim > 1 else ""
        raise ValueError(f"{name}: the numbers{where} {why_invalid(stack[bad].tolist())}")
    return forecasts


def as_crowd(forecasts: ArrayLike, weights: ArrayLike | None = None) -> tuple[Floats, Floats]:
    """Return a crowd's forecasts and weights, less those that a weight of 0 excludes."""
    crowd = as_forecasts(forecasts, "forecasts")
    if crowd.ndim != 2 or not len(crowd):
        raise ValueError(f"forecasts needs one row a forecaster, not the shape {crowd.shape}")
    return weighed(crowd, weights)


def weighed(crowd: Floats, weights: ArrayLike | None) -> tuple[Floats, Floats]:
    """Check the weights of a crowd's rows, and leave out those of weight 0."""
    if weights is None:
        return crowd, np.ones(len(crowd))
    given = as_numbers(weights, "weights")
    if given.shape != (len(crowd),):
        raise ValueError(f"weights needs {len(crowd)} numbers, not the shape {given.shape}")
    if not (np.isfinite(given).all() and given.min() >= 0 and given.max() > 0):
        raise ValueError("weights must be finite, not negative, and not all 0")
    return crowd[given > 0], given[given > 0] / given.max()


def unwrapped(values: NDArray[Any], shape: tuple[int, ...]) -> Any:
    """Shape one result a forecast like the stack it came from: a plain number for a lone one."""
    return values.reshape(shape) if shape else values.item()
