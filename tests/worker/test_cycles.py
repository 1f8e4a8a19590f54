"""The worker seldom collects garbage, so a cycle made by each request would hold every fetch."""

import asyncio
import gc

from aiokafka import TopicPartition

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.reading import Reader


def test_requests_leave_no_cycles(stack):
    async def garbage_of(requests):
        where = TopicPartition(stack.topic("events"), 0)
        async with Reader(Settings(kafka=stack.kafka.address), where, 0) as reader:
            await reader.end()
            gc.collect()
            gc.disable()
            try:
                for _ in range(requests):
                    await reader.end()
                return gc.collect()
            finally:
                gc.enable()

    assert asyncio.run(garbage_of(300)) < 300
