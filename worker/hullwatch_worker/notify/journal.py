"""What `notify` must remember, kept in a compacted topic.

A consumer group's offsets would not do: they cannot hold a cooldown for each question, and Kafka
deletes them after a week's absence.

    key                                 value
    RECEIVER/PARTITION/                 Progress, with the position alone
    RECEIVER/PARTITION/QUESTION         Progress
    RECEIVER/digest/                    DigestEntry, with the hourly limit
    RECEIVER/digest/PARTITION:OFFSET    DigestEntry, with a message that waits

Every Progress carries the position, so that a question's state and the position change together,
and the last one written says where to go on from. Every value names its format. To change one,
raise FORMAT and give the old one a reader that converts it.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Generic, TypeVar

import msgspec
from aiokafka import AIOKafkaProducer, TopicPartition

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.reading import Reader
from hullwatch_worker.notify.messages import ESCAPE
from hullwatch_worker.notify.policy import (
    UNNAMED_ESCAPE,
    HourlyLimit,
    OpenAlert,
    Overflow,
    QuestionState,
)

FORMAT = 2
OWN_KEY = ""  # of the entry that is about no one question or message


class Entry(msgspec.Struct, omit_defaults=True):
    format: int


class Progress(Entry):
    position: int  # the first offset of the alerts that has not been taken
    question: QuestionState | None = None


class DigestEntry(Entry):
    limit: HourlyLimit | None = None
    overflow: Overflow | None = None


class _QuestionInFormat1(msgspec.Struct):
    """It had one open alert at most, an escape."""

    told: bool = False
    held: int | None = None
    last_opening: float = 0
    outbox: list[int] = []
    failing_since: float = 0
    retry_at: float = 0


class _ProgressInFormat1(msgspec.Struct):
    position: int
    case: _QuestionInFormat1 | None = None


def _read_format_1(value: bytes) -> Progress:
    entry = msgspec.json.decode(value, type=_ProgressInFormat1)
    if not (old := entry.case):
        return Progress(FORMAT, entry.position)
    is_open = old.told or old.held is not None
    question = QuestionState(
        failing_since=old.failing_since,
        retry_at=old.retry_at,
        open_alerts={UNNAMED_ESCAPE: OpenAlert(ESCAPE, old.held)} if is_open else {},
        last_opening={ESCAPE: old.last_opening},
        outbox=old.outbox,
    )
    return Progress(FORMAT, entry.position, question)


E = TypeVar("E", bound=Entry)
Readers = Mapping[int, Callable[[bytes], E]]  # by format

PROGRESS_READERS: Readers[Progress] = {1: _read_format_1, 2: msgspec.json.Decoder(Progress).decode}
DIGEST_READERS: Readers[DigestEntry] = {2: msgspec.json.Decoder(DigestEntry).decode}


def journal_topic(namespace: str) -> str:
    return f"{namespace}.notified"


def read_entry(value: bytes, readers: Readers[E], topic: str) -> E:
    try:
        version = msgspec.json.decode(value, type=Entry).format
        if version in readers:
            return readers[version](value)
        if version > FORMAT:
            raise HullwatchError(f"a newer hullwatch wrote {topic}, in format {version}; upgrade")
    except (msgspec.DecodeError, UnicodeDecodeError):
        pass
    raise HullwatchError(f"{topic} is damaged: it has a record that notify did not write")


class Journal(Generic[E]):
    """The entries whose keys begin with `owner`."""

    def __init__(
        self, settings: Settings, producer: AIOKafkaProducer, owner: str, readers: Readers[E]
    ) -> None:
        self._settings, self._producer, self._readers = settings, producer, readers
        self._where = TopicPartition(journal_topic(settings.namespace), 0)
        self._prefix = f"{owner}/".encode()

    async def load(self) -> dict[str, E]:
        """In the order in which they were last written."""
        entries, offset = dict[str, E](), 0
        async with Reader(self._settings, self._where, offset) as reader:
            end = await reader.end()
            while offset < end:
                records, offset, *_ = await reader.read()
                for record in records:
                    if record.key and record.key.startswith(self._prefix):
                        key = record.key.removeprefix(self._prefix).decode()
                        entries.pop(key, None)
                        if value := record.value:
                            entries[key] = read_entry(value, self._readers, self._where.topic)
        return entries

    async def write(self, key: str, entry: E) -> None:
        await (await self._send(key, msgspec.json.encode(entry)))

    async def delete(self, keys: Iterable[str]) -> None:
        for sent in [await self._send(key, None) for key in keys]:
            await sent

    async def _send(self, key: str, value: bytes | None) -> Awaitable[object]:
        topic, partition = self._where
        sent: Awaitable[object]
        sent = await self._producer.send(topic, value, self._prefix + key.encode(), partition)
        return sent
