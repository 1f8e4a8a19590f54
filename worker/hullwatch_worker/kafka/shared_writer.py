"""Put the commits that several partitions make at one moment into one transaction."""

import asyncio
import logging
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from aiokafka import TopicPartition

from hullwatch_worker.common.tasks import wait_for
from hullwatch_worker.kafka.client import Offsets
from hullwatch_worker.kafka.errors import KAFKA_ERRORS, describe
from hullwatch_worker.kafka.outgoing import OutgoingRecords
from hullwatch_worker.kafka.writing import Writer

LARGEST_TRANSACTION = 16 << 20  # bytes, and one commit more
LONGEST_OPEN = 1.0  # seconds, for a transaction that was opened ahead and got no records
log = logging.getLogger("hullwatch")


class _Commit(NamedTuple):
    records: Mapping[TopicPartition, list[OutgoingRecords]]
    size: int
    on_progress: Callable[[], None]
    outcome: asyncio.Future[Offsets | None]


class SharedWriter:
    """It serves until its first error, or until any connection to Kafka is lost."""

    def __init__(self, writer: Writer) -> None:
        """`writer` has fenced, and has written nothing."""
        self.id, self._writer = writer.id, writer
        self._disruptions, self._retired = writer.brokers.disruptions, False
        self._expected: set[TopicPartition] = set()
        self._waiting, self._writing = deque[_Commit](), list[_Commit]()
        self._due = asyncio.Event()
        writer.on_progress = self._note_progress
        self._task = asyncio.create_task(self._run())

    @property
    def is_usable(self) -> bool:
        """A lost connection may mean lost markers, which only fencing this id would repair."""
        return not self._retired and self._disruptions == self._writer.brokers.disruptions

    def retire(self) -> None:
        """Begin no more transactions."""
        self._retired = True
        self._due.set()

    def expect(self, partitions: Iterable[TopicPartition]) -> None:
        """Open the next transaction on these while their records are still being made."""
        self._expected.update(partitions)
        self._due.set()

    async def commit(
        self,
        records: Mapping[TopicPartition, list[OutgoingRecords]],
        size: int,
        on_progress: Callable[[], None],
    ) -> Offsets | None:
        """As `Writer.commit`. None if they are certainly not committed, and never will be.

        They may then be written in another way, once this id is fenced. An error leaves it unknown.
        """
        if not self.is_usable:
            return None
        outcome = asyncio.get_running_loop().create_future()
        self._waiting.append(_Commit(records, size, on_progress, outcome))
        self._due.set()
        offsets: Offsets | None = await outcome
        return offsets

    async def _run(self) -> None:
        try:
            async with self._writer:
                while await self._wait_for_work():
                    await self._write()
        except Exception as error:
            log.debug("%s: %s", self.id, describe(error))
            # If its cause lasts, each caller meets it again, and alone.
            if self._writer.may_have_ended or not isinstance(error, KAFKA_ERRORS):
                for outcome in _awaited(self._writing):
                    outcome.set_exception(error)
        self._retired = True
        for outcome in _awaited([*self._writing, *self._waiting]):
            outcome.set_result(None)
        self._writing, self._waiting = [], deque()

    async def _wait_for_work(self) -> bool:
        if not self._waiting:
            await wait_for(self._due, LONGEST_OPEN if self._writer.is_open else None)
        self._due.clear()
        return self.is_usable

    async def _write(self) -> None:
        expected, self._expected = self._expected, set()
        if expected and not self._waiting:
            await self._writer.open(expected)
            return
        records: dict[TopicPartition, list[OutgoingRecords]] = defaultdict(list)
        size = 0
        while self._waiting and size < LARGEST_TRANSACTION:
            self._writing.append(commit := self._waiting.popleft())
            size += commit.size
            for where, parts in commit.records.items():
                records[where] += parts
        if records or self._writer.is_open:
            offsets = await self._writer.commit(records)
            for outcome in _awaited(self._writing):
                outcome.set_result(offsets)
            self._writing = []

    def _note_progress(self) -> None:
        for commit in *self._writing, *self._waiting:
            commit.on_progress()


def _awaited(commits: list[_Commit]) -> list[asyncio.Future[Offsets | None]]:
    """A caller may have been cancelled."""
    return [commit.outcome for commit in commits if not commit.outcome.done()]
