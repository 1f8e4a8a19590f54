"""The functions of `hullwatch.numeric`: they check arrays, and call the engine's own code on them.

All that they take and give is in the question's own unit, whatever its scale.
"""

import math
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import kernel
from hullwatch.checks import as_numbers, unwrapped, weighed
from hullwatch.events import TOLERANCE
from hullwatch.numeric import conversions, pools, scoring
from hullwatch.numeric.levels import COUNT, LARGEST, LEVELS, MIDDLE, above
from hullwatch.pools import GEOMETRIC, MEDIAN, TRIMMED, extra_pool_of_rows
from hullwatch.records import Scale


def from_quantiles(
    levels: ArrayLike,
    values: ArrayLike,
    *,
    min: float | None = None,
    max: float | None = None,
    scale: Scale = "linear",
) -> Floats:
    """Join the values by straight lines in the levels' normal scores. Crossed values are sorted.

    Like the other conversions, it takes one forecast or a stack, and keeps within `min` and `max`.

    >>> from_quantiles([0.05, 0.5, 0.95], [3, 10, 31])[[6, 11, 16]].round(2)  # the quartiles
    array([ 7.13, 10.  , 18.61])
    """
    pairs = np.stack(_side_by_side("levels", levels, "values", values, 0), axis=-1)
    given = pairs.reshape(*pairs.shape[:-2], 2 * pairs.shape[-2])
    return _convert(conversions.QUANTILES, given, min, max, scale)


def from_cdf(
    x: ArrayLike,
    p: ArrayLike,
    *,
    min: float | None = None,
    max: float | None = None,
    scale: Scale = "linear",
) -> Floats:
    """Invert P(X ≤ x) = p, which is linear between the points and has normal tails beyond them.

    >>> from_cdf([0, 2, 4], [0.2, 0.6, 1])[[2, 11, 19]].round(2)
    array([-1.47,  1.5 ,  3.5 ])
    """
    given = np.concatenate(_side_by_side("x", x, "p", p, 0), axis=-1)
    return _convert(conversions.CDF, given, min, max, scale)


def from_bins(
    edges: ArrayLike,
    p: ArrayLike,
    *,
    min: float | None = None,
    max: float | None = None,
    scale: Scale = "linear",
) -> Floats:
    """A histogram, which is scaled to sum to 1. An outer edge of None or infinity is open.

    >>> from_bins([-np.inf, 0, 2, 4], [1, 2, 2])[[2, 11, 19]].round(2)
    array([-1.47,  1.5 ,  3.5 ])
    """
    bounds, masses = _side_by_side("edges", edges, "p", p, 1)
    given = np.concatenate([bounds, masses], axis=-1)
    for outer, infinite in (0, -math.inf), (masses.shape[-1], math.inf):
        given[..., outer][given[..., outer] == infinite] = math.nan
    return _convert(conversions.BINS, given, min, max, scale)


def from_samples(
    samples: ArrayLike,
    *,
    min: float | None = None,
    max: float | None = None,
    scale: Scale = "linear",
) -> Floats:
    """Sample quantiles, as R and NumPy have them by default.

    >>> from_samples([4, 1, 11, 2, 3])[[3, 11, 19]].round(2)
    array([1.4, 3. , 8.2])
    """
    given = np.atleast_1d(as_numbers(samples, "samples"))
    return _convert(conversions.SAMPLES, given, min, max, scale)


def from_point(
    value: ArrayLike, *, min: float | None = None, max: float | None = None, scale: Scale = "linear"
) -> Floats:
    """The same value at every level.

    >>> from_point([8, 10, 11]).shape
    (3, 23)
    """
    return _convert(conversions.POINT, as_numbers(value, "value")[..., None], min, max, scale)


def average(forecasts: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """The mixture, or linear pool: the average of the probabilities, not of the values.

    >>> average(from_point([8, 10, 11, 14, 1000]))[[2, 11, 20]]
    array([   8.,   11., 1000.])
    """
    return _pool(pools.AVERAGE, *_as_crowd(forecasts, weights, "linear"))


def consensus(
    forecasts: ArrayLike, weights: ArrayLike | None = None, *, scale: Scale = "linear"
) -> Floats:
    """The engine's consensus with nothing learned: a mixture that wild values cannot spoil.

    >>> consensus(from_point([8, 10, 11, 14, 1000]))[[2, 11, 20]].round(2)
    array([10.12, 11.  , 13.64])
    """
    return _outward(_pool(pools.CONSENSUS, *_as_crowd(forecasts, weights, scale)), scale)


def median(
    forecasts: ArrayLike, weights: ArrayLike | None = None, *, scale: Scale = "linear"
) -> Floats:
    """The weighted median at each level.

    >>> median(from_point([8, 10, 11, 1000]))[[2, 11, 20]]
    array([10.5, 10.5, 10.5])
    """
    return _outward(extra_pool_of_rows(MEDIAN, *_as_crowd(forecasts, weights, scale), True), scale)


def trimmed(
    forecasts: ArrayLike, weights: ArrayLike | None = None, *, scale: Scale = "linear"
) -> Floats:
    """The weighted mean at each level, without ⌊n/10⌋ / n of the weight at each end.

    >>> trimmed(from_point([1, 2, 3, 4, 5, 6, 7, 8, 9, 1000]))[[2, 11, 20]].round(6)
    array([5.5, 5.5, 5.5])
    """
    return _outward(extra_pool_of_rows(TRIMMED, *_as_crowd(forecasts, weights, scale), True), scale)


def geometric(forecasts: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """The weighted geometric mean at each level, which is NaN where a value is 0 or less.

    >>> geometric(from_point([1, 100]))[[2, 11, 20]].round(6)
    array([10., 10., 10.])
    """
    return extra_pool_of_rows(GEOMETRIC, *_as_crowd(forecasts, weights, "linear"), True)


def probability_above(forecast: ArrayLike, threshold: ArrayLike, *, scale: Scale = "linear") -> Any:
    """P(X > threshold). Like the scores, it takes stacks of either, and broadcasts them.

    >>> probability_above(from_bins([0, 100], [1]), [20, 50]).round(6)
    array([0.8, 0.5])
    """
    stack, thresholds, shape = _paired(forecast, threshold, "threshold", scale)
    _above_rows(stack, thresholds)
    return unwrapped(thresholds, shape)


def wis(forecast: ArrayLike, value: ArrayLike, *, scale: Scale = "linear") -> Any:
    """The weighted interval score, from 0 (best) up. For a point it is the absolute error.

    >>> round(wis(from_point(7), 10), 6)
    3.0
    """
    stack, values, shape = _paired(forecast, value, "value", scale)
    _wis_rows(stack, values)
    return unwrapped(values, shape)


def scaled_wis(
    forecast: ArrayLike, value: ArrayLike, crowd: ArrayLike, *, scale: Scale = "linear"
) -> Any:
    """The WIS of asinh((x − m) / s), with m and s the crowd's centre and spread. It has no unit.

    It is NaN if every value in the crowd is the same.

    >>> crowd = from_point([8, 10, 11, 14, 1000])
    >>> scaled_wis(crowd, 11, crowd).round(2)
    array([0.33, 0.11, 0.  , 0.33, 5.39])
    """
    stack, values, shape = _paired(forecast, value, "value", scale)
    _scaled_wis_rows(stack, values, *_members(*_as_crowd(crowd, None, scale, "crowd")))
    return unwrapped(values, shape)


def covered(
    forecast: ArrayLike, value: ArrayLike, interval: float = 0.9, *, scale: Scale = "linear"
) -> Any:
    """Whether the central interval holds the value, its ends included.

    >>> covered(from_bins([0, 100], [1]), [20, 25, 50], 0.5)
    array([False,  True,  True])
    """
    intervals = 1 - 2 * LEVELS[:MIDDLE]
    k = int(np.argmin(abs(intervals - interval)))
    if not abs(intervals[k] - interval) < TOLERANCE:
        choices = ", ".join(f"{width:g}" for width in intervals[::-1])
        raise ValueError(f"interval must be one of {choices}, not {interval}")
    stack, values, shape = _paired(forecast, value, "value", scale)
    return unwrapped((stack[:, k] <= values) & (values <= stack[:, -1 - k]), shape)


def _is_log(scale: Scale) -> bool:
    if scale not in get_args(Scale):
        raise ValueError(f'scale must be "linear" or "log", not {scale!r}')
    return scale == "log"


def _inward(given: ArrayLike, name: str, scale: Scale) -> Floats:
    values = as_numbers(given, name)
    if (bad := values[~(abs(values) <= LARGEST)]).size:
        raise ValueError(f"{name} must be from -1e100 to 1e100, not {bad[0]}")
    if not _is_log(scale):
        return values
    if (values <= 0).any():
        raise ValueError(f"{name} must be above 0 on a log scale, not {values.min()}")
    return np.asarray(np.log(values))


def _outward(values: Floats, scale: Scale) -> Floats:
    return np.minimum(np.exp(values), LARGEST) if _is_log(scale) else values


def _side_by_side(
    first_name: str, first: ArrayLike, second_name: str, second: ArrayLike, extra: int
) -> tuple[Floats, Floats]:
    """Broadcast all but the last axes, on which the first has `extra` more numbers."""
    a, b = np.atleast_1d(as_numbers(first, first_name), as_numbers(second, second_name))
    if a.shape[-1] != b.shape[-1] + extra:
        many = "one more number than" if extra else "as many numbers as"
        sizes = f"{a.shape[-1]} and {b.shape[-1]}"
        raise ValueError(f"{first_name} needs {many} {second_name}, but they have {sizes}")
    shape = _common_shape(first_name, a.shape[:-1], second_name, b.shape[:-1])
    return np.broadcast_to(a, (*shape, a.shape[-1])), np.broadcast_to(b, (*shape, b.shape[-1]))


def _common_shape(
    first_name: str, first: tuple[int, ...], second_name: str, second: tuple[int, ...]
) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(first, second)
    except ValueError:
        shapes = f"{first_name} is a stack of {first}, and {second_name} of {second}"
        raise ValueError(f"the shapes do not match: {shapes}") from None


def _convert(
    form: int, given: Floats, low: float | None, high: float | None, scale: Scale
) -> Floats:
    least, most = -math.inf if low is None else low, math.inf if high is None else high
    if not (least < most and least <= LARGEST and most >= -LARGEST):
        raise ValueError(f"min must be below max, and within 1e100 of 0, not {low} and {high}")
    if (log := _is_log(scale)) and most <= 0:
        raise ValueError(f"max must be above 0 on a log scale, not {high}")
    shape = given.shape[:-1]
    stack = np.ascontiguousarray(given).reshape(math.prod(shape), given.shape[-1])
    converted = np.empty((len(stack), COUNT))
    row, fault = _convert_rows(form, stack, float(least), float(most), log, converted)
    if fault:
        raise ValueError((f"row {row}: " if shape else "") + conversions.explain(form, fault))
    return np.clip(_outward(converted, scale), least, most).reshape(*shape, COUNT)


def _as_forecasts(given: ArrayLike, name: str, scale: Scale) -> Floats:
    forecasts = _inward(given, name, scale)
    hint = "`from_quantiles` and the other conversions give those"
    if forecasts.shape[-1:] != (COUNT,):
        shape = forecasts.shape
        raise ValueError(f"{name} needs the values at {COUNT} levels, not {shape}; {hint}")
    if (forecasts[..., 1:] < forecasts[..., :-1]).any():
        raise ValueError(f"{name} needs values that never fall from one level to the next; {hint}")
    return forecasts


def _as_crowd(
    given: ArrayLike, weights: ArrayLike | None, scale: Scale, name: str = "forecasts"
) -> tuple[Floats, Floats]:
    crowd = _as_forecasts(given, name, scale)
    if crowd.ndim != 2 or not len(crowd):
        raise ValueError(f"{name} needs one row a forecaster, not the shape {crowd.shape}")
    return weighed(crowd, weights)


def _paired(
    forecast: ArrayLike, value: ArrayLike, name: str, scale: Scale
) -> tuple[Floats, Floats, tuple[int, ...]]:
    """A row and an inward value for each result, and the results' shape."""
    forecasts, values = _as_forecasts(forecast, "forecast", scale), _inward(value, name, scale)
    shape = _common_shape("forecast", forecasts.shape[:-1], name, values.shape)
    stack = np.broadcast_to(forecasts, (*shape, COUNT)).copy().reshape(-1, COUNT)
    return stack, np.broadcast_to(values, shape).flatten(), shape


def _members(crowd: Floats, weights: Floats) -> tuple[pools.Members, Floats]:
    n = len(crowd)
    members = pools.Members(crowd.ravel(), np.arange(n) * COUNT, weights, np.ones(n))
    return members, np.empty(pools.workspace_size(n))


def _pool(which: int, crowd: Floats, weights: Floats) -> Floats:
    pooled = np.empty(pools.POOLED)
    _pool_members(*_members(crowd, weights), np.zeros(pools.BLEND), pooled)
    return pooled[which * COUNT : (which + 1) * COUNT]


@kernel
def _pool_members(members: pools.Members, workspace: Floats, blend: Floats, out: Floats) -> None:
    pools.pool(members, blend, workspace, out)


@kernel
def _convert_rows(
    form: int, stack: Floats, low: float, high: float, log: bool, out: Floats
) -> tuple[int, int]:
    """The first row that has a fault, and the fault."""
    for i in range(len(stack)):
        fault = conversions.convert(form, stack[i], low, high, log, out[i])
        if fault:
            return i, fault
    return 0, 0


@kernel
def _above_rows(stack: Floats, values: Floats) -> None:
    for i in range(len(stack)):
        values[i] = above(stack[i], values[i])


@kernel
def _wis_rows(stack: Floats, values: Floats) -> None:
    for i in range(len(stack)):
        values[i] = scoring.wis(stack[i], values[i])


@kernel
def _scaled_wis_rows(
    stack: Floats, values: Floats, members: pools.Members, workspace: Floats
) -> None:
    centre, scale = scoring.ruler(members, workspace)
    for i in range(len(stack)):
        values[i] = scoring.scaled_wis(stack[i], values[i], centre, scale)
