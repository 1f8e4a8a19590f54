"""Remember which events were lately submitted over HTTP, and what became of them.

Each carries a digest of itself in a header, which the worker copies to its receipt. So a receipt
answers only the very event that it is of, even if another has the same `event_id`. And the topics
tell every `serve` process of all that the others have stored, so that a retry is known anywhere.
"""

import asyncio
import contextlib
import logging
from collections.abc import Iterator, Sequence

from aiokafka import TopicPartition

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.errors import KAFKA_ERRORS, KAFKA_REFUSALS, describe
from hullwatch_worker.kafka.reading import Reader
from hullwatch_worker.kafka.records import Records

DIGEST_HEADER, DIGEST_LENGTH = "hullwatch-digest", 32
REMEMBERED = 200_000  # events at least, and twice as many at most
NO_RECEIPT = b""
# How the header begins in a record: Kafka doubles each length.
_MARK = b"%c%b%c" % (2 * len(DIGEST_HEADER), DIGEST_HEADER.encode(), 2 * DIGEST_LENGTH)
log = logging.getLogger("hullwatch")


def digests_in(records: Records) -> Iterator[tuple[int, bytes]]:
    """The position and digest of each record that has one."""
    headers = records.raw_headers
    chosen = (headers.lengths > len(_MARK) + DIGEST_LENGTH).nonzero()[0]
    for i, raw in zip(chosen.tolist(), headers.select(chosen), strict=True):
        if digest := raw.partition(_MARK)[2][:DIGEST_LENGTH]:
            yield i, digest


class Receipts:
    """By digest: the receipt of each event that is known to be stored, or NO_RECEIPT."""

    def __init__(self) -> None:
        self._recent: dict[bytes, bytes] = {}
        self._older: dict[bytes, bytes] = {}
        self._awaited: dict[bytes, list[asyncio.Future[None]]] = {}

    def __contains__(self, digest: bytes) -> bool:
        return digest in self._recent or digest in self._older

    def note_stored(self, digest: bytes) -> None:
        if digest not in self:
            self._remember(digest, NO_RECEIPT)

    def note_receipt(self, digest: bytes, receipt: bytes) -> None:
        self._remember(digest, receipt)
        for arrival in self._awaited.get(digest, ()):
            if not arrival.done():
                arrival.set_result(None)

    async def wait_for(self, digests: Sequence[bytes], seconds: float) -> list[bytes]:
        """Their receipts, as far as those have come by then."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for digest in digests:
                    if not self._get(digest):
                        await self._arrival_of(digest)
        return list(map(self._get, digests))

    async def _arrival_of(self, digest: bytes) -> None:
        waiting = self._awaited.setdefault(digest, [])
        waiting.append(arrival := asyncio.get_running_loop().create_future())
        try:
            await arrival
        finally:
            waiting.remove(arrival)
            if not waiting:
                del self._awaited[digest]

    def _get(self, digest: bytes) -> bytes:
        return self._recent.get(digest) or self._older.get(digest, NO_RECEIPT)

    def _remember(self, digest: bytes, receipt: bytes) -> None:
        if len(self._recent) >= REMEMBERED:
            self._recent, self._older = {}, self._recent
        self._recent[digest] = receipt


class ReceiptFeed:
    """One partition of the receipts topic."""

    def __init__(self, settings: Settings, where: TopicPartition, receipts: Receipts) -> None:
        self._settings, self._where, self._receipts = settings, where, receipts
        self._position = 0

    async def load(self, offsets: int) -> int:
        """Read back so many. Return the time in milliseconds before which receipts were skipped."""
        skipped_until = 0
        async with Reader(self._settings, self._where, 0) as reader:
            start, end = await reader.start(), await reader.end()
            self._position = first = max(start, end - offsets)
            reader.seek(first)
            while self._position < end:
                if (records := await self._read(reader)) and first > start:
                    skipped_until = skipped_until or int(records.timestamps[0])
        return skipped_until

    async def follow(self) -> None:
        while True:
            try:
                async with Reader(self._settings, self._where, self._position) as reader:
                    while True:
                        await self._read(reader)
            except KAFKA_REFUSALS:
                raise
            except KAFKA_ERRORS as error:  # the view's feeds tell of an outage
                log.debug("cannot read %s: %s", self._where.topic, describe(error))
            await asyncio.sleep(1)

    async def _read(self, reader: Reader) -> Records:
        records, self._position, *_ = await reader.read()
        values = records.values
        for i, digest in digests_in(records):
            self._receipts.note_receipt(digest, values[i])
        await asyncio.sleep(0)
        return records
