"""One partition's engine, its place in the input, and what its next transaction has to write.

There is no I/O here: readings go in, and a commit's records come out.
"""

import functools
import logging
import secrets
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import msgspec
import numpy as np
from aiokafka import TopicPartition

from hullwatch import times
from hullwatch._native import background
from hullwatch._native.arrays import Integers
from hullwatch.engine import REASONS, Engine, Intake
from hullwatch.ingest.batches import Batch, decode
from hullwatch.ingest.columns import TYPE_NAMES
from hullwatch.rules import Rules
from hullwatch_worker.kafka.outgoing import Outgoing, OutgoingRecords
from hullwatch_worker.kafka.position import POSITION, Position
from hullwatch_worker.kafka.reading import Gap, Reading
from hullwatch_worker.kafka.records import Record, Records, parse_headers
from hullwatch_worker.kafka.routing import carried_time, give_times
from hullwatch_worker.kafka.topics import Cluster
from hullwatch_worker.service import forwarding
from hullwatch_worker.service.dead_letters import Origin, dead_letter

SMALLEST_BATCH = 100  # events; fewer say little about the bytes that each gives
FIRST_BYTES_PER_EVENT = 2048.0
TIDY_EVERY = 20_000  # events
log = logging.getLogger("hullwatch")


def fingerprint(record: Record) -> int:
    return zlib.crc32(record.value or b"", record.timestamp & 0xFFFFFFFF)


@dataclass
class CommitStats:
    """What a commit holds, for the metrics once it has succeeded."""

    events: Counter[tuple[str, str]] = field(default_factory=Counter)  # by type and result
    refusals: Counter[str] = field(default_factory=Counter)
    alerts: Counter[str | None] = field(default_factory=Counter)  # by reason; None if opened
    aggregates: int = 0
    lost: int = 0
    records: int = 0
    oldest: int = times.NEVER  # the first record's timestamp


@dataclass
class Commit:
    records: dict[TopicPartition, Iterable[OutgoingRecords]]
    stored: dict[bytes, bytes]  # the changelog's records again, for Redis
    whole: dict[bytes, bytes] | None  # every stored record, if that was asked for
    position: Position
    stats: CommitStats
    size: int  # in bytes, as estimated


def outputs(cluster: Cluster, partition: int) -> list[TopicPartition]:
    """All that a partition ever writes to."""
    topics, homes = cluster.topics, range(cluster.homes)
    found = [TopicPartition(topics.changelog, partition), _dead_letters(cluster, partition)]
    found += [TopicPartition(topics.forwarded, home) for home in homes if home != partition]
    if partition in homes:
        found += [TopicPartition(topic, partition) for topic in (topics.aggregates, topics.alerts)]
        found.append(TopicPartition(topics.lessons, 0))
    return found


def _dead_letters(cluster: Cluster, partition: int) -> TopicPartition:
    topic = cluster.topics.dead_letters
    return TopicPartition(topic, partition % cluster.partitions[topic])


class Shard:
    def __init__(
        self, cluster: Cluster, partition: int, rules: Rules, stored: dict[bytes, bytes]
    ) -> None:
        self._cluster, self._topics, self._partition = cluster, cluster.topics, partition
        self._dead_letters = _dead_letters(cluster, partition)
        self.outputs = outputs(cluster, partition)
        self.changelog = self._here(self._topics.changelog)
        usual = [self._topics.changelog] + [self._topics.aggregates] * (partition < cluster.homes)
        self.usual_outputs = list(map(self._here, usual))
        # The engine goes first: it knows a newer format, in which the position may differ too.
        self.engine = Engine.restore({k: v for k, v in stored.items() if k != POSITION}, rules)
        self.is_new = not stored
        self.position = Position(secrets.token_hex(8), cluster.homes)
        if stored:
            self.position = Position.parse(stored.get(POSITION, b""))
        self.stats = CommitStats()
        self._outbox = defaultdict[TopicPartition, list[Outgoing]](list)
        self._running: tuple[Callable[[], None], Intake, Callable[[int], Origin]] | None = None
        self._untidy = 0  # events since the engine was last tidied
        self._outbox_bytes = 0
        self.pending_bytes = 0  # what a commit would write, as of the last finished batch
        self.bytes_per_event = FIRST_BYTES_PER_EVENT  # the most that a batch has lately given

    def take(self, topic: str, reading: Reading) -> None:
        forwarded = topic == self._topics.forwarded
        if reading.records:
            (self._take_forwarded if forwarded else self._take_events)(reading.records)
        if forwarded:
            self.position.forwarded = reading.position
        else:
            self.position.events = reading.position
        if reading.gap:
            self.finish_batch()
            self._report_gap(topic, reading.gap)

    def finish_batch(self) -> None:
        """Finish the last batch, which may be running on the other thread."""
        if self._running:
            wait, intake, origin = self._running
            wait()
            counts, refusals = intake.finish()
            self._running = None
            self.stats.events.update(counts)
            for i, reason, detail in refusals:
                self._refuse(origin(i), reason, detail)
            before, events = self.pending_bytes, sum(counts.values())
            self.pending_bytes = self._outbox_bytes
            if events >= SMALLEST_BATCH:
                added = (self.pending_bytes - before) / events
                self.bytes_per_event = max(self.bytes_per_event, added)

    def take_commit(self, *, whole: bool = False) -> Commit:
        """Hand over all that has come of the input since the last call."""
        self.finish_batch()
        erased, aggregates, alerts = self.engine.take_texts()
        # Both calls may move rows. Only in this order do they agree on where each row is.
        dump = self.engine.dump() if whole else None
        stored = self.engine.take_changes() | {POSITION: msgspec.msgpack.encode(self.position)}
        records: dict[TopicPartition, Iterable[OutgoingRecords]]
        records = {where: [OutgoingRecords.of(some)] for where, some in self._outbox.items()}
        stats, self.stats, self._outbox = self.stats, CommitStats(), defaultdict(list)
        stats.aggregates = sum(len(texts.values) for texts in aggregates)
        for texts in alerts:
            stats.alerts.update(map(REASONS.get, texts.occasions.tolist()))
        tombstones = (
            [OutgoingRecords.of([(name.encode(), None, []) for name in erased])] if erased else []
        )
        published = [OutgoingRecords(texts.keys, texts.values) for texts in aggregates]
        records[self._here(self._topics.aggregates)] = tombstones + published
        records[self._here(self._topics.alerts)] = [
            OutgoingRecords(t.keys, t.values) for t in alerts
        ]
        if posts := self.engine.take_posts():
            records[TopicPartition(self._topics.lessons, 0)] = OutgoingRecords.of_items(posts)
        records[self.changelog] = OutgoingRecords.of_items(stored)
        size, self.pending_bytes, self._outbox_bytes = self.pending_bytes, 0, 0
        if stats.records >= SMALLEST_BATCH:
            self.bytes_per_event = max(self.bytes_per_event / 2, 1)
        position = msgspec.structs.replace(self.position)
        return Commit(records, stored, dump and dump | stored, position, stats, size)

    def note_aggregates_topic(self, topic_id: bytes | None) -> bool:
        return False

    def _here(self, topic: str) -> TopicPartition:
        return TopicPartition(topic, self._partition)

    def _take_events(self, records: Records) -> None:
        batch, headers = decode(records.values), records.raw_headers
        carried = functools.cache(lambda raw: carried_time(parse_headers(raw)))
        stamps = give_times(
            batch, records.timestamps, headers.lengths > 1, lambda i: carried(headers[i])
        )
        last = records[-1]
        self.position.last_event = last.offset, fingerprint(last)
        self._count(records, len(batch))

        homes = forwarding.destinations(batch, records, self._partition, self._cluster.homes)
        if homes is not None:
            self._forward(batch, records, homes)
            staying = np.flatnonzero(homes < 0)
            batch, records, stamps = batch.select(staying), records.select(staying), stamps[staying]

        def origin(i: int) -> Origin:
            offset, _, key, value, _ = records[i]
            return Origin(self._topics.events, self._partition, offset, int(stamps[i]), key, value)

        self._apply(batch, origin)

    def _forward(self, batch: Batch, records: Records, homes: Integers) -> None:
        for home in range(self._cluster.homes):
            chosen = np.flatnonzero((homes == home) | (homes == forwarding.EVERYWHERE))
            if len(chosen) and home != self._partition:
                leaving = records.select(chosen), batch.times[chosen]
                for bundle in forwarding.wrap(self._partition, *leaving):
                    self._send(TopicPartition(self._topics.forwarded, home), (None, bundle, []))
        for kind, count in enumerate(np.bincount(batch.types[homes >= 0]).tolist()):
            if count:
                self.stats.events[TYPE_NAMES[kind], "forwarded"] += count

    def _take_forwarded(self, records: Records) -> None:
        arrivals = forwarding.unwrap(records)
        batch = decode(arrivals.values)
        batch.times[:] = arrivals.times
        self._count(records, len(batch))
        self._apply(batch, functools.partial(arrivals.origin, self._topics.events))

    def _count(self, records: Records, events: int) -> None:
        self.stats.records += events
        if (first := int(records.timestamps[0])) >= 0:
            self.stats.oldest = min(self.stats.oldest, first * 1000)

    def _apply(self, batch: Batch, origin: Callable[[int], Origin]) -> None:
        self.finish_batch()
        intake = self.engine.begin(batch)
        self._untidy += len(batch)

        def run() -> None:
            intake.run()
            if self._untidy >= TIDY_EVERY:  # or a long wait for a commit would pile up dead rows
                self._untidy = 0
                self.engine.tidy()

        aside = len(batch) >= background.WORTH_IT
        self._running = background.start(run) if aside else run, intake, origin
        if not aside:
            self.finish_batch()

    def _report_gap(self, topic: str, gap: Gap) -> None:
        detail = f"offsets {gap.start} to {gap.stop - 1} were skipped: {gap.cause}"
        log.error("%s, partition %d: %s", topic, self._partition, detail)
        self._refuse(Origin(topic, self._partition, gap.start, times.now()), gap.reason, detail)
        self.stats.lost += gap.stop - gap.start

    def _refuse(self, origin: Origin, reason: str, detail: str) -> None:
        limit = self._cluster.limits[self._topics.dead_letters]
        self._send(self._dead_letters, dead_letter(origin, reason, detail, limit))
        self.stats.refusals[reason] += 1

    def _send(self, where: TopicPartition, record: Outgoing) -> None:
        self._outbox[where].append(record)
        self._outbox_bytes += len(record[0] or b"") + len(record[1] or b"") + 1024
