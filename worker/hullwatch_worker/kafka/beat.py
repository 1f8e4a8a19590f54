"""While events flow, all of a worker's partitions fetch on the same beat, a request to a broker.

That caps the commits a second, and brings them together, so that they can share a transaction.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from aiokafka import TopicPartition
from aiokafka.protocol.fetch import FetchRequest

from hullwatch_worker.kafka.brokers import Brokers
from hullwatch_worker.kafka.client import READ_COMMITTED, by_topic
from hullwatch_worker.kafka.connections import Address

# A beat costs much the same whatever it brings. So the next comes when so many bytes of records,
# about 40 events, are likely to be waiting, within these limits in seconds.
WORTH_A_BEAT, SHORTEST_BEAT, LONGEST_BEAT = 8000, 0.004, 0.008
# A beat waits so much longer for those that are still committing what the last one brought. No
# transaction could begin before theirs ends, and they would have to sit out a whole beat.
LONGEST_HOLD = 0.024


class Wish(NamedTuple):
    """One partition's part in a fetch."""

    where: TopicPartition
    position: int
    size: int
    on_progress: Callable[[], None]


class Beat:
    def __init__(self, brokers: Brokers) -> None:
        self._brokers, self._loop = brokers, asyncio.get_running_loop()
        self._wishes: dict[Address, dict[asyncio.Future[Any], Wish]] = defaultdict(dict)
        self._awaited: set[TopicPartition] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._last, self._is_held = 0.0, False
        self._interval, self._fetched_bytes = LONGEST_BEAT, 0  # before the last beat, and by it
        self._fetches: set[asyncio.Task[None]] = set()

    def fetch(self, leader: Address, wish: Wish) -> asyncio.Future[Any]:
        """The reply to the next beat's fetch, which waits for no records."""
        self._wishes[leader][reply := self._loop.create_future()] = wish
        self._awaited.discard(wish.where)
        if not self._timer:
            fitting = self._interval * WORTH_A_BEAT / max(self._fetched_bytes, 1)
            due = self._last + min(max(fitting, SHORTEST_BEAT), LONGEST_BEAT)
            self._timer = self._loop.call_at(due, self._hold_or_send)
        elif self._is_held and not self._awaited:
            self._timer.cancel()
            self._send()
        return reply

    def hold_for(self, where: TopicPartition, size: int) -> None:
        """It has got so many bytes of records, and will fetch again once they are committed."""
        self._awaited.add(where)
        self._fetched_bytes += size

    def _hold_or_send(self) -> None:
        if self._awaited:
            self._timer, self._is_held = self._loop.call_later(LONGEST_HOLD, self._send), True
        else:
            self._send()

    def _send(self) -> None:
        wishes, self._wishes = self._wishes, defaultdict(dict)
        now, self._timer, self._is_held = self._loop.time(), None, False
        self._last, self._interval, self._fetched_bytes = now, now - self._last, 0
        self._awaited.clear()
        for leader, some in wishes.items():
            self._fetches.add(task := self._loop.create_task(self._ask(leader, some)))
            task.add_done_callback(self._fetches.discard)

    async def _ask(self, leader: Address, wishes: dict[asyncio.Future[Any], Wish]) -> None:
        def waiting() -> list[asyncio.Future[Any]]:
            return [future for future in wishes if not future.done()]  # or it was cancelled

        def note_progress() -> None:
            for wish in wishes.values():
                wish.on_progress()

        if not (live := [wishes[future] for future in waiting()]):
            return
        wanted = by_topic([(w.where.topic, (w.where.partition, w.position, w.size)) for w in live])
        request = FetchRequest(0, 1, max([wish.size for wish in live]), READ_COMMITTED, wanted)
        try:
            reply = await self._brokers.ask(leader, request, note_progress)
        except Exception as error:
            for future in waiting():
                future.set_exception(error)
        else:
            for future in waiting():
                future.set_result(reply)
