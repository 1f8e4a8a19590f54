"""A consumer group's request that we send ourselves, as the member that aiokafka keeps."""

import asyncio
from typing import Any

from aiokafka import TopicPartition
from aiokafka.protocol.commit import OffsetCommitRequest

from hullwatch_worker.kafka.errors import check


async def commit_offset(coordinator: Any, where: TopicPartition, offset: int) -> None:
    request = OffsetCommitRequest(
        coordinator.group_id,
        coordinator.generation,
        coordinator.member_id,
        OffsetCommitRequest.DEFAULT_RETENTION_TIME,
        [(where.topic, [(where.partition, offset, "")])],
    )
    ((_, ((_, code),)),) = (await asyncio.shield(coordinator._send_req(request))).topics
    check(code, coordinator.group_id)
