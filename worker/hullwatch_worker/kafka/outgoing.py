"""Records on their way out, as columns, and packed into Kafka's batches (message format 2)."""

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self, cast

import numpy as np
from aiokafka.record.util import encode_varint
from crc32c import crc32c

from hullwatch._native.arrays import copy_many
from hullwatch._native.compiled import hot, kernel, view, whole
from hullwatch._native.spans import Bytes, Parts, Spans, span
from hullwatch_worker.kafka.records import NULL

Headers = Sequence[tuple[str, bytes | None]]
Outgoing = tuple[bytes | None, bytes | None, Headers]  # key, value, headers
Piece = bytes | memoryview

RETIRED_HEADER = "hullwatch-retired"  # on the tombstone of a question that was not erased
SEQUENCES = 2**31
NO_PRODUCER = -1  # in place of an id, an epoch and a sequence number
_PREFIX, _CHECKED = struct.Struct(">qiibI"), struct.Struct(">hiqqqhii")
_HEADER_BYTES = _PREFIX.size + _CHECKED.size
_NO_HEADERS = Spans.of([]).parts
_ITEMS_AT_ONCE = 128
_MOST_FRAMING = 24  # of one record
_MAGIC, _TRANSACTIONAL = 2, 0x10


class OutgoingRecords(NamedTuple):
    """Records for one partition. A length of NULL is a null key or value."""

    keys: Spans
    values: Spans
    headers: Spans | None = None  # each record's, encoded; empty where it has none

    @classmethod
    def of(cls, records: Sequence[Outgoing]) -> Self:
        keys, values, headers = zip(*records, strict=True) if records else ((), (), ())
        return cls(_nullable(keys), _nullable(values), Spans.of(list(map(_encoded, headers))))

    @classmethod
    def of_items(cls, items: Mapping[bytes, bytes | None]) -> Iterator[Self]:
        """A few at a time, since each is a copy."""
        keys, values = list(items), list(items.values())
        for first in range(0, len(keys), _ITEMS_AT_ONCE):
            some = slice(first, first + _ITEMS_AT_ONCE)
            yield cls(Spans.of(keys[some]), _nullable(values[some]))


class BatchOrigin(NamedTuple):
    """What a batch says of who sent it, and when."""

    producer: int
    epoch: int
    transactional: bool
    milliseconds: int


class PackedBatch(NamedTuple):
    pieces: list[Piece]  # which, end to end, are one batch
    records: int
    size: int


def pack(
    parts: Iterable[OutgoingRecords], limit: Callable[[], int], origin: BatchOrigin, sequence: int
) -> Iterator[PackedBatch]:
    """Each batch holds what fits in `limit()` bytes, and one record at least."""
    pieces: list[Bytes] = []
    room, count = limit() - _HEADER_BYTES, 0
    for keys, values, headers in parts:
        fields, first = (keys.parts, values.parts, headers.parts if headers else _NO_HEADERS), 0
        while first < len(keys):
            stop, most = _fit(*fields, first, room, not count)
            if stop > first:
                size = _write(*fields, first, stop, count, out := np.empty(most, np.uint8))
                pieces.append(out[:size])
                room, count, first = room - size, count + stop - first, stop
            else:
                yield _batch(pieces, count, origin, sequence)
                pieces, room, count, sequence = [], limit() - _HEADER_BYTES, 0, sequence + count
    if count:
        yield _batch(pieces, count, origin, sequence)


def _batch(pieces: list[Bytes], count: int, origin: BatchOrigin, sequence: int) -> PackedBatch:
    producer, epoch, transactional, now = origin
    attributes = _TRANSACTIONAL * transactional
    first = NO_PRODUCER if producer == NO_PRODUCER else sequence % SEQUENCES
    checked = _CHECKED.pack(attributes, count - 1, now, now, producer, epoch, first, count)
    checksum, views = crc32c(checked), [piece.data for piece in pieces]
    for data in views:
        checksum = crc32c(data, checksum)
    size = _HEADER_BYTES + sum(map(len, pieces))
    prefix = _PREFIX.pack(0, size - 12, -1, _MAGIC, checksum)  # the length is of what follows it
    return PackedBatch([prefix, checked, *views], count, size)


def _nullable(strings: Sequence[bytes | None]) -> Spans:
    if None not in strings:
        return Spans.of(cast("Sequence[bytes]", strings))
    spans = Spans.of([string or b"" for string in strings])
    spans.lengths[[i for i, string in enumerate(strings) if string is None]] = NULL
    return spans


def _encoded(headers: Headers) -> bytes:
    if not headers:
        return b""
    encoded = bytearray()
    encode_varint(len(headers), encoded.append)
    for name, value in headers:
        for field in name.encode(), value:
            encode_varint(NULL if field is None else len(field), encoded.append)
            encoded += field or b""
    return bytes(encoded)


@kernel
def _fit(
    keys: Parts, values: Parts, headers: Parts, first: int, room: int, must_take: bool
) -> tuple[int, int]:
    """Where the records that fit in `room` bytes stop, and the most bytes that they take."""
    most = 0
    for i in range(first, len(keys[2])):
        size = keys[2][i] + values[2][i] + len(_headers_of(headers, i)) + _MOST_FRAMING
        if most + size > room and not (must_take and i == first):
            return i, most
        most += size
    return len(keys[2]), most


@view
def _headers_of(headers: Parts, i: int) -> Bytes:
    return span(headers, i) if len(headers[1]) else headers[0][:0]


@kernel
def _write(
    keys: Parts, values: Parts, headers: Parts, first: int, stop: int, earlier: int, out: Bytes
) -> int:
    """Write some records of a batch that already has `earlier`, and return their size."""
    at = whole(0)
    for i in range(first, stop):
        key, value, extra = span(keys, i), span(values, i), _headers_of(headers, i)
        step, key_length, value_length = earlier + i - first, keys[2][i], values[2][i]
        numbers = _varint_size(step) + _varint_size(key_length) + _varint_size(value_length)
        at = _put_varint(out, at, 2 + numbers + len(key) + len(value) + max(len(extra), 1))
        out[at] = out[at + 1] = 0  # no attributes, and the batch's timestamp
        at = _put_bytes(out, _put_varint(out, _put_varint(out, at + 2, step), key_length), key)
        at = _put_bytes(out, _put_varint(out, at, value_length), value)
        at = _put_bytes(out, at, extra) if len(extra) else _put_varint(out, at, whole(0))
    return at


@hot
def _put_bytes(out: Bytes, at: int, data: Bytes) -> int:
    copy_many(data, out[at:])
    return at + len(data)


@hot
def _varint_size(value: int) -> int:
    size, zigzag = 1, value << 1 ^ value >> 63
    while zigzag >= 0x80:
        size, zigzag = size + 1, zigzag >> 7
    return size


@hot
def _put_varint(out: Bytes, at: int, value: int) -> int:
    zigzag = value << 1 ^ value >> 63
    while zigzag >= 0x80:
        out[at], at, zigzag = zigzag & 0x7F | 0x80, at + 1, zigzag >> 7
    out[at] = zigzag
    return at + 1
