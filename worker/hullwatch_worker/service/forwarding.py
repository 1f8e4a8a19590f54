"""Carry events that entered on the wrong partition to their question's home, in bundles."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from hullwatch._native.arrays import Integers, extent
from hullwatch._native.spans import Spans
from hullwatch.engine import NewerFormatError
from hullwatch.ingest.batches import Batch
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.kafka.records import Records
from hullwatch_worker.kafka.routing import EVERYWHERE_HEADER, headers_to_pass_on, partitions_of

FORMAT = 1
BUNDLE_BYTES = 256 << 10  # and one event more
LONGEST_KEY = 16 << 10  # a key matters only to a dead letter; one longer than this is cut
HASHES, MOST_ENTRIES = 2**31 - 1, 20_000
HERE, EVERYWHERE = -1, -2
FOREIGN = "the forwarded topic holds a record that no worker wrote"


class _Versioned(msgspec.Struct, gc=False):
    format: int


class Bundle(_Versioned, gc=False, omit_defaults=True):
    """Events in their order, with what a dead letter needs to say where each came from."""

    partition: int
    numbers: bytes  # a row of little-endian int64 an event: offset, time, key and value length
    keys: bytes  # end to end, each cut to LONGEST_KEY; a length of -1 is a null key
    values: bytes
    # Both are left out if no event has headers. 0.1.0 neither writes nor reads them.
    header_lengths: bytes = b""  # a little-endian int64 an event
    headers: bytes = b""


class Arrivals(NamedTuple):
    """The events of some bundles."""

    values: Spans
    times: Integers
    partitions: Integers
    offsets: Integers
    keys: Spans
    key_lengths: Integers
    headers: Spans
    counts: list[int]  # of each bundle's events


class Entries:
    """The partition on which each question's events lately entered, if that was not its home."""

    def __init__(self, home: int) -> None:
        self._home = home
        self._recent: dict[int, int] = {}  # by a hash of the id
        self._older: dict[int, int] = {}

    def note(self, question_ids: Spans, partitions: Integers) -> None:
        hashes, firsts = np.unique(partitions_of(question_ids, HASHES), return_index=True)
        self._recent.update(zip(hashes.tolist(), partitions[firsts].tolist(), strict=True))
        if len(self._recent) > MOST_ENTRIES:
            self._recent, self._older = {}, self._recent

    def of(self, question_ids: list[str]) -> list[int]:
        hashes = partitions_of(Spans.of([name.encode() for name in question_ids]), HASHES).tolist()
        return [self._recent.get(h, self._older.get(h, self._home)) for h in hashes]


_decode_format = msgspec.msgpack.Decoder(_Versioned).decode
_decode = msgspec.msgpack.Decoder(Bundle).decode


def destinations(batch: Batch, records: Records, partition: int, homes: int) -> Integers | None:
    """Each event's home, HERE or EVERYWHERE; or None if all are to be applied here."""
    found = partitions_of(batch.question_ids, homes)
    everyone = batch.for_everyone()
    if not everyone and extent(found, partition) == (partition, partition):
        return None
    found[(found == partition) | (batch.question_ids.lengths == 0)] = HERE
    for i in everyone:
        if EVERYWHERE_HEADER not in dict(records[i].headers):
            found[i] = EVERYWHERE
    return found if np.count_nonzero(found != HERE) else None


def wrap(partition: int, records: Records, times: Integers) -> Iterator[bytes]:
    keys, values, headers = records.keys, records.values, headers_to_pass_on(records)
    keys.lengths = keys.lengths.clip(max=LONGEST_KEY)
    numbers = np.column_stack([records.offsets, times, records.key_lengths, values.lengths])
    sizes = keys.lengths + values.lengths + headers.lengths + numbers[0].nbytes
    cuts = np.flatnonzero(np.diff((sizes.cumsum() - sizes) // BUNDLE_BYTES)) + 1
    for start, stop in pairwise([0, *cuts.tolist(), len(records)]):
        some = slice(start, stop)
        blobs = keys.select(some).joined(), values.select(some).joined()
        bundle = Bundle(FORMAT, partition, numbers[some].tobytes(), *blobs)
        if (lengths := headers.lengths[some]).any():
            bundle.header_lengths, bundle.headers = lengths.tobytes(), headers.select(some).joined()
        yield msgspec.msgpack.encode(bundle)


def unwrap(records: Records) -> Arrivals:
    bundles = list(map(_open, records.values))
    numbers = np.frombuffer(b"".join([bundle.numbers for bundle in bundles]), "<i8")
    offsets, times, key_lengths, lengths = numbers.reshape(-1, 4).T
    keys = Spans.end_to_end(b"".join([p.keys for p in bundles]), key_lengths.clip(0, LONGEST_KEY))
    values = Spans.end_to_end(b"".join([bundle.values for bundle in bundles]), lengths.copy())
    counts = [len(bundle.numbers) // 32 for bundle in bundles]
    sizes = b"".join([p.header_lengths or bytes(len(p.numbers) // 4) for p in bundles])
    header_lengths = np.frombuffer(sizes, "<i8").copy()
    headers = Spans.end_to_end(b"".join([p.headers for p in bundles]), header_lengths)
    if len(headers) != len(values) or any(
        s.lengths.min() < 0 or s.lengths.sum() != len(s.data) for s in (keys, values, headers)
    ):
        raise HullwatchError(FOREIGN)
    partitions = np.repeat([bundle.partition for bundle in bundles], counts)
    return Arrivals(values, times, partitions, offsets, keys, key_lengths, headers, counts)


def _open(value: bytes) -> Bundle:
    try:
        if (found := _decode_format(value).format) <= FORMAT:
            return _decode(value)
    except msgspec.DecodeError:
        raise HullwatchError(FOREIGN) from None
    raise NewerFormatError(
        f"a forwarded bundle has format {found}, and this release reads up to {FORMAT}: "
        "upgrade hullwatch"
    )
