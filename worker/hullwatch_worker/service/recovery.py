"""Load a partition's stored records: Redis's copy if it is good, then the changelog's tail."""

import asyncio
import logging
from collections.abc import Callable
from typing import NamedTuple

from aiokafka import TopicPartition

from hullwatch.engine import DamagedStateError
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.client import READ_UNCOMMITTED
from hullwatch_worker.kafka.outgoing import OutgoingRecords
from hullwatch_worker.kafka.position import POSITION, Position
from hullwatch_worker.kafka.reading import Reader
from hullwatch_worker.kafka.topics import Cluster
from hullwatch_worker.kafka.writing import Writer
from hullwatch_worker.service.metrics import Metrics
from hullwatch_worker.service.redis_client import (
    REDIS_ERRORS,
    redis_failure,
)
from hullwatch_worker.service.redis_copy import Copy, Mark
from hullwatch_worker.service.shard import Shard, outputs
from hullwatch_worker.service.sharing import Sharing

BARRIER = b"barrier"
FETCH_BYTES = 2 << 20
LARGE_BYTES = 4 << 20
FIRST_LOOK_BACK = 8  # offsets from the end, among which the last position usually is
log = logging.getLogger("hullwatch")


class Recovered(NamedTuple):
    shard: Shard
    mark: Mark | None  # of the copy in Redis, if that was used
    tail: dict[bytes, bytes]  # the records that the copy lacks


class Recovery(NamedTuple):
    settings: Settings
    cluster: Cluster
    partition: int
    metrics: Metrics
    sharing: Sharing
    on_progress: Callable[[], None]

    async def run(self, writer: Writer, copy: Copy) -> Recovered:
        """Once both ids are fenced, all that counts lies before a record that we commit."""
        await writer.fence(outputs(self.cluster, self.partition))
        await self.sharing.fence(await self._last_shared_id(), self.cluster)
        record = OutgoingRecords.of([(BARRIER, b"", [])])
        barrier = (await writer.commit({self._changelog: [record]}))[self._changelog]
        try:
            if recovered := await self._from_copy(copy, barrier):
                return recovered
        except DamagedStateError as error:
            log.warning("partition %d: not using the copy in Redis: %s", self.partition, error)
        records, last = await self._read_changelog(0, barrier)
        try:
            mark = await self._write_ahead(copy, records, last)
            return Recovered(await self._restore(records), mark, {})
        except DamagedStateError as error:
            where = f"{self._changelog.topic}, partition {self.partition}"
            raise HullwatchError(f"cannot recover from {where}: {error}") from None

    @property
    def _changelog(self) -> TopicPartition:
        return TopicPartition(self.cluster.topics.changelog, self.partition)

    async def _last_shared_id(self) -> str:
        """From the last position record. Even one that is not committed is right about this.

        An id is named only once the one before is fenced, and only with its first epoch taken.
        """
        async with Reader(self.settings, self._changelog, 0) as reader:
            start, stop = await reader.start(), await reader.end(committed=False)
        reach, found = FIRST_LOOK_BACK, None
        while not found and stop > start:
            first = max(stop - reach, start)
            found = await self._last_position(first, stop)
            stop, reach = first, 2 * reach
        try:
            return Position.parse(found or b"").shared_id
        except DamagedStateError:  # the changelog is new, or restoring it will say what is wrong
            return ""

    async def _last_position(self, position: int, stop: int) -> bytes | None:
        last = None
        async with Reader(self.settings, self._changelog, position, FETCH_BYTES) as reader:
            reader.isolation, reader.on_progress = READ_UNCOMMITTED, self.on_progress
            while position < stop:
                found, position, *_ = await reader.read()
                last = dict(zip(found.keys, found.values, strict=True)).get(POSITION, last)
        return last

    async def _from_copy(self, copy: Copy, barrier: int) -> Recovered | None:
        try:
            loaded = await copy.load()
        except REDIS_ERRORS as error:
            self.metrics.redis_errors.inc()
            log.debug("recovering without Redis: %s", redis_failure(self.settings, error))
            return None
        if not loaded or loaded[0].offset >= barrier:
            return None
        mark, records = loaded
        self._count("redis", len(records), _size(records))
        # The mark is a position record's, and compaction keeps the last of those, so from the
        # mark on there is always one to say whether this is the changelog that was copied.
        tail, last = await self._read_changelog(mark.offset, barrier)
        if POSITION not in tail or Position.parse(tail[POSITION]).lineage != mark.lineage:
            raise DamagedStateError("it is of another changelog")
        records |= tail
        if _size(tail) > LARGE_BYTES:
            tail.clear()
            written = await self._write_ahead(copy, records, last)
            return Recovered(await self._restore(records), written, {})
        return Recovered(await self._restore(records), mark, tail)

    async def _write_ahead(self, copy: Copy, records: dict[bytes, bytes], last: int) -> Mark | None:
        """Copy large records to Redis now. Made again from the engine, they would double it."""
        if _size(records) <= LARGE_BYTES:
            return None
        try:
            mark = Mark(Position.parse(records.get(POSITION, b"")).lineage, last)
            await copy.replace(records, mark)
        except (*REDIS_ERRORS, DamagedStateError):  # the mirror, or the restore, will say so
            return None
        return mark

    async def _read_changelog(self, position: int, barrier: int) -> tuple[dict[bytes, bytes], int]:
        """Each key's latest value, and the offset of the last position record."""
        records: dict[bytes, bytes] = {}
        last = -1
        async with Reader(self.settings, self._changelog, position, FETCH_BYTES) as reader:
            reader.on_progress = self.on_progress
            while position <= barrier:
                found, position, _, gap = await reader.read()
                if gap and gap.reason != "lost":  # compaction moves the start too
                    raise HullwatchError(f"cannot read {self._changelog.topic}: {gap.cause}")
                found = found.select(slice(found.offsets.searchsorted(barrier)))
                keys = list(found.keys)
                records.update(zip(keys, found.values, strict=True))
                if POSITION in keys:
                    last = int(found.offsets[len(keys) - 1 - keys[::-1].index(POSITION)])
                self._count("changelog", len(found), int(found.values.lengths.sum()))
        records.pop(BARRIER, None)
        return records, last

    async def _restore(self, records: dict[bytes, bytes]) -> Shard:
        """On a thread, so that the other partitions go on being served."""
        return await asyncio.to_thread(Shard, self.cluster, self.partition, self.settings, records)

    def _count(self, source: str, records: int, size: int) -> None:
        self.metrics.recovered_records.labels(source).inc(records)
        self.metrics.recovered_bytes.labels(source).inc(size)
        self.on_progress()


def _size(records: dict[bytes, bytes]) -> int:
    return sum(map(len, records.values()))
