"""Store the events of many requests in Kafka at once, leaving out those that are there already.

A retry is never stored again. It would take a later time and a later place than its first try,
and so undo whatever came between the two.
"""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from aiokafka import AIOKafkaProducer, TopicPartition

from hullwatch import times
from hullwatch.events import MAX_EVENT_BYTES
from hullwatch.ingest.batches import Batch, decode
from hullwatch.ingest.parsing import identify
from hullwatch.records import Receipt
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.tasks import wait_for
from hullwatch_worker.kafka import lookups
from hullwatch_worker.kafka.client import EARLIEST, READ_UNCOMMITTED, Client
from hullwatch_worker.kafka.connections import outlasting
from hullwatch_worker.kafka.errors import KAFKA_ERRORS, KAFKA_REFUSALS, describe
from hullwatch_worker.kafka.outgoing import Outgoing
from hullwatch_worker.kafka.producing import (
    MOST_FRAMING,
    events_producer,
    everywhere_header,
    in_batches,
)
from hullwatch_worker.kafka.reading import Reader
from hullwatch_worker.kafka.routing import ANSWERING_PARTITION, partitions_of, time_header
from hullwatch_worker.kafka.topics import Topics, wait_for_topics
from hullwatch_worker.web.guard import RequestError
from hullwatch_worker.web.receipts import (
    DIGEST_HEADER,
    REMEMBERED,
    ReceiptFeed,
    Receipts,
    digests_in,
)
from hullwatch_worker.web.shapes import State

STORE_SECONDS = 10.0  # after which a request is told that Kafka has not answered
MOST_QUEUED_BYTES = 64 << 20
READ_SECONDS = 1.0  # between looks at what others have stored, while no request needs one
# At the start, no older event is taken as known: its receipt may have been deleted.
LOOK_BACK_MS = 86_400_000
UNSURE = "the events may or may not be stored, so send the same request again"
log = logging.getLogger("hullwatch")


class Submission(NamedTuple):
    event_id: str
    value: bytes
    digest: bytes
    may_be_retry: bool  # its id is the caller's


class _Request(NamedTuple):
    events: list[Submission]
    ts: int  # of the first. Each of the others is a microsecond later.
    failure: asyncio.Future[str | None]


class Publisher:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._topics = settings, Topics.of(settings.namespace)
        self.state: State = "waiting"
        self.receipts = Receipts()
        self.largest_event = MAX_EVENT_BYTES
        self._queue: list[_Request] = []
        self._queued_bytes, self._has_requests = 0, asyncio.Event()
        self._next_ts = 0  # so that no two events have one time, which would lose their order
        self._read_to: dict[int, int] = {}  # of each home partition of the events topic
        self._known_since = 0  # in milliseconds

    async def store(self, events: list[Submission]) -> None:
        """Return once all are on every in-sync replica."""
        if self._queued_bytes > MOST_QUEUED_BYTES:
            raise RequestError(503, "too many events are waiting for Kafka; these were not stored")
        ts = max(times.now(), self._next_ts)
        request = _Request(events, ts, asyncio.get_running_loop().create_future())
        self._queue.append(request)
        self._next_ts = ts + len(events)
        self._queued_bytes += sum(len(event.value) for event in events)
        self._has_requests.set()
        try:
            async with asyncio.timeout(STORE_SECONDS):
                failure = await request.failure
        except TimeoutError:
            failure = "no answer in time"
        if failure:
            raise RequestError(503, f"Kafka failed ({failure}): {UNSURE}")

    async def run(self) -> None:
        """For ever."""
        async with Client(self._settings) as self._client, asyncio.TaskGroup() as tasks:
            for feed in await outlasting(self._load):
                tasks.create_task(feed.follow())
            while True:
                try:
                    await self._serve()
                except KAFKA_REFUSALS:
                    raise
                except KAFKA_ERRORS as error:
                    log.warning("cannot store events: %s; trying again", describe(error))
                await asyncio.sleep(1)

    async def _load(self) -> list[ReceiptFeed]:
        await wait_for_topics(self._settings, [self._topics.receipts])
        self.state, settings = "loading", self._settings
        self._inlet = inlet = await lookups.find_inlet(settings, create=False)
        self.largest_event = min(MAX_EVENT_BYTES, inlet.limit - MOST_FRAMING)
        offsets = 2 * REMEMBERED // inlet.homes  # a lone receipt has a commit's marker after it
        feeds = [
            ReceiptFeed(settings, TopicPartition(self._topics.receipts, home), self.receipts)
            for home in range(inlet.homes)
        ]
        with lookups.kafka_failures(settings):
            skipped_until = [await feed.load(offsets) for feed in feeds]
            self._known_since = max(times.now() // 1000 - LOOK_BACK_MS, *skipped_until)
            homes = [TopicPartition(inlet.topic, home) for home in range(inlet.homes)]
            starts = await self._client.offsets(homes, EARLIEST)
            for where, end in (await self._client.offsets(homes)).items():
                self._read_to[where.partition] = max(starts[where], end - offsets)
            await self._catch_up(self._read_to)
        partitions_of(decode([b"{}"]).question_ids, 1)  # or the first request would load kernels
        return feeds

    async def _serve(self) -> None:
        """Requests that come while some are being stored make up the next round."""
        producer, read_at = events_producer(self._settings, self._inlet), time.monotonic()
        try:
            await producer.start()
            self.state = "live"
            while True:
                await wait_for(self._has_requests, READ_SECONDS)
                if self._queue:
                    await self._store_queued(producer)
                if time.monotonic() > read_at + READ_SECONDS:
                    await self._catch_up(self._read_to)
                    read_at = time.monotonic()
        finally:
            with contextlib.suppress(TimeoutError, *KAFKA_ERRORS):
                async with asyncio.timeout(1):  # an idempotent producer never gives up
                    await producer.stop()

    async def _store_queued(self, producer: AIOKafkaProducer) -> None:
        requests = [request for request in self._queue if not request.failure.done()]
        self._queue, self._queued_bytes = [], 0
        self._has_requests.clear()
        failure: str | None = "the server is stopping"
        try:
            if events := [(e, r.ts + i) for r in requests for i, e in enumerate(r.events)]:
                await self._store(producer, events)
            failure = None
        except KAFKA_ERRORS as error:
            failure = describe(error)
            raise
        finally:
            for request in requests:
                if not request.failure.done():
                    request.failure.set_result(failure)

    async def _store(
        self, producer: AIOKafkaProducer, events: list[tuple[Submission, int]]
    ) -> None:
        batch = decode([event.value for event, _ in events])
        homes = partitions_of(batch.question_ids, self._inlet.homes).tolist()
        for i in (everywhere := set(batch.for_everyone())):
            homes[i] = ANSWERING_PARTITION
        await self._catch_up({homes[i] for i, (e, _) in enumerate(events) if e.may_be_retry})

        records, new = defaultdict[int, list[Outgoing]](list), dict[bytes, int]()
        for i, (key, (event, ts)) in enumerate(zip(batch.question_ids, events, strict=True)):
            if event.digest in self.receipts or new.setdefault(event.digest, i) != i:
                continue
            headers = [time_header(ts)]
            if i in everywhere:
                headers.append(everywhere_header())
                for other in set(range(self._inlet.partitions)) - {ANSWERING_PARTITION}:
                    records[other].append((None, event.value, headers))
            marked = [*headers, (DIGEST_HEADER, event.digest)]
            records[homes[i]].append((key or None, event.value, marked))

        # The copy that a retry would find goes last, so that it stands for all of them.
        last = records.pop(ANSWERING_PARTITION, None) if everywhere else None
        read_to = dict(self._read_to)
        await self._send(producer, records, read_to)
        if last:
            await self._send(producer, {ANSWERING_PARTITION: last}, read_to)
        self._read_to = read_to  # after a failure, we learn what was stored by reading it
        for digest in new:
            self.receipts.note_stored(digest)
        self._answer_unreadable(batch, [event for event, _ in events])

    def _answer_unreadable(self, batch: Batch, events: list[Submission]) -> None:
        """A worker gives no receipt for an event so wrong that it cannot find the id."""
        for i, unusable in batch.unusable().items():
            if not identify((event := events[i]).value)[0]:
                why = unusable.reason, unusable.detail
                receipt = Receipt(event.event_id, None, "refused", None, *why)
                self.receipts.note_receipt(event.digest, msgspec.json.encode(receipt))

    async def _send(
        self,
        producer: AIOKafkaProducer,
        records: dict[int, list[Outgoing]],
        read_to: dict[int, int],
    ) -> None:
        """Move `read_to` past our own records, where no others came before them."""

        async def send_to(partition: int) -> None:
            for batch in in_batches(producer, records[partition]):
                sent = await producer.send_batch(batch, self._inlet.topic, partition=partition)
                if (await sent).offset == read_to.get(partition):
                    read_to[partition] += batch.record_count()

        for error in await asyncio.gather(*map(send_to, records), return_exceptions=True):
            if error:
                raise error

    async def _catch_up(self, partitions: Iterable[int]) -> None:
        """Learn of all that other processes have stored there by now."""
        wanted = [TopicPartition(self._inlet.topic, number) for number in partitions]
        for where, end in (await self._client.offsets(wanted, isolation=READ_UNCOMMITTED)).items():
            if (position := self._read_to[where.partition]) >= end:
                continue
            async with Reader(self._settings, where, position) as reader:
                reader.isolation = READ_UNCOMMITTED  # or an open transaction would hide them
                while position < end:
                    records, position, *_ = await reader.read()
                    known = records.select((records.timestamps >= self._known_since).nonzero()[0])
                    for _, digest in digests_in(known):
                        self.receipts.note_stored(digest)
                    self._read_to[where.partition] = position
                    await asyncio.sleep(0)
