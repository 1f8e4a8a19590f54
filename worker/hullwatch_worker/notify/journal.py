"""A receiver's progress through one partition of the alerts, kept in a compacted topic.

A consumer group's offsets would not do: they cannot hold a cooldown for each question, and Kafka
deletes them after a week's absence. Every entry carries the position, so that a case and the
position change together, and the last entry written says where to go on from.
"""

import hashlib
from collections.abc import Awaitable, Iterable

import msgspec
from aiokafka import AIOKafkaProducer, TopicPartition

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.reading import Reader
from hullwatch_worker.notify.policy import Case

FORMAT = 1
NO_CASE = ""


class Entry(msgspec.Struct, omit_defaults=True):
    format: int
    position: int  # the first offset of the alerts that has not been heard
    case: Case | None = None


def journal_topic(namespace: str) -> str:
    return f"{namespace}.notified"


def case_key(question_id: str) -> str:
    """A hash, so that the journal holds nothing that erasure would have to reach."""
    return hashlib.blake2b(question_id.encode(), digest_size=16).hexdigest()


class Journal:
    def __init__(self, settings: Settings, producer: AIOKafkaProducer, owner: str) -> None:
        self._settings, self._producer = settings, producer
        self._where = TopicPartition(journal_topic(settings.namespace), 0)
        self._prefix = f"{owner}/".encode()

    async def load(self) -> tuple[int | None, dict[str, Case]]:
        """The position, which is None the first time, and the cases."""
        position, cases, offset = None, dict[str, Case](), 0
        async with Reader(self._settings, self._where, offset) as reader:
            end = await reader.end()
            while offset < end:
                records, offset, *_ = await reader.read()
                for record in records:
                    if not (record.key and record.key.startswith(self._prefix)):
                        continue
                    key = record.key.removeprefix(self._prefix).decode()
                    cases.pop(key, None)
                    if record.value:
                        entry = self._parse(record.value)
                        position = entry.position
                        if entry.case:
                            cases[key] = entry.case
        return position, cases

    async def write(self, position: int, key: str = NO_CASE, case: Case | None = None) -> None:
        await (await self._send(key, msgspec.json.encode(Entry(FORMAT, position, case))))

    async def forget(self, position: int, keys: Iterable[str]) -> None:
        await self.write(position)  # first, as one of these may be the entry that holds it
        for sent in [await self._send(key, None) for key in keys]:
            await sent

    async def _send(self, key: str, value: bytes | None) -> Awaitable[object]:
        topic, partition = self._where
        sent: Awaitable[object]
        sent = await self._producer.send(topic, value, self._prefix + key.encode(), partition)
        return sent

    def _parse(self, value: bytes) -> Entry:
        try:
            if (entry := msgspec.json.decode(value, type=Entry)).format == FORMAT:
                return entry
        except msgspec.DecodeError:
            pass
        raise HullwatchError(f"{self._where.topic} is damaged, or a newer hullwatch wrote to it")
