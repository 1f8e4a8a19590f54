"""Write transactions, one at a time, under one transactional id."""

import asyncio
import functools
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from aiokafka import TopicPartition
from aiokafka.protocol.produce import ProduceRequest

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.brokers import LARGEST_BATCH, SMALLEST_BATCH
from hullwatch_worker.kafka.client import READ_UNCOMMITTED, Client, by_topic
from hullwatch_worker.kafka.connections import KAFKA_TIMEOUT, Address
from hullwatch_worker.kafka.errors import CODES, SHRINK, check
from hullwatch_worker.kafka.outgoing import (
    NO_PRODUCER,
    BatchOrigin,
    OutgoingRecords,
    PackedBatch,
    pack,
)
from hullwatch_worker.kafka.transactions import Transactions

ALL_REPLICAS = -1
LONGEST_GRACE = 30.0  # seconds

Unsent = dict[TopicPartition, tuple[PackedBatch, Iterator[PackedBatch]]]  # the next, and the rest


async def append(client: Client, where: TopicPartition, records: OutgoingRecords) -> None:
    """Write outside any transaction. Only for records that do no harm if they are stored twice."""

    async def send(batch: PackedBatch) -> None:
        topics = [(where.topic, [(where.partition, batch.pieces)])]
        request = ProduceRequest(None, ALL_REPLICAS, KAFKA_TIMEOUT * 1000 // 2, topics)
        check((await client.ask_leader(where, request))[1], where.topic)

    origin = BatchOrigin(NO_PRODUCER, NO_PRODUCER, False, time.time_ns() // 1_000_000)
    for batch in pack([records], lambda: SMALLEST_BATCH, origin, 0):
        await client.retrying(functools.partial(send, batch))


class Writer(Transactions):
    def __init__(
        self, settings: Settings, transactional_id: str, limits: dict[str, int], timeout: int = 60
    ) -> None:
        super().__init__(settings, transactional_id, timeout)
        self._limits = limits
        self._sequences = Counter[TopicPartition]()

    async def commit(
        self,
        records: Mapping[TopicPartition, Iterable[OutgoingRecords]],
        also_mark: Collection[TopicPartition] = (),
    ) -> dict[TopicPartition, int]:
        """Write all the records or none; return the offset of each partition's last.

        The partitions in `also_mark` get the transaction's marker even with no records.
        """
        self.may_have_ended = False
        packed = {where: self._pack(where, parts) for where, parts in records.items() if parts}
        firsts = ((where, next(batches, None), batches) for where, batches in packed.items())
        unsent = {where: (first, rest) for where, first, rest in firsts if first}
        if also_mark:  # a marker for a partition that is not yet up holds up the others for 30 s
            await self.offsets(also_mark, isolation=READ_UNCOMMITTED)
        await self.open([*unsent, *also_mark])
        offsets = await self._send(unsent)
        await self.end({where: offset + 1 for where, offset in offsets.items()})
        return offsets

    def _pack(
        self, where: TopicPartition, parts: Iterable[OutgoingRecords]
    ) -> Iterator[PackedBatch]:
        """Each batch is made as it is needed, so that a large commit is never held twice."""

        def limit() -> int:
            ceiling = self.brokers.batch_ceilings.get(where.topic, LARGEST_BATCH)
            return min(self._limits[where.topic], ceiling, self.brokers.batch_bytes.size)

        origin = BatchOrigin(*self._producer, True, time.time_ns() // 1_000_000)
        for batch in pack(parts, limit, origin, self._sequences[where]):
            self._sequences[where] += batch.records
            yield batch

    async def _send(self, unsent: Unsent) -> dict[TopicPartition, int]:
        """One batch a partition is in flight, and its sequence number makes a resend harmless."""
        offsets: dict[TopicPartition, int] = {}

        async def attempt() -> None:
            leaders = await self.by_leader(unsent)
            sends = [self._produce(*route, unsent, offsets) for route in leaders.items()]
            if len(sends) == 1:
                return await sends[0]
            for error in await asyncio.gather(*sends, return_exceptions=True):
                if error:
                    raise error
            return None

        while unsent:
            await self.retrying(attempt)
        return offsets

    async def _produce(
        self,
        leader: Address,
        partitions: list[TopicPartition],
        unsent: Unsent,
        offsets: dict[TopicPartition, int],
    ) -> None:
        topics = by_topic((p.topic, (p.partition, unsent[p][0].pieces)) for p in partitions)
        request = ProduceRequest(self.id, ALL_REPLICAS, KAFKA_TIMEOUT * 1000 // 2, topics)
        sizes, allowance = [unsent[p][0].size for p in partitions], self.brokers.batch_bytes
        # The last bytes wait in buffers where we cannot see them move, for longer on a slow link.
        grace = min(2 * allowance.seconds * sum(sizes) / allowance.size, LONGEST_GRACE)
        began = time.monotonic()
        try:
            reply = await self.brokers.ask(leader, request, self.on_progress, grace=grace)
        finally:
            allowance.observe(max(sizes), time.monotonic() - began)
        for topic, results in reply.topics:
            for number, code, first, *_ in results:
                where = TopicPartition(topic, number)
                sent, rest = unsent[where]
                if code in CODES and CODES[code][1] is SHRINK:
                    self.brokers.batch_ceilings[topic] = max(sent.size // 2, SMALLEST_BATCH)
                check(code, topic)
                del unsent[where]
                offsets[where] = first + sent.records - 1
                self.brokers.record_bytes["sent"] += sent.size
                if following := next(rest, None):
                    unsent[where] = following, rest
        self.on_progress()
