"""Make deadlines pass when no event does, by writing ticks to the events topic.

A tick is applied only when it is read back, as any event is. So it takes effect once, a second
copy does nothing, and a replay of the topic has it in the same place.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable

import msgspec
from aiokafka import TopicPartition
from aiokafka.errors import TopicAuthorizationFailedError

from hullwatch import times
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.kafka.client import READ_UNCOMMITTED, Client, Offsets
from hullwatch_worker.kafka.errors import KAFKA_ERRORS, treatment
from hullwatch_worker.kafka.outgoing import Outgoing, OutgoingRecords
from hullwatch_worker.kafka.topics import Topics
from hullwatch_worker.kafka.writing import append
from hullwatch_worker.service import backfill
from hullwatch_worker.service.shard import Shard

CLOCK_HEADER = "hullwatch-clock"  # on the ticks that workers make
GRACE_SECONDS = 0.2  # for events from just before a deadline to reach Kafka
POLL_SECONDS, BACKFILL_POLL_SECONDS, WAIT_SECONDS = 0.1, 0.25, 0.02
MOST_TICKS = 10_000  # at once


class Clock:
    def __init__(
        self,
        shard: Shard,
        topics: Topics,
        client: Client,
        group_offsets: Callable[[list[TopicPartition]], Awaitable[Offsets]],
    ) -> None:
        self._shard, self._client, self._group_offsets = shard, client, group_offsets
        self._events = shard.changelog._replace(topic=topics.events)
        self._forwarded = shard.changelog._replace(topic=topics.forwarded)

    async def run(self) -> None:
        while True:
            try:
                more = await self._tick()
            except KAFKA_ERRORS as error:
                if not treatment(error).is_waiting:
                    raise
                more = False  # the partition's readers and writer tell of an outage
            if not more:
                holding = self._shard.position.backfill
                await asyncio.sleep(BACKFILL_POLL_SECONDS if holding else POLL_SECONDS)

    async def _tick(self) -> bool:
        """Return whether more is due."""
        now, position = times.now(), self._shard.position
        until = now - int(GRACE_SECONDS * times.SECOND)
        if not await self._due(now, until):
            if not self._is_backfilling(now):
                position.backfill = None
            return False
        await self._catch_up()
        due, ticks = await self._due(now, until), defaultdict[int, list[Outgoing]](list)
        if not due:
            return False
        stamp, header = times.as_text(until), [(CLOCK_HEADER, b"")]
        # Each goes where its question's events enter, and so keeps its place among them.
        for question_id, entry in zip(due, self._shard.entries.of(due), strict=True):
            tick = msgspec.json.encode({"type": "tick", "question_id": question_id, "ts": stamp})
            ticks[entry].append((question_id.encode(), tick, header))
        try:
            for entry, some in ticks.items():
                where = self._events._replace(partition=entry)
                await append(self._client, where, OutgoingRecords.of(some))
        except TopicAuthorizationFailedError:
            raise HullwatchError(
                f"a deadline is due, but its tick cannot be recorded: the worker needs an ACL "
                f"to Write to the topic {self._events.topic}"
            ) from None
        return len(due) == MOST_TICKS

    async def _due(self, now: int, until: int) -> list[str]:
        """In a backfill, the deadlines that had passed when it began are held back."""
        shard = self._shard
        if shard.engine.earliest_due > until:
            return []
        while shard.slow_batch:
            await asyncio.sleep(WAIT_SECONDS)
        shard.finish_batch()
        held = shard.position.backfill if self._is_backfilling(now) else None
        since = backfill.held_before(held) if held else times.NO_TIME
        return [question_id for question_id, _ in shard.engine.due(until, MOST_TICKS, since)]

    def _is_backfilling(self, now: int) -> bool:
        """An outage silences its sender too, so it is no sign that it has finished."""
        if not (held := self._shard.position.backfill):
            return False
        calm = time.monotonic() - self._client.brokers.troubled_at
        return calm < backfill.QUIET_SECONDS or not backfill.is_over(held, now)

    async def _catch_up(self) -> None:
        """Until all that Kafka holds now for this partition's questions has been taken in."""
        client, position = self._client, self._shard.position
        inputs = [self._events]
        if position.takes_forwarded:
            inputs = await client.retrying(lambda: client.partitions(self._events.topic))
        ends = await client.offsets(inputs, isolation=READ_UNCOMMITTED)
        end = ends.pop(self._events)
        while position.events < end:
            await asyncio.sleep(WAIT_SECONDS)
        while ends:
            committed = await self._group_offsets(list(ends))
            if ends := {where: end for where, end in ends.items() if committed.get(where, 0) < end}:
                await asyncio.sleep(2 * WAIT_SECONDS)
        if position.takes_forwarded:
            found = await client.offsets([self._forwarded], isolation=READ_UNCOMMITTED)
            while position.forwarded < found[self._forwarded]:
                await asyncio.sleep(WAIT_SECONDS)
