"""Array types, and loops over arrays for compiled code, which cannot call NumPy's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hullwatch._native.compiled import hot, inner, kernel, wide

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Rows = NDArray[np.int32]
Flags = NDArray[np.bool_]


@kernel
def extent(values: Integers, empty: int) -> tuple[int, int]:
    """The least and the greatest of those that are not `empty`; with none, `empty` twice.

    Most batches are tiny, and this rules out for a fraction of what a NumPy reduction costs.
    """
    least = greatest = empty
    for i in range(len(values)):
        if values[i] != empty:
            least = values[i] if least == empty else min(least, values[i])
            greatest = values[i] if greatest == empty else max(greatest, values[i])
    return least, greatest


@wide
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@inner
def fill(array: NDArray[Any], value: float) -> None:
    for j in range(len(array)):
        array[j] = value


@hot
def copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    for j in range(len(source)):
        target[j] = source[j]


@wide
def copy_many(source: NDArray[Any], target: NDArray[Any]) -> None:
    copy(source, target)


@wide
def subtract(times: float, vector: Floats, target: Floats) -> None:
    for j in range(len(target)):
        target[j] -= times * vector[j]
