"""Publish to the events topic, each record once and in order, on all in-sync replicas."""

import secrets
import time
from collections.abc import Iterable, Iterator
from typing import Any

from aiokafka import AIOKafkaProducer

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.connections import kafka_options
from hullwatch_worker.kafka.lookups import Inlet
from hullwatch_worker.kafka.outgoing import Outgoing
from hullwatch_worker.kafka.routing import EVERYWHERE_HEADER

BATCH_BYTES = 1 << 20
MOST_FRAMING = 2048  # a key, our headers, and Kafka's own for a batch of one record


def events_producer(settings: Settings, inlet: Inlet) -> AIOKafkaProducer:
    return AIOKafkaProducer(
        **kafka_options(settings),
        acks="all",
        enable_idempotence=True,
        max_batch_size=min(inlet.limit, BATCH_BYTES),
    )


def in_batches(producer: AIOKafkaProducer, records: Iterable[Outgoing]) -> Iterator[Any]:
    """For its `send_batch`."""
    batch, now = producer.create_batch(), time.time_ns() // 1_000_000
    for key, value, headers in records:
        if batch.append(timestamp=now, key=key, value=value, headers=headers) is None:
            yield batch
            batch = producer.create_batch()
            batch.append(timestamp=now, key=key, value=value, headers=headers)
    batch.close()
    yield batch


def everywhere_header() -> tuple[str, bytes]:
    """Its value lets `tail` tell the copies of one event from two events."""
    return EVERYWHERE_HEADER, secrets.token_hex(8).encode()
