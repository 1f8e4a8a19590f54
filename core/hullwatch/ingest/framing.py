"""Set records out as lines that the JSON decoder can take in one call, each kept to itself.

A record goes in only if it begins with { and ends with }. JSON never has }, a line end and {
within one value, so the decoder cannot run from one record into the next. If it then finds as
many values as there are records, each record was exactly one.
"""

from typing import NamedTuple

import numpy as np

from hullwatch._native.arrays import Integers, copy_many
from hullwatch._native.compiled import hot, inner, kernel, wide
from hullwatch._native.spans import Bytes, Spans
from hullwatch.events import MAX_EVENT_BYTES, MAX_NESTING

FRAMED, NOT_AN_OBJECT, TOO_LONG, TOO_DEEP = range(4)
_OPEN, _CLOSE, _QUOTE, _ESCAPE, _NEWLINE = b'{}"\\\n'
_OPEN_LIST, _CLOSE_LIST = b"[]"


class Lines(NamedTuple):
    text: memoryview  # with {} in the place of each record that has a fault
    bounds: Integers  # line i is text[bounds[i] : bounds[i + 1]]
    faults: Bytes


def frame(values: Spans) -> Lines:
    text = np.empty(values.size + 3 * len(values), np.uint8)
    bounds, faults = np.zeros(len(values) + 1, np.int64), np.empty(len(values), np.uint8)
    _frame(*values.parts, text, bounds, faults)
    return Lines(text.data, bounds, faults)


@kernel
def _frame(
    data: Bytes, starts: Integers, lengths: Integers, text: Bytes, bounds: Integers, faults: Bytes
) -> None:
    at = 0
    for i in range(len(starts)):
        start, stop = starts[i], starts[i] + lengths[i]
        while start < stop and _is_space(data[start]):
            start += 1
        while start < stop and _is_space(data[stop - 1]):
            stop -= 1
        if lengths[i] > MAX_EVENT_BYTES:
            faults[i] = TOO_LONG
        elif stop - start > 2 * MAX_NESTING and _too_deep(data[start:stop]):
            faults[i] = TOO_DEEP  # anything shorter cannot be valid and that deep
        elif stop - start < 2 or data[start] != _OPEN or data[stop - 1] != _CLOSE:
            faults[i] = NOT_AN_OBJECT
        else:
            faults[i] = FRAMED
        if faults[i]:
            text[at], text[at + 1], at = _OPEN, _CLOSE, at + 2
        else:
            copy_many(data[start:stop], text[at:])
            at += stop - start
        text[at], at = _NEWLINE, at + 1
        bounds[i + 1] = at


@hot
def _is_space(byte: int) -> bool:
    return byte == 0x20 or byte == 0x0A or byte == 0x0D or byte == 0x09


@wide
def _openings(value: Bytes) -> int:
    count = np.int32(0)
    for at in range(len(value)):
        count = np.int32(count + ((value[at] == _OPEN) | (value[at] == _OPEN_LIST)))
    return int(count)


@inner
def _too_deep(value: Bytes) -> bool:
    if _openings(value) <= MAX_NESTING:
        return False
    depth, quoted, escaped = 0, False, False
    for at in range(len(value)):
        byte = value[at]
        if quoted:
            quoted, escaped = escaped or byte != _QUOTE, not escaped and byte == _ESCAPE
        elif byte == _QUOTE:
            quoted = True
        elif byte in (_OPEN, _OPEN_LIST):
            depth += 1
            if depth > MAX_NESTING:
                return True
        elif byte in (_CLOSE, _CLOSE_LIST):
            depth -= 1
    return False
