"""Where a batch's events came from, which their dead letters and receipts have to know."""

import functools
from dataclasses import dataclass

import msgspec
import numpy as np
from aiokafka import TopicPartition

from hullwatch._native.arrays import Integers
from hullwatch._native.spans import Spans
from hullwatch.ingest.batches import Batch
from hullwatch.records import Receipt
from hullwatch_worker.kafka.outgoing import OutgoingRecords
from hullwatch_worker.kafka.records import Records
from hullwatch_worker.kafka.routing import (
    ANSWERING_PARTITION,
    EVERYWHERE_HEADER,
    headers_to_pass_on,
)
from hullwatch_worker.service.dead_letters import Origin
from hullwatch_worker.service.forwarding import Arrivals

_encode = msgspec.json.Encoder().encode


@dataclass
class Entered:
    """Events that are applied on the partition where they entered."""

    batch: Batch
    records: Records
    times: Integers
    where: TopicPartition

    @functools.cached_property
    def headers(self) -> Spans:
        return headers_to_pass_on(self.records)

    def origin(self, i: int) -> Origin:
        offset, _, key, value, _ = self.records[i]
        topic, partition = self.where
        return Origin(topic, partition, offset, int(self.times[i]), key, value, 0, self.headers[i])

    def copies(self) -> set[int]:
        """The events that their producer sent to every partition, unless this one answers those."""
        if self.where.partition == ANSWERING_PARTITION:
            return set()
        maybe = np.flatnonzero((self.batch.question_ids.lengths == 0) & (self.headers.lengths > 0))
        return {i for i in maybe.tolist() if EVERYWHERE_HEADER in dict(self.records[i].headers)}


@dataclass
class Forwarded:
    """Events from bundles."""

    batch: Batch
    arrivals: Arrivals
    first: int  # where the batch starts among those
    topic: str  # on which they entered

    @property
    def headers(self) -> Spans:
        return self.arrivals.headers.select(slice(self.first, None))

    def origin(self, i: int) -> Origin:
        values, times, partitions, offsets, keys, key_lengths, headers, _ = self.arrivals
        at = self.first + i
        where = self.topic, int(partitions[at]), int(offsets[at]), int(times[at])
        key, whole = keys[at], int(key_lengths[at])
        cut = max(whole - len(key), 0)
        return Origin(*where, None if whole < 0 else key, values[at], cut, headers[at])

    def copies(self) -> set[int]:
        """The events for every partition. The one where they entered has answered them."""
        return set(self.batch.for_everyone())


Source = Entered | Forwarded


def receipt_records(receipts: list[tuple[int, Receipt]], source: Source) -> OutgoingRecords:
    """Each has its event's headers, by which a producer can tell two with one id apart."""
    headers = source.headers.select(np.array([position for position, _ in receipts]))
    return OutgoingRecords(
        Spans.of([receipt.event_id.encode() for _, receipt in receipts]),
        Spans.of([_encode(receipt) for _, receipt in receipts]),
        Spans.end_to_end(headers.joined(), headers.lengths),  # so that the fetch is not held
    )
