"""Kafka records as columns over the bytes that they came in (message format 2).

aiokafka's parser makes five objects a record, gives up on a whole batch at a header name that is
not UTF-8, and builds as many headers as a record claims.
"""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
from aiokafka.record.util import decode_varint

from hullwatch._native.arrays import Integers
from hullwatch._native.compiled import hot, kernel
from hullwatch._native.spans import Bytes, Spans

MOST_HEADERS = 100  # that are looked at in one record
OFFSET, TIMESTAMP, KEY_AT, KEY_LENGTH, VALUE_AT, VALUE_LENGTH, HEADERS_AT, END = range(8)
NULL = -1  # in place of a length


class Record(NamedTuple):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


class Records:
    def __init__(self, data: bytes = b"", table: Integers | None = None) -> None:
        self._data = data
        self._table = np.empty((0, 8), np.int64) if table is None else table

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, i: int) -> Record:
        return self._record(*self._table[i].tolist())

    def __iter__(self) -> Iterator[Record]:
        return iter([self._record(*row) for row in self._table.tolist()])

    def select(self, positions: Integers | slice) -> Self:
        return type(self)(self._data, self._table[positions])

    @property
    def offsets(self) -> Integers:
        return self._table[:, OFFSET]

    @property
    def timestamps(self) -> Integers:
        return self._table[:, TIMESTAMP]

    @property
    def key_lengths(self) -> Integers:
        """NULL for a null key, which `keys` gives as empty."""
        return self._table[:, KEY_LENGTH]

    @property
    def keys(self) -> Spans:
        return Spans(self._data, self._table[:, KEY_AT], np.maximum(self.key_lengths, 0))

    @property
    def values(self) -> Spans:
        lengths = np.maximum(self._table[:, VALUE_LENGTH], 0)
        return Spans(self._data, self._table[:, VALUE_AT], lengths)

    @property
    def raw_headers(self) -> Spans:
        """For `parse_headers`. One byte long where there are none."""
        starts = self._table[:, HEADERS_AT]
        return Spans(self._data, starts, self._table[:, END] - starts)

    def _record(
        self,
        offset: int,
        timestamp: int,
        k: int,
        k_size: int,
        v: int,
        v_size: int,
        h: int,
        end: int,
    ) -> Record:
        data = self._data
        return Record(
            offset,
            timestamp,
            None if k_size < 0 else data[k : k + k_size],
            None if v_size < 0 else data[v : v + v_size],
            parse_headers(data[h:end]) if end - h > 1 else [],
        )


def parse_headers(raw: bytes) -> list[tuple[str, bytes | None]]:
    """Those that can be read; a broker does not let others through."""
    headers: list[tuple[str, bytes | None]] = []
    try:
        count, at = decode_varint(raw, 0)
        for _ in range(min(count, MOST_HEADERS)):
            fields = []
            for _ in range(2):
                size, at = decode_varint(raw, at)
                fields.append(None if size < 0 else raw[at : at + size])
                at += max(size, 0)
            headers.append(((fields[0] or b"").decode(errors="replace"), fields[1]))
    except (IndexError, ValueError):
        pass
    return headers


class Body(NamedTuple):
    """One batch's records, unpacked, and what their offsets and timestamps count from."""

    data: bytes | memoryview
    base_offset: int
    next_offset: int
    base_timestamp: int
    broker_timed: bool  # then every record has the base timestamp


class MalformedError(Exception):
    """A record's lengths do not fit together. `args[0]` is the position of its batch's body."""


def parse(bodies: list[Body], position: int, most: int) -> Iterator[Records]:
    """The records from an offset on, so many at a time. Those before a malformed one come out."""
    parts, base_offsets, _, base_timestamps, broker_timed = zip(*bodies, strict=True)
    data, stops = b"".join(parts), list(accumulate(map(len, parts)))
    facts = np.array([stops, base_offsets, base_timestamps, broker_timed], np.int64)
    cursor = np.zeros(2, np.int64)  # the body, and the byte
    while cursor[0] < len(bodies):
        table = np.empty((min(most, len(data) // 7 + 1), 8), np.int64)  # no record is shorter
        count, sound = _parse(np.frombuffer(data, np.uint8), facts, position, cursor, table)
        if count:
            yield Records(data, table[:count])
        if not sound:
            raise MalformedError(int(cursor[0]))


@hot
def _varint(data: Bytes, at: int, stop: int) -> tuple[int, int]:
    """A zigzag number and where it ends; past `stop` if it does not end before that."""
    value, shift = np.uint64(0), np.uint64(0)
    while at < stop and shift < 64:
        byte = np.uint64(data[np.uint64(at)])
        value |= (byte & np.uint64(0x7F)) << shift
        at, shift = at + 1, shift + np.uint64(7)
        if byte < 0x80:
            return int(np.int64(value >> np.uint64(1)) ^ -np.int64(value & np.uint64(1))), at
    return 0, stop + 1


@kernel
def _parse(
    data: Bytes, facts: Integers, position: int, cursor: Integers, table: Integers
) -> tuple[int, bool]:
    stops, base_offsets, base_timestamps, broker_timed = facts[0], facts[1], facts[2], facts[3]
    count, at = 0, cursor[1]
    for body in range(cursor[0], len(stops)):
        cursor[0], stop = body, stops[body]
        while at < stop:
            if count == len(table):
                cursor[1] = at
                return count, True
            size, at = _varint(data, at, stop)
            if not 0 < size <= stop - at:
                return count, False
            end, row = at + size, table[count]
            delay, at = _varint(data, at + 1, end)  # after the attributes, which are unused
            step, at = _varint(data, at, end)
            for column in KEY_AT, VALUE_AT:
                length, at = _varint(data, at, end)
                if not NULL <= length < end - at:
                    return count, False
                row[column], row[column + 1] = at, length
                at += max(length, 0)
            row[OFFSET] = base_offsets[body] + step
            row[TIMESTAMP] = base_timestamps[body] + (0 if broker_timed[body] else delay)
            row[HEADERS_AT], row[END], at = at, end, end
            count += row[OFFSET] >= position
    cursor[0] = len(stops)
    return count, True
