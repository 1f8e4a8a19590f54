"""Faust, set up to run the consumer group and to hand its agent whole batches.

Stock Faust spends four asyncio tasks on each message, and commits offsets apart from state. Here
its consumer only takes part in the group; each owner reads, recovers and commits for itself.
"""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Coroutine, Iterable
from typing import Any

import faust
from aiokafka import TopicPartition
from aiokafka.errors import IllegalStateError, KafkaError
from faust.app.base import BootStrategy
from faust.stores import STORES
from faust.tables import TableManager
from faust.transport.drivers import TRANSPORTS
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.tasks import wait_for
from hullwatch_worker.kafka.connections import KAFKA_TIMEOUT, live_servers, tls_context
from hullwatch_worker.kafka.errors import KAFKA_ERRORS, describe, treatment
from hullwatch_worker.kafka.group import commit_offset
from hullwatch_worker.service import table
from hullwatch_worker.service.inbox import Inbox
from hullwatch_worker.service.owners import Owners

SESSION_SECONDS = 6.0  # the least that a broker allows by default
HEARTBEAT_SECONDS = 0.5
METADATA_SECONDS = 5.0  # how soon added partitions are noticed
OFFER_SECONDS = 0.25
MOST_GROUP_ERRORS = 5  # in a row, a heartbeat apart
YEAR = 365 * 86_400.0
log = logging.getLogger("hullwatch")


class PassThrough(faust.Schema[bytes, Inbox]):
    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class BatchConsumer(driver.Consumer):
    app: "BatchApp"

    async def subscribe(self, topics: Iterable[str]) -> None:
        await super().subscribe(set(topics) - self.app.tables.changelog_topics)

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        self.app.owners.joining()
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        """No heartbeats are sent until this returns, so recovery is left to the owners."""
        await self._in_group_thread(self._stop_fetching())
        await super().on_partitions_assigned(assigned, generation_id)
        self.app.owners.assigned([tp.partition for tp in assigned], self)

    async def perform_seek(self) -> None:
        """Positions come from the changelog, not from the group's offsets."""

    async def verify_all_partitions_active(self) -> None:
        """Owners watch their own progress."""

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, ConsumerMessage]]:
        """Faust empties the agent's queue at a rebalance, so the inbox is offered until taken."""
        owners = self.app.owners
        while True:
            await owners.inbox.wants_agent.wait()
            if owners.held and not self.app.rebalancing:
                tp = TP(owners.topics.events, next(iter(owners.held)))
                yield tp, self._message(tp, owners.inbox)
            await wait_for(owners.inbox.has_agent, 0.01 if self.app.rebalancing else OFFER_SECONDS)

    async def claim(self, partition: int) -> int:
        """A broker takes an offset only from a member of the group's current generation."""
        where = TopicPartition(self.app.owners.topics.events, partition)
        offset = await self._in_group_thread(self._member.committed(where)) or 0
        await self.report(partition, offset)
        return int(offset)

    async def report(self, partition: int, offset: int) -> None:
        where = TopicPartition(self.app.owners.topics.events, partition)
        await self._in_group_thread(self._commit_offset(where, offset))

    async def offsets(self, partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
        fetch = self._member._coordinator.fetch_committed_offsets(partitions)
        return {
            where: found.offset for where, found in (await self._in_group_thread(fetch)).items()
        }

    async def check_group(self) -> None:
        """After an error, aiokafka stays out of the group until somebody has taken it."""

        async def take_error() -> None:
            self._member._coordinator.check_errors()

        await self._in_group_thread(take_error())

    @property
    def _member(self) -> Any:
        return self._thread._ensure_consumer()

    async def _commit_offset(self, where: TopicPartition, offset: int) -> None:
        """Unlike aiokafka's commit, this leaves a refusal for the heartbeats to act on.

        A commit made during a join is refused once the join has succeeded. aiokafka would then
        drop its new member id and join again, meeting the next such commit, over and over.
        """
        group = self._member._coordinator
        await group.ensure_coordinator_known()
        if where not in self._member.assignment():
            raise IllegalStateError(f"partition {where.partition} is not assigned")
        await commit_offset(group, where, offset)

    async def _stop_fetching(self) -> None:
        with contextlib.suppress(KafkaError):
            self._member.pause(*self._member.assignment())

    async def _in_group_thread(self, call: Coroutine[Any, Any, Any]) -> Any:
        async with asyncio.timeout(KAFKA_TIMEOUT):
            running = asyncio.run_coroutine_threadsafe(call, self._thread.thread_loop)
            return await asyncio.wrap_future(running)

    def _message(self, tp: TP, value: Any) -> ConsumerMessage:
        generation = self.app.consumer_generation_id
        return ConsumerMessage(
            *tp, 0, 0.0, 0, None, None, value, None, 0, 0, tp, generation_id=generation
        )


class BatchTransport(driver.Transport):
    Consumer = BatchConsumer


class PromptTables(TableManager):
    async def on_start(self) -> None:
        """Faust's, less the second that it first sleeps in case a table is defined late."""
        await self._update_channels()
        await self.recovery.start()


class _NoProducer(BootStrategy):
    enable_kafka_producer = False


class BatchApp(faust.App):
    BootStrategy = _NoProducer

    def __init__(self, owners: Owners) -> None:
        TRANSPORTS["batched"] = f"{__name__}:BatchTransport"
        STORES["engines"] = f"{table.__name__}:EngineStore"
        self.owners, settings = owners, owners.settings
        super().__init__(
            settings.namespace,
            broker=[f"batched://{server}" for server in live_servers(settings)],
            broker_credentials=_credentials(settings),
            store="engines://",
            env={},  # or unprefixed variables would override these
            TableManager=PromptTables,
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            stream_wait_empty=False,
            stream_recovery_delay=0,
            broker_session_timeout=SESSION_SECONDS,
            broker_heartbeat_interval=HEARTBEAT_SECONDS,
            broker_rebalance_timeout=2 * SESSION_SECONDS,
            broker_request_timeout=KAFKA_TIMEOUT,
            broker_max_poll_interval=100 * YEAR,  # it never polls; the watchdog ends a hung worker
            consumer_metadata_max_age_ms=int(METADATA_SECONDS * 1000),
        )

    @property
    def forecasts(self) -> Any:
        return self.tables["forecasts"]

    async def watch_group(self) -> None:
        """Let the consumer try again after an error, and raise one that will not pass."""
        errors = 0
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            try:
                if consumer := self._started_consumer():
                    await consumer.check_group()
                errors = 0
            except KAFKA_ERRORS as error:
                errors += 1
                if errors >= MOST_GROUP_ERRORS and not treatment(error).is_waiting:
                    raise
                if errors == 1:
                    log.warning("joining the group again: %s", describe(error))

    async def leave_group(self) -> None:
        """All the stopping that matters, without the seconds that Faust sleeps in its own."""
        if consumer := self._started_consumer():
            await consumer._in_group_thread(consumer._member.stop())

    def _started_consumer(self) -> BatchConsumer | None:
        consumer: Any = self.consumer
        return consumer if consumer._thread._consumer and consumer._member._coordinator else None

    def _create_directories(self) -> None:
        """Nothing is kept on disk."""


def _credentials(settings: Settings) -> Any:
    tls = tls_context(settings)
    if settings.kafka_sasl_mechanism:
        return faust.SASLCredentials(
            username=settings.kafka_username,
            password=settings.kafka_password,
            mechanism=settings.kafka_sasl_mechanism,
            ssl_context=tls,
        )
    return faust.SSLCredentials(tls) if tls else None
