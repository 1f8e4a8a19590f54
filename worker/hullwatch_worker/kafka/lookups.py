"""What a command needs to know of a namespace's topics before it reads or writes them."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from aiokafka import TopicPartition
from aiokafka.errors import TopicAuthorizationFailedError

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka import topics
from hullwatch_worker.kafka.connections import kafka_failure
from hullwatch_worker.kafka.errors import KAFKA_ERRORS
from hullwatch_worker.kafka.reading import Reader
from hullwatch_worker.kafka.topic_specs import JOURNAL
from hullwatch_worker.kafka.topics import Layout, Topics, administering, partition_counts


class Inlet(NamedTuple):
    """The events topic, as a producer sees it."""

    topic: str
    partitions: int
    homes: int  # fewer than `partitions` if the topic has grown
    limit: int  # max.message.bytes


@contextlib.contextmanager
def kafka_failures(settings: Settings) -> Iterator[None]:
    """Put a failure into one line. Keep other I/O outside: it would be blamed on Kafka."""
    try:
        yield
    except KAFKA_ERRORS as error:
        raise kafka_failure(settings, error) from None


async def partitions(settings: Settings, topic: str) -> list[TopicPartition]:
    async with administering(settings) as admin:
        count = _count(await partition_counts(admin), topic, settings)
    return [TopicPartition(topic, number) for number in range(count)]


async def find_inlet(settings: Settings, *, create: bool) -> Inlet:
    names = Topics.of(settings.namespace)
    async with administering(settings) as admin:
        if create:
            await topics.ensure_events(admin, settings)
        counts = await partition_counts(admin)
        count = _count(counts, names.events, settings)
        limit = (await topics.inspect_events(admin, settings)).limit
        homes = await _homes(settings, names.layout) if names.layout in counts else None
    return Inlet(names.events, count, min(homes or count, count), limit)


async def ensure_compacted(settings: Settings, topic: str) -> None:
    async with administering(settings) as admin:
        await topics.create_missing(admin, {topic: JOURNAL})
        await topics.inspect(admin, {topic: JOURNAL}, optional=[topic])


def _count(counts: dict[str, int], topic: str, settings: Settings) -> int:
    if topic not in counts:
        raise HullwatchError(
            f"Kafka at {settings.kafka} has no topic {topic}; "
            "check the namespace, or start a worker, which creates it"
        )
    return counts[topic]


async def _homes(settings: Settings, topic: str) -> int | None:
    """None if it cannot be known. Events then reach their homes by being forwarded."""
    with contextlib.suppress(TopicAuthorizationFailedError):
        async with Reader(settings, TopicPartition(topic, 0), 0) as reader:
            if await reader.end() and (records := (await reader.read()).records):
                return msgspec.json.decode(records.values[0], type=Layout).homes
    return None
