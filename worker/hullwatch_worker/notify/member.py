"""This process in one receiver's consumer group, which chooses the one copy that serves it."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRebalanceListener, TopicPartition
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.tasks import dismiss
from hullwatch_worker.kafka.connections import kafka_options
from hullwatch_worker.kafka.errors import EXIT, KAFKA_ERRORS, describe, treatment
from hullwatch_worker.kafka.topics import Topics
from hullwatch_worker.notify.delivery import Delivery, GoneError
from hullwatch_worker.notify.digest import Digest
from hullwatch_worker.notify.dispatcher import Dispatcher
from hullwatch_worker.notify.journal import DIGEST_READERS, PROGRESS_READERS, Journal
from hullwatch_worker.notify.metrics import Backlog, NotifyMetrics, ReceiverMetrics
from hullwatch_worker.notify.receivers import Receiver
from hullwatch_worker.notify.sender import Sender

GRACE = 3.0  # seconds for a request that is under way when delivery must stop
RESTART_PAUSE = 2.0
CHECK_INTERVAL = 1.0
SILENCE = 15.0  # from Kafka, after which it counts as down
COMPLAINT_INTERVAL = 60.0
FOREVER_MS = 2**50


class SingleMemberAssignor(RoundRobinPartitionAssignor):  # type: ignore[misc]
    """Gives one member every partition, so that a receiver's pace and limit are kept in one place.

    It keeps its parent's name, since members with no protocol in common cannot share a group.
    """

    @classmethod
    def assign(cls, cluster: Any, members: Mapping[str, Any]) -> dict[str, Any]:
        chosen = min(members)  # the ids are random, so receivers spread over the copies
        idle = dict.fromkeys(members, ConsumerProtocolMemberAssignment(cls.version, [], b""))
        return idle | dict(super().assign(cluster, {chosen: members[chosen]}))


class Member(ConsumerRebalanceListener):  # type: ignore[misc]
    """Its consumer fetches nothing: the dispatchers do."""

    def __init__(self, settings: Settings, receiver: Receiver, metrics: NotifyMetrics) -> None:
        self._settings, self._receiver = settings, receiver
        self._topic = Topics.of(settings.namespace).alerts
        self._metrics = ReceiverMetrics(metrics, receiver.name)
        self._sender = Sender(receiver)
        self._delivery = Delivery(receiver, self._sender, self._metrics)
        self._digest: Digest | None = None
        self._dispatchers: list[Dispatcher] = []
        self._tasks: list[asyncio.Task[None]] = []
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._ends: dict[TopicPartition, int] = {}
        self._answered = self._complained = -math.inf
        self.joined = self.gone = False

    async def run(self, producer: AIOKafkaProducer, from_start: bool) -> None:
        """Return if the receiver is gone."""
        self._producer, self._from_start = producer, from_start
        async with self._sender:
            try:
                await self._until_done(self._take_part)
            except GoneError:
                self.gone = True
                self._delivery.log(logging.ERROR, "HTTP 410; it gets nothing until a restart")

    async def _take_part(self) -> None:
        self._consumer = consumer = AIOKafkaConsumer(
            **kafka_options(self._settings),
            group_id=f"{self._settings.namespace}.notify.{self._receiver.name}",
            partition_assignment_strategy=(SingleMemberAssignor,),
            isolation_level="read_committed",
            enable_auto_commit=False,
            heartbeat_interval_ms=1000,
            max_poll_interval_ms=FOREVER_MS,
        )
        async with contextlib.AsyncExitStack() as ending:
            ending.push_async_callback(consumer.stop)
            await consumer.start()
            consumer.subscribe([self._topic], listener=self)
            ending.push_async_callback(dismiss, self._start(self._watch_ends))
            ending.push_async_callback(self._stop_delivering)
            while not self._failure.done():
                await asyncio.wait([self._failure], timeout=CHECK_INTERVAL)
                with self._riding_out_failures():
                    await consumer.getmany()  # which raises the group's errors
            self._failure.result()

    async def _watch_ends(self) -> None:
        """For the lag, and to know whether Kafka answers."""
        while True:
            if numbers := self._consumer.partitions_for_topic(self._topic):
                partitions = [TopicPartition(self._topic, number) for number in numbers]
                self._ends = await self._consumer.end_offsets(partitions)
                self._answered = time.monotonic()
            await asyncio.sleep(CHECK_INTERVAL)

    @property
    def kafka_answers(self) -> bool:
        """For writes too: a dispatcher stops following when it cannot write to the journal."""
        following = all(each.following for each in self._dispatchers)
        return following and time.monotonic() < self._answered + SILENCE

    async def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        await self._stop_delivering()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self.joined = True
        if not (partitions := list(assigned)):
            self._delivery.unavailable_since = 0
            self._delivery.log(logging.INFO, "standing by, while another copy serves it")
            return
        self._consumer.pause(*partitions)
        self._sender.keep_pace()  # with whichever copy posted last
        self._tasks.append(self._start(lambda: self._start_delivering(partitions)))

    async def _start_delivering(self, partitions: list[TopicPartition]) -> None:
        settings, producer, name = self._settings, self._producer, self._receiver.name
        journal = Journal(settings, producer, f"{name}/digest", DIGEST_READERS)
        self._digest = digest = Digest(settings, self._delivery, journal)
        await digest.load()
        self._dispatchers = [
            Dispatcher(
                settings,
                self._delivery,
                digest,
                Journal(settings, producer, f"{name}/{alerts.partition}", PROGRESS_READERS),
                alerts,
                self._from_start,
                self._report,
            )
            for alerts in partitions
        ]
        jobs = digest.run, *(dispatcher.run for dispatcher in self._dispatchers)
        self._tasks += map(self._start, jobs)

    async def _stop_delivering(self) -> None:
        """Between requests if it can, so that a planned stop repeats nothing."""
        async with self._delivery.paused(GRACE):
            while self._tasks:  # one that is ending may yet start others
                tasks, self._tasks = self._tasks, []
                await dismiss(*tasks)
        self._digest, self._dispatchers = None, []

    def _start(self, job: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
        async def supervised() -> None:
            try:
                await self._until_done(job)
            except Exception as error:
                if not self._failure.done():
                    self._failure.set_exception(error)

        return asyncio.create_task(supervised())

    async def _until_done(self, job: Callable[[], Awaitable[None]]) -> None:
        """Run it again for as long as it is Kafka that fails."""
        while True:
            with self._riding_out_failures():
                return await job()
            await asyncio.sleep(RESTART_PAUSE)

    @contextlib.contextmanager
    def _riding_out_failures(self) -> Iterator[None]:
        try:
            yield
        except KAFKA_ERRORS as error:
            if treatment(error) is EXIT:
                raise
            if (now := time.monotonic()) > self._complained + COMPLAINT_INTERVAL:
                self._complained = now
                complaint = f"Kafka failed: {describe(error)}; trying until it is back"
                self._delivery.log(logging.WARNING, complaint)

    async def _report(self, alerts: TopicPartition, position: int) -> None:
        with contextlib.suppress(*KAFKA_ERRORS):  # as during a rebalance
            await self._consumer.commit({alerts: position})

    def measure(self) -> None:
        questions = [one for each in self._dispatchers for one in each.questions.values()]
        failing = [self._delivery.unavailable_since, *(one.failing_since for one in questions)]
        if self._digest:
            failing.append(self._digest.limit.failing_since)
        now = time.time()
        backlog = Backlog(
            held=sum(len(one.held) for one in questions),
            set_aside=sum(len(one.outbox) for one in questions if one.failing_since),
            digest=len(self._digest.waiting) if self._digest else 0,
            failing_seconds=now - min(filter(None, failing), default=now),
            lag=sum(
                max(self._ends.get(each.alerts, 0) - each.position, 0)
                for each in self._dispatchers
                if each.position >= 0
            ),
        )
        self._metrics.show(backlog)
