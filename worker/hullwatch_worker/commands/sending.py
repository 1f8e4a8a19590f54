"""Publish events to their questions' partitions, a batch at a time, each once and in order."""

import asyncio
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future
from typing import Any, Self, TypeVar

import numpy as np
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from hullwatch._native.arrays import Integers
from hullwatch.events import RefusalError
from hullwatch.ingest.batches import Batch
from hullwatch.ingest.logs import Chunk
from hullwatch.replays import DeadLetter
from hullwatch.times import NO_TIME
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.terminal import counted
from hullwatch_worker.kafka.client import PATIENCE
from hullwatch_worker.kafka.errors import KAFKA_ERRORS, describe
from hullwatch_worker.kafka.lookups import Inlet, find_inlet, kafka_failures
from hullwatch_worker.kafka.outgoing import Headers, Outgoing
from hullwatch_worker.kafka.producing import (
    MOST_FRAMING,
    events_producer,
    everywhere_header,
    in_batches,
)
from hullwatch_worker.kafka.routing import partitions_of, time_header

T = TypeVar("T")


class Sender:
    """For code that blocks on its input. One chunk travels while the caller reads the next.

    Leaving its `with` block without an error waits until Kafka has stored everything.
    """

    def __init__(self, settings: Settings, *, create: bool = True) -> None:
        self._settings, self._create = settings, create
        self.events = self.records = 0  # known to be stored; an erasure can be several records
        self._travelling: Future[None] | None = None
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda *_: None)  # a failure comes back by `_travelling`

    def __enter__(self) -> Self:
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        with kafka_failures(self._settings):
            self._begin(self._connect()).result()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self.flush()
                self._begin(self._producer.stop()).result()
            elif self._travelling and issubclass(failure, HullwatchError):
                self.flush()  # the input failed, so the lines before that are all sent
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)

    def send(self, chunk: Chunk) -> list[DeadLetter]:
        """Start sending a chunk's lines. Return those that were refused on sight, and not sent."""
        batch, line_numbers, _ = chunk
        keys, lines = list(batch.question_ids), list(batch.values)
        headers = _time_headers(batch)
        self._refuse_oversized(batch, keys, lines, headers)
        homes, refused = partitions_of(batch.question_ids, self.inlet.homes), batch.unusable()
        homes[list(refused)] = -1

        def publish(start: int, stop: int) -> None:
            records = {
                home: [(keys[i], lines[i], headers[i]) for i in positions]
                for home, positions in _by_home(homes, start, stop)
            }
            self._publish(records, sum(map(len, records.values())))

        start = 0
        for i in batch.for_everyone():
            publish(start, i)
            self._publish_everywhere(lines[i], headers[i])
            start = i + 1
        publish(start, len(lines))
        return [
            DeadLetter(int(line_numbers[i]), lines[i], event.reason, event.detail)
            for i, event in refused.items()
        ]

    def flush(self) -> None:
        travelling, self._travelling = self._travelling, None
        try:
            if travelling:
                travelling.result()
        except KAFKA_ERRORS as error:
            raise HullwatchError(
                f"Kafka at {self._settings.kafka} failed after storing at least "
                f"{counted(self.events, 'event')}: {describe(error)}"
            ) from None

    def _begin(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def _connect(self) -> None:
        self.inlet = await find_inlet(self._settings, create=self._create)
        self._producer = events_producer(self._settings, self.inlet)
        async with asyncio.timeout(PATIENCE):
            await self._producer.start()

    def _refuse_oversized(
        self, batch: Batch, keys: list[bytes], lines: list[bytes], headers: list[Headers]
    ) -> None:
        if max(map(len, lines)) + MOST_FRAMING > self.inlet.limit:
            for i, record in enumerate(zip(keys, lines, headers, strict=True)):
                if not fits(record, self.inlet):
                    detail = (
                        f"the event has {len(lines[i]):,} bytes, too many for "
                        f"{self.inlet.topic}, whose max.message.bytes is {self.inlet.limit:,}"
                    )
                    batch.refuse(i, RefusalError("too_large", detail))

    def _publish_everywhere(self, line: bytes, headers: Headers) -> None:
        record = None, line, [*headers, everywhere_header()]
        self._publish({number: [record] for number in range(self.inlet.partitions)}, 1)

    def _publish(self, records: dict[int, Any], events: int) -> None:
        batches = {where: list(in_batches(self._producer, some)) for where, some in records.items()}
        self.flush()
        self._travelling = self._begin(self._deliver(batches, events))

    async def _deliver(self, batches: dict[int, list[Any]], events: int) -> None:
        async def deliver_to(partition: int) -> None:
            for batch in batches[partition]:
                async with asyncio.timeout(PATIENCE):  # an idempotent producer never gives up
                    await (await send(batch, self.inlet.topic, partition=partition))
                self.records += batch.record_count()

        send = self._producer.send_batch
        await asyncio.gather(*map(deliver_to, batches))
        self.events += events


def fits(record: Outgoing, inlet: Inlet) -> bool:
    return bool(DefaultRecordBatchBuilder.estimate_size_in_bytes(*record) <= inlet.limit)


def _time_headers(batch: Batch) -> list[Headers]:
    """An event with no `ts` takes along the time that it had in its log."""
    headers: list[Headers] = [[]] * len(batch)
    timeless = np.flatnonzero(batch.undated & (batch.times != NO_TIME)).tolist()
    made: dict[int, Headers] = {}
    for i, stamp in zip(timeless, batch.times[timeless].tolist(), strict=True):
        headers[i] = made.get(stamp) or made.setdefault(stamp, [time_header(stamp)])
    return headers


def _by_home(homes: Integers, start: int, stop: int) -> Iterator[tuple[int, list[int]]]:
    for home in np.unique(homes[start:stop]).tolist():
        if home >= 0:
            yield home, (np.flatnonzero(homes[start:stop] == home) + start).tolist()
