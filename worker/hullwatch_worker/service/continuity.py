"""Refuse to serve a partition whose stored state does not go with the topics around it."""

from aiokafka import TopicPartition

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.position import Position
from hullwatch_worker.kafka.reading import Reader
from hullwatch_worker.kafka.topics import REBUILD, Cluster
from hullwatch_worker.service.shard import Shard, fingerprint


async def check_continuity(
    settings: Settings, cluster: Cluster, partition: int, shard: Shard, reported: int
) -> None:
    """`reported` is the group's offset, which is never ahead of the changelog's."""
    topics, position = cluster.topics, shard.position
    changelog = f"{topics.changelog}, partition {partition},"
    if position.homes != cluster.homes:
        raise HullwatchError(
            f"{topics.layout} spreads questions over {cluster.homes} partitions, "
            f"but they are stored on {position.homes}"
        )
    if reported > position.events:
        raise HullwatchError(
            f"{changelog} reflects {position.events} offsets of input, but the consumer group "
            f"has reached {reported}. {REBUILD}"
        )
    if shard.is_new and partition < cluster.homes:  # Kafka forgets an unused group's offsets
        async with Reader(settings, TopicPartition(topics.aggregates, partition), 0) as reader:
            if await reader.end():
                raise HullwatchError(
                    f"{changelog} is empty, but {topics.aggregates} is not. {REBUILD}"
                )
    if not await _is_same_input(settings, TopicPartition(topics.events, partition), position):
        raise HullwatchError(
            f"{topics.events}, partition {partition}, is not what was read up to offset "
            f"{position.events}: it has been truncated or made anew. {REBUILD}"
        )


async def _is_same_input(settings: Settings, events: TopicPartition, position: Position) -> bool:
    """A topic made anew may have grown past our offset, so look at the last event read."""
    if not position.last_event:
        return True
    offset, expected = position.last_event
    async with Reader(settings, events, offset, size=1) as reader:
        if await reader.end(committed=False) < position.events:
            return False
        found = (await reader.read()).records.select(slice(1))
    return all(record.offset != offset or fingerprint(record) == expected for record in found)
