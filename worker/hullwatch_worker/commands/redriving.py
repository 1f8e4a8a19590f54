"""Send dead letters to the events topic again, once each.

Progress is a checkpoint for each partition and reason, written in the same transaction as the
events. Checkpoints have a compacted topic of their own: a consumer group's offsets expire after a
week, while dead letters stay for a month. All runs share one transactional id, so a new run shuts
out an older one before it reads the checkpoints.
"""

import asyncio
import contextlib
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from aiokafka import TopicPartition
from aiokafka.errors import InvalidProducerEpoch, ProducerFenced

from hullwatch.ingest.batches import decode
from hullwatch_worker.commands.sending import fits
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.terminal import progress, say
from hullwatch_worker.kafka import lookups
from hullwatch_worker.kafka.following import TopicSnapshot, describe_gap
from hullwatch_worker.kafka.outgoing import Outgoing, OutgoingRecords
from hullwatch_worker.kafka.records import Record
from hullwatch_worker.kafka.routing import from_dead_letter, partitions_of
from hullwatch_worker.kafka.topic_specs import MIB
from hullwatch_worker.kafka.topics import Topics, administering, partition_counts
from hullwatch_worker.kafka.writing import Writer

NO_EVENT = "lost", "unreadable"  # the reasons of dead letters that only report a gap
MOST_RECORDS, MOST_BYTES = 5000, 8 * MIB  # in one transaction


class Checkpoint(NamedTuple):
    """The last dead letter resent. Its time tells it from those of a topic made anew since."""

    offset: int = -1
    timestamp: int = -1

    def covers(self, record: Record) -> bool:
        return bool(record.offset <= self.offset and record.timestamp <= self.timestamp)


@dataclass
class Outcome:
    resent: Counter[str] = field(default_factory=Counter)  # by reason
    before: int = 0  # resent by earlier runs
    impossible: Counter[str] = field(default_factory=Counter)  # by what stands in the way


async def redrive(settings: Settings, reasons: Collection[str], *, dry_run: bool) -> Outcome:
    """With no `reasons`, resend them all."""
    dead_letters = Topics.of(settings.namespace).dead_letters
    await lookups.partitions(settings, dead_letters)  # before creating anything
    inlet = await lookups.find_inlet(settings, create=False)
    checkpoints_topic, outcome = f"{settings.namespace}.redriven", Outcome()
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(lookups.kafka_failures(settings))
        letters = await stack.enter_async_context(TopicSnapshot(settings, dead_letters))
        writer = None
        if not dry_run:
            await lookups.ensure_compacted(settings, checkpoints_topic)
            limits = {inlet.topic: inlet.limit, checkpoints_topic: MIB // 2}
            writer = Writer(settings, f"{settings.namespace}.redrive", limits)
            written = [TopicPartition(inlet.topic, home) for home in range(inlet.homes)]
            written.append(TopicPartition(checkpoints_topic, 0))
            await (await stack.enter_async_context(writer)).fence(written)
        checkpoints = await _read_checkpoints(settings, checkpoints_topic)
        resender = _Resender(writer, inlet, checkpoints_topic, checkpoints)
        bar = stack.enter_context(progress(f"Reading {dead_letters}", letters.size))
        async for where, records, gap in letters.runs():
            for record in records:
                headers = dict(record.headers)
                reason = (headers.get("reason") or b"unknown").decode(errors="replace")
                if reasons and reason not in reasons:
                    continue
                event = record.key, record.value, from_dead_letter(record.headers)
                name = f"{where.partition}:{reason}".encode()
                if obstacle := _obstacle(reason, "truncated" in headers, event, inlet):
                    outcome.impossible[obstacle] += 1
                elif checkpoints.get(name, Checkpoint()).covers(record):
                    outcome.before += 1
                else:
                    outcome.resent[reason] += 1
                    if resender.add(name, record, event):
                        await resender.commit()
                        bar(letters.done)
            if gap:
                say(describe_gap(where, gap))
        await resender.commit()
    return outcome


def _obstacle(reason: str, truncated: bool, event: Outgoing, inlet: lookups.Inlet) -> str | None:
    if reason in NO_EVENT:
        return f"the reason {reason} reports a gap in the input, and holds no event"
    if truncated:
        return "the event was truncated to fit"
    if not fits(event, inlet):
        return f"the event is too large for {inlet.topic}"
    return None


async def _read_checkpoints(settings: Settings, topic: str) -> dict[bytes, Checkpoint]:
    async with administering(settings) as admin:
        if topic not in await partition_counts(admin):
            return {}
    checkpoints: dict[bytes, Checkpoint] = {}
    async with TopicSnapshot(settings, topic) as snapshot:
        async for where, records, gap in snapshot.runs():
            if gap:
                raise HullwatchError(f"cannot tell what was resent: {describe_gap(where, gap)}")
            try:
                for _, _, key, value, _ in records:
                    checkpoints[key or b""] = msgspec.json.decode(value or b"[]", type=Checkpoint)
            except msgspec.DecodeError:
                raise HullwatchError(f"{topic} has a record that redrive did not write") from None
    return checkpoints


class _Resender:
    """Gathers events and their checkpoints into transactions. Without a writer, it drops them."""

    def __init__(
        self,
        writer: Writer | None,
        inlet: lookups.Inlet,
        topic: str,
        checkpoints: dict[bytes, Checkpoint],
    ) -> None:
        self._writer, self._inlet, self._where = writer, inlet, TopicPartition(topic, 0)
        self._checkpoints, self._moved = dict(checkpoints), set[bytes]()
        self._events, self._size = list[Outgoing](), 0

    def add(self, name: bytes, record: Record, event: Outgoing) -> bool:
        """Return whether it is time to commit."""
        latest = max(record.timestamp, self._checkpoints.get(name, Checkpoint()).timestamp)
        self._checkpoints[name] = Checkpoint(record.offset, latest)
        self._moved.add(name)
        self._events.append(event)
        self._size += len(record.key or b"") + len(record.value or b"")
        return len(self._events) >= MOST_RECORDS or self._size >= MOST_BYTES

    async def commit(self) -> None:
        events, moved = self._events, self._moved
        self._events, self._moved, self._size = [], set(), 0
        if not (self._writer and events):
            return
        ids = decode([value or b"" for _, value, _ in events]).question_ids
        homes = partitions_of(ids, self._inlet.homes).tolist()
        records = defaultdict[TopicPartition, list[Outgoing]](list)
        for home, event in zip(homes, events, strict=True):
            records[TopicPartition(self._inlet.topic, home)].append(event)
        records[self._where] = [(n, msgspec.json.encode(self._checkpoints[n]), []) for n in moved]
        columns = {where: [OutgoingRecords.of(some)] for where, some in records.items()}
        committing = asyncio.create_task(self._writer.commit(columns))
        try:
            await asyncio.shield(committing)
        except asyncio.CancelledError:
            # Ctrl-C. A transaction left open would hold the worker up until it timed out.
            await asyncio.gather(committing, return_exceptions=True)
            raise
        except (InvalidProducerEpoch, ProducerFenced):
            raise HullwatchError(
                "another redrive has taken over; nothing was resent twice, "
                "and running this again resends what is left"
            ) from None
