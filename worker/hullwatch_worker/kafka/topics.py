"""A namespace's topics: their names, how they are made, and what the worker needs of them."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import InvalidPartitionsError, TopicAlreadyExistsError, for_code

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.connections import (
    KAFKA_ERRORS,
    KAFKA_TIMEOUT,
    check_kafka,
    kafka_failure,
    kafka_options,
)
from hullwatch_worker.kafka.reading import Reader

HOUR_MS = 3_600_000
MIB = 1 << 20
SMALLEST_LIMIT = MIB // 2  # of max.message.bytes: above any aggregate, alert or stored record
FOR_GOOD = {"cleanup.policy": "delete", "retention.ms": -1, "retention.bytes": -1}
REBUILD = (
    "Going on could lose events or publish alerts twice; "
    'see "Rebuilding a namespace" in docs/operations.md'
)
# Kafka compacts only closed segments. These bound how long an overwritten value stays on disk.
COMPACTED = {
    "cleanup.policy": "compact",
    "segment.bytes": 64 * MIB,
    "max.compaction.lag.ms": 24 * HOUR_MS,
}


@dataclass(frozen=True)
class Topics:
    events: str
    aggregates: str
    alerts: str
    dead_letters: str
    changelog: str  # the table's records
    forwarded: str  # events on their way to their question's partition
    lessons: str  # what each partition has learned, for every worker to read
    layout: str  # one record, which fixes how many partitions hold questions

    @classmethod
    def of(cls, namespace: str) -> "Topics":
        return cls(*(f"{namespace}.{name.replace('_', '-')}" for name in cls.__annotations__))


class Layout(msgspec.Struct):
    homes: int


class Cluster(NamedTuple):
    """What the topics turned out to be."""

    topics: Topics
    homes: int  # a question lives on partition murmur2(question_id) % homes, for good
    partitions: dict[str, int]
    limits: dict[str, int]  # max.message.bytes


@contextlib.asynccontextmanager
async def administering(settings: Settings) -> AsyncIterator[AIOKafkaAdminClient]:
    await check_kafka(settings)
    admin = AIOKafkaAdminClient(**kafka_options(settings))
    try:
        await admin.start()
        yield admin
    except KAFKA_ERRORS as error:
        raise kafka_failure(settings, error) from None
    finally:
        await admin.close()


async def partition_counts(admin: AIOKafkaAdminClient) -> dict[str, int]:
    """Of every topic: asking for one by name can make the broker create it, with its defaults."""
    return {topic["topic"]: len(topic["partitions"]) for topic in await admin.describe_topics()}


async def ensure_events(admin: AIOKafkaAdminClient, settings: Settings) -> int:
    """Create the events topic if it is missing, and return how many partitions it has."""
    events = Topics.of(settings.namespace).events
    return (await create_missing(admin, {events: (settings.partitions, FOR_GOOD)}))[events]


async def prepare(settings: Settings) -> Cluster:
    """Create what is missing, and refuse what would lose or misplace records."""
    topics = Topics.of(settings.namespace)
    async with administering(settings) as admin:
        entries = await ensure_events(admin, settings)
        await _refuse_without_changelog(admin, settings, topics)
        await create_missing(admin, {topics.layout: (1, FOR_GOOD)})
        homes = await _pin_homes(settings, topics, entries)
        largest_event = size_limit((await read_configs(admin, [topics.events]))[topics.events])
        roomy = {"max.message.bytes": MIB}
        dead_letters = {
            "retention.ms": 30 * 24 * HOUR_MS,
            "max.message.bytes": min(max(largest_event, MIB) + MIB // 16, 2**31 - 1),
        }
        wanted = {
            topics.aggregates: (homes, COMPACTED | roomy),
            topics.alerts: (homes, FOR_GOOD | roomy),
            topics.dead_letters: (homes, dead_letters),
            topics.changelog: (entries, COMPACTED | {"max.message.bytes": 4 * MIB}),
            topics.lessons: (1, COMPACTED | roomy | {"segment.bytes": 16 * MIB}),
            topics.forwarded: (homes, FOR_GOOD | roomy | {"segment.ms": HOUR_MS}),
        }
        partitions = await create_missing(admin, wanted)
        if partitions[topics.changelog] < entries:
            with contextlib.suppress(InvalidPartitionsError):  # another worker got there first
                await admin.create_partitions({topics.changelog: NewPartitions(entries)})
            partitions[topics.changelog] = entries
        configs = await read_configs(admin, list(wanted))
    limits = {name: size_limit(config) for name, config in configs.items()}
    cluster = Cluster(topics, homes, partitions, limits)
    _check(cluster, configs)
    return cluster


async def _refuse_without_changelog(
    admin: AIOKafkaAdminClient, settings: Settings, topics: Topics
) -> None:
    """Make no new changelog beside what was written under an old one."""
    counts = await partition_counts(admin)
    if topics.changelog in counts:
        return
    for name in topics.forwarded, topics.aggregates:
        for partition in range(counts.get(name, 0)):
            async with Reader(settings, TopicPartition(name, partition), 0) as reader:
                # Asked again, as another worker may have made both a moment ago.
                if await reader.end() and topics.changelog not in await partition_counts(admin):
                    raise HullwatchError(
                        f"{topics.changelog} is gone, but {name} has records. {REBUILD}"
                    )


def _check(cluster: Cluster, configs: dict[str, dict[str, str]]) -> None:
    topics = cluster.topics
    for name in topics.changelog, topics.lessons:
        if (policy := configs[name]["cleanup.policy"]) != "compact":
            raise HullwatchError(f"{name} has cleanup.policy={policy}; it must be compact")
    for name in topics.events, topics.aggregates, topics.alerts, topics.forwarded:
        if (found := cluster.partitions[name]) < cluster.homes:
            raise HullwatchError(f"{name} has {found} partitions; it needs {cluster.homes} or more")
    for name, limit in cluster.limits.items():
        if limit < SMALLEST_LIMIT:
            raise HullwatchError(
                f"{name} has max.message.bytes={limit}; it needs {SMALLEST_LIMIT} or more"
            )


async def create_missing(
    admin: AIOKafkaAdminClient, wanted: dict[str, tuple[int, Any]]
) -> dict[str, int]:
    """Return every topic's partition count, once the wanted ones exist."""
    counts = await partition_counts(admin)
    if missing := [name for name in wanted if name not in counts]:
        replicas = min(len((await admin.describe_cluster())["brokers"]), 3)
        safety = {"min.insync.replicas": max(replicas - 1, 1)}
        requests = []
        for name in missing:
            partitions, config = wanted[name]
            as_text = {key: str(value) for key, value in (config | safety).items()}
            requests.append(NewTopic(name, partitions, replicas, topic_configs=as_text))
        for name, code, message in (await admin.create_topics(requests)).topic_errors:
            if code not in (0, TopicAlreadyExistsError.errno):
                raise HullwatchError(f"cannot create {name}: {message or for_code(code).message}")
        deadline = time.monotonic() + KAFKA_TIMEOUT
        while unseen := [name for name in wanted if not counts.get(name)]:
            if time.monotonic() > deadline:
                raise HullwatchError(
                    f"{unseen[0]} exists, but Kafka does not list it; "
                    "an ACL to read or write it may be missing"
                )
            await asyncio.sleep(0.05)
            counts = await partition_counts(admin)
    return counts


async def read_configs(admin: AIOKafkaAdminClient, names: list[str]) -> dict[str, dict[str, str]]:
    resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
    async with asyncio.timeout(KAFKA_TIMEOUT):
        while True:
            found = [
                r for reply in await admin.describe_configs(resources) for r in reply.resources
            ]
            failed = [(for_code(code), name) for code, _, _, name, _ in found if code]
            if not failed:
                return {name: dict(entry[:2] for entry in entries) for *_, name, entries in found}
            for error, name in failed:
                if not error.retriable:  # as it is while a broker has yet to hear of a new topic
                    raise HullwatchError(f"cannot read the settings of {name}: {error.message}")
            await asyncio.sleep(0.05)


def size_limit(config: dict[str, str]) -> int:
    return int(config["max.message.bytes"])


async def _pin_homes(settings: Settings, topics: Topics, proposed: int) -> int:
    """The first record ever written wins, so partitions added later cannot move a question."""
    async with Reader(settings, TopicPartition(topics.layout, 0), 0) as reader:
        if not await reader.end():
            options = kafka_options(settings) | {"acks": "all"}
            async with AIOKafkaProducer(**options) as producer:
                record = msgspec.json.encode(Layout(proposed))
                await producer.send_and_wait(topics.layout, record, b"layout", partition=0)
        first = await reader.read()
    if first.gap:
        raise HullwatchError(f"{topics.layout} has lost its first record; it must be kept for good")
    return msgspec.json.decode(first.records.values[0], type=Layout).homes
