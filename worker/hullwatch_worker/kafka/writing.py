"""Write transactions, one at a time, under one transactional id."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from aiokafka import TopicPartition
from aiokafka.client import CoordinationType
from aiokafka.errors import OperationNotAttempted
from aiokafka.protocol.offset import OffsetRequest
from aiokafka.protocol.transaction import (
    AddPartitionsToTxnRequest,
    EndTxnRequest,
    InitProducerIdRequest,
)

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.client import Client, check
from hullwatch_worker.kafka.connections import KAFKA_TIMEOUT
from hullwatch_worker.kafka.outgoing import BatchOrigin, OutgoingRecords, PackedBatch, pack
from hullwatch_worker.kafka.produce import Produce
from hullwatch_worker.kafka.reading import LATEST, READ_UNCOMMITTED

TRANSACTION_TIMEOUT_MS = 60_000
ALL_REPLICAS = -1
LARGEST_BATCH = 4 << 20


class Writer(Client):
    """After any error it must not be used again: only a new one can settle what is in doubt."""

    def __init__(self, settings: Settings, transactional_id: str, limits: dict[str, int]) -> None:
        super().__init__(settings)
        self._id, self._limits = transactional_id, limits
        self._coordinator: int | None = None
        self._producer = -1, -1  # id and epoch
        self._sequences = Counter[TopicPartition]()
        self._added: set[TopicPartition] = set()  # to the open transaction

    async def fence(self) -> None:
        """Shut out every earlier writer with this id, once its last transaction has ended."""

        async def attempt() -> None:
            reply = await self._ask(InitProducerIdRequest(self._id, TRANSACTION_TIMEOUT_MS))
            check(reply.error_code, self._id)
            self._producer = reply.producer_id, reply.producer_epoch

        await self.retrying(attempt)

    @property
    def is_open(self) -> bool:
        return bool(self._added)

    async def open(self, partitions: Iterable[TopicPartition]) -> None:
        """Begin the next transaction ahead of its records. Until it has any, it holds nobody up."""

        async def attempt() -> None:
            for topic, results in (await self._ask(request)).errors:
                for _, code in results:
                    if code != OperationNotAttempted.errno:  # another has the real error
                        check(code, topic)

        if missing := set(partitions) - self._added:
            topics = _by_topic((topic, number) for topic, number in missing)
            request = AddPartitionsToTxnRequest(self._id, *self._producer, topics)
            await self.retrying(attempt)
            self._added |= missing

    async def commit(
        self,
        records: Mapping[TopicPartition, Iterable[OutgoingRecords]],
        also_mark: Collection[TopicPartition] = (),
    ) -> dict[TopicPartition, int]:
        """Write all the records or none; return the offset of each partition's last.

        The partitions in `also_mark` get the transaction's marker even with no records.
        """
        packed = {where: self._pack(where, parts) for where, parts in records.items()}
        firsts = ((where, next(batches, None), batches) for where, batches in packed.items())
        unsent = {where: (first, rest) for where, first, rest in firsts if first}
        if also_mark:
            await self._await_leaders(also_mark)
        await self.open([*unsent, *also_mark])
        offsets = await self._send(unsent)
        await self._end()
        return offsets

    def forget_routes(self) -> None:
        super().forget_routes()
        self._coordinator = None

    async def _ask(self, request: Any) -> Any:
        if self._coordinator is None:
            lookup = self.kafka.coordinator_lookup(CoordinationType.TRANSACTION, self._id)
            self._coordinator = await lookup
        return await self.kafka.send(self._coordinator, request)

    def _pack(
        self, where: TopicPartition, parts: Iterable[OutgoingRecords]
    ) -> Iterator[PackedBatch]:
        """Each batch is made as it is needed, so that a large commit is never held twice."""
        limit, now = min(self._limits[where.topic], LARGEST_BATCH), time.time_ns() // 1_000_000
        for batch in pack(
            parts, limit, BatchOrigin(*self._producer, True, now), self._sequences[where]
        ):
            self._sequences[where] += batch.records
            yield batch

    async def _by_leader(
        self, partitions: Iterable[TopicPartition]
    ) -> dict[int, list[TopicPartition]]:
        leaders = defaultdict[int, list[TopicPartition]](list)
        for where in partitions:
            leaders[await self.leader(where)].append(where)
        return leaders

    async def _await_leaders(self, partitions: Collection[TopicPartition]) -> None:
        """A marker for a partition that is not yet up can hold up all the others for 30 s."""

        async def attempt() -> None:
            for leader, some in (await self._by_leader(partitions)).items():
                topics = _by_topic((p.topic, (p.partition, LATEST)) for p in some)
                reply = await self.kafka.send(leader, OffsetRequest(-1, READ_UNCOMMITTED, topics))
                for topic, results in reply.topics:
                    for _, code, *_ in results:
                        check(code, topic)

        await self.retrying(attempt)

    async def _send(
        self, unsent: dict[TopicPartition, tuple[PackedBatch, Iterator[PackedBatch]]]
    ) -> dict[TopicPartition, int]:
        """One batch a partition is in flight, and its sequence number makes a resend harmless."""
        offsets: dict[TopicPartition, int] = {}

        async def send_to(leader: int, partitions: list[TopicPartition]) -> None:
            topics = _by_topic((p.topic, (p.partition, unsent[p][0].pieces)) for p in partitions)
            request = Produce(self._id, ALL_REPLICAS, KAFKA_TIMEOUT * 1000 // 2, topics)
            for topic, results in (await self.kafka.send(leader, request)).topics:
                for number, code, first, *_ in results:
                    check(code, topic)
                    where = TopicPartition(topic, number)
                    sent, rest = unsent.pop(where)
                    offsets[where] = first + sent.records - 1
                    if following := next(rest, None):
                        unsent[where] = following, rest

        async def attempt() -> None:
            leaders = await self._by_leader(unsent)
            sends = [send_to(leader, partitions) for leader, partitions in leaders.items()]
            if len(sends) == 1:
                return await sends[0]
            for error in await asyncio.gather(*sends, return_exceptions=True):
                if error:
                    raise error
            return None

        while unsent:
            await self.retrying(attempt)
        return offsets

    async def _end(self) -> None:
        # Never sent twice: a copy delayed on its way could commit half of the next transaction.
        reply = await self._ask(EndTxnRequest(self._id, *self._producer, True))
        check(reply.error_code, self._id)
        self._added.clear()


def _by_topic(entries: Iterable[tuple[str, Any]]) -> list[tuple[str, list[Any]]]:
    topics = defaultdict[str, list[Any]](list)
    for topic, entry in entries:
        topics[topic].append(entry)
    return list(topics.items())
