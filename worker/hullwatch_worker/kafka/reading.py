"""Read one partition's committed records, a few thousand at a time."""

import asyncio
import time
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from aiokafka import TopicPartition
from aiokafka.errors import OffsetOutOfRangeError
from aiokafka.protocol.fetch import FetchRequest

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.tasks import dismiss
from hullwatch_worker.kafka import batches
from hullwatch_worker.kafka.allowance import Allowance
from hullwatch_worker.kafka.beat import Beat, Wish
from hullwatch_worker.kafka.brokers import REQUEST_SECONDS, SMALLEST_BATCH
from hullwatch_worker.kafka.client import EARLIEST, LATEST, READ_COMMITTED, READ_UNCOMMITTED, Client
from hullwatch_worker.kafka.errors import check
from hullwatch_worker.kafka.records import Body, MalformedError, Records, parse

FETCH_BYTES = 1 << 20
FETCH_WAIT_MS = 5000  # the broker answers as soon as there is a record
POLL_SECONDS = 0.5  # between fetches, when there are too few connections for each to wait
QUIET_BEATS = 5  # with no records, after which a paced reader waits at the broker again
LONGEST_THROTTLE = 600  # seconds in which a quota lets not one batch through
MOST_RECORDS = 10_000  # in one read, however small or well compressed they are
MOST_BYTES = 8 << 20  # unpacked at once, and one batch more

_Fetched = tuple[int, list[tuple[int, int]], bytes]  # the end, aborted transactions, batches


class Gap(NamedTuple):
    """Offsets that could not be read."""

    start: int
    stop: int
    reason: Literal["lost", "unreadable"]
    cause: str


class Reading(NamedTuple):
    records: Records
    position: int  # where the next reading starts
    end: int  # of the partition's committed records, as last heard
    gap: Gap | None = None  # after the records


class Reader(Client):
    def __init__(
        self, settings: Settings, partition: TopicPartition, position: int, size: int = FETCH_BYTES
    ) -> None:
        super().__init__(settings)
        self.partition, self._position = partition, position
        self._fetch_bytes = Allowance(size, min(size, SMALLEST_BATCH), size, REQUEST_SECONDS)
        self._name = f"{partition.topic}, partition {partition.partition}"
        self._readings: Iterator[Reading] = iter(())
        self.isolation = READ_COMMITTED  # of what it fetches, unless it is paced
        self.beat: Beat | None = None  # that paces it while records keep coming
        self._beats_left = 0
        self._ahead: asyncio.Task[Any] | None = None
        self.answer_due: float | None = None  # by the monotonic clock, while a fetch is out
        self.high_watermark = 0  # the end, counting open transactions, as last heard
        self._blocked: tuple[int, float] | None = None  # by which one's first offset, since when

    async def __aexit__(self, *details: object) -> None:
        try:
            if self._ahead:
                await dismiss(self._ahead)
        finally:
            await super().__aexit__(*details)

    async def start(self) -> int:
        """The first offset that retention has left."""
        return await self._offset(EARLIEST)

    async def end(self, *, committed: bool = True) -> int:
        """The offset after the last committed record, or after the last of all."""
        return await self._offset(LATEST, READ_COMMITTED if committed else READ_UNCOMMITTED)

    def blocked_seconds(self) -> float:
        """How long one open transaction has held back all that follows it."""
        return time.monotonic() - self._blocked[1] if self._blocked else 0.0

    def seek(self, position: int) -> None:
        """Only before the first read."""
        self._position = position

    async def read(self) -> Reading:
        """Wait until the position moves. It can with no records, past markers and aborted ones."""
        while not (reading := next(self._readings, None)):
            fetch, self._ahead = self._ahead or self._fetch(self._position), None
            try:
                end, aborted, data = await fetch
            except OffsetOutOfRangeError:
                return await self._lost()
            self._beats_left = max(self._beats_left - 1, 0)
            if found := batches.split(data, self._name):
                start, self._position = self._position, found[-1].next_offset
                kept = batches.committed(found, aborted)
                self._readings = _readings(kept, start, self._position, end)
                if self._position < end:  # let the broker work while we do
                    self._beats_left = 0
                    self._ahead = asyncio.create_task(self._fetch(self._position))
                    await asyncio.sleep(0)
                elif self.beat:
                    self._beats_left = QUIET_BEATS
                    self.beat.hold_for(self.partition, len(data))
        return reading

    async def _fetch(self, position: int) -> _Fetched:
        give_up_at = time.monotonic() + LONGEST_THROTTLE
        while True:
            self.answer_due = time.monotonic() + FETCH_WAIT_MS / 1000
            if fetched := await self.retrying(lambda: self._fetch_once(position)):
                self.answer_due = None
                return fetched
            if time.monotonic() > give_up_at:
                raise HullwatchError(
                    f"cannot read {self._name}: Kafka's quota has let nothing through for "
                    f"{LONGEST_THROTTLE} s; consumer_byte_rate must pass its next batch in 10 s"
                )

    async def _fetch_once(self, position: int) -> _Fetched | None:
        """None if it was throttled: a broker then leaves out the whole answer."""
        size, began = self._fetch_bytes.size, time.monotonic()
        reply, pause = await self._ask_for(position, size)
        check(getattr(reply, "error_code", 0), self._name)
        if not reply.topics:
            self._fetch_bytes.halve()
            return None
        topic, number = self.partition
        [ours] = (found for found in dict(reply.topics)[topic] if found[0] == number)
        _, code, self.high_watermark, end, *rest = ours
        check(code, self._name)
        if end >= self.high_watermark:
            self._blocked = None
        elif not self._blocked or self._blocked[0] != end:
            self._blocked = end, time.monotonic()
        data = rest[-1] or b""
        self.brokers.record_bytes["received"] += len(data)
        if 2 * len(data) >= size:  # or the time was spent waiting for records
            self._fetch_bytes.observe(len(data), time.monotonic() - began)
        if pause and not data:
            await asyncio.sleep(pause)
        return end, next((part for part in rest if isinstance(part, list)), []), data

    async def _ask_for(self, position: int, size: int) -> tuple[Any, float]:
        """The reply, and how long to pause if it has no records."""
        where, note = self.partition, self._answer_is_coming
        leader = await self.leader(where)
        if self.beat and self._beats_left:
            return await self.beat.fetch(leader, Wish(where, position, size, note)), 0
        with self.brokers.long_poll() as may_wait:
            wanted = [(where.topic, [(where.partition, position, size)])]
            request = FetchRequest(FETCH_WAIT_MS * may_wait, 1, size, self.isolation, wanted)
            return await self.brokers.ask(leader, request, note), 0 if may_wait else POLL_SECONDS

    def _answer_is_coming(self) -> None:
        self.answer_due = time.monotonic() + FETCH_WAIT_MS / 1000
        self.on_progress()

    async def _offset(self, which: int, isolation: int = READ_COMMITTED) -> int:
        return (await self.offsets([self.partition], which, isolation))[self.partition]

    async def _lost(self) -> Reading:
        wanted, start, end = self._position, await self.start(), await self.end()
        if wanted > end:
            raise HullwatchError(
                f"{self._name}, ends at offset {end}, but was already read up to {wanted}: "
                "it has been truncated or made anew"
            )
        if wanted >= start:
            return Reading(Records(), wanted, end)
        self._position = start
        return Reading(
            Records(), start, end, Gap(wanted, start, "lost", "deleted before they were read")
        )


def _readings(
    kept: Iterator[batches.RecordBatch], start: int, stop: int, end: int
) -> Iterator[Reading]:
    """The last one reaches `stop`, past any markers and aborted records."""
    held = Reading(Records(), start, end)
    for reading in _unpacked(kept, start, end):
        if held.position > start:
            yield held
        held = reading
    yield held._replace(position=stop)


def _unpacked(kept: Iterator[batches.RecordBatch], position: int, end: int) -> Iterator[Reading]:
    """Parse many batches at once: there may be one for each record."""
    bodies: list[Body] = []
    size = 0
    for batch in kept:
        try:
            bodies.append(batch.unpack())
            size += len(bodies[-1].data)
            gap = None
        except batches.UnpackingError as error:
            gap = Gap(max(batch.base_offset, position), batch.next_offset, "unreadable", f"{error}")
        if gap or size > MOST_BYTES:
            yield from _parsed(bodies, position, end)
            bodies, size = [], 0
        if gap:
            yield Reading(Records(), gap.stop, end, gap)
    yield from _parsed(bodies, position, end)


def _parsed(bodies: list[Body], position: int, end: int) -> Iterator[Reading]:
    while bodies:
        try:
            for records in parse(bodies, position, MOST_RECORDS):
                position = int(records.offsets[-1]) + 1
                yield Reading(records, position, end)
            return
        except MalformedError as error:
            bad, *bodies = bodies[error.args[0] :]
            cause = "a record does not have the length that it states"
            gap = Gap(max(bad.base_offset, position), bad.next_offset, "unreadable", cause)
            yield Reading(Records(), gap.stop, end, gap)
