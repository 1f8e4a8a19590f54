"""One partition's engine, its place in the input, and what its next transaction has to write.

There is no I/O here: readings go in, and a commit's records come out.
"""

import functools
import logging
import secrets
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
from aiokafka import TopicPartition

from hullwatch import times
from hullwatch._native import background
from hullwatch._native.arrays import Integers
from hullwatch._native.spans import Spans
from hullwatch.engine import Census, Engine, Verdicts
from hullwatch.ingest.batches import Batch, decode
from hullwatch.ingest.columns import TYPE_NAMES
from hullwatch.records import AlertKind, CloseReason
from hullwatch.rules import Rules
from hullwatch_worker.kafka.outgoing import RETIRED_HEADER, Headers, Outgoing, OutgoingRecords
from hullwatch_worker.kafka.position import POSITION, Position
from hullwatch_worker.kafka.reading import MOST_RECORDS, Gap, Reading
from hullwatch_worker.kafka.records import Record, Records, parse_headers
from hullwatch_worker.kafka.routing import carried_time, give_times
from hullwatch_worker.kafka.topics import Cluster
from hullwatch_worker.service import backfill, forwarding
from hullwatch_worker.service.dead_letters import Origin, dead_letter
from hullwatch_worker.service.sources import Entered, Forwarded, Source, receipt_records

LARGEST_YIELD = 64 << 20  # bytes that one batch may give, if each event opened and closed an alert
MANY_RARE_EVENTS, MANY_VISITS = 8, 1_000_000  # see _may_be_slow
FEW_EVENTS = 8  # which are applied without working out what they may give
TIDY_EVERY = 20_000  # events
log = logging.getLogger("hullwatch")

# Not the engine's background thread, which every partition waits for on the event loop.
_slow_batches = ThreadPoolExecutor(thread_name_prefix="slow-batch")


def fingerprint(record: Record) -> int:
    return zlib.crc32(record.value or b"", record.timestamp & 0xFFFFFFFF)


@functools.lru_cache(1)  # a sender gives a run of events the same
def _carried(raw_headers: bytes) -> int | None:
    return carried_time(parse_headers(raw_headers))


def _counts() -> dict[Any, int]:
    return defaultdict(int)  # a Counter takes several times as long to make


@dataclass
class CommitStats:
    """What a commit holds, for the metrics once it has succeeded."""

    events: dict[tuple[str, str], int] = field(default_factory=_counts)  # by type and result
    refusals: dict[str, int] = field(default_factory=_counts)
    # By kind, and the reason for closing or None for opening.
    alerts: dict[tuple[AlertKind, CloseReason | None], int] = field(default_factory=_counts)
    pool_failures: dict[str, int] = field(default_factory=dict)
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
    found.append(_receipts(cluster, partition))
    found += [TopicPartition(topics.forwarded, home) for home in homes if home != partition]
    if partition in homes:
        published = topics.aggregates, topics.alerts, topics.scores
        found += [TopicPartition(topic, partition) for topic in published]
        found.append(TopicPartition(topics.lessons, 0))
    return found


def _dead_letters(cluster: Cluster, partition: int) -> TopicPartition:
    topic = cluster.topics.dead_letters
    return TopicPartition(topic, partition % cluster.partitions[topic])


def _receipts(cluster: Cluster, partition: int) -> TopicPartition:
    return TopicPartition(cluster.topics.receipts, partition % cluster.homes)


def _tombstones(question_ids: list[str], headers: Headers) -> list[OutgoingRecords]:
    records: list[Outgoing] = [(name.encode(), None, headers) for name in question_ids]
    return [OutgoingRecords.of(records)] if records else []


class Shard:
    def __init__(
        self, cluster: Cluster, partition: int, rules: Rules, stored: dict[bytes, bytes]
    ) -> None:
        """It empties `stored`, so that the state is never held twice."""
        self.cluster, self._topics, self._partition = cluster, cluster.topics, partition
        self._dead_letters = _dead_letters(cluster, partition)
        self.outputs = outputs(cluster, partition)
        self.changelog = self._here(self._topics.changelog)
        usual = [self._topics.changelog] + [self._topics.aggregates] * (partition < cluster.homes)
        self.usual_outputs = self._plain_outputs = list(map(self._here, usual))
        self.is_new, position = not stored, stored.pop(POSITION, b"")
        # The engine goes first: it knows a newer format, in which the position may differ too.
        self.engine = Engine.restore(stored, rules, consume=True)
        self.position = Position(secrets.token_hex(8), cluster.homes)
        if not self.is_new:
            self.position = Position.parse(position)
        self.stats, self.entries = CommitStats(), forwarding.Entries(partition)
        self.caught_up_at = 0  # whatever its timestamp says, no record still to come is older
        self._pending_bytes = 0
        self.commit_bytes = LARGEST_YIELD  # the size that commits are to keep near
        self._outbox, self._outbox_bytes = defaultdict[TopicPartition, list[Outgoing]](list), 0
        self._receipts: list[OutgoingRecords] = []
        self._batch_events = MOST_RECORDS  # as many as could be applied at once last time
        self._running: tuple[Callable[[], Verdicts], Source] | None = None
        self._slow: tuple[Future[Verdicts], Census] | None = None  # with the census before it
        self._untidy = 0  # events since the engine was last tidied
        self._republishing: tuple[int, bytes | None] | None = None  # next question, and topic id

    @property
    def slow_batch(self) -> Future[Verdicts] | None:
        """While this runs, `take` takes nothing, and the other methods would block."""
        return self._slow[0] if self._slow and not self._slow[0].done() else None

    @property
    def is_republishing(self) -> bool:
        return self._republishing is not None or self.engine.owes_scores

    @property
    def pending_bytes(self) -> int:
        """What a commit would write, as of the last finished batch."""
        return self._pending_bytes if self._running else self._measure_pending()

    def _measure_pending(self) -> int:
        return self.engine.pending_bytes + self._outbox_bytes

    def census(self) -> Census:
        return self._slow[1] if self._slow else self.engine.census()

    def take(self, topic: str, reading: Reading) -> Reading | None:
        """Apply as much as is safe at once, and return the rest, if any."""
        if self.slow_batch:
            return reading
        forwarded, records, taken = topic == self._topics.forwarded, reading.records, 0
        if records:
            taken = (self._take_forwarded if forwarded else self._take_events)(records)
        position = int(records.offsets[taken]) if taken < len(records) else reading.position
        if reading.gap and records and taken == len(records):
            position = reading.gap.start  # it is reported by itself, once these are finished
        if forwarded:
            self.position.forwarded = position
        else:
            self.position.events = position
        if taken < len(records) or (reading.gap and records):
            return reading._replace(records=records.select(slice(taken, None)))
        if reading.gap:
            self.finish_batch()
            self._report_gap(topic, reading.gap)
        return None

    def finish_batch(self) -> None:
        """Finish the last batch, which may be running on another thread."""
        if self._running:
            finish, source = self._running
            verdicts = finish()
            self._running = self._slow = None
            for labels, count in verdicts.counts.items():
                self.stats.events[labels] += count
            self._answer(verdicts, source)

    def note_aggregates_topic(self, topic_id: bytes | None, *, is_empty: bool = False) -> None:
        """If it is not the topic that the aggregates went to, the next commits give them again."""
        known = self._republishing[1] if self._republishing else self.position.aggregates_topic
        if known is None and not (is_empty or self._republishing):
            self.position.aggregates_topic = topic_id  # as stored by a release that kept no id
        elif is_empty or known != topic_id:
            self._republishing, self.position.aggregates_topic = (0, topic_id), b""

    def take_conversion(self) -> Commit | None:
        """The next part of an earlier format's state in today's, to commit before anything else."""
        if not (stored := self.engine.take_conversion(self.commit_bytes)):
            return None
        size = sum(map(len, stored.values()))
        stored[POSITION] = msgspec.msgpack.encode(self.position)
        records = {self.changelog: OutgoingRecords.of_items(stored)}
        position = msgspec.structs.replace(self.position)
        return Commit(dict(records), stored, None, position, CommitStats(), size)

    def take_commit(self, *, whole: bool = False) -> Commit:
        """Hand over all that has come of the input since the last call."""
        self.finish_batch()
        self._republish_some()
        size = self.pending_bytes
        erased, aggregates, alerts = self.engine.take_texts()
        retired = self.engine.take_retired()
        scores = self.engine.take_scores(self.commit_bytes)
        # Both calls may move rows. Only in this order do they agree on where each row is.
        dump = self.engine.dump() if whole else None
        stored = self.engine.take_changes() | {POSITION: msgspec.msgpack.encode(self.position)}
        records: dict[TopicPartition, Iterable[OutgoingRecords]]
        records = {where: [OutgoingRecords.of(some)] for where, some in self._outbox.items()}
        stats, self.stats, self._outbox = self.stats, CommitStats(), defaultdict(list)
        stats.pool_failures = self.engine.take_pool_failures()
        stats.aggregates = sum(len(texts.values) for texts in aggregates)
        for texts in alerts:
            for ending, count in texts.endings().items():
                stats.alerts[ending] += count
        published = [OutgoingRecords(texts.keys, texts.values) for texts in aggregates]
        records[self._here(self._topics.aggregates)] = [
            *_tombstones(erased, []),
            *published,
            *_tombstones(retired, [(RETIRED_HEADER, b"")]),
        ]
        records[self._here(self._topics.alerts)] = [
            OutgoingRecords(t.keys, t.values) for t in alerts
        ]
        self.usual_outputs = self._plain_outputs
        if self._receipts:  # and so the next commit is likely to have some
            where = _receipts(self.cluster, self._partition)
            records[where], self._receipts = self._receipts, []
            self.usual_outputs = [*self._plain_outputs, where]
        if scores:
            records[self._here(self._topics.scores)] = OutgoingRecords.of_items(scores)
        if posts := self.engine.take_posts():
            records[TopicPartition(self._topics.lessons, 0)] = OutgoingRecords.of_items(posts)
        records[self.changelog] = OutgoingRecords.of_items(stored)
        self._outbox_bytes = 0
        position = msgspec.structs.replace(self.position)
        return Commit(records, stored, dump and dump | stored, position, stats, size)

    def _republish_some(self) -> None:
        if self._republishing:
            first, topic_id = self._republishing
            count = max(self.commit_bytes // self.engine.aggregate_bytes, 1)
            following = self.engine.republish(first, count)
            if following is None:
                self._republishing, self.position.aggregates_topic = None, topic_id
            else:
                self._republishing = following, topic_id

    def _decode_some(self, values: Spans) -> Batch:
        """The first of these events, as many as cannot give far more than a commit should hold."""
        if len(values) <= min(self._batch_events, FEW_EVENTS):
            return decode(values)
        batch = decode(values.select(slice(self._batch_events)))
        if self._slow:
            self.finish_batch()
        most_bytes = min(4 * self.commit_bytes, LARGEST_YIELD)
        self._batch_events = self.engine.events_within(most_bytes, batch)
        if len(batch) > self._batch_events:
            return batch.select(np.arange(self._batch_events))
        return batch

    def _here(self, topic: str) -> TopicPartition:
        return TopicPartition(topic, self._partition)

    def _take_events(self, records: Records) -> int:
        """Return how many records were taken."""
        batch = self._decode_some(records.values)
        records = records.select(slice(taken := len(batch)))
        headers = records.raw_headers
        stamps = give_times(
            batch, records.timestamps, headers.lengths > 1, lambda i: _carried(headers[i])
        )
        last = records[-1]
        self.position.last_event = last.offset, fingerprint(last)
        self._count(records, len(batch))

        homes = forwarding.destinations(batch, records, self._partition, self.cluster.homes)
        if homes is not None:
            self._forward(batch, records, homes)
            staying = np.flatnonzero(homes < 0)
            batch, records, stamps = batch.select(staying), records.select(staying), stamps[staying]
        self._note_backfill(batch, np.maximum(records.timestamps, self.caught_up_at // 1000))
        self._apply(batch, Entered(batch, records, stamps, self._here(self._topics.events)))
        return taken

    def _forward(self, batch: Batch, records: Records, homes: Integers) -> None:
        for home in range(self.cluster.homes):
            chosen = np.flatnonzero((homes == home) | (homes == forwarding.EVERYWHERE))
            if len(chosen) and home != self._partition:
                leaving = records.select(chosen), batch.times[chosen]
                for bundle in forwarding.wrap(self._partition, *leaving):
                    self._send(TopicPartition(self._topics.forwarded, home), (None, bundle, []))
        for kind, count in enumerate(np.bincount(batch.types[homes >= 0]).tolist()):
            if count:
                self.stats.events[TYPE_NAMES[kind], "forwarded"] += count

    def _take_forwarded(self, records: Records) -> int:
        """Return how many bundles are now wholly applied."""
        arrivals, first = forwarding.unwrap(records), self.position.bundled
        batch = self._decode_some(arrivals.values.select(slice(first, None)))
        stop = first + len(batch)
        batch.times[:] = arrivals.times[first:stop]
        self._count(records, len(batch))
        self._note_backfill(batch, np.repeat(records.timestamps, arrivals.counts)[first:stop])
        if batch.question_ids.lengths.any():
            self.position.takes_forwarded = True
            self.entries.note(batch.question_ids, arrivals.partitions[first:stop])
        self._apply(batch, Forwarded(batch, arrivals, first, self._topics.events))
        starts = np.cumsum([0, *arrivals.counts])
        whole = int(starts.searchsorted(stop, "right")) - 1
        self.position.bundled = stop - int(starts[whole])
        return whole

    def _note_backfill(self, batch: Batch, sent: Integers) -> None:
        self.position.backfill = backfill.after_batch(self.position.backfill, batch, sent)

    def _count(self, records: Records, events: int) -> None:
        self.stats.records += events
        if (first := int(records.timestamps[0])) >= 0:
            self.stats.oldest = min(self.stats.oldest, first * 1000)

    def _apply(self, batch: Batch, source: Source) -> None:
        self.finish_batch()
        self._untidy += len(batch)
        slow, aside = self._may_be_slow(batch), len(batch) >= background.WORTH_IT
        if slow or aside:
            self._pending_bytes = self._measure_pending()
        if slow:
            census = self.engine.census()
            future = _slow_batches.submit(self.engine.apply, batch)
            self._slow, self._running = (future, census), (future.result, source)
            return
        intake = self.engine.begin(batch)

        def run() -> None:
            intake.run()
            if self._untidy >= TIDY_EVERY:  # or a long wait for a commit would pile up dead rows
                self._untidy = 0
                self.engine.tidy()

        def finish() -> Verdicts:
            wait()
            return intake.finish()

        wait, self._running = background.start(run) if aside else run, (finish, source)
        if not aside:
            self.finish_batch()

    def _may_be_slow(self, batch: Batch) -> bool:
        """An erasure, a factor or a tick may visit many crowds, and a declaration a whole one."""
        if batch.erasures() or batch.for_everyone():
            return True
        rare = len(batch.others)
        return rare >= MANY_RARE_EVENTS and rare * self.engine.largest_crowd > MANY_VISITS

    def _answer(self, verdicts: Verdicts, source: Source) -> None:
        """Give dead letters and receipts, but none for a copy that another partition answers."""
        if not (verdicts.refusals or verdicts.receipts):
            return
        copies = source.copies()
        for i, reason, detail in verdicts.refusals:
            if i not in copies:
                self._refuse(source.origin(i), reason, detail)
        if receipts := [pair for pair in verdicts.receipts if pair[0] not in copies]:
            self._receipts.append(records := receipt_records(receipts, source))
            self._outbox_bytes += sum(len(part.data) for part in records if part)

    def _report_gap(self, topic: str, gap: Gap) -> None:
        detail = f"offsets {gap.start} to {gap.stop - 1} were skipped: {gap.cause}"
        log.error("%s, partition %d: %s", topic, self._partition, detail)
        self._refuse(Origin(topic, self._partition, gap.start, times.now()), gap.reason, detail)
        self.stats.lost += gap.stop - gap.start
        if topic == self._topics.forwarded:
            self.position.bundled = 0  # the bundle that was begun is among them

    def _refuse(self, origin: Origin, reason: str, detail: str) -> None:
        limit = self.cluster.limits[self._topics.dead_letters]
        self._send(self._dead_letters, dead_letter(origin, reason, detail, limit))
        self.stats.refusals[reason] += 1

    def _send(self, where: TopicPartition, record: Outgoing) -> None:
        self._outbox[where].append(record)
        parts = record[0], record[1], *(value for _, value in record[2])
        self._outbox_bytes += sum(len(part or b"") for part in parts) + 1024
