"""All of one worker's partition owners."""

import asyncio
import logging
import math
import time
from collections.abc import Iterable

from aiokafka.errors import UnknownTopicOrPartitionError

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.beat import Beat
from hullwatch_worker.kafka.client import Client
from hullwatch_worker.kafka.connections import OutageError, outlasting
from hullwatch_worker.kafka.errors import EXIT, KAFKA_ERRORS, treatment
from hullwatch_worker.kafka.lessons import Follower
from hullwatch_worker.kafka.topics import Cluster, Topics, prepare
from hullwatch_worker.service.inbox import Inbox
from hullwatch_worker.service.metrics import Metrics
from hullwatch_worker.service.owner import Group, OwnerContext, PartitionOwner
from hullwatch_worker.service.redis_client import RedisClient
from hullwatch_worker.service.sharing import Sharing

CLOSING_SECONDS = 1.5
STUCK_SECONDS = 60
TOPIC_CHECK_SECONDS = 10.0
log = logging.getLogger("hullwatch")


class Owners:
    cluster: Cluster  # once `prepare_topics` has returned

    def __init__(self, settings: Settings, kafka: Client, redis: RedisClient) -> None:
        self.settings, self._kafka, self._redis = settings, kafka, redis
        self.topics = Topics.of(settings.namespace)
        self.metrics = Metrics(settings)
        self.follower = Follower(settings, ranks=False)
        self.held: dict[int, PartitionOwner] = {}
        self._sharing, self._beat = Sharing(settings), Beat(kafka.brokers)
        self.inbox = Inbox()
        self.failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._closing: set[asyncio.Task[None]] = set()
        self._joining_since: float | None = None
        self._joined = self._stopping = False
        self._preparing, self._prepared_at = asyncio.Lock(), -math.inf

    async def prepare_topics(self) -> Cluster:
        """Make those that are missing and read their limits, once for all who ask at a time."""
        asked = time.monotonic()
        async with self._preparing:
            if self._prepared_at <= asked:
                began = time.monotonic()
                self.cluster = await outlasting(self._prepare)
                self._prepared_at = began
        return self.cluster

    async def watch_aggregates(self) -> None:
        """A deleted aggregates topic is made and filled again, even while no events come."""
        while True:
            await asyncio.sleep(TOPIC_CHECK_SECONDS)
            try:
                topic_id = await self._kafka.topic_id(self.topics.aggregates)
            except UnknownTopicOrPartitionError:
                await self.prepare_topics()
            except KAFKA_ERRORS as error:
                if treatment(error) is EXIT:
                    raise
            else:
                for owner in self.held.values():
                    owner.note_aggregates_topic(topic_id)

    def joining(self) -> None:
        """Owners go on through a rebalance: most stay ours, and fencing settles the rest."""
        self._joining_since = self._joining_since or time.monotonic()

    def assigned(self, partitions: Iterable[int], group: Group) -> None:
        if self._stopping:
            return
        self._joining_since, self._joined, ours = None, True, set(partitions)
        log.info("assigned partitions: %s", ", ".join(map(str, sorted(ours))) or "none")
        self._close(self.held.keys() - ours)
        context = OwnerContext(
            self.settings,
            self.metrics,
            self._redis,
            self.follower.board,
            group,
            self._sharing,
            self._beat,
            self.inbox,
            self.prepare_topics,
        )
        for partition in sorted(ours - self.held.keys()):
            self.held[partition] = PartitionOwner(partition, self.cluster, context)
            self.held[partition].task.add_done_callback(self._ended)

    async def close(self) -> None:
        self._stopping = True
        self._close(set(self.held))
        await asyncio.gather(*self._closing)

    def why_unready(self) -> str | None:
        if not self._kafka.brokers.reachable:
            return "waiting for Kafka"
        settled = self._joined and self._joining_since is None and not self._stopping
        serving = all(owner.shard for owner in self.held.values())
        return None if settled and serving else "joining the group, or recovering"

    def why_unhealthy(self) -> str | None:
        """Only where a restart might help, which it does not while Kafka is at fault."""
        waiting = max([self._joining(), *(o.health.waiting_seconds() for o in self.held.values())])
        waiting = min(waiting, time.monotonic() - self._kafka.brokers.troubled_at)
        return f"no progress for {waiting:.0f} s" if waiting > STUCK_SECONDS else None

    def measure(self) -> None:
        """Bring the gauges up to date."""
        metrics, owners = self.metrics, self.held.values()
        metrics.connected(self._kafka.brokers)
        metrics.learned(self.follower.board)
        serving = sum(owner.shard is not None for owner in owners)
        metrics.partitions.labels("serving").set(serving)
        metrics.partitions.labels("recovering").set(len(owners) - serving)
        metrics.stalled.set(max([self._joining(), *(o.health.stalled_seconds() for o in owners)]))
        mirrors = [owner.mirror for owner in owners if owner.mirror]
        metrics.redis_behind.set(max((m.behind_seconds() for m in mirrors), default=0))
        for gauge in metrics.lag, metrics.blocked, metrics.commit_limit:
            gauge.clear()
        for owner in owners:
            metrics.commit_limit.labels(owner.partition).set(owner.commit_bytes.size)
            for reader in owner.health.readers:
                labels = reader.partition.topic.rpartition(".")[2], owner.partition
                metrics.lag.labels(*labels).set(owner.lag(reader))
                metrics.blocked.labels(*labels).set(reader.blocked_seconds())

    def _joining(self) -> float:
        return time.monotonic() - self._joining_since if self._joining_since else 0.0

    async def _prepare(self) -> Cluster:
        try:
            return await prepare(self.settings)
        except OutageError:
            self._kafka.brokers.troubled_at = time.monotonic()
            raise

    def _close(self, partitions: set[int]) -> None:
        for partition in partitions:
            closing = asyncio.create_task(self.held.pop(partition).close(CLOSING_SECONDS))
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)

    def _ended(self, task: asyncio.Task[None]) -> None:
        error = None if task.cancelled() else task.exception()
        if error and not self.failure.done():
            self.failure.set_exception(error)
