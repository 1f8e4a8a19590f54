"""Run every receiver's rounds. A consumer group for each shares them among running copies."""

import asyncio
import contextlib
import logging
import math
import signal
import time
from collections.abc import Iterable, Iterator

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRebalanceListener, TopicPartition

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.tasks import dismiss
from hullwatch_worker.common.terminal import say
from hullwatch_worker.kafka import topics
from hullwatch_worker.kafka.connections import KAFKA_ERRORS, KAFKA_REFUSALS, describe, kafka_options
from hullwatch_worker.kafka.lookups import ensure_compacted, kafka_failures
from hullwatch_worker.notify.journal import Journal, journal_topic
from hullwatch_worker.notify.messages import trial
from hullwatch_worker.notify.receivers import Receiver
from hullwatch_worker.notify.rounds import GoneError, Round
from hullwatch_worker.notify.sender import Sender

GRACE = 3.0  # seconds for a request that is under way when its round must stop
RESTART_PAUSE = 2.0
COMPLAINT_INTERVAL = 60.0
FOREVER_MS = 2**50
log = logging.getLogger("hullwatch")


async def try_out(settings: Settings, receivers: list[Receiver]) -> None:
    """Send each receiver one made-up alert. It needs no Kafka."""

    async def takes_it(receiver: Receiver) -> bool:
        async with Sender(receiver) as sender:
            answer = await sender.post(trial(receiver.format, settings.namespace))
        delivered = answer.result == "delivered"
        say(f"{receiver.name}: {'delivered' if delivered else 'not delivered'}: {answer.cause}")
        return delivered

    if not all(await asyncio.gather(*map(takes_it, receivers))):
        raise HullwatchError("not every receiver took the test")


async def serve(settings: Settings, receivers: list[Receiver]) -> None:
    """Until SIGTERM or SIGINT."""
    serving = asyncio.create_task(_serve(settings, receivers))
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    with kafka_failures(settings):
        try:
            await serving
        except asyncio.CancelledError:
            log.info("stopped")
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None


async def _serve(settings: Settings, receivers: list[Receiver]) -> None:
    from_start = await _prepare(settings)
    producer = AIOKafkaProducer(**kafka_options(settings), acks="all")
    async with producer, asyncio.TaskGroup() as tasks:
        for receiver in receivers:
            tasks.create_task(Member(settings, receiver, producer, from_start).run())
    raise HullwatchError("every receiver is gone")


async def _prepare(settings: Settings) -> bool:
    """Return whether the alerts topic is newer than this process, and so holds only news."""
    alerts = topics.Topics.of(settings.namespace).alerts
    async with topics.administering(settings) as admin:
        if missing := alerts not in await topics.partition_counts(admin):
            log.warning("waiting for %s: no worker has made it yet, or we may not see it", alerts)
            while alerts not in await topics.partition_counts(admin):
                await asyncio.sleep(1)
    await ensure_compacted(settings, journal_topic(settings.namespace))
    return missing


class Member(ConsumerRebalanceListener):  # type: ignore[misc]
    """This process in one receiver's group. Its consumer fetches nothing: the rounds do."""

    def __init__(
        self, settings: Settings, receiver: Receiver, producer: AIOKafkaProducer, from_start: bool
    ) -> None:
        self._settings, self._receiver, self._producer = settings, receiver, producer
        self._from_start = from_start
        self._sender = Sender(receiver)
        self._complained = -math.inf
        self._rounds: list[asyncio.Task[None]] = []
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._consumer = AIOKafkaConsumer(
            **kafka_options(settings),
            group_id=f"{settings.namespace}.notify.{receiver.name}",
            enable_auto_commit=False,
            heartbeat_interval_ms=1000,
            max_poll_interval_ms=FOREVER_MS,
        )

    async def run(self) -> None:
        """Return if the receiver is gone."""
        async with self._sender, self._consumer:
            alerts = topics.Topics.of(self._settings.namespace).alerts
            self._consumer.subscribe([alerts], listener=self)
            try:
                while not self._failure.done():
                    await asyncio.wait([self._failure], timeout=1)
                    with self._riding_out_failures():
                        await self._consumer.getmany()  # which raises the group's errors
                self._failure.result()
            except GoneError:
                log.error("%s: HTTP 410; it gets nothing until a restart", self._receiver.name)
            finally:
                await self._stop_rounds()

    async def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        await self._stop_rounds()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        self._rounds += [asyncio.create_task(self._keep_going(alerts)) for alerts in assigned]

    async def _stop_rounds(self) -> None:
        """Between requests if it can, so that a planned stop repeats nothing."""
        rounds, self._rounds = self._rounds, []
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(GRACE):
                await self._sender.fall_silent()
        await dismiss(*rounds)
        self._sender.silent = False

    async def _keep_going(self, alerts: TopicPartition) -> None:
        settings, receiver = self._settings, self._receiver
        journal = Journal(settings, self._producer, f"{receiver.name}/{alerts.partition}")
        parts = settings, receiver, self._sender, journal, alerts, self._from_start, self._report
        try:
            while True:
                with self._riding_out_failures():
                    await Round(*parts).run()
                await asyncio.sleep(RESTART_PAUSE)
        except Exception as error:
            if not self._failure.done():
                self._failure.set_exception(error)

    async def _report(self, alerts: TopicPartition, position: int) -> None:
        with contextlib.suppress(*KAFKA_ERRORS):  # as during a rebalance
            await self._consumer.commit({alerts: position})

    @contextlib.contextmanager
    def _riding_out_failures(self) -> Iterator[None]:
        try:
            yield
        except KAFKA_REFUSALS:
            raise
        except KAFKA_ERRORS as error:
            if (now := time.monotonic()) > self._complained + COMPLAINT_INTERVAL:
                self._complained, name = now, self._receiver.name
                log.warning("%s: Kafka failed: %s; trying until it is back", name, describe(error))
