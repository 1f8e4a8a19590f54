"""All of one worker's partition owners, and the queue by which their batches reach the agent."""

import asyncio
import logging
import time
from collections.abc import Iterable

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.lessons import Follower
from hullwatch_worker.kafka.reading import Reading
from hullwatch_worker.kafka.records import Records
from hullwatch_worker.kafka.topics import Cluster
from hullwatch_worker.service.metrics import Metrics
from hullwatch_worker.service.owner import Group, OwnerContext, PartitionOwner
from hullwatch_worker.service.redis_client import (
    RedisClient,
)
from hullwatch_worker.service.shard import Shard

CLOSING_SECONDS = 1.5
log = logging.getLogger("hullwatch")


class Delivery:
    """A batch on its way to the agent, which enters it to get the shard to apply it to.

    Faust empties the agent's queue at a rebalance, so one is offered until it is done. Entering
    one that is done, or whose owner has since ended, gives None.
    """

    def __init__(
        self, owner: PartitionOwner, topic: str, reading: Reading, metrics: Metrics
    ) -> None:
        self.partition, self.topic, self.reading = owner.partition, topic, reading
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._shard, self._metrics, self._began = owner.shard, metrics, 0.0

    def __enter__(self) -> Shard | None:
        self._began = time.perf_counter()
        return None if self.done.done() else self._shard

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        """An error goes to the owner. Faust would restart the agent and skip the batch."""
        if not self.done.done():
            self._metrics.batch.observe(time.perf_counter() - self._began)
            self.done.set_exception(error) if error else self.done.set_result(None)
        self._shard, self.reading = None, self.reading._replace(records=Records())
        return isinstance(error, Exception)


class Owners:
    def __init__(self, settings: Settings, cluster: Cluster, client: RedisClient) -> None:
        self.settings, self.cluster, self._redis = settings, cluster, client
        self.metrics = Metrics(settings)
        self.follower = Follower(settings)
        self.held: dict[int, PartitionOwner] = {}
        self.inbox = asyncio.Queue[Delivery]()
        self.failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._closing: set[asyncio.Task[None]] = set()
        self._joining_since: float | None = time.monotonic()
        self._stopping = False

    def revoked(self) -> None:
        """Owners go on through a rebalance: most stay ours, and fencing settles the rest."""
        self._joining_since = self._joining_since or time.monotonic()

    def assigned(self, partitions: Iterable[int], group: Group) -> None:
        if self._stopping:
            return
        self._joining_since, ours = None, set(partitions)
        log.info("assigned partitions: %s", ", ".join(map(str, sorted(ours))) or "none")
        self._close(self.held.keys() - ours)
        board = self.follower.board
        around = OwnerContext(
            self.settings, self.cluster, self.metrics, self._redis, board, group, self._deliver
        )
        for partition in sorted(ours - self.held.keys()):
            self.held[partition] = PartitionOwner(partition, around)
            self.held[partition].task.add_done_callback(self._ended)

    async def close(self) -> None:
        self._stopping = True
        self._close(set(self.held))
        await asyncio.gather(*self._closing)

    def ready(self) -> bool:
        settled = self._joining_since is None and not self._stopping
        return settled and all(owner.shard for owner in self.held.values())

    def stalled_seconds(self) -> float:
        joining = time.monotonic() - self._joining_since if self._joining_since else 0.0
        return max([joining, *(owner.health.stalled_seconds() for owner in self.held.values())])

    def shards(self) -> list[Shard]:
        return [owner.shard for owner in self.held.values() if owner.shard]

    def measure(self) -> None:
        """Bring the gauges up to date."""
        metrics, shards = self.metrics, self.shards()
        metrics.hold([shard.engine.census() for shard in shards])
        metrics.learned(self.follower.board.totals)
        metrics.partitions.labels("serving").set(len(shards))
        metrics.partitions.labels("recovering").set(len(self.held) - len(shards))
        metrics.stalled.set(self.stalled_seconds())
        mirrors = [owner.mirror for owner in self.held.values() if owner.mirror]
        metrics.redis_behind.set(max((m.behind_seconds() for m in mirrors), default=0))
        metrics.lag.clear()
        for partition, owner in self.held.items():
            for topic, lag in owner.lags().items():
                metrics.lag.labels(topic.rpartition(".")[2], partition).set(lag)

    async def _deliver(self, owner: PartitionOwner, topic: str, reading: Reading) -> None:
        delivery = Delivery(owner, topic, reading, self.metrics)
        self.inbox.put_nowait(delivery)
        await delivery.done  # cancelling this withdraws the delivery

    def _close(self, partitions: set[int]) -> None:
        for partition in partitions:
            closing = asyncio.create_task(self.held.pop(partition).close(CLOSING_SECONDS))
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)

    def _ended(self, task: asyncio.Task[None]) -> None:
        error = None if task.cancelled() else task.exception()
        if error and not self.failure.done():
            self.failure.set_exception(error)
