"""The transactional id that a worker's partitions share, and the fencing of earlier ones.

A partition writes under a shared id only after its changelog has come to name that id, in a commit
under the partition's own. So a new owner, having fenced the partition's id, can look up the one
other id that may still write for it, and fence that too.
"""

import asyncio
import functools
import random
import secrets

from aiokafka import TopicPartition
from aiokafka.errors import BrokerResponseError, ConcurrentTransactions, InvalidTxnState

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.shared_writer import SharedWriter
from hullwatch_worker.kafka.topics import Cluster
from hullwatch_worker.kafka.transactions import FENCED, REPAIR_AFTER, Transactions
from hullwatch_worker.kafka.writing import Writer
from hullwatch_worker.service.shard import outputs

# Kafka's default maximum. A commit may be large and the link slow, and a dead worker's transaction
# holds nobody up for long, since its successor ends it.
TRANSACTION_SECONDS = 900
MOST_RIVALS = 4
RIVALRY = *FENCED, InvalidTxnState.errno, ConcurrentTransactions.errno


class Sharing:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._current: SharedWriter | None = None
        self._fenced: set[str] = {""}  # which stands for no id
        self._starting, self._fencing = asyncio.Lock(), asyncio.Lock()

    async def writer(self, cluster: Cluster) -> SharedWriter:
        """Each has a new id, whose epoch is taken before any changelog can name it."""
        async with self._starting:
            if not (self._current and self._current.is_usable):
                if self._current:
                    self._current.retire()
                name = f"{self._settings.namespace}.worker-shared-{secrets.token_hex(8)}"
                writer = Writer(self._settings, name, cluster.limits, TRANSACTION_SECONDS)
                async with writer:
                    await writer.fence([])
                self._current = SharedWriter(writer)
            return self._current

    async def fence(self, shared_id: str, cluster: Cluster) -> None:
        """Shut out its writer for good, and see its last transaction decided on every partition."""
        if shared_id in self._fenced:
            return
        if self._current and self._current.id == shared_id:
            self._current.retire()
        async with self._fencing:
            if shared_id not in self._fenced:
                await self._fence_beside_rivals(shared_id, cluster)
                self._fenced.add(shared_id)

    async def _fence_beside_rivals(self, shared_id: str, cluster: Cluster) -> None:
        """Each worker that has taken one of the id's partitions fences it, and so the others."""
        for _ in range(MOST_RIVALS):
            try:
                return await self._fence(shared_id, cluster)
            except BrokerResponseError as error:
                if error.errno not in RIVALRY:
                    raise
            await asyncio.sleep(REPAIR_AFTER * random.uniform(1, 2))
        return await self._fence(shared_id, cluster)

    async def _fence(self, shared_id: str, cluster: Cluster) -> None:
        async with Transactions(self._settings, shared_id, TRANSACTION_SECONDS) as client:
            # Asked afresh, as its worker may have known of partitions that this one does not.
            partitions: list[TopicPartition] = []
            for topic in {where.topic for where in outputs(cluster, 0)}:
                partitions += await client.retrying(functools.partial(client.partitions, topic))
            await client.fence(partitions)
