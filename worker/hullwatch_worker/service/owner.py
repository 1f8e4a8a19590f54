"""One worker's hold on one partition: claim, fence, recover, then read and commit until closed.

Whoever fenced a partition last and then read its changelog may serve it, whatever the consumer
group believes. After any error, memory may be ahead of the changelog, so it is thrown away and
the tenure begins again from its claim.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

import redis.asyncio
from aiokafka import TopicPartition
from aiokafka.protocol.admin import DeleteRecordsRequest

from hullwatch.learning.board import Board
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.tasks import dismiss, wait_for
from hullwatch_worker.kafka.bulk import give_back_memory
from hullwatch_worker.kafka.client import Client, check
from hullwatch_worker.kafka.connections import (
    KAFKA_ERRORS,
    KAFKA_REFUSALS,
    KAFKA_TIMEOUT,
    REDIS_ERRORS,
    describe,
)
from hullwatch_worker.kafka.reading import Reader, Reading
from hullwatch_worker.kafka.topics import REBUILD, Cluster, prepare
from hullwatch_worker.kafka.writing import Writer
from hullwatch_worker.service.continuity import check_continuity
from hullwatch_worker.service.metrics import Metrics
from hullwatch_worker.service.mirror import Mirror
from hullwatch_worker.service.recovery import Recovery
from hullwatch_worker.service.redis_copy import Copy, Mark
from hullwatch_worker.service.shard import Position, Shard

# Under a backlog a commit waits, so that more events share each aggregate; otherwise never.
# It waits longer when aggregates are many, which keeps making them a small share of the work.
SHORTEST_LINGER, LONGEST_LINGER = 0.25, 3.0
LINGER_PER_AGGREGATE = 50e-6
MOST_UNCOMMITTED = 500_000  # events
MOST_HELD_BYTES = 32 << 20  # of dead letters and parcels
LONGEST_REST = 0.005  # after a commit
LONGEST_OPEN = 1.0  # for a transaction that was opened ahead, and got no input
REPORT_INTERVAL = 0.2
PURGE_INTERVAL = 30.0
IDLE_COMMIT_INTERVAL = 3600.0
RESTART_PAUSE = 0.5
log = logging.getLogger("hullwatch")


class Group(Protocol):
    """The consumer group. Its offsets are only for those who watch lag."""

    async def claim(self, partition: int) -> int:
        """Fail unless the partition is this worker's, and return its group offset."""

    async def report(self, partition: int, offset: int) -> None: ...


class Surroundings(NamedTuple):
    settings: Settings
    cluster: Cluster
    metrics: Metrics
    redis: redis.asyncio.Redis
    board: Board
    group: Group
    deliver: Callable[["Tenure", str, Reading], Awaitable[None]]  # to the agent; then returns


class Tenure:
    def __init__(self, partition: int, surroundings: Surroundings) -> None:
        self.partition, self._around = partition, surroundings
        self._settings, self._metrics = surroundings.settings, surroundings.metrics
        self._cluster = surroundings.cluster
        self._topics = self._cluster.topics
        self._copy = Copy(surroundings.redis, self._settings.namespace, partition)
        self.shard: Shard | None = None  # while serving
        self.mirror: Mirror | None = None
        self._committed = Position("", 0)
        self._changelog_offset = -1  # of the last commit
        self._nudge_due, self._linger = False, SHORTEST_LINGER
        self._readers: list[Reader] = []
        self._offered_since: dict[str, float] = {}  # each topic's batch on its way to the agent
        self._ends: dict[str, int] = {}
        self._owed_since: float | None = time.monotonic()  # when progress was last due
        self._failures = 0  # since the last progress
        self._closing = False
        self._uncommitted, self._urgent = asyncio.Event(), asyncio.Event()
        self._cleared, self._reportable = asyncio.Event(), asyncio.Event()
        self.task = asyncio.create_task(self._run())

    def lags(self) -> dict[str, int]:
        if not self.shard:
            return {}
        committed = self._positions(self._committed)
        return {topic: max(end - committed[topic], 0) for topic, end in self._ends.items()}

    def stalled_seconds(self) -> float:
        answers = [reader.answer_due for reader in self._readers]
        dues = [self._owed_since, *self._offered_since.values(), *answers]
        return max([0.0, *(time.monotonic() - due for due in dues if due is not None)])

    async def close(self, patience: float) -> None:
        """Commit what is in hand and bring Redis up to it, if that can be done in time."""
        self._closing = True
        if self.shard:
            self._ask_for_commit()
            await asyncio.wait([self.task], timeout=patience)
        await dismiss(self.task)

    async def _run(self) -> None:
        while not self._closing:
            try:
                await self._hold()
            except KAFKA_REFUSALS as error:
                raise HullwatchError(f"Kafka refuses: {describe(error)}") from None
            except KAFKA_ERRORS as error:
                self._note_failure(error)
                await asyncio.sleep(0 if self._closing else RESTART_PAUSE)
            finally:
                self.shard, self._readers = None, []
                asyncio.get_running_loop().call_later(RESTART_PAUSE, give_back_memory)

    def _note_failure(self, error: BaseException) -> None:
        self._owed_since = time.monotonic() - self.stalled_seconds()
        if self.shard and not self._closing:
            self._metrics.restarts.inc()
        if (self.shard or self._failures % 20 == 1) and not self._closing:
            log.warning("partition %d: %s; recovering it anew", self.partition, describe(error))
        self.shard, self._readers, self._failures = None, [], self._failures + 1
        self._offered_since.clear()

    async def _hold(self) -> None:
        began, settings = time.monotonic(), self._settings
        reported = await self._around.group.claim(self.partition)
        if self.partition >= self._cluster.partitions[self._topics.changelog]:
            self._cluster = await prepare(settings)  # the events topic has grown
        transactional_id = f"{settings.namespace}.worker-{self.partition}"
        async with (
            Writer(settings, transactional_id, self._cluster.limits) as writer,
            contextlib.AsyncExitStack() as readers,
        ):
            recovery = Recovery(settings, self._cluster, self.partition, self._metrics, self._pulse)
            recovered = await recovery.run(writer, self._copy)
            shard = recovered.shard
            shard.engine.join(self._around.board, self.partition)
            await check_continuity(settings, self._cluster, self.partition, shard, reported)
            self.mirror = mirror = Mirror(
                self._copy, recovered, settings, self._metrics, self._ask_for_commit
            )
            del recovered
            self._nudge_due = not shard.is_new
            await self._commit(writer, shard, mirror)  # a new lineage, or what new rules changed
            for topic, position in self._positions(shard.position).items():
                reader = Reader(settings, TopicPartition(topic, self.partition), position)
                self._readers.append(await readers.enter_async_context(reader))
                self._ends[topic] = await reader.end()
            for client in writer, *self._readers:
                client.on_return = self._nudge
            self.shard = shard
            give_back_memory()  # that the stored records took
            if not any(self.lags().values()):
                self._owed_since, self._failures = None, 0
            self._metrics.recovery.observe(time.monotonic() - began)
            log.info("serving partition %d from offset %d", self.partition, shard.position.events)
            await self._serve(writer, shard, mirror)

    async def _serve(self, writer: Writer, shard: Shard, mirror: Mirror) -> None:
        """Each job runs until it fails; the commits also end when the tenure is closed."""
        reads = [self._read(reader, shard) for reader in self._readers]
        chores = self._report(), self._purge(), self._keep_nudging(), mirror.run()
        jobs = self._keep_committing(writer, shard, mirror), *reads, *chores
        running = [asyncio.create_task(job) for job in jobs]
        try:
            ended, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
        finally:
            await dismiss(*running)
        for task in ended:
            task.result()
        if shard.position != self._committed or writer.is_open:
            await self._commit(writer, shard, mirror)
        with contextlib.suppress(*KAFKA_ERRORS):
            await self._around.group.report(self.partition, self._committed.events)
        with contextlib.suppress(*REDIS_ERRORS):
            await mirror.save()

    async def _keep_committing(self, writer: Writer, shard: Shard, mirror: Mirror) -> None:
        last = time.monotonic()
        while not self._closing:
            await wait_for(self._uncommitted, LONGEST_OPEN if writer.is_open else None)
            await wait_for(self._urgent, last + self._linger - time.monotonic())
            last, used, flowing = time.monotonic(), time.thread_time(), shard.tally.records > 0
            await self._commit(writer, shard, mirror)
            if flowing and not self._uncommitted.is_set():
                # The busier this thread, the more its partitions gain by taking turns. The rest
                # also lets the markers be written, before which Kafka opens no transaction.
                await asyncio.sleep(min(time.thread_time() - used, LONGEST_REST))
                await writer.open(shard.usual_outputs)
            self._owed_since = last if self._uncommitted.is_set() else None
            self._failures = 0
            if not self._urgent.is_set():
                self._cleared.set()

    async def _read(self, reader: Reader, shard: Shard) -> None:
        topic = reader.partition.topic
        while True:
            reading = await reader.read()
            self._ends[topic] = reading.end
            self._offered_since[topic] = time.monotonic()
            await self._around.deliver(self, topic, reading)
            del reading, self._offered_since[topic]
            self._owed_since = self._owed_since or time.monotonic()
            self._uncommitted.set()
            positions = self._positions(shard.position)
            caught_up = all(positions[name] >= end for name, end in self._ends.items())
            full = (
                shard.tally.records > MOST_UNCOMMITTED or shard.tally.held_bytes > MOST_HELD_BYTES
            )
            if caught_up or full:
                # What arrives meanwhile has to wait for the next commit anyway. One fetch of it
                # all costs less than many, here and on the broker.
                self._urgent.set()
                self._cleared.clear()
                await self._cleared.wait()

    async def _commit(self, writer: Writer, shard: Shard, mirror: Mirror) -> None:
        self._uncommitted.clear()
        self._urgent.clear()
        nudged, self._nudge_due = shard.outputs() if self._nudge_due else [], False
        with self._metrics.commit.time():
            commit = shard.cut(whole=mirror.wants_whole)
            offsets = await writer.commit(commit.records, also_mark=nudged)
        offset = offsets[TopicPartition(self._topics.changelog, self.partition)]
        if offset - len(commit.stored) < self._changelog_offset:
            raise HullwatchError(
                f"{self._topics.changelog} has been truncated or made anew. {REBUILD}"
            )
        self._committed, self._changelog_offset = commit.position, offset
        mirror.committed(commit.stored, Mark(commit.position.lineage, offset), commit.whole)
        self._metrics.committed(commit.tally)
        wanted = commit.tally.aggregates * LINGER_PER_AGGREGATE
        self._linger = min(max(wanted, SHORTEST_LINGER), LONGEST_LINGER)
        self._reportable.set()

    async def _report(self) -> None:
        reported = None
        while True:
            await self._reportable.wait()
            self._reportable.clear()
            try:
                if reported != (offset := self._committed.events):
                    await self._around.group.report(self.partition, offset)
                    reported = offset
            except KAFKA_ERRORS:  # as during a rebalance
                self._reportable.set()
            await asyncio.sleep(REPORT_INTERVAL)

    async def _purge(self) -> None:
        """Delete forwarded events once they are applied: they are copies, and name forecasters."""
        where, purged = TopicPartition(self._topics.forwarded, self.partition), 0
        while True:
            await asyncio.sleep(PURGE_INTERVAL)
            if purged < (offset := self._committed.forwarded):
                wanted = [(where.topic, [(where.partition, offset)])]
                try:
                    async with Client(self._settings) as client:
                        request = DeleteRecordsRequest(wanted, KAFKA_TIMEOUT * 1000 // 2)
                        check((await client.ask_leader(where, request))[2], where.topic)
                    purged = offset
                except KAFKA_ERRORS as error:
                    log.warning("cannot trim %s: %s", where.topic, describe(error))

    async def _keep_nudging(self) -> None:
        while True:
            await asyncio.sleep(IDLE_COMMIT_INTERVAL)
            self._nudge()

    def _nudge(self) -> None:
        """Put a commit's marker on every partition that this one writes to.

        Kafka closes a segment only on a write, and compacts what was erased only after that. And a
        lone broker that is killed just after a commit can lose its markers: subscribers then wait
        for the next, and an abort would take the committed records with it.
        """
        self._nudge_due = True
        self._ask_for_commit()

    def _positions(self, position: Position) -> dict[str, int]:
        """A partition added to the events topic is no question's home: nothing comes to it."""
        positions = {self._topics.events: position.events}
        if self.partition < self._cluster.homes:
            positions[self._topics.forwarded] = position.forwarded
        return positions

    def _ask_for_commit(self) -> None:
        self._uncommitted.set()
        self._urgent.set()

    def _pulse(self) -> None:
        """A long recovery is progress, but not a recovery repeated after each failure."""
        if not self._failures:
            self._owed_since = time.monotonic()
