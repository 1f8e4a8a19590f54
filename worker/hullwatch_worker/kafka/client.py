"""Send a request to the right broker, and send it again while that is safe and may help."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, Self, TypeVar

from aiokafka import AIOKafkaClient, TopicPartition
from aiokafka.errors import (
    ConcurrentTransactions,
    KafkaError,
    LeaderNotAvailableError,
    UnknownError,
    for_code,
)
from aiokafka.protocol.admin import DeleteRecordsRequest
from aiokafka.protocol.metadata import MetadataRequest

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.connections import KAFKA_TIMEOUT, kafka_options

T = TypeVar("T")

PATIENCE = 30  # seconds of retrying, after which the caller gets the error
OFFSET_NOT_AVAILABLE = 78  # from a new leader that is catching up; aiokafka has no name for it


def check(code: int, subject: object) -> None:
    if code:
        error = LeaderNotAvailableError if code == OFFSET_NOT_AVAILABLE else for_code(code)
        raise error(f"{subject} (code {code})" if error is UnknownError else subject)


class Client:
    """Connections of its own, since a broker answers one connection's requests in turn."""

    def __init__(self, settings: Settings) -> None:
        self.kafka = AIOKafkaClient(**kafka_options(settings))
        self._leaders: dict[TopicPartition, int] = {}
        self.on_return: Callable[[], None] = lambda: None  # of a broker that had gone away

    async def __aenter__(self) -> Self:
        try:
            await self.kafka.bootstrap()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.shield(self.kafka.close())  # which would swallow a cancellation

    async def leader(self, partition: TopicPartition) -> int:
        if partition not in self._leaders:
            request = MetadataRequest([partition.topic], allow_auto_topic_creation=False)
            reply = await self.kafka.send(self.kafka.get_random_node(), request)
            self.kafka.cluster.update_metadata(reply)
            for code, topic, _, partitions in reply.topics:
                check(code, topic)
                self._leaders |= {
                    TopicPartition(topic, p[1]): p[2] for p in partitions if p[2] >= 0
                }
        if partition not in self._leaders:
            raise LeaderNotAvailableError(f"{partition.topic}, partition {partition.partition}")
        return self._leaders[partition]

    async def ask_leader(self, partition: TopicPartition, request: Any) -> Any:
        """Return the part of the reply that is about the partition."""
        reply = await self.kafka.send(await self.leader(partition), request)
        return reply.topics[0][1][0]

    async def delete_before(self, partition: TopicPartition, offset: int) -> None:
        wanted = [(partition.topic, [(partition.partition, offset)])]
        request = DeleteRecordsRequest(wanted, KAFKA_TIMEOUT * 1000 // 2)
        check((await self.ask_leader(partition, request))[2], partition.topic)

    async def retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Only for a request that does no harm if it is carried out twice."""
        deadline, pause, rerouted = time.monotonic() + PATIENCE, 0.001, False
        while True:
            try:
                result = await attempt()
            except KafkaError as error:
                # The last transaction's markers are still being written: a matter of milliseconds.
                brief = isinstance(error, ConcurrentTransactions)
                if not (brief or error.retriable) or time.monotonic() > deadline:
                    raise
                if not brief:
                    self.forget_routes()
                    rerouted = True
                pause = min(pause * 1.2, 0.05) if brief else min(max(pause * 2, 0.02), 0.5)
                await asyncio.sleep(pause)
            else:
                if rerouted:
                    self.on_return()
                return result

    def forget_routes(self) -> None:
        self._leaders.clear()
