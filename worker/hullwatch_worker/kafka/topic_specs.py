"""How each topic should be set up, and what is wrong with one that is not. No I/O."""

import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hullwatch_worker.common.settings import Settings

HOUR_MS = 3_600_000
MIB = 1 << 20
REPLICAS = 3
SMALLEST_LIMIT = MIB // 2  # of max.message.bytes: above any aggregate, alert or stored record
STOCK_LIMIT = MIB + 12  # Kafka's default max.message.bytes

Config = Mapping[str, str | int]

FOR_GOOD: Config = {"cleanup.policy": "delete", "retention.ms": -1, "retention.bytes": -1}
COMPACTED: Config = {"cleanup.policy": "compact"}
# Kafka compacts only closed segments. These bound how long an overwritten value stays on disk.
SOON_COMPACTED: Config = {"max.compaction.lag.ms": 24 * HOUR_MS, "segment.bytes": 64 * MIB}
DAILY_SEGMENTS: Config = {"segment.ms": 24 * HOUR_MS}
ROOMY: Config = {"max.message.bytes": MIB}


class TopicSpec(NamedTuple):
    partitions: int
    essential: Config
    optional: Config  # a managed Kafka may refuse any of these; the most useful come first

    def kept_for(self, retention_ms: int | None) -> "TopicSpec":
        """Kafka deletes whole segments, so a limit needs them closed more often than weekly."""
        if retention_ms is None:
            return self
        essential = {**self.essential, "retention.ms": retention_ms}
        return TopicSpec(self.partitions, essential, {**self.optional, **DAILY_SEGMENTS})

    def wishes(self, replicas: int) -> Config:
        """The optional settings. No write should count while only one of several copies has it."""
        return {"min.insync.replicas": min(replicas, 2), **self.optional}

    def configs(self, replicas: int) -> Iterator[dict[str, str]]:
        """Every acceptable set of settings, from the fullest down to the essential ones."""
        wishes = self.wishes(replicas).items()
        for count in range(len(wishes), -1, -1):
            for kept in itertools.combinations(wishes, count):
                yield {key: str(value) for key, value in (*self.essential.items(), *kept)}


class FoundTopic(NamedTuple):
    """A topic as Kafka describes it."""

    replicas: int  # the fewest of any partition
    config: dict[str, str]
    own_keys: set[str]  # set on the topic; the rest are the broker's defaults

    @property
    def limit(self) -> int:
        return int(self.config["max.message.bytes"])


LAYOUT = TopicSpec(1, FOR_GOOD, {})
JOURNAL = TopicSpec(1, COMPACTED, SOON_COMPACTED)  # in which a command keeps its place
JOURNALS = "notified", "redriven"


def events_spec(settings: Settings) -> TopicSpec:
    return TopicSpec(settings.partitions, FOR_GOOD, {}).kept_for(settings.retention_ms("events"))


def topic_specs(
    settings: Settings, entries: int, homes: int, largest_event: int = STOCK_LIMIT
) -> dict[str, TopicSpec]:
    """By full name. `entries` is the events topic's partition count."""
    dead_letter_limit = min(max(largest_event, MIB) + MIB // 16, 2**31 - 1)
    aggregate_limit = max(SMALLEST_LIMIT + settings.group_bytes, MIB)
    specs = {
        "events": events_spec(settings)._replace(partitions=entries),
        "aggregates": TopicSpec(
            homes, COMPACTED, {"max.message.bytes": aggregate_limit, **SOON_COMPACTED}
        ),
        "alerts": TopicSpec(homes, FOR_GOOD, ROOMY).kept_for(settings.retention_ms("alerts")),
        "dead-letters": TopicSpec(
            homes,
            {**FOR_GOOD, "retention.ms": 30 * 24 * HOUR_MS},
            {"max.message.bytes": dead_letter_limit},
        ),
        "receipts": TopicSpec(homes, FOR_GOOD, ROOMY).kept_for(7 * 24 * HOUR_MS),
        "scores": TopicSpec(homes, COMPACTED, {**ROOMY, **SOON_COMPACTED}),
        "changelog": TopicSpec(
            entries, COMPACTED, {"max.message.bytes": 4 * MIB, **SOON_COMPACTED}
        ),
        "forwarded": TopicSpec(homes, FOR_GOOD, {**ROOMY, "segment.ms": HOUR_MS}),
        "lessons": TopicSpec(1, COMPACTED, {**ROOMY, **SOON_COMPACTED, "segment.bytes": 16 * MIB}),
        "layout": LAYOUT,
    }
    return {f"{settings.namespace}.{name}": spec for name, spec in specs.items()}


def policy_fault(name: str, spec: TopicSpec, found: FoundTopic) -> str | None:
    """Compaction drops all but a key's last record, and deletion drops that one too."""
    wanted, policy = spec.essential["cleanup.policy"], found.config["cleanup.policy"]
    if {part.strip() for part in policy.split(",")} == {wanted}:
        return None
    return f"{name} has cleanup.policy={policy}; it must be {wanted}, or Kafka drops its records"


def risks(name: str, spec: TopicSpec, found: FoundTopic, brokers: int) -> Iterator[str]:
    """Settings that can lose records, but that an operator may have a reason for."""
    config = found.config
    for key in "retention.ms", "retention.bytes":
        if spec.essential.get(key) == -1 and key not in found.own_keys and config[key] != "-1":
            yield (
                f"{name} has the broker's {key}={config[key]}, so Kafka will delete its old "
                f"records; set {key} on the topic, to -1 to keep them"
            )
    if found.replicas < min(brokers, REPLICAS):
        yield f"{name} has a replication factor of {found.replicas} on {brokers} brokers"
    elif found.replicas > 1 and config.get("min.insync.replicas") == "1":
        yield f"{name} has min.insync.replicas=1, so one broker's loss can lose records"
    if found.replicas > 1 and config.get("unclean.leader.election.enable") == "true":
        yield f"{name} has unclean.leader.election.enable=true, so a failover can lose records"
