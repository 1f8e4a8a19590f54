"""Which partition a question belongs to, and the times and headers that travel with an event."""

from collections.abc import Callable

import msgspec
import numpy as np

from hullwatch import times
from hullwatch._native.arrays import Flags, Integers
from hullwatch._native.compiled import kernel
from hullwatch._native.packing import byte_at
from hullwatch._native.spans import Bytes, Spans
from hullwatch.events import RefusalError, Time
from hullwatch.ingest.batches import Batch
from hullwatch.ingest.columns import TYPE_NAMES
from hullwatch_worker.kafka.outgoing import Headers
from hullwatch_worker.kafka.records import Records

# The time of an event that has no `ts`, when that is not its record's timestamp.
TIME_HEADER = "hullwatch-ts"
# On an event that its producer sent to every partition, so that no worker has to pass it on.
EVERYWHERE_HEADER = "hullwatch-everywhere"
ANSWERING_PARTITION = 0  # whose copy of such an event gives its receipt and its dead letter
# A dead letter has these of its own. A producer's header of such a name is kept under a prefix.
DEAD_LETTER_HEADERS = "reason", "detail", "source", "truncated"
ORIGINAL = "hullwatch-original-"
MOST_HEADER_BYTES = 32 << 10  # of an event's headers, for them to be passed on
_RESOLVE = TYPE_NAMES.index("resolve")


def time_header(microseconds: int) -> tuple[str, bytes]:
    return TIME_HEADER, times.as_text(microseconds).encode()


def headers_to_pass_on(records: Records) -> Spans:
    """Each record's, as Kafka encodes them. Empty where it has none, or too many bytes of them."""
    raw = records.raw_headers
    raw.lengths[(raw.lengths == 1) | (raw.lengths > MOST_HEADER_BYTES)] = 0
    return raw


def for_dead_letter(headers: Headers) -> Headers:
    """An event's headers, under names that leave a dead letter's own free."""
    return [
        (ORIGINAL + name if _clashes(name) else name, value)
        for name, value in headers
        if name not in (TIME_HEADER, EVERYWHERE_HEADER)  # once resent, it is no longer a copy
    ]


def from_dead_letter(headers: Headers) -> Headers:
    """The headers that its event came with, and its time."""
    return [
        (name.removeprefix(ORIGINAL) if _clashes(name) else name, value)
        for name, value in headers
        if name not in DEAD_LETTER_HEADERS
    ]


def _clashes(name: str) -> bool:
    return name.rpartition(ORIGINAL)[2] in DEAD_LETTER_HEADERS


def carried_time(headers: Headers) -> int | None:
    """The time in a record's headers, if it has one. RefusalError if that is not a time."""
    text = dict(headers).get(TIME_HEADER)
    if text is None:
        return None
    try:
        given = msgspec.json.decode(b'"%b"' % text if b":" in text else text, type=Time)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise times.out_of_range(TIME_HEADER) from None
    return times.microseconds(given, TIME_HEADER)


def give_times(
    batch: Batch, timestamps: Integers, has_headers: Flags, carried: Callable[[int], int | None]
) -> Integers:
    """Give each event with no `ts` the time that it carries, or its record's; refuse the future.

    Returns the times that dead letters are to carry, since a refused event loses its own.
    """
    received, stamps = np.empty(len(batch), np.int64), np.empty(len(batch), np.int64)
    timeless = np.empty(len(batch), np.bool_)
    any_timeless = _stamp(timestamps.copy(), times.now(), batch.times, received, stamps, timeless)
    for i in (timeless & has_headers).nonzero()[0].tolist() if any_timeless else ():
        try:
            if (time := carried(i)) is not None:
                batch.times[i] = stamps[i] = time
        except RefusalError as error:
            batch.refuse(i, error)
    batch.refuse_future(received)
    return stamps


@kernel
def _stamp(
    timestamps: Integers,
    now: int,
    given: Integers,
    received: Integers,
    stamps: Integers,
    timeless: Flags,
) -> bool:
    any_timeless = False
    for i in range(len(given)):
        received[i] = min(timestamps[i], times.LATEST // 1000) * 1000 if timestamps[i] >= 0 else now
        timeless[i] = given[i] == times.NO_TIME
        stamps[i] = given[i] = received[i] if timeless[i] else given[i]
        any_timeless |= timeless[i]
    return any_timeless


@kernel
def oldest_late(stamps: Integers, types: Integers, sent: Integers, now: int, late: int) -> int:
    """The oldest time that is over `late` before its event was `sent` (in milliseconds), or NEVER.

    Resolutions do not count, since live ones are backdated too.
    """
    oldest = times.NEVER
    for i in range(len(stamps)):
        arrival = min(sent[i], now // 1000) * 1000
        if stamps[i] != times.NO_TIME and stamps[i] < arrival - late and types[i] != _RESOLVE:
            oldest = min(oldest, stamps[i])
    return oldest


def partitions_of(keys: Spans, partitions: int) -> Integers:
    """Where Java's and aiokafka's producers put each key."""
    places = np.empty(len(keys), np.int64)
    _murmur2(*keys.parts, partitions, places)
    return places


@kernel
def _murmur2(data: Bytes, starts: Integers, lengths: Integers, size: int, places: Integers) -> None:
    """MurmurHash2 with Kafka's seed, for many keys at once; aiokafka's takes 3 µs for one."""
    mix, mask = 0x5BD1E995, 0xFFFFFFFF
    for i in range(len(starts)):
        h, stop = 0x9747B28C ^ lengths[i], starts[i] + lengths[i]
        for at in range(starts[i], stop, 4):
            word = 0
            for byte in range(min(4, stop - at)):
                word |= byte_at(data, at + byte) << (8 * byte)
            if stop - at >= 4:
                word = word * mix & mask
                h = (h * mix ^ (word ^ word >> 24) * mix) & mask
            else:
                h = (h ^ word) * mix & mask
        h = (h ^ h >> 13) * mix & mask
        places[i] = ((h ^ h >> 15) & 0x7FFFFFFF) % size
