"""Where partitions end, asked over one client."""

import asyncio

from aiokafka import TopicPartition
from aiokafka.protocol.offset import OffsetRequest

from hullwatch_worker.kafka.client import Client, check
from hullwatch_worker.kafka.reading import LATEST, READ_UNCOMMITTED


async def ends(client: Client, partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
    """The offset after each one's last record, committed or not."""

    async def end(where: TopicPartition) -> int:
        request = OffsetRequest(-1, READ_UNCOMMITTED, [(where.topic, [(where.partition, LATEST)])])
        _, code, _, offset, *_ = await client.ask_leader(where, request)
        check(code, where.topic)
        return int(offset)

    async def attempt() -> dict[TopicPartition, int]:
        for where in partitions:  # or each request would look up the leaders for itself
            await client.leader(where)
        return dict(zip(partitions, await asyncio.gather(*map(end, partitions)), strict=True))

    return await client.retrying(attempt)
