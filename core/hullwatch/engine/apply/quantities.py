"""Numeric questions by name: their declarations, estimates and resolutions as plain numbers."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import UNSET

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import kernel, whole
from hullwatch.engine.apply import axes
from hullwatch.engine.state.catalog import Axis
from hullwatch.engine.state.memory import Memory
from hullwatch.events import (
    CATEGORICAL_ESTIMATES,
    ESTIMATES,
    NUMERIC_ESTIMATES,
    Forecast,
    Quantity,
    Question,
    RefusalError,
    quoted,
)
from hullwatch.numeric import conversions
from hullwatch.numeric.conversions import BINS, CDF, POINT, QUANTILES, SAMPLES

_OPEN_AXIS, _AS_BEFORE = Axis(), Quantity()


def estimate(event: Forecast) -> tuple[int, Sequence[float]] | None:
    """A numeric estimate's form and numbers, as `conversions.convert` takes them."""
    if event.quantiles is not None:
        pairs = [(_level(key), value) for key, value in event.quantiles.items()]
        return QUANTILES, [number for pair in pairs for number in pair]
    if event.cdf is not None:
        x, p = event.cdf.x, event.cdf.p
        if len(x) != len(p):
            detail = f"`cdf` needs a `p` for each `x`, not {len(p):,} for {len(x):,}"
            raise RefusalError("invalid_estimate", detail)
        return CDF, x + p
    if event.bins is not None:
        edges, p = event.bins.edges, event.bins.p
        if len(edges) != len(p) + 1:
            detail = (
                f"`bins` needs one more of `edges` than of `p`, not {len(edges):,} and {len(p):,}"
            )
            raise RefusalError("invalid_estimate", detail)
        return BINS, [math.nan if edge is None else edge for edge in edges] + p
    if event.samples is not None:
        return SAMPLES, event.samples
    return None if event.value is None else (POINT, [event.value])


def _level(key: str) -> float:
    try:
        return float(key)
    except ValueError:
        detail = f'`quantiles` needs levels such as "0.05" and "0.5" for keys, not {quoted(key)}'
        raise RefusalError("invalid_estimate", detail) from None


def invalid(form: int, fault: int) -> RefusalError:
    return RefusalError("invalid_estimate", conversions.explain(form, fault))


def wrong_kind(event: Forecast) -> RefusalError:
    """For a numeric estimate on a question with outcomes, or the reverse."""
    field = next(name for name in ESTIMATES if getattr(event, name) is not None)
    kind = "has outcomes" if field in NUMERIC_ESTIMATES else "is numeric"
    fitting = CATEGORICAL_ESTIMATES if field in NUMERIC_ESTIMATES else NUMERIC_ESTIMATES
    choices = f"`{'`, `'.join(fitting[:-1])}` or `{fitting[-1]}`"
    detail = f"`{field}` does not fit a question that {kind}: send {choices}"
    return RefusalError("invalid_estimate", detail)


@kernel
def fault_in(form: int, given: Floats, spare: Floats) -> int:
    """What `conversions.convert` finds wrong with an estimate on an open linear axis, or 0."""
    return conversions.convert(form, given, -math.inf, math.inf, bool(whole(0)), spare)


def describe(event: Question, before: Axis | None) -> Axis:
    kept, given = before or _OPEN_AXIS, event.numeric or _AS_BEFORE
    axis = Axis(
        kept.min if given.min is UNSET else given.min,
        kept.max if given.max is UNSET else given.max,
        kept.scale if given.scale is UNSET else given.scale or "linear",
        kept.unit if given.unit is UNSET else given.unit or None,
        kept.thresholds if event.thresholds is UNSET else tuple(sorted(event.thresholds or ())),
    )
    low, high = _bounds(axis)
    if axis.scale == "log" and ((axis.min or 0) < 0 or high <= 0):
        raise RefusalError("invalid_field", "`numeric` has a log scale, but a bound below 0")
    if low >= high:
        detail = f"`numeric` needs a `min` below its `max`, not {_shown(low)} and {_shown(high)}"
        raise RefusalError("invalid_field", detail)
    for threshold in axis.thresholds:
        _check_within(axis, threshold, "thresholds")
        if threshold == high:
            detail = f"`thresholds` has {_shown(high)}, which is `max`, so no value is above it"
            raise RefusalError("invalid_field", detail)
    return axis


def declared(axis: Axis) -> tuple[float, ...]:
    """The numbers of a DECLARE."""
    return *_bounds(axis), axis.scale == "log", *axis.thresholds


def check_change(memory: Memory, number: int, axis: Axis) -> None:
    """RefusalError if a question's resolution or forecasts do not fit this axis."""
    verdict = axes.examine(memory.state, number, np.array(declared(axis), np.float64))[0]
    if verdict == axes.VALUE_OUTSIDE:
        detail = "`numeric` must allow the value that the question resolved to"
        raise RefusalError("outcomes_conflict", detail)
    if verdict == axes.NOT_POSITIVE:
        detail = "`numeric` needs a `min` above 0 for a log scale, as some forecasts reach 0"
        raise RefusalError("outcomes_conflict", detail)


def resolved(axis: Axis, value: float) -> tuple[float]:
    """The numbers of a RESOLVE."""
    _check_within(axis, value, "value")
    return (value,)


def _bounds(axis: Axis) -> tuple[float, float]:
    """Infinite where there is none."""
    low = -math.inf if axis.min is None else axis.min
    return low, math.inf if axis.max is None else axis.max


def _check_within(axis: Axis, value: float, field: str) -> None:
    low, high = _bounds(axis)
    if axis.scale == "log" and value <= 0:
        needs = "above 0 on a log scale"
    elif value < low:
        needs = f"at least the question's `min`, {_shown(low)}"
    elif value > high:
        needs = f"within the question's `max`, {_shown(high)}"
    else:
        return
    raise RefusalError("invalid_field", f"`{field}` must be {needs}, not {_shown(value)}")


def _shown(number: float) -> str:
    return str(number).removesuffix(".0")
