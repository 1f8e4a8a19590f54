"""A numeric forecast, checked and held as the JSON that it will be, which takes little room."""

import functools
from collections.abc import Iterator, Sequence
from itertools import pairwise, repeat

import msgspec
import numpy as np
from numpy.typing import NDArray

from hullwatch.events import MAX_VALUE, TOLERANCE, quoted
from hullwatch_worker.tables.account import RowError

_MOST_SAMPLES, _MOST_POINTS = 4000, 2000  # that surely fit in an event
_THINNED = np.linspace(0, 1, 401)  # every stored level is among these, so thinning changes none
_encode, _encode_lines = msgspec.json.Encoder().encode, msgspec.json.Encoder().encode_lines


class NumericEstimate(msgspec.Struct, gc=False):
    field: str  # of the event
    json: bytes
    least: float
    size: int
    levels: tuple[float, ...] = ()  # of quantiles


def point(value: float) -> NumericEstimate:
    return _estimate("value", value, [value])


def quantiles(levels: tuple[float, ...], values: Sequence[float]) -> NumericEstimate:
    rising, names, order = _checked_levels(levels)
    if len(names) == 1:
        return point(values[0])
    if order:
        values = [values[i] for i in order]
    return _estimate("quantiles", dict(zip(names, values, strict=False)), values, rising)


def many_quantiles(
    levels: tuple[float, ...], values: NDArray[np.float64]
) -> Iterator[NumericEstimate]:
    """As `quantiles` of each column of `values`, none of which is over MAX_VALUE in size."""
    rising, names, order = _checked_levels(levels)
    by_level = (values[order] if order else values).tolist()
    field, contents = "value", by_level[0]
    if len(names) > 1:
        fields = {f"q{i}": name for i, name in enumerate(names)}
        named = msgspec.defstruct("Quantiles", fields, rename=fields, gc=False)
        field, contents = "quantiles", map(named, *by_level)
    return map(
        NumericEstimate,
        repeat(field),
        _encode_lines(contents).splitlines(),
        values.min(axis=0).tolist(),
        repeat(len(names)),
        repeat(rising if len(names) > 1 else ()),
    )


def samples(values: Sequence[float]) -> NumericEstimate:
    if len(values) > _MOST_SAMPLES:
        values = np.quantile(values, _THINNED).tolist()
    return _estimate("samples", values, values)


def cdf(grid: Sequence[float], chances: Sequence[float]) -> NumericEstimate:
    if not 2 <= len(grid) <= _MOST_POINTS:
        raise RowError("a bad CDF", f"a CDF needs 2 to {_MOST_POINTS:,} points, not {len(grid):,}")
    x, p = np.array([grid, chances])[:, np.argsort(grid, kind="stable")]
    if not (p.min() >= -TOLERANCE and p.max() <= 1 + TOLERANCE):
        raise RowError("a bad CDF", "a CDF's probabilities must each be from 0 to 1")
    if (falls := np.diff(p) < -TOLERANCE).any():
        raise RowError("a bad CDF", f"the CDF falls after {x[falls.argmax()]:g}")
    return _estimate("cdf", {"x": x.tolist(), "p": p.tolist()}, grid)


def _estimate(
    field: str, content: object, values: Sequence[float], levels: tuple[float, ...] = ()
) -> NumericEstimate:
    least = min(values)
    if not -MAX_VALUE <= least <= max(values) <= MAX_VALUE:
        raise RowError("a bad number", f"a value is over {MAX_VALUE:g} in size")
    # A copy, since the encoder's own bytes have room to spare.
    json = bytes(memoryview(_encode(content)))
    return NumericEstimate(field, json, least, len(values), levels)


@functools.lru_cache(maxsize=1 << 10)
def _checked_levels(levels: tuple[float, ...]) -> tuple[tuple[float, ...], list[str], list[int]]:
    """The levels in rising order, their names, and unless they were given so, their positions."""
    levels = tuple([round(level, 12) for level in levels])  # tools write 0.15000000000000002
    order = sorted(range(len(levels)), key=levels.__getitem__)
    rising = [levels[i] for i in order]
    if not 0 < rising[0] <= rising[-1] < 1:
        cause = f"the levels {quoted(rising)} must each be above 0 and below 1"
        raise RowError("a bad level", cause)
    if twice := [a for a, b in pairwise(rising) if a == b]:
        raise RowError("a bad level", f"the level {twice[0]} is given twice")
    if len(rising) > _MOST_POINTS:
        raise RowError("a bad level", f"a forecast has at most {_MOST_POINTS:,} quantiles")
    if len(rising) == 1 and rising != [0.5]:
        raise RowError("one quantile", f"the quantile {rising[0]} needs another beside it")
    return tuple(rising), [*map(repr, rising)], order if rising != [*levels] else []
