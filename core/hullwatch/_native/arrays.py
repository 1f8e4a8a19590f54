"""Array types, and loops over arrays for compiled code, which cannot call NumPy's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hullwatch._native.compiled import hot, inner, wide

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Rows = NDArray[np.int32]
Flags = NDArray[np.bool_]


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
