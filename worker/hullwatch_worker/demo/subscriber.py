"""What a subscriber has seen so far."""

import asyncio
import threading
from collections import Counter, deque
from itertools import islice

import msgspec

from hullwatch.records import Aggregate, Alert
from hullwatch_worker.commands.exporting import DeadRecord, dead_record
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.summary import AlertTally
from hullwatch_worker.kafka.following import follow
from hullwatch_worker.kafka.records import Record
from hullwatch_worker.kafka.topics import Topics

MOST_ROWS = 200  # more than a screen holds
_decode_aggregate = msgspec.json.Decoder(Aggregate).decode
_decode_alert = msgspec.json.Decoder(Alert).decode


class Subscriber:
    """One thread runs `subscribe`; any other reads under `lock`."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.alerts = deque[Alert](maxlen=MOST_ROWS)
        self.tally = AlertTally()
        self.refused = Counter[str]()
        self.first_refused: dict[str, DeadRecord] = {}
        self._latest: dict[bytes, bytes] = {}  # aggregates, the most recently changed last
        self._arrival: dict[bytes, int] = {}

    async def subscribe(self, settings: Settings) -> None:
        topics = Topics.of(settings.namespace)
        takers = {
            topics.aggregates: self._take_aggregates,
            topics.alerts: self._take_alerts,
            topics.dead_letters: self._take_dead_letters,
        }

        async def watch(topic: str) -> None:
            async for run in follow(settings, topic, from_start=True):
                with self.lock:
                    takers[topic](run.records)

        await asyncio.gather(*map(watch, takers))

    def liveliest(self, count: int) -> list[Aggregate]:
        """The questions that changed last, in the order they first appeared, so rows stay put."""
        keys = sorted(islice(reversed(self._latest), count), key=self._arrival.__getitem__)
        return [_decode_aggregate(self._latest[key]) for key in keys]

    def _take_aggregates(self, records: list[Record]) -> None:
        for record in records:
            self._latest.pop(key := record.key or b"", None)
            if record.value:
                self._latest[key] = record.value
                self._arrival.setdefault(key, len(self._arrival))

    def _take_alerts(self, records: list[Record]) -> None:
        alerts = [_decode_alert(record.value) for record in records if record.value]
        self.alerts.extend(alerts)
        self.tally.add(alerts)

    def _take_dead_letters(self, records: list[Record]) -> None:
        for dead in map(dead_record, records):
            self.refused[dead.reason or ""] += 1
            self.first_refused.setdefault(dead.reason or "", dead)
