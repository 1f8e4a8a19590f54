"""A namespace's topics: their names, how they are made, and what the worker needs of them."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import msgspec
from aiokafka import AIOKafkaProducer, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.protocol.metadata import MetadataRequest

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.altering import set_config
from hullwatch_worker.kafka.connections import (
    KAFKA_TIMEOUT,
    check_kafka,
    kafka_failure,
    kafka_options,
)
from hullwatch_worker.kafka.errors import KAFKA_ERRORS
from hullwatch_worker.kafka.reading import Reader
from hullwatch_worker.kafka.topic_specs import (
    DAILY_SEGMENTS,
    LAYOUT,
    REPLICAS,
    SMALLEST_LIMIT,
    FoundTopic,
    TopicSpec,
    events_spec,
    policy_fault,
    risks,
    topic_specs,
)

CHECK_INTERVAL = 30.0
SET_ON_TOPIC = 1  # DescribeConfigs' source DYNAMIC_TOPIC_CONFIG
# How a broker, or a managed service in front of one, refuses a topic's settings.
REFUSED_CONFIG = (
    errors.PolicyViolationError,
    errors.InvalidConfigurationError,
    errors.InvalidRequestError,
)
REBUILD = (
    "Going on could lose events or publish alerts twice; "
    'see "Rebuilding a namespace" in docs/operations.md'
)
log = logging.getLogger("hullwatch")


@dataclass(frozen=True)
class Topics:
    events: str
    aggregates: str
    alerts: str
    dead_letters: str
    receipts: str
    scores: str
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


async def wait_for_topics(
    settings: Settings, names: Collection[str], on_missing: Callable[[], None] = lambda: None
) -> dict[str, int]:
    """Return every topic's partition count, once a worker has made these."""
    warned = False
    async with administering(settings) as admin:
        while True:
            counts = await partition_counts(admin)
            if not (missing := [name for name in names if not counts.get(name)]):
                return counts
            if not warned:
                warning = "waiting for %s: no worker has made it, or we may not see it"
                log.warning(warning, missing[0])
                on_missing()
            warned = True
            await asyncio.sleep(0.5)


async def _metadata(admin: AIOKafkaAdminClient, names: Iterable[str]) -> Any:
    """The admin client's own calls either list every topic or let the broker create these."""
    request = MetadataRequest(list(names), allow_auto_topic_creation=False)
    return (await admin._send_request(request)).to_object()


async def ensure_events(admin: AIOKafkaAdminClient, settings: Settings) -> int:
    """Create the events topic if it is missing, and return how many partitions it has."""
    events = Topics.of(settings.namespace).events
    return (await create_missing(admin, {events: events_spec(settings)}))[events]


async def inspect_events(admin: AIOKafkaAdminClient, settings: Settings) -> FoundTopic:
    events = Topics.of(settings.namespace).events
    return (await inspect(admin, {events: events_spec(settings)}))[events]


async def prepare(settings: Settings) -> Cluster:
    """Create what is missing, and refuse what would lose or misplace records."""
    topics = Topics.of(settings.namespace)
    async with administering(settings) as admin:
        entries = await ensure_events(admin, settings)
        events = await inspect_events(admin, settings)
        await _refuse_without_changelog(admin, settings, topics)
        await create_missing(admin, {topics.layout: LAYOUT})
        homes = await _pin_homes(admin, settings, entries, events)
        specs = topic_specs(settings, entries, homes, events.limit)
        partitions = await create_missing(admin, specs)
        if partitions[topics.changelog] < entries:
            with contextlib.suppress(errors.InvalidPartitionsError):  # another worker was first
                await admin.create_partitions({topics.changelog: NewPartitions(entries)})
            partitions[topics.changelog] = entries
        await _compact_if_unchosen(admin, topics.aggregates)
        found = await inspect(admin, specs, optional=[topics.layout])
        await _apply_retention(admin, settings, found)
    written = specs.keys() - {topics.events, topics.layout}
    cluster = Cluster(topics, homes, partitions, {name: found[name].limit for name in written})
    _refuse_sizes(cluster, settings)
    return cluster


async def _compact_if_unchosen(admin: AIOKafkaAdminClient, name: str) -> None:
    """A subscriber that came first may have made the aggregates topic, with the broker's policy."""

    async def is_unchosen() -> bool:
        topic = (await describe(admin, [name]))[name]
        return (
            topic.config["cleanup.policy"] != "compact" and "cleanup.policy" not in topic.own_keys
        )

    if await is_unchosen():
        with contextlib.suppress(*REFUSED_CONFIG, errors.TopicAuthorizationFailedError):
            await set_config(admin, name, {"cleanup.policy": "compact"})
            log.info("set cleanup.policy=compact on %s, which had the broker's", name)
            async with asyncio.timeout(KAFKA_TIMEOUT):
                while await is_unchosen():  # until the broker that we ask has heard
                    await asyncio.sleep(0.05)


async def _apply_retention(
    admin: AIOKafkaAdminClient, settings: Settings, found: Mapping[str, FoundTopic]
) -> None:
    """Only what the settings give: a topic's retention is otherwise its operator's."""
    for kind in "events", "alerts":
        name, wanted = f"{settings.namespace}.{kind}", settings.retention_ms(kind)
        if wanted is None or found[name].config["retention.ms"] == str(wanted):
            continue
        try:
            await set_config(admin, name, {"retention.ms": wanted})
        except (*REFUSED_CONFIG, errors.TopicAuthorizationFailedError) as error:
            raise HullwatchError(
                f"cannot apply keep_{kind} to {name}: {error.args[0].rstrip('.')}; "
                f"allow AlterConfigs on it, or set its retention.ms={wanted} by hand"
            ) from None
        log.info("set retention.ms=%d on %s, for keep_%s", wanted, name, kind)
        if "segment.ms" not in found[name].own_keys:
            with contextlib.suppress(*REFUSED_CONFIG):
                await set_config(admin, name, DAILY_SEGMENTS)


async def watch_topics(settings: Settings, report: Callable[[int], None]) -> NoReturn:
    """Fail on a policy that drops records. Log each lesser risk once, and `report` their count."""
    specs, known = topic_specs(settings, 1, 1), list[str]()
    while True:
        try:
            async with administering(settings) as admin:
                metadata = await _metadata(admin, specs)
                present = {topic["topic"] for topic in metadata["topics"] if topic["partitions"]}
                found = await describe(admin, present, optional=present)
                brokers = len(metadata["brokers"])
        except HullwatchError as error:  # those who read and write will say so, if it lasts
            log.debug("cannot check the topics: %s", error)
        else:
            _refuse_policies(specs, found)
            current = [r for name in found for r in risks(name, specs[name], found[name], brokers)]
            current += [
                f"{name} cannot be checked without an ACL for DescribeConfigs"
                for name in present - found.keys()
            ]
            for risk in sorted(set(current).difference(known)):
                log.warning("%s", risk)
            known = current
            report(len(current))
        await asyncio.sleep(CHECK_INTERVAL)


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


def _refuse_policies(specs: Mapping[str, TopicSpec], found: Mapping[str, FoundTopic]) -> None:
    for name, topic in found.items():
        if fault := policy_fault(name, specs[name], topic):
            raise HullwatchError(fault)


def _refuse_sizes(cluster: Cluster, settings: Settings) -> None:
    topics = cluster.topics
    published = topics.aggregates, topics.alerts, topics.receipts, topics.scores
    for name in topics.events, *published, topics.forwarded:
        if (found := cluster.partitions[name]) < cluster.homes:
            raise HullwatchError(f"{name} has {found} partitions; it needs {cluster.homes} or more")
    for name, limit in cluster.limits.items():
        needed = SMALLEST_LIMIT + settings.group_bytes * (name == topics.aggregates)
        if limit < needed:
            raise HullwatchError(f"{name} has max.message.bytes={limit}; it needs {needed} or more")


async def create_missing(
    admin: AIOKafkaAdminClient, wanted: Mapping[str, TopicSpec]
) -> dict[str, int]:
    """Return every topic's partition count, once the wanted ones exist."""
    counts = await partition_counts(admin)
    for name, spec in wanted.items():
        if name not in counts:
            await _create(admin, name, spec)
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


async def _create(
    admin: AIOKafkaAdminClient, name: str, spec: TopicSpec, replicas: int = REPLICAS
) -> None:
    """With as many replicas and settings as Kafka will take.

    Its list of brokers leaves out those that are down, but it does place replicas on them.
    """
    objections: list[str] = []
    for config in spec.configs(replicas):
        request = NewTopic(name, spec.partitions, replicas, topic_configs=config)
        ((_, code, message),) = (await admin.create_topics([request])).topic_errors
        error = errors.for_code(code)
        if error is errors.TopicAlreadyExistsError:
            return None
        if error is errors.InvalidReplicationFactorError and replicas > 1:
            return await _create(admin, name, spec, replicas - 1)
        if not code:
            if left_out := ", ".join(key for key in spec.wishes(replicas) if key not in config):
                log.warning("made %s without %s, as Kafka said: %s", name, left_out, objections[0])
            if replicas == 2:
                log.warning("made %s with 2 replicas, since Kafka knows of no third broker", name)
            return None
        objections.append(" ".join((message or error.message).split()))
        if error.retriable:
            raise error(f"creating {name}: {objections[-1]}")
        if error not in REFUSED_CONFIG:
            break
    raise HullwatchError(
        f"cannot create {name}: {objections[-1].rstrip('.')}; "
        "`hullwatch topics` lists the topics to make by hand, and docs/security.md their ACLs"
    )


async def inspect(
    admin: AIOKafkaAdminClient, specs: Mapping[str, TopicSpec], optional: Collection[str] = ()
) -> dict[str, FoundTopic]:
    """Describe the topics, and refuse one whose policy would drop records."""
    found = await describe(admin, specs, optional)
    _refuse_policies(specs, found)
    return found


async def describe(
    admin: AIOKafkaAdminClient, names: Collection[str], optional: Collection[str] = ()
) -> dict[str, FoundTopic]:
    """An `optional` topic is left out if an ACL hides its settings."""
    resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in sorted(names)]
    async with asyncio.timeout(KAFKA_TIMEOUT):
        while True:
            replicas = {
                topic["topic"]: min(len(p["replicas"]) for p in topic["partitions"])
                for topic in (await _metadata(admin, names))["topics"]
                if topic["partitions"]
            }
            found, complete = {}, True
            for reply in await admin.describe_configs(resources):
                for code, _, _, name, entries in reply.resources:
                    error = errors.for_code(code)
                    if error is errors.TopicAuthorizationFailedError and name in optional:
                        continue
                    if code and not error.retriable:
                        raise HullwatchError(f"cannot read the settings of {name}: {error.message}")
                    if code or name not in replicas:  # a broker has yet to hear of a new topic
                        complete = False
                        continue
                    own = {key for key, _, _, source, *_ in entries if source == SET_ON_TOPIC}
                    found[name] = FoundTopic(replicas[name], dict(e[:2] for e in entries), own)
            if complete:
                return found
            await asyncio.sleep(0.05)


async def _creates_topics_unasked(admin: AIOKafkaAdminClient) -> bool:
    """False, too, if an ACL hides it."""
    key, broker = "auto.create.topics.enable", (await _metadata(admin, []))["brokers"][0]
    resource = ConfigResource(ConfigResourceType.BROKER, str(broker["node_id"]), {key: None})
    (reply,) = await admin.describe_configs([resource])
    return any(entry[:2] == (key, "true") for entry in reply.resources[0][-1])


async def _review_first_layout(
    admin: AIOKafkaAdminClient, settings: Settings, entries: int, events: FoundTopic
) -> None:
    """The count of homes cannot be changed later, so it must not be an accident."""
    name = Topics.of(settings.namespace).events
    if entries >= settings.partitions:
        return
    if entries == 1 and not events.own_keys and await _creates_topics_unasked(admin):
        raise HullwatchError(
            f"{name} has one partition and the broker's defaults, as when a producer comes first, "
            "so one worker would hold every question for good. Give it more partitions and "
            "retention.ms=-1, or set partitions = 1 (HULLWATCH_PARTITIONS) to go on as it is"
        )
    log.warning(
        "%s has fewer partitions (%d) than the partitions setting (%d); "
        "questions will stay on that many for good",
        *(name, entries, settings.partitions),
    )


async def _pin_homes(
    admin: AIOKafkaAdminClient, settings: Settings, entries: int, events: FoundTopic
) -> int:
    """The first record ever written wins, so partitions added later cannot move a question."""
    topics = Topics.of(settings.namespace)
    async with Reader(settings, TopicPartition(topics.layout, 0), 0) as reader:
        if not await reader.end():
            await _review_first_layout(admin, settings, entries, events)
            options = kafka_options(settings) | {"acks": "all"}
            async with AIOKafkaProducer(**options) as producer:
                record = msgspec.json.encode(Layout(entries))
                await producer.send_and_wait(topics.layout, record, b"layout", partition=0)
        first = await reader.read()
    if first.gap:
        raise HullwatchError(f"{topics.layout} has lost its first record; it must be kept for good")
    return msgspec.json.decode(first.records.values[0], type=Layout).homes
