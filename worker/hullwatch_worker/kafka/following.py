"""Read all the partitions of a topic as one stream of committed records."""

import asyncio
import contextlib
import heapq
from collections import deque
from collections.abc import AsyncGenerator, Callable
from typing import NamedTuple

from aiokafka import TopicPartition

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.tasks import dismiss
from hullwatch_worker.kafka.lookups import kafka_failures, partitions
from hullwatch_worker.kafka.reading import Gap, Reader
from hullwatch_worker.kafka.records import Record
from hullwatch_worker.kafka.routing import EVERYWHERE_HEADER

CLOCK_SKEW_MS = 60_000  # how far producers' clocks are taken to differ
GROWTH_CHECK_SECONDS = 10


class Run(NamedTuple):
    """Consecutive records of one partition."""

    where: TopicPartition
    records: list[Record]
    gap: Gap | None = None  # after the records


def describe_gap(where: TopicPartition, gap: Gap) -> str:
    return (
        f"{where.topic}, partition {where.partition}: "
        f"offsets {gap.start} to {gap.stop - 1} were skipped: {gap.cause}"
    )


class TopicSnapshot:
    """A topic from its start to where it ended when `async with` began."""

    def __init__(self, settings: Settings, topic: str) -> None:
        self._settings, self._topic = settings, topic
        self._stack = contextlib.AsyncExitStack()
        self._cursors: list[_Cursor] = []
        self._erasures = _Erasures()

    async def __aenter__(self) -> "TopicSnapshot":
        async with contextlib.AsyncExitStack() as stack:
            with kafka_failures(self._settings):
                for where in await partitions(self._settings, self._topic):
                    reader = await stack.enter_async_context(Reader(self._settings, where, 0))
                    self._cursors.append(_Cursor(reader, await reader.start(), await reader.end()))
            self._stack = stack.pop_all()
        self.size = sum(cursor.end - cursor.start for cursor in self._cursors)  # in offsets
        self.trimmed = sum(cursor.start for cursor in self._cursors)  # deleted before the start
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    @property
    def done(self) -> int:
        return sum(min(cursor.position, cursor.end) - cursor.start for cursor in self._cursors)

    async def runs(self) -> AsyncGenerator[Run, None]:
        """In the order of Kafka's timestamps, as far as each partition's own order allows.

        An erasure sent to every partition comes once, after all that precedes any of its copies.
        """
        waiting = [(-1, number) for number in range(len(self._cursors))]
        while waiting:
            due, number = heapq.heappop(waiting)
            cursor = self._cursors[number]
            if run := cursor.take(waiting[0][0] if waiting else None, due, self._erasures):
                yield Run(cursor.reader.partition, run)
                if _erasure_id(run[0]):  # those that waited at its other copies may now go on
                    waiting = sorted((-1, other) for _, other in waiting)
            while True:
                with kafka_failures(self._settings):
                    gap = await cursor.fill(self._erasures)
                if not gap:
                    break
                yield Run(cursor.reader.partition, [], gap)
            if cursor.records:
                heapq.heappush(waiting, (_due(cursor.records[0]), number))


class _Erasures(set[tuple[bytes, bytes]]):
    """Those sent to every partition, of which one copy has been passed on."""

    def is_new(self, record: Record) -> bool:
        if (erasure := _erasure_id(record)) is None:
            return True
        new = erasure not in self
        self.add(erasure)
        return new


def _erasure_id(record: Record) -> tuple[bytes, bytes] | None:
    for name, value in record.headers:
        if name == EVERYWHERE_HEADER:
            return value or b"", record.value or b""
    return None


def _due(record: Record) -> int:
    """A copy of an erasure waits for the other partitions to reach theirs."""
    return max(int(record.timestamp), 0) + (CLOCK_SKEW_MS if _erasure_id(record) else 0)


class _Cursor:
    def __init__(self, reader: Reader, start: int, end: int) -> None:
        self.reader, self.start, self.position, self.end = reader, start, start, end
        self.records = deque[Record]()
        self._gap: Gap | None = None
        reader.seek(start)

    async def fill(self, erasures: _Erasures) -> Gap | None:
        """Read until a record is in hand, a gap comes next, or the end is reached."""
        while True:
            while self.records and _erasure_id(self.records[0]) in erasures:
                self.records.popleft()
            if self.records or self._gap or self.position >= self.end:
                break
            records, self.position, _, gap = await self.reader.read()
            self._gap = gap if gap and gap.start < self.end else None
            self.records.extend(records.select(slice(records.offsets.searchsorted(self.end))))
        if self.records:
            return None
        gap, self._gap = self._gap, None
        return gap

    def take(self, until: int | None, due: int, erasures: _Erasures) -> list[Record]:
        """The next record, and unless it is an erasure, the others that are due by `until`."""
        records = self.records
        if due < 0:  # its turn is yet to be worked out
            return []
        run = [records.popleft()]
        if _erasure_id(run[0]):
            return run if erasures.is_new(run[0]) else []
        while records and (until is None or records[0].timestamp <= until):
            if records[0].headers and _erasure_id(records[0]):
                break
            run.append(records.popleft())
        return run


async def follow(
    settings: Settings, topic: str, *, from_start: bool, ready: Callable[[], None] = lambda: None
) -> AsyncGenerator[Run, None]:
    """Runs as they come, for ever. `ready` is called once nothing that follows can be missed."""
    arrivals, erasures = asyncio.Queue[Run | Exception](1), _Erasures()

    async def read(reader: Reader) -> None:
        while True:
            found, _, _, gap = await reader.read()
            records = [r for r in found if not r.headers or erasures.is_new(r)]
            if records or gap:
                await arrivals.put(Run(reader.partition, records, gap))

    async def read_all() -> None:
        known = 0
        async with contextlib.AsyncExitStack() as readers, asyncio.TaskGroup() as group:
            while True:
                found = (
                    await _look_for_more(settings, topic)
                    if known
                    else await partitions(settings, topic)
                )
                for where in found[known:]:
                    reader = await readers.enter_async_context(Reader(settings, where, 0))
                    reader.seek(await (reader.start() if from_start or known else reader.end()))
                    group.create_task(read(reader))
                if not known:
                    ready()
                known = max(known, len(found))
                await asyncio.sleep(GROWTH_CHECK_SECONDS)

    async def pass_on_failure() -> None:
        try:
            await read_all()
        except ExceptionGroup as failures:
            await arrivals.put(failures.exceptions[0])

    task = asyncio.create_task(pass_on_failure())
    try:
        while isinstance(arrival := await arrivals.get(), Run):
            yield arrival
        with kafka_failures(settings):
            raise arrival
    finally:
        await dismiss(task)


async def _look_for_more(settings: Settings, topic: str) -> list[TopicPartition]:
    try:
        return await partitions(settings, topic)
    except HullwatchError:
        return []  # whether Kafka has gone for good is for the readers to find out
