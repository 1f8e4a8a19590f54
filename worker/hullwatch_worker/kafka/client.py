"""Send a request to the right broker, and send it again while that is safe and may help."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable
from typing import Any, Self, TypeVar

from aiokafka import TopicPartition
from aiokafka.errors import ConcurrentTransactions, LeaderNotAvailableError
from aiokafka.protocol.admin import DeleteRecordsRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.offset import OffsetRequest

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.brokers import Brokers
from hullwatch_worker.kafka.connections import KAFKA_TIMEOUT, Address
from hullwatch_worker.kafka.errors import KAFKA_ERRORS, REFRESH, check, treatment
from hullwatch_worker.kafka.requests import UNSUPPORTED, TopicIdRequest

T = TypeVar("T")
Offsets = dict[TopicPartition, int]

PATIENCE = 30  # seconds of retrying, after which the caller gets the error
READ_UNCOMMITTED, READ_COMMITTED = 0, 1
LATEST, EARLIEST = -1, -2


class Client:
    """Usable within `async with`. Clients with the same settings share their connections."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._leaders: dict[TopicPartition, Address] = {}
        self.on_return: Callable[[], None] = lambda: None  # of a broker that had gone away
        self.on_progress: Callable[[], None] = lambda: None  # of a slow or throttled request

    async def __aenter__(self) -> Self:
        self.brokers = Brokers.join(self._settings)
        return self

    async def __aexit__(self, *_: object) -> None:
        self.brokers.leave()

    async def partitions(self, topic: str) -> list[TopicPartition]:
        """Asked afresh. Their leaders are remembered."""
        request = MetadataRequest([topic], allow_auto_topic_creation=False)
        reply = await self.brokers.ask_any(request)
        nodes = self.brokers.addresses = {b[0]: (b[1], b[2]) for b in reply.brokers}
        [(code, _, _, found)] = reply.topics
        check(code, topic)
        self._leaders |= {TopicPartition(topic, p[1]): nodes[p[2]] for p in found if p[2] in nodes}
        return [TopicPartition(topic, p[1]) for p in found]

    async def leader(self, partition: TopicPartition) -> Address:
        if partition not in self._leaders:
            await self.partitions(partition.topic)
        if partition not in self._leaders:
            raise LeaderNotAvailableError(f"{partition.topic}, partition {partition.partition}")
        return self._leaders[partition]

    async def by_leader(
        self, partitions: Iterable[TopicPartition]
    ) -> dict[Address, list[TopicPartition]]:
        leaders: dict[Address, list[TopicPartition]] = defaultdict(list)
        for where in partitions:
            leaders[await self.leader(where)].append(where)
        return leaders

    async def ask(self, address: Address, request: Any) -> Any:
        return await self.brokers.ask(address, request, self.on_progress)

    async def ask_leader(self, partition: TopicPartition, request: Any) -> Any:
        """Return the part of the reply that is about the partition. Not for a fetch."""
        return (await self.ask(await self.leader(partition), request)).topics[0][1][0]

    async def offsets(
        self,
        partitions: Collection[TopicPartition],
        which: int = LATEST,
        isolation: int = READ_COMMITTED,
    ) -> dict[TopicPartition, int]:
        async def attempt() -> dict[TopicPartition, int]:
            found = {}
            for leader, some in (await self.by_leader(partitions)).items():
                topics = by_topic((p.topic, (p.partition, which)) for p in some)
                reply = await self.ask(leader, OffsetRequest(-1, isolation, topics))
                for topic, results in reply.topics:
                    for number, code, _, offset in results:
                        check(code, topic)
                        found[TopicPartition(topic, number)] = offset
            return found

        return await self.retrying(attempt)

    async def topic_id(self, topic: str) -> bytes | None:
        """A topic that is made anew gets another. None from a broker that has no ids."""
        try:
            [(code, _, found)] = (await self.brokers.ask_any(TopicIdRequest(topic))).topics
        except UNSUPPORTED:
            return None
        check(code, topic)
        return bytes(found)

    async def delete_before(self, partition: TopicPartition, offset: int) -> None:
        wanted = [(partition.topic, [(partition.partition, offset)])]
        request = DeleteRecordsRequest(wanted, KAFKA_TIMEOUT * 1000 // 2)
        check((await self.ask_leader(partition, request))[2], partition.topic)

    async def retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Only for a request that does no harm if it is carried out twice."""
        deadline, pause, rerouted = 0.0, 0.001, False
        while True:
            try:
                result = await attempt()
            except KAFKA_ERRORS as error:
                if not (cure := treatment(error)).is_waiting:
                    raise
                if cure is REFRESH:
                    self.forget_routes()
                    rerouted = True
                if isinstance(error, ConcurrentTransactions):
                    pause = min(pause * 1.2, 0.05)  # markers are being written, in milliseconds
                else:
                    pause = min(max(pause * 2, 0.02), 0.5)
                    self.brokers.troubled_at = time.monotonic()
                deadline = deadline or time.monotonic() + PATIENCE
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(pause)
            else:
                if rerouted:
                    self.on_return()
                return result

    def forget_routes(self) -> None:
        self._leaders.clear()


def by_topic(entries: Iterable[tuple[str, Any]]) -> list[tuple[str, list[Any]]]:
    topics: dict[str, list[Any]] = defaultdict(list)
    for topic, entry in entries:
        topics[topic].append(entry)
    return list(topics.items())
