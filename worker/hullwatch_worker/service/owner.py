"""One worker's hold on one partition: claim, fence, recover, then read and commit until closed.

Whoever fenced a partition last and then read its changelog may serve it, whatever the consumer
group believes. After any error, memory may be ahead of the changelog, so it is thrown away and
the owner begins again from its claim.
"""

import asyncio
import contextlib
import functools
import logging
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

from aiokafka import TopicPartition
from aiokafka.errors import UnknownTopicOrPartitionError

from hullwatch import times
from hullwatch.learning.board import Board
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.tasks import dismiss
from hullwatch_worker.kafka.beat import Beat
from hullwatch_worker.kafka.bulk import give_back_memory
from hullwatch_worker.kafka.client import READ_UNCOMMITTED, Client
from hullwatch_worker.kafka.errors import EXIT, KAFKA_ERRORS, SHRINK, describe, treatment
from hullwatch_worker.kafka.position import Position
from hullwatch_worker.kafka.reading import Reader, Reading
from hullwatch_worker.kafka.topics import Cluster
from hullwatch_worker.kafka.writing import Writer
from hullwatch_worker.service.clock import Clock
from hullwatch_worker.service.committer import Committer, first_commit_bytes
from hullwatch_worker.service.continuity import check_continuity
from hullwatch_worker.service.health import Health
from hullwatch_worker.service.inbox import Delivery, Inbox
from hullwatch_worker.service.metrics import Metrics
from hullwatch_worker.service.mirror import Mirror
from hullwatch_worker.service.recovery import Recovery
from hullwatch_worker.service.redis_client import REDIS_ERRORS, RedisClient
from hullwatch_worker.service.redis_copy import Copy
from hullwatch_worker.service.shard import Shard
from hullwatch_worker.service.sharing import TRANSACTION_SECONDS, Sharing

REPORT_INTERVAL = 0.2
PURGE_INTERVAL = 30.0
RESTART_PAUSE = 0.5
MOST_SETBACKS = 8  # recoveries in a row that lead to no input being committed
log = logging.getLogger("hullwatch")


class Group(Protocol):
    """The consumer group. No worker resumes from its offsets."""

    async def claim(self, partition: int) -> int:
        """Fail unless the partition is this worker's, and return its group offset."""

    async def report(self, partition: int, offset: int) -> None: ...

    async def offsets(self, partitions: list[TopicPartition]) -> dict[TopicPartition, int]: ...


class OwnerContext(NamedTuple):
    settings: Settings
    metrics: Metrics
    redis: RedisClient
    board: Board
    group: Group
    sharing: Sharing
    beat: Beat
    inbox: Inbox
    prepare_topics: Callable[[], Awaitable[Cluster]]


class PartitionOwner:
    def __init__(self, partition: int, cluster: Cluster, context: OwnerContext) -> None:
        self.partition, self._context = partition, context
        self._settings, self._metrics = context.settings, context.metrics
        self._cluster, self._topics = cluster, cluster.topics
        self._topics_changed = partition >= cluster.partitions[self._topics.changelog]
        self._copy = Copy(context.redis, self._settings.namespace, partition)
        self.health, self.commit_bytes = Health(), first_commit_bytes()
        self.shard: Shard | None = None  # while serving
        self.mirror: Mirror | None = None
        self._committer: Committer | None = None  # while serving
        self._ends: dict[str, int] = {}
        self._closing = False
        self.task = asyncio.create_task(self._run())

    def lag(self, reader: Reader) -> int:
        """Records behind a producer's open transaction count too."""
        if not self._committer:
            return 0
        topic = reader.partition.topic
        end = max(self._ends[topic], reader.high_watermark)
        return max(end - self._positions(self._committer.position)[topic], 0)

    def note_aggregates_topic(self, topic_id: bytes | None) -> None:
        if self.shard and self._committer and self.partition < self._cluster.homes:
            self.shard.note_aggregates_topic(topic_id)
            if self.shard.is_republishing:
                self._committer.commit_soon()

    async def close(self, patience: float) -> None:
        """Commit what is in hand and bring Redis up to it, if that can be done in time."""
        self._closing = True
        if self._committer:
            self._committer.stop()
            await asyncio.wait([self.task], timeout=patience)
        await dismiss(self.task)

    async def _run(self) -> None:
        while not self._closing:
            try:
                await self._recover_and_serve()
            except KAFKA_ERRORS as error:
                self._note_failure(error)
                await asyncio.sleep(0 if self._closing else RESTART_PAUSE)
            finally:
                self.shard = self._committer = None
                asyncio.get_running_loop().call_later(RESTART_PAUSE, give_back_memory)

    def _note_failure(self, error: BaseException) -> None:
        """Raise if another recovery would not help."""
        cure, cause, was_serving = treatment(error), describe(error), self.shard is not None
        if cure is EXIT:
            raise HullwatchError(f"Kafka refuses: {cause}") from None
        self.shard = self._committer = None
        self.health.failed(setback=not cure.is_waiting)
        if self._closing:
            return
        if self.health.setbacks >= MOST_SETBACKS:
            raise HullwatchError(
                f"partition {self.partition} has been recovered {MOST_SETBACKS} times "
                f"without getting any further: {cause}"
            ) from None
        self._topics_changed |= cure is SHRINK or isinstance(error, UnknownTopicOrPartitionError)
        self._metrics.restarts.inc(was_serving)
        if was_serving or self.health.failures % 20 == 2:
            log.warning("partition %d: %s; recovering it anew", self.partition, cause)

    async def _recover_and_serve(self) -> None:
        began, settings, health = time.monotonic(), self._settings, self.health
        if self._topics_changed:
            self._cluster, self._topics_changed = await self._context.prepare_topics(), False
        reported = await self._context.group.claim(self.partition)
        transactional_id = f"{settings.namespace}.worker-{self.partition}"
        async with (
            Writer(settings, transactional_id, self._cluster.limits, TRANSACTION_SECONDS) as writer,
            contextlib.AsyncExitStack() as stack,
        ):
            writer.on_progress = health.work_moved
            sharing = self._context.sharing
            recovery = Recovery(
                settings, self._cluster, self.partition, self._metrics, sharing, health.work_moved
            )
            recovered = await recovery.run(writer, self._copy)
            shard = recovered.shard
            shard.engine.join(self._context.board, self.partition)
            await check_continuity(settings, self._cluster, self.partition, shard, reported)
            await self._check_aggregates(writer, shard)
            make_mirror = functools.partial(Mirror, self._copy, recovered, settings, self._metrics)
            committer = Committer(
                shard, writer, sharing, make_mirror, self._metrics, health, self.commit_bytes
            )
            self.mirror = committer.mirror
            del recovered, make_mirror
            await committer.convert()
            await committer.commit()  # a new lineage, or what new rules changed
            readers = []
            for topic, position in self._positions(shard.position).items():
                reader = Reader(settings, TopicPartition(topic, self.partition), position)
                reader.beat = self._context.beat
                readers.append(await stack.enter_async_context(reader))
                self._ends[topic] = await reader.end()
            for client in writer, *readers:
                client.on_return = committer.write_markers
            self.shard, self._committer, health.readers = shard, committer, readers
            give_back_memory()  # that the stored records took
            if self._is_caught_up(shard):
                shard.caught_up_at = times.now()
                health.work_done(more_due=False)
                health.succeeded()
            self._metrics.recovery.observe(time.monotonic() - began)
            log.info("serving partition %d from offset %d", self.partition, shard.position.events)
            await self._serve(shard, committer, readers)
            if shard.position != committer.position:
                await committer.commit()
            with contextlib.suppress(*KAFKA_ERRORS):
                await self._context.group.report(self.partition, committer.position.events)
            with contextlib.suppress(*REDIS_ERRORS):
                await committer.mirror.save()

    async def _check_aggregates(self, client: Client, shard: Shard) -> None:
        if self.partition < self._cluster.homes:
            where = TopicPartition(self._topics.aggregates, self.partition)
            topic_id = await client.retrying(lambda: client.topic_id(where.topic))
            is_empty = not (await client.offsets([where], isolation=READ_UNCOMMITTED))[where]
            shard.note_aggregates_topic(topic_id, is_empty=is_empty)

    async def _serve(self, shard: Shard, committer: Committer, readers: list[Reader]) -> None:
        """Each job runs until it fails; the committer also ends when the owner is closed."""
        jobs = (
            committer.run(),
            *(self._read(reader, shard, committer) for reader in readers),
            committer.keep_writing_markers(),
            committer.mirror.run(),
            self._report(committer),
            self._purge(committer),
            self._keep_time(shard),
        )
        running = [asyncio.create_task(job) for job in jobs]
        try:
            ended, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
        finally:
            await dismiss(*running)
        for task in ended:
            task.result()

    async def _read(self, reader: Reader, shard: Shard, committer: Committer) -> None:
        topic, inbox = reader.partition.topic, self._context.inbox
        while True:
            reading: Reading | None
            committer.input_arrived(reading := await reader.read())
            while reading:
                self._ends[topic] = reading.end
                self.health.delivering_since[topic] = time.monotonic()
                reading = await inbox.deliver(Delivery(shard, topic, reading, self._metrics))
                del self.health.delivering_since[topic]
                if caught_up := self._is_caught_up(shard):
                    shard.caught_up_at = times.now()
                await committer.input_applied(caught_up=caught_up)

    def _is_caught_up(self, shard: Shard) -> bool:
        positions = self._positions(shard.position)
        return all(positions[topic] >= end for topic, end in self._ends.items())

    async def _keep_time(self, shard: Shard) -> None:
        async with Client(self._settings) as client:
            await Clock(shard, self._topics, client, self._context.group.offsets).run()

    async def _report(self, committer: Committer) -> None:
        reported = None
        while True:
            await committer.has_committed.wait()
            committer.has_committed.clear()
            try:
                if reported != (offset := committer.position.events):
                    await self._context.group.report(self.partition, offset)
                    reported = offset
            except KAFKA_ERRORS as error:  # as during a rebalance
                if treatment(error) is EXIT:
                    raise
                committer.has_committed.set()
            await asyncio.sleep(REPORT_INTERVAL)

    async def _purge(self, committer: Committer) -> None:
        """Delete forwarded events once they are applied: they are copies, and name forecasters."""
        where, purged = TopicPartition(self._topics.forwarded, self.partition), 0
        while True:
            await asyncio.sleep(PURGE_INTERVAL)
            if purged < (offset := committer.position.forwarded):
                try:
                    async with Client(self._settings) as client:
                        await client.delete_before(where, offset)
                    purged = offset
                except KAFKA_ERRORS as error:
                    log.warning("cannot trim %s: %s", where.topic, describe(error))

    def _positions(self, position: Position) -> dict[str, int]:
        """A partition added to the events topic is no question's home: nothing comes to it."""
        positions = {self._topics.events: position.events}
        if self.partition < self._cluster.homes:
            positions[self._topics.forwarded] = position.forwarded
        return positions
