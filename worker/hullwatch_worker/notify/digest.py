"""Hold one receiver to its hourly limit, and tell it in a digest of all that was over it."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from http import HTTPStatus

from aiokafka import TopicPartition

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.terminal import counted
from hullwatch_worker.kafka.topics import Topics
from hullwatch_worker.notify.delivery import Delivery, place
from hullwatch_worker.notify.journal import FORMAT, OWN_KEY, DigestEntry, Journal
from hullwatch_worker.notify.messages import MOST_LISTED_IN_SLACK, Message, compose_digest
from hullwatch_worker.notify.policy import HourlyLimit, Overflow
from hullwatch_worker.notify.rereading import reread

LARGEST_PART, SMALLEST_PART = 1000, 10  # alerts in one request of a standard digest


class Digest:
    def __init__(
        self, settings: Settings, delivery: Delivery, journal: Journal[DigestEntry]
    ) -> None:
        self._settings, self._delivery, self._journal = settings, delivery, journal
        self._receiver = delivery.receiver
        self.limit = HourlyLimit()
        self.waiting: dict[str, Overflow] = {}  # by journal key, oldest first
        self._questions = Counter[str]()
        self._added = asyncio.Event()
        self._part_size = LARGEST_PART

    async def load(self) -> None:
        for key, entry in (await self._journal.load()).items():
            self.limit = entry.limit or self.limit
            if entry.overflow:
                self._remember(key, entry.overflow)

    def must_take(self, question: str) -> bool:
        """A question's later messages follow one that waits here, to keep their order."""
        return self._questions[question] > 0 or self.limit.reached(time.time(), self._receiver)

    async def count_delivered(self) -> None:
        if self._receiver.max_per_hour:
            self.limit.count(time.time())
            await self._save_limit()

    async def add(self, overflow: Overflow) -> None:
        if (key := _key(overflow)) not in self.waiting:  # a crash can bring it here twice
            await self._journal.write(key, DigestEntry(FORMAT, overflow=overflow))
            self._remember(key, overflow)

    def _remember(self, key: str, overflow: Overflow) -> None:
        self.waiting[key] = overflow
        self._questions[overflow.question] += 1
        self._added.set()

    async def run(self) -> None:
        while True:
            while not self.waiting:
                self._added.clear()
                await self._added.wait()
            oldest = next(iter(self.waiting.values()))
            await asyncio.sleep(self.limit.digest_due(oldest.since) - time.time())
            await self._save_limit()  # post nothing that could not then be put on record
            await self._send_all()

    async def _send_all(self) -> None:
        """People get one message however many there are. A program gets them all, in parts."""
        unsent = list(self.waiting.values())
        while unsent:
            size = len(unsent) if self._receiver.format == "slack" else self._part_size
            if not await self._send(unsent[:size], last=len(unsent) <= size):
                return
            del unsent[:size]

    async def _send(self, part: list[Overflow], last: bool) -> bool:
        """Return whether the part is done with."""
        delivery = self._delivery
        if not (message := await self._compose(part)):
            return False
        while True:
            async with delivery.turn():
                if not (answer := await delivery.post(message)):
                    continue
                if answer.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                    self._part_size = max(min(self._part_size, len(part)) // 2, SMALLEST_PART)
                what = f"{message.id} (a digest of {counted(len(part), 'message')})"
                if result := delivery.conclude(answer, self.limit, what):
                    delivery.count("digested" if result == "delivered" else result, len(part))
                    await self._forget(part)
                    if last:
                        self.limit.last_digest = time.time()
                await self._save_limit()
                return result is not None

    async def _compose(self, part: list[Overflow]) -> Message | None:
        """None if retention has deleted some that it would list. Those are dropped."""
        listed = part
        if self._receiver.format == "slack":
            chosen = set(sorted(part, key=lambda one: not one.opened)[:MOST_LISTED_IN_SLACK])
            listed = [one for one in part if one in chosen]
        records = await self._reread(listed)
        if deleted := [one for one in listed if one not in records]:
            for one in deleted:
                self._delivery.drop(place(one.partition, one.offset), "it was deleted")
            await self._forget(deleted)
            return None
        opened = sum(one.opened for one in part)
        counts = {"opened": opened, "closed": len(part) - opened}
        alerts = [records[one] for one in listed]
        return compose_digest(alerts, counts, self._receiver, self._settings.namespace)

    async def _reread(self, listed: Sequence[Overflow]) -> dict[Overflow, bytes]:
        topic, records = Topics.of(self._settings.namespace).alerts, dict[Overflow, bytes]()
        for partition in {one.partition for one in listed}:
            wanted = {one.offset: one for one in listed if one.partition == partition}
            found = await reread(self._settings, TopicPartition(topic, partition), wanted.keys())
            records |= {wanted[offset]: record for offset, record in found.items()}
        return records

    async def _forget(self, some: Sequence[Overflow]) -> None:
        await self._journal.delete(map(_key, some))
        for one in some:
            del self.waiting[_key(one)]
        self._questions -= Counter(one.question for one in some)

    async def _save_limit(self) -> None:
        await self._journal.write(OWN_KEY, DigestEntry(FORMAT, limit=self.limit))


def _key(overflow: Overflow) -> str:
    return f"{overflow.partition}:{overflow.offset}"
