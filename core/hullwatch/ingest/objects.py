"""Write events that are held as columns as JSON, with no Python object for an event.

They then come in as any log does, and so mean the same and meet the same checks.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from hullwatch import times
from hullwatch._native.arrays import Integers
from hullwatch._native.compiled import kernel, whole
from hullwatch._native.printing import put, put_time
from hullwatch._native.spans import Bytes, Spans

_LF, _OPEN = b"\n{"
_TIME_BYTES = len('"0001-01-01T00:00:00.000000Z"\n')


def lines(text: bytes) -> Spans:
    """Each line that has an end, less that."""
    stops = np.flatnonzero(np.frombuffer(text, np.uint8) == _LF)
    starts = np.append(0, stops + 1)[:-1]
    return Spans(text, starts, stops - starts)


def members(name: str, values: bytes) -> Spans:
    """`,"name":value` for each JSON value, of which `values` has one a line."""
    key = b"," + msgspec.json.encode(name) + b":"
    return lines(key + values.replace(b"\n", b"\n" + key))


def time_values(microseconds: Integers) -> bytes:
    """One a line. A time that is out of range stays so."""
    out = np.empty(_TIME_BYTES * len(microseconds), np.uint8)
    return out[
        : _print_times(microseconds.clip(times.EARLIEST - 1, times.LATEST + 1), out)
    ].tobytes()


def objects(count: int, columns: Sequence[tuple[Integers, Spans]]) -> Spans:
    """So many JSON objects, one a line. A column is some rows, and the members that they have."""
    starts, lengths = np.zeros((2, count, len(columns) + 1), np.int64)
    size = 0
    for j, (rows, given) in enumerate(columns):
        starts[rows, j], lengths[rows, j] = given.starts + size, given.lengths
        size += len(given.data)
    # Each object's first comma becomes its brace, so an empty one needs a comma too.
    sizes = lengths.sum(axis=1)
    empty = sizes == 0
    starts[:, -1], lengths[:, -1] = size + 1 - empty, 2 + empty
    sizes += lengths[:, -1]
    pieces = b"".join([*(given.data for _, given in columns), b",}\n"])
    text = bytearray(Spans(pieces, starts.ravel(), lengths.ravel()).joined())
    firsts = sizes.cumsum() - sizes
    np.frombuffer(text, np.uint8)[firsts] = _OPEN
    return Spans(bytes(text), firsts, sizes - 1)


def packed(texts: Spans) -> Spans:
    """The same, in a buffer that holds nothing else."""
    return Spans.end_to_end(texts.joined(), texts.lengths.copy())


@kernel
def _print_times(microseconds: Integers, out: Bytes) -> int:
    at = whole(0)
    for i in range(len(microseconds)):
        at = put(out, put_time(out, at, microseconds[i]), b"\n")
    return at
