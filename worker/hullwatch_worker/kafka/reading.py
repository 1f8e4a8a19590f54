"""Read one partition's committed records, a few thousand at a time."""

import asyncio
import time
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from aiokafka import TopicPartition
from aiokafka.errors import OffsetOutOfRangeError
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.tasks import dismiss
from hullwatch_worker.kafka import batches
from hullwatch_worker.kafka.client import Client, check
from hullwatch_worker.kafka.records import Body, MalformedError, Records, parse

READ_UNCOMMITTED, READ_COMMITTED = 0, 1
LATEST, EARLIEST = -1, -2
FETCH_BYTES = 1 << 20
FETCH_WAIT_MS = 5000  # the broker answers as soon as there is a record
MOST_RECORDS = 10_000  # in one read, however small or well compressed they are
MOST_BYTES = 8 << 20  # unpacked at once, and one batch more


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
        self.partition, self._position, self._size = partition, position, size
        self._name = f"{partition.topic}, partition {partition.partition}"
        self._readings: Iterator[Reading] = iter(())
        self._ahead: asyncio.Task[Any] | None = None
        self.answer_due: float | None = None  # by the monotonic clock, while a fetch is out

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
            if found := batches.split(data, self._name):
                start, self._position = self._position, found[-1].next_offset
                kept = batches.committed(found, aborted)
                self._readings = _readings(kept, start, self._position, end)
                if self._position < end:  # let the broker work while we do
                    self._ahead = asyncio.create_task(self._fetch(self._position))
                    await asyncio.sleep(0)
        return reading

    async def _fetch(self, position: int) -> tuple[int, list[tuple[int, int]], bytes]:
        async def attempt() -> tuple[int, list[tuple[int, int]], bytes]:
            _, code, _, end, *rest = await self.ask_leader(self.partition, request)
            check(code, self._name)
            aborted = next((part for part in rest if isinstance(part, list)), [])
            return end, aborted, rest[-1] or b""

        topic, number = self.partition
        wanted = [(topic, [(number, position, self._size)])]
        request = FetchRequest(FETCH_WAIT_MS, 1, self._size, READ_COMMITTED, wanted)
        self.answer_due = time.monotonic() + FETCH_WAIT_MS / 1000
        fetched = await self.retrying(attempt)
        self.answer_due = None
        return fetched

    async def _offset(self, which: int, isolation: int = READ_COMMITTED) -> int:
        async def attempt() -> int:
            _, code, _, offset, *_ = await self.ask_leader(self.partition, request)
            check(code, self._name)
            return int(offset)

        topic, number = self.partition
        request = OffsetRequest(-1, isolation, [(topic, [(number, which)])])
        return await self.retrying(attempt)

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
