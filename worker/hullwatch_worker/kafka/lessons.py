"""Follow the lessons topic, where every partition posts what it has learned."""

import asyncio
import logging
import threading
from typing import Self

from aiokafka import TopicPartition

from hullwatch._native.arrays import Integers
from hullwatch.learning import findings
from hullwatch.learning.board import Board
from hullwatch.records import Regime, TrackRecord
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.tasks import dismiss, wait_for
from hullwatch_worker.kafka.errors import KAFKA_ERRORS, describe
from hullwatch_worker.kafka.reading import Reader, Reading
from hullwatch_worker.kafka.topics import Topics

CATCH_UP_SECONDS = 5.0
RETRY_PAUSE = 1.0
log = logging.getLogger("hullwatch")


class _LockedBoard(Board):
    """An engine may consult it from another thread while a post comes in."""

    def __init__(self, *, ranks: bool) -> None:
        super().__init__(ranks=ranks)
        self._lock = threading.Lock()

    def hear(self, key: bytes, value: bytes) -> None:
        with self._lock:
            super().hear(key, value)

    def totals_beside(self, partition: int) -> Integers:
        with self._lock:
            return super().totals_beside(partition)

    def credits_beside(self, partition: int, numbers: Integers, ids: list[str]) -> Integers:
        with self._lock:
            return super().credits_beside(partition, numbers, ids)


class Follower:
    """What the whole stream has learned, kept current for as long as this is entered.

    Entering waits a few seconds at most to catch up. Learning may lag, so trouble with the topic
    is logged and tried again, and meanwhile the last that was heard stands.
    """

    def __init__(self, settings: Settings, *, ranks: bool = True) -> None:
        self.board: Board = _LockedBoard(ranks=ranks)
        self._settings = settings
        self._where = TopicPartition(Topics.of(settings.namespace).lessons, 0)
        self._position = 0
        self._settled = asyncio.Event()  # it has caught up, or failed to
        self._complaint = ""

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self._follow())
        try:
            await wait_for(self._settled, CATCH_UP_SECONDS)
        except asyncio.CancelledError:
            await dismiss(self._task)
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await dismiss(self._task)

    def regime(self) -> Regime:
        return findings.regime(self.board.totals)

    def track_record(self) -> TrackRecord:
        return findings.alerts_record(self.board.totals)

    async def _follow(self) -> None:
        while True:
            try:
                await self._read()
            except HullwatchError as error:  # as when the topic has been made anew
                self._complain(str(error))
                self._position = 0
            except KAFKA_ERRORS as error:
                self._complain(describe(error))
            self._settled.set()
            await asyncio.sleep(RETRY_PAUSE)

    async def _read(self) -> None:
        async with Reader(self._settings, self._where, self._position) as reader:
            end = await reader.end()
            while True:
                if self._position >= end:
                    self._settled.set()
                self._hear(await reader.read())

    def _hear(self, reading: Reading) -> None:
        for record in reading.records:
            try:
                self.board.hear(record.key or b"", record.value or b"")
            except ValueError as error:
                self._complain(f"skipping a record: {error}")
        self._position = reading.position

    def _complain(self, cause: str) -> None:
        if cause != self._complaint:
            log.warning("learned fields may lag: %s: %s", self._where.topic, cause)
        self._complaint = cause
