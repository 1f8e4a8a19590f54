"""Numbered rows of numbers, which can be filtered and paged without a Python step for each."""

import numpy as np
from numpy.typing import NDArray

from hullwatch._native.arrays import Integers


class RowPool:
    def __init__(self, fields: list[tuple[str, str]]) -> None:
        self._room: NDArray[np.void] = np.zeros(1024, np.dtype(fields, align=True))
        self._used = 0
        self._free: list[int] = []

    @property
    def rows(self) -> NDArray[np.void]:
        """A free row is all zeros. The view is good until the next `add`."""
        return self._room[: self._used]

    def add(self) -> int:
        if self._free:
            return self._free.pop()
        if self._used == len(self._room):
            self._room = np.concatenate([self._room, np.zeros_like(self._room)])
        self._used += 1
        return self._used - 1

    def put(self, row: int, values: tuple[object, ...]) -> None:
        self._room[row] = values

    def free(self, row: int) -> None:
        self._room[row] = 0
        self._free.append(row)


def page_of(rows: Integers, keys: np.ndarray, offset: int, limit: int) -> list[int]:
    """A slice of `rows` as a stable sort by `keys` would leave them, sorting little else."""
    stop = min(offset + limit, len(rows))
    if offset >= stop:
        return []
    least, most = np.sort(keys)[[offset, stop - 1]]  # far quicker than a stable sort
    skipped = offset - np.count_nonzero(keys < least)
    first = np.flatnonzero(keys == least)[skipped:][:limit]
    between = np.flatnonzero((keys > least) & (keys < most))
    last = np.flatnonzero(keys == most)[: limit if most > least else 0]
    order = np.concatenate([first, between[np.argsort(keys[between], kind="stable")], last])
    page: list[int] = rows[order[:limit]].tolist()
    return page
