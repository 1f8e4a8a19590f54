"""Split a fetch into its record batches, keep the committed ones, and unpack them."""

import contextlib
import mmap
import struct
from collections.abc import Iterator
from typing import NamedTuple

import cramjam
from aiokafka.codec import snappy_decode
from aiokafka.errors import CorruptRecordException
from crc32c import crc32c

from hullwatch_worker.kafka.records import Body, parse

MOST_UNPACKED = 64 << 20  # a megabyte of zstd can hold tens of gigabytes

_HEADER = struct.Struct(">qi4xbIhiqqq10x")
_LENGTH_END, _CHECKED_FROM, _MAGIC = 12, 21, 2
_CODEC, _BROKER_TIMED, _TRANSACTIONAL, _CONTROL = 0x07, 0x08, 0x10, 0x20
_SNAPPY, _DECOMPRESSORS = 2, {1: cramjam.gzip, 3: cramjam.lz4, 4: cramjam.zstd}
_ABORT = b"\0\0"  # the end of an abort marker's key


class UnpackingError(Exception):
    pass


class RecordBatch(NamedTuple):
    base_offset: int
    next_offset: int
    timestamp: int
    attributes: int
    producer: int
    packed: memoryview

    def unpack(self) -> Body:
        codec = self.attributes & _CODEC
        data = _decompress(codec, self.packed) if codec else self.packed
        broker_timed = bool(self.attributes & _BROKER_TIMED)
        return Body(data, self.base_offset, self.next_offset, self.timestamp, broker_timed)


def split(data: bytes, name: str) -> list[RecordBatch]:
    """The whole batches; a broker may cut the last one short."""
    batches, view, at = [], memoryview(data), 0
    while at + _HEADER.size <= len(data):
        base, length, magic, crc, flags, steps, first, last, producer = _HEADER.unpack_from(
            data, at
        )
        if (stop := at + _LENGTH_END + length) > len(data):
            break
        if magic != _MAGIC:
            raise CorruptRecordException(f"{name} has records in a format from before Kafka 0.11")
        if crc32c(view[at + _CHECKED_FROM : stop]) != crc:
            raise CorruptRecordException(f"a checksum is wrong in {name}")
        timestamp, packed = last if flags & _BROKER_TIMED else first, view[at + _HEADER.size : stop]
        batches.append(RecordBatch(base, base + steps + 1, timestamp, flags, producer, packed))
        at = stop
    return batches


def committed(batches: list[RecordBatch], aborted: list[tuple[int, int]]) -> Iterator[RecordBatch]:
    """Drop transaction markers and aborted batches; `aborted` is (producer, first offset)s."""
    pending = sorted(aborted, key=lambda pair: -pair[1]) if aborted else []
    aborting: set[int] = set()
    for batch in batches:
        while pending and pending[-1][1] < batch.next_offset:
            aborting.add(pending.pop()[0])
        doomed = batch.producer in aborting and batch.attributes & _TRANSACTIONAL
        if not batch.attributes & _CONTROL:
            if not doomed:
                yield batch
        elif doomed:
            # Compaction can leave a marker's batch empty.
            markers = [record for some in parse([batch.unpack()], 0, 1) for record in some]
            if markers and (markers[0].key or b"")[2:4] == _ABORT:
                aborting.discard(batch.producer)


def _decompress(codec: int, packed: memoryview) -> bytes:
    with contextlib.suppress(cramjam.DecompressionError, KeyError, struct.error):
        if codec == _SNAPPY:  # which cannot pack more than 22 to 1
            return bytes(snappy_decode(packed))
        with mmap.mmap(-1, MOST_UNPACKED) as room:  # costs only what is written to it
            return room[: _DECOMPRESSORS[codec].decompress_into(packed, room)]
    raise UnpackingError(f"their batch does not unpack within {MOST_UNPACKED >> 20} MiB")
