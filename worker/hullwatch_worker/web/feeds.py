"""Follow Kafka into the view, in steps short enough for requests to be answered between them."""

import asyncio
import contextlib
import gc
import itertools
import logging
import time
from collections.abc import Callable

import msgspec
from aiokafka import TopicPartition

from hullwatch.engine import DamagedStateError, NewerFormatError
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.kafka.client import READ_UNCOMMITTED, Client
from hullwatch_worker.kafka.connections import outlasting
from hullwatch_worker.kafka.errors import KAFKA_ERRORS, KAFKA_REFUSALS, describe
from hullwatch_worker.kafka.following import describe_gap
from hullwatch_worker.kafka.lessons import Follower
from hullwatch_worker.kafka.outgoing import RETIRED_HEADER
from hullwatch_worker.kafka.position import POSITION, Position
from hullwatch_worker.kafka.reading import Reader, Reading
from hullwatch_worker.kafka.records import Record
from hullwatch_worker.kafka.topics import Topics, administering, partition_counts, wait_for_topics
from hullwatch_worker.web.backlog import Backlog
from hullwatch_worker.web.shapes import State
from hullwatch_worker.web.view import View

STEP_SECONDS = 0.002
OVERDUE_SECONDS = 3  # of Kafka's answer, after which we say that we are cut off
BEHIND_SECONDS = 10  # without reaching a partition's end
POLL_SECONDS = 1  # between looks at the input's ends
POLLS_A_RECOUNT = 30  # of partitions, for which Kafka lists every topic
POLLS_A_SWEEP = 30
GIVE_UP_SECONDS = 3600  # well before compaction can remove the word that a question was erased
log = logging.getLogger("hullwatch")

Take = Callable[[int, Record], None]  # with its partition


class Feeds:
    def __init__(self, view: View) -> None:
        self.view, self.settings = view, view.settings
        self.learning: Follower | None = None
        self.sees_input = True
        self._topics = Topics.of(self.settings.namespace)
        self._backlog = Backlog(self._topics)
        self._takers: dict[str, Take] = {
            self._topics.aggregates: self._take_aggregate,
            self._topics.alerts: self._take_alert,
            self._topics.changelog: self._take_stored,
        }
        self._feeds: dict[TopicPartition, Feed] = {}
        self._turn = asyncio.Lock()
        self._phase: State = "waiting"

    @property
    def state(self) -> State:
        if self._phase != "live":
            return self._phase
        if any(feed.cut_off for feed in self._feeds.values()):
            return "cut_off"
        if any(feed.behind for feed in self._feeds.values()):
            return "behind"
        return "stalled" if self._backlog.stalled else "live"

    async def run(self) -> None:
        """For ever. The view is not to be shown until it has caught up: it may hold the erased."""
        counts = await outlasting(lambda: wait_for_topics(self.settings, self._takers))
        self._phase = "loading"
        async with Follower(self.settings) as self.learning, asyncio.TaskGroup() as tasks:
            # The questions first: then alerts whose questions have gone are known as they come.
            for some in {self._topics.aggregates: counts[self._topics.aggregates]}, counts:
                self._follow(some, tasks)
                for feed in self._feeds.values():
                    await feed.loaded.wait()
            gc.freeze()  # or each full collection would stall requests to visit what was loaded
            self.view.open_to_streams()
            self._phase = "live"
            log.info("caught up with %s", self.settings.namespace)
            tasks.create_task(self._watch_input(tasks))
            for poll in itertools.count():
                self.view.removals.expire()  # even if nobody is asking
                if poll % POLLS_A_SWEEP == 0 and self.state in ("live", "stalled"):
                    self.view.sweep()
                await asyncio.sleep(POLL_SECONDS)

    def _follow(self, counts: dict[str, int], tasks: asyncio.TaskGroup) -> None:
        """Start a feed for each partition that has none: the changelog grows with the input."""
        for topic, take in self._takers.items():
            for where in set(_partitions(counts, topic)) - self._feeds.keys():
                self._feeds[where] = Feed(self.view, where, take, self._turn)
                tasks.create_task(self._feeds[where].run())

    def _take_aggregate(self, partition: int, record: Record) -> None:
        retired = not record.value and RETIRED_HEADER in dict(record.headers)
        self.view.take_aggregate(partition, record.key or b"", record.value or b"", retired=retired)

    def _take_alert(self, partition: int, record: Record) -> None:
        self.view.take_alert(partition, record.key or b"", record.value or b"")

    def _take_stored(self, partition: int, record: Record) -> None:
        key, value = record.key or b"", record.value or b""
        if key == POSITION:
            self._backlog.take_position(partition, Position.parse(value))
        else:
            self.view.take_stored(partition, key, value)

    async def _watch_input(self, tasks: asyncio.TaskGroup) -> None:
        while True:
            with contextlib.suppress(HullwatchError, *KAFKA_ERRORS):  # the feeds tell of an outage
                async with administering(self.settings) as admin, Client(self.settings) as client:
                    while True:
                        self._follow(counts := await partition_counts(admin), tasks)
                        inputs = self._inputs(counts)
                        for _ in range(POLLS_A_RECOUNT):
                            ends = await client.offsets(inputs, isolation=READ_UNCOMMITTED)
                            self._backlog.take_ends(ends)
                            await asyncio.sleep(POLL_SECONDS)
            await asyncio.sleep(POLL_SECONDS)

    def _inputs(self, counts: dict[str, int]) -> list[TopicPartition]:
        """Kafka does not list a topic to a user who has no ACL for it."""
        topics = self._topics.events, self._topics.forwarded
        hidden = [topic for topic in topics if topic not in counts]
        if hidden and self.sees_input:
            log.warning("cannot tell if the workers keep up: allow Describe on %s", hidden[0])
        self.sees_input = not hidden
        return [where for topic in topics for where in _partitions(counts, topic)]


class Feed:
    """One partition, from its start."""

    def __init__(self, view: View, where: TopicPartition, take: Take, turn: asyncio.Lock) -> None:
        self._settings, self._where, self._take, self._turn = view.settings, where, take, turn
        self._name = f"{where.topic}, partition {where.partition}"
        self.loaded = asyncio.Event()
        self._position = 0
        self._reader: Reader | None = None
        self._failing_since: float | None = None
        self._behind_since: float | None = None

    @property
    def cut_off(self) -> bool:
        due = self._reader.answer_due if self._reader else None
        return self._failing_since is not None or _past(due, OVERDUE_SECONDS)

    @property
    def behind(self) -> bool:
        return _past(self._behind_since, BEHIND_SECONDS)

    async def run(self) -> None:
        while True:
            try:
                async with Reader(self._settings, self._where, self._position) as self._reader:
                    await self._follow(self._reader)
            except KAFKA_REFUSALS:
                raise
            except KAFKA_ERRORS as error:
                if _past(self._failing_since, GIVE_UP_SECONDS):
                    raise
                if self._failing_since is None:
                    log.warning("%s: Kafka failed: %s; trying again", self._name, describe(error))
                    self._failing_since = time.monotonic()
            except (DamagedStateError, NewerFormatError) as error:
                raise HullwatchError(f"cannot read {self._name}: {error}") from None
            await asyncio.sleep(1)

    async def _follow(self, reader: Reader) -> None:
        end = await reader.end()
        self._failing_since = None
        while True:
            if self._position >= end:
                self.loaded.set()
            reading = await reader.read()
            if reading.gap and reading.gap.reason != "lost":  # retention and compaction lose some
                log.error("%s", describe_gap(self._where, reading.gap))
            async with self._turn:  # so that a request waits for one step, not one a partition
                await self._absorb(reading)
            self._position = reading.position
            at_end = reading.position >= reading.end
            self._behind_since = None if at_end else self._behind_since or time.monotonic()
            del reading  # the next may be long in coming, and this one may name the erased

    async def _absorb(self, reading: Reading) -> None:
        partition, pause_at, skipped = self._where.partition, time.monotonic() + STEP_SECONDS, 0
        for record in reading.records:
            try:
                self._take(partition, record)
            except (msgspec.DecodeError, ValueError, OverflowError):
                skipped += 1
            if time.monotonic() > pause_at:
                await asyncio.sleep(0)
                pause_at = time.monotonic() + STEP_SECONDS
        if skipped:
            log.warning("%s: skipped %d records that no worker wrote", self._name, skipped)
        await asyncio.sleep(0)


def _partitions(counts: dict[str, int], topic: str) -> list[TopicPartition]:
    return [TopicPartition(topic, number) for number in range(counts.get(topic, 0))]


def _past(moment: float | None, seconds: float) -> bool:
    return moment is not None and time.monotonic() > moment + seconds
