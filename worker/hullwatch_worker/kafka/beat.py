"""While events flow, all of a worker's partitions fetch on the same beat, in one request.

That caps the commits a second, and brings them together, so that they can share a transaction.
"""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

from aiokafka import TopicPartition
from aiokafka.protocol.fetch import FetchRequest

from hullwatch_worker.kafka.brokers import Brokers
from hullwatch_worker.kafka.client import READ_COMMITTED, by_topic
from hullwatch_worker.kafka.connections import Address

BEAT_SECONDS = 0.008

_gathering: dict[tuple[Brokers, Address], "_SharedFetch"] = {}


def fetch_together(
    brokers: Brokers,
    leader: Address,
    where: TopicPartition,
    position: int,
    size: int,
    on_progress: Callable[[], None],
) -> asyncio.Future[Any]:
    """The reply to one fetch for all who ask before the next beat. It waits for no records."""
    if not (fetch := _gathering.get((brokers, leader))):
        fetch = _gathering[brokers, leader] = _SharedFetch(brokers, leader)
    reply = fetch.task.get_loop().create_future()
    fetch.askers.append(_Asker(where, position, size, on_progress, reply))
    return reply


class _Asker(NamedTuple):
    where: TopicPartition
    position: int
    size: int
    on_progress: Callable[[], None]
    reply: asyncio.Future[Any]


class _SharedFetch:
    def __init__(self, brokers: Brokers, leader: Address) -> None:
        self.askers: list[_Asker] = []
        self.task = asyncio.create_task(self._send(brokers, leader))

    async def _send(self, brokers: Brokers, leader: Address) -> None:
        try:
            await asyncio.sleep(BEAT_SECONDS - self.task.get_loop().time() % BEAT_SECONDS)
        finally:
            del _gathering[brokers, leader]
        if not (askers := self._waiting()):
            return
        wanted = [(a.where.topic, (a.where.partition, a.position, a.size)) for a in askers]
        size = max([asker.size for asker in askers])
        request = FetchRequest(0, 1, size, READ_COMMITTED, by_topic(wanted))
        try:
            reply = await brokers.ask(leader, request, self._note_progress)
        except Exception as error:
            for asker in self._waiting():
                asker.reply.set_exception(error)
        else:
            for asker in self._waiting():
                asker.reply.set_result(reply)

    def _waiting(self) -> list[_Asker]:
        """Some may have been cancelled."""
        return [asker for asker in self.askers if not asker.reply.done()]

    def _note_progress(self) -> None:
        for asker in self.askers:
            asker.on_progress()
