"""Take one partition of the alerts to one receiver, in order.

A message leaves the journal's outbox, or the position passes it, only after the receiver or the
digest took it. So a crash repeats at most the messages of one question, under the same ids.
"""

import asyncio
import heapq
import logging
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import msgspec
from aiokafka import TopicPartition

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.tasks import dismiss
from hullwatch_worker.common.terminal import counted
from hullwatch_worker.kafka.reading import Reader, Reading
from hullwatch_worker.kafka.records import Record
from hullwatch_worker.notify.delivery import Delivery, place
from hullwatch_worker.notify.digest import Digest
from hullwatch_worker.notify.journal import FORMAT, OWN_KEY, Journal, Progress
from hullwatch_worker.notify.messages import compose, read_notice
from hullwatch_worker.notify.policy import Overflow, QuestionState, key_of
from hullwatch_worker.notify.rereading import reread

SWEEP_INTERVAL = 300.0  # between searches for questions that can be forgotten


@dataclass
class Dispatcher:
    settings: Settings
    delivery: Delivery
    digest: Digest
    journal: Journal[Progress]
    alerts: TopicPartition
    from_start: bool  # if it has no position yet
    report: Callable[[TopicPartition, int], Awaitable[None]]  # for those who watch lag
    position: int = field(default=-1, init=False)  # until the journal is read
    following: bool = field(default=False, init=False)
    questions: dict[str, QuestionState] = field(default_factory=dict, init=False)

    async def run(self) -> None:
        """It may be run again after a failure, and goes on from the journal."""
        self.following = False
        entries = await self.journal.load()
        self.questions = {key: entry.question for key, entry in entries.items() if entry.question}
        self._receiver = self.delivery.receiver
        self._timers: list[tuple[float, str]] = []
        self._swept = -math.inf
        for key in self.questions:
            self._schedule(key)
        async with Reader(self.settings, self.alerts, 0) as reader:
            if entries:
                self.position = entries.popitem()[1].position
            else:
                self.position = await (reader.start() if self.from_start else reader.end())
            reader.seek(self.position)
            await self._checkpoint()
            self.following = True
            where = f"partition {self.alerts.partition} from {self.position}"
            self.delivery.log(logging.INFO, f"following {where}")
            while True:
                await self._take(await self._next_reading(reader))

    async def _next_reading(self, reader: Reader) -> Reading:
        """Meanwhile do what falls due, but only with nothing unread: a closing may cancel it."""
        fetch = asyncio.create_task(reader.read())
        try:
            while not fetch.done():
                now = time.time()
                due = min(self._timers[0][0] if self._timers else math.inf, self._sweep_due)
                if due > now:
                    await asyncio.wait([fetch], timeout=due - now)
                elif await self._end() > self.position:
                    break
                else:
                    await self._do_what_is_due(now)
            return await fetch
        finally:
            await dismiss(fetch)

    async def _end(self) -> int:
        async with Reader(self.settings, self.alerts, 0) as reader:  # the other is busy fetching
            return await reader.end()

    async def _take(self, reading: Reading) -> None:
        old, published = 0, 0.0
        for record in reading.records:
            published = record.timestamp / 1000
            old += await self._take_record(record)
        if old:
            self.delivery.count("old", old)
            skipped = f"skipped {counted(old, 'alert')} about events older than max_age"
            self.delivery.log(logging.INFO, skipped)
        if gap := reading.gap:
            where = f"offsets {gap.start} to {gap.stop - 1} of partition {self.alerts.partition}"
            self.delivery.drop(where, gap.cause, gap.stop - gap.start)
        self.position = reading.position
        if published:  # a busy topic may never be read to its end
            await self._do_what_is_due(min(published, time.time()))
        await self._checkpoint()

    async def _take_record(self, record: Record) -> bool:
        """Return whether the alert was too old."""
        self.position = record.offset + 1
        try:
            notice = read_notice(record.value or b"")
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            self.delivery.drop(self._place(record.offset), "it is not an alert")
            return False
        key = key_of(notice.question_id)
        question = self.questions.get(key, QuestionState())
        before = msgspec.json.encode(question)
        fate = question.take(notice, record.offset, record.timestamp / 1000, self._receiver)
        if msgspec.json.encode(question) != before:
            self.questions[key] = question
            await self._work_on(key, record)
        return fate == "old"

    async def _do_what_is_due(self, now: float) -> None:
        """Every alert that was published before `now` must have been taken."""
        while self._timers and self._timers[0][0] <= now:
            due, key = heapq.heappop(self._timers)
            if (question := self.questions.get(key)) and question.due(self._receiver) == due:
                question.release(now, self._receiver)
                await self._work_on(key)
        if now >= self._sweep_due:
            self._swept = now
            if spent := [k for k, one in self.questions.items() if one.spent(now, self._receiver)]:
                await self._save(OWN_KEY)  # first, as one of them may hold the latest position
                await self.journal.delete(spent)
                for key in spent:
                    del self.questions[key]

    @property
    def _sweep_due(self) -> float:
        return self._swept + SWEEP_INTERVAL

    async def _work_on(self, key: str, at_hand: Record | None = None) -> None:
        """Send what can be sent of a question that has changed, and put it on record."""
        question = self.questions[key]
        if not question.sendable(time.time()):
            await self._save(key)
        while question.sendable(time.time()):
            offset = question.outbox[0]
            if at_hand and at_hand.offset == offset:
                alert = at_hand.value
            else:
                alert = (await reread(self.settings, self.alerts, {offset})).get(offset)
            if not alert:
                self.delivery.drop(self._place(offset), "it was deleted")
            elif await self._post(alert, key, offset):
                continue
            else:
                opened = read_notice(alert).state == "opened"
                overflow = Overflow(self.alerts.partition, offset, key, opened, time.time())
                await self.digest.add(overflow)
            question.settle()
            await self._save(key)
        self._schedule(key)

    async def _post(self, alert: bytes, key: str, offset: int) -> bool:
        """Try until an answer about the message is on record. False if it is for the digest."""
        delivery = self.delivery
        while not self.digest.must_take(key):
            async with delivery.turn():
                if self.digest.must_take(key):  # another partition reached the limit meanwhile
                    break
                message = compose(alert, self._receiver, self.settings.namespace)
                if answer := await delivery.post(message):
                    what = f"{message.id} ({self._place(offset)})"
                    if result := delivery.conclude(answer, self.questions[key], what):
                        delivery.count(result)
                    if result == "delivered":
                        await self.digest.count_delivered()
                    await self._save(key)
                    return True
        return False

    def _schedule(self, key: str) -> None:
        if (due := self.questions[key].due(self._receiver)) < math.inf:
            heapq.heappush(self._timers, (due, key))

    async def _save(self, key: str) -> None:
        await self.journal.write(key, Progress(FORMAT, self.position, self.questions.get(key)))

    async def _checkpoint(self) -> None:
        await self._save(OWN_KEY)
        await self.report(self.alerts, self.position)

    def _place(self, offset: int) -> str:
        return place(self.alerts.partition, offset)
