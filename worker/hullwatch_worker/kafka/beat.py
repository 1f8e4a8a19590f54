"""While events flow, all of a worker's partitions fetch on the same beat, in one request.

That caps the commits a second. It also lets their batches be applied in a row, which costs about
half as much as waking for each.
"""

import asyncio
from collections.abc import Callable
from typing import Any

from aiokafka import TopicPartition
from aiokafka.protocol.fetch import FetchRequest

from hullwatch_worker.kafka.brokers import Brokers
from hullwatch_worker.kafka.client import READ_COMMITTED, by_topic
from hullwatch_worker.kafka.connections import Address

BEAT_SECONDS = 0.008

_gathering: dict[tuple[Brokers, Address], "_SharedFetch"] = {}


async def next_beat() -> None:
    await asyncio.sleep(BEAT_SECONDS - asyncio.get_running_loop().time() % BEAT_SECONDS)


async def fetch_together(
    brokers: Brokers,
    leader: Address,
    where: TopicPartition,
    position: int,
    size: int,
    on_progress: Callable[[], None],
) -> Any:
    """The reply to one fetch for all who ask in this turn of the loop. It waits for no records."""
    if not (fetch := _gathering.get((brokers, leader))):
        fetch = _gathering[brokers, leader] = _SharedFetch(brokers, leader)
    fetch.wanted.append((where.topic, (where.partition, position, size)))
    fetch.watchers.append(on_progress)
    return await asyncio.shield(fetch.task)


class _SharedFetch:
    def __init__(self, brokers: Brokers, leader: Address) -> None:
        self.wanted: list[tuple[str, tuple[int, int, int]]] = []
        self.watchers: list[Callable[[], None]] = []
        self.task = asyncio.create_task(self._send(brokers, leader))

    async def _send(self, brokers: Brokers, leader: Address) -> Any:
        del _gathering[brokers, leader]
        size = max(size for _, (_, _, size) in self.wanted)
        request = FetchRequest(0, 1, size, READ_COMMITTED, by_topic(self.wanted))
        return await brokers.ask(leader, request, self._note_progress)

    def _note_progress(self) -> None:
        for watcher in self.watchers:
            watcher()
