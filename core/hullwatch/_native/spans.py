"""Many byte strings in one buffer, so that none needs a Python object until it is asked for."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hullwatch._native.arrays import Integers, copy_many
from hullwatch._native.compiled import kernel, view

Bytes = NDArray[np.uint8]
Parts = tuple[Bytes, Integers, Integers]  # a Spans, for compiled code


class Spans:
    def __init__(self, data: bytes, starts: Integers, lengths: Integers) -> None:
        self.data = data
        self.starts, self.lengths = np.ascontiguousarray(starts), np.ascontiguousarray(lengths)

    @classmethod
    def of(cls, strings: Sequence[bytes]) -> Self:
        lengths = np.fromiter(map(len, strings), np.int64, len(strings))
        return cls.end_to_end(b"".join(strings), lengths)

    @classmethod
    def end_to_end(cls, data: bytes, lengths: Integers) -> Self:
        return cls(data, lengths.cumsum() - lengths, lengths)

    @property
    def parts(self) -> Parts:
        return np.frombuffer(self.data, np.uint8), self.starts, self.lengths

    @property
    def size(self) -> int:
        """Their bytes, in all."""
        return _total(self.lengths)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, i: int) -> bytes:
        start = self.starts.item(i)
        return self.data[start : start + self.lengths.item(i)]

    def __iter__(self) -> Iterator[bytes]:
        data, stops = self.data, (self.starts + self.lengths).tolist()
        return iter([data[a:b] for a, b in zip(self.starts.tolist(), stops, strict=True)])

    def texts(self) -> list[str]:
        data, stops = self.data, (self.starts + self.lengths).tolist()
        return [data[a:b].decode() for a, b in zip(self.starts.tolist(), stops, strict=True)]

    def select(self, positions: Integers | slice) -> Self:
        return type(self)(self.data, self.starts[positions], self.lengths[positions])

    def joined(self) -> bytes:
        joined = np.empty(self.size, np.uint8)
        _gather(self.parts, joined)
        return joined.tobytes()


@view
def span(parts: Parts, i: int) -> Bytes:
    """Empty for a negative length."""
    data, starts, lengths = parts
    return data[starts[i] : starts[i] + max(lengths[i], 0)]


@kernel
def _total(lengths: Integers) -> int:
    """For a few, a tenth of the cost of NumPy's sum."""
    total = 0
    for i in range(len(lengths)):
        total += max(lengths[i], 0)
    return total


@kernel
def _gather(parts: Parts, joined: Bytes) -> None:
    at = 0
    for i in range(len(parts[1])):
        copy_many(span(parts, i), joined[at:])
        at += parts[2][i]
