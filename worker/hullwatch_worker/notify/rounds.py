"""Take one partition of the alerts to one receiver, in order.

A message leaves the journal's outbox, or the position passes it, only after the receiver took it.
So a crash repeats at most the messages of one question, under the same ids.
"""

import asyncio
import heapq
import logging
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import msgspec
from aiokafka import TopicPartition

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.tasks import dismiss
from hullwatch_worker.common.terminal import counted
from hullwatch_worker.kafka.reading import Reader, Reading
from hullwatch_worker.kafka.records import Record
from hullwatch_worker.notify.journal import Journal, case_key
from hullwatch_worker.notify.messages import Message, compose, read_notice
from hullwatch_worker.notify.policy import Case
from hullwatch_worker.notify.receivers import Receiver
from hullwatch_worker.notify.sender import Answer, Sender

SWEEP_INTERVAL = 3600.0
ONE_BATCH = 1  # bytes: a broker always sends the first batch whole
log = logging.getLogger("hullwatch")


class GoneError(Exception):
    """The receiver asked to be sent nothing more."""


@dataclass
class Round:
    settings: Settings
    receiver: Receiver
    sender: Sender
    journal: Journal
    alerts: TopicPartition
    from_start: bool  # if it has no position yet
    report: Callable[[TopicPartition, int], Awaitable[None]]  # for those who watch lag

    async def run(self) -> None:
        position, self._cases = await self.journal.load()
        self._timers: list[tuple[float, str]] = []
        self._swept = -math.inf
        for key in self._cases:
            self._schedule(key)
        async with Reader(self.settings, self.alerts, 0) as reader:
            if position is None:
                position = await (reader.start() if self.from_start else reader.end())
            self._position = position
            reader.seek(position)
            await self._checkpoint()
            self._log(logging.INFO, f"following partition {self.alerts.partition} from {position}")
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
                elif await self._end() > self._position:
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
        old = 0
        for record in reading.records:
            old += await self._hear(record)
        if old:
            skipped = f"skipped {counted(old, 'alert')} about events older than max_age"
            self._log(logging.INFO, skipped)
        if gap := reading.gap:
            where = f"offsets {gap.start} to {gap.stop - 1} of partition {self.alerts.partition}"
            self._log(logging.ERROR, f"cannot deliver {where}: {gap.cause}")
        self._position = reading.position
        await self._checkpoint()

    async def _hear(self, record: Record) -> bool:
        """Return whether the alert was too old."""
        self._position = record.offset + 1
        try:
            notice = read_notice(record.value or b"")
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            self._log(logging.ERROR, f"skipped {self._place(record.offset)}: it is not an alert")
            return False
        key = case_key(notice.question_id)
        case = self._cases.get(key, Case())
        before = msgspec.json.encode(case)
        fate = case.hear(notice, record.offset, record.timestamp / 1000, self.receiver)
        if msgspec.json.encode(case) != before:
            self._cases[key] = case
            await self._work_on(key, record)
        return fate == "old"

    async def _do_what_is_due(self, now: float) -> None:
        while self._timers and self._timers[0][0] <= now:
            due, key = heapq.heappop(self._timers)
            if (case := self._cases.get(key)) and case.due(self.receiver) == due:
                case.release(now, self.receiver)
                await self._work_on(key)
        if now >= self._sweep_due:
            self._swept = now
            if spent := [k for k, case in self._cases.items() if case.spent(now, self.receiver)]:
                await self.journal.forget(self._position, spent)
                for key in spent:
                    del self._cases[key]

    @property
    def _sweep_due(self) -> float:
        return self._swept + SWEEP_INTERVAL

    async def _work_on(self, key: str, at_hand: Record | None = None) -> None:
        """Send what can be sent of a case that has changed, and put it on record."""
        case = self._cases[key]
        if not case.sendable(time.time()):
            await self.journal.write(self._position, key, case)
        while case.sendable(time.time()):
            offset = case.outbox[0]
            record = at_hand if at_hand and at_hand.offset == offset else await self._reread(offset)
            if record and record.value:
                message = compose(record.value, self.receiver.format, self.settings.namespace)
                await self._deliver(message, key, offset)
            else:
                self._log(logging.ERROR, f"cannot deliver {self._place(offset)}: it was deleted")
                case.settle()
                await self.journal.write(self._position, key, case)
        self._schedule(key)

    async def _deliver(self, message: Message, key: str, offset: int) -> None:
        """Try until the answer is about the message, and not about the receiver."""
        while True:
            await asyncio.sleep(self.sender.wait)
            async with self.sender.turn:
                if self.sender.wait:  # another partition's round was told to wait meanwhile
                    continue
                answer = await self.sender.post(message)
                if answer.result == "gone":
                    raise GoneError
                if answer.result != "unavailable":
                    self._note(answer, self._cases[key], f"{message.id} ({self._place(offset)})")
                    return await self.journal.write(self._position, key, self._cases[key])
            self._log(logging.WARNING, f"{answer.cause}; trying again in {self.sender.wait:.0f} s")

    def _note(self, answer: Answer, case: Case, what: str) -> None:
        now = time.time()
        if answer.result == "delivered":
            self._log(logging.INFO, f"delivered {what}")
            case.settle()
        elif answer.result == "refused" and case.hopeless(now):
            self._log(logging.ERROR, f"gave up on {what}: {answer.cause} for three days")
            case.settle()
        else:
            self._log(logging.WARNING, f"{answer.cause} for {what}; it is set aside for later")
            case.set_aside(now)

    async def _reread(self, offset: int) -> Record | None:
        async with Reader(self.settings, self.alerts, offset, ONE_BATCH) as reader:
            records = (await reader.read()).records
        return records[0] if records and records[0].offset == offset else None

    def _schedule(self, key: str) -> None:
        if (due := self._cases[key].due(self.receiver)) < math.inf:
            heapq.heappush(self._timers, (due, key))

    async def _checkpoint(self) -> None:
        await self.journal.write(self._position)
        await self.report(self.alerts, self._position)

    def _place(self, offset: int) -> str:
        return f"partition {self.alerts.partition}, offset {offset}"

    def _log(self, level: int, text: str) -> None:
        log.log(level, "%s: %s", self.receiver.name, text)
