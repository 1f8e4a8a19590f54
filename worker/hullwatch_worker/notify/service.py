"""The `notify` process from start to exit."""

import asyncio
import contextlib
import logging
import signal

from aiokafka import AIOKafkaProducer
from prometheus_client import CollectorRegistry

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.probes import Check, serving_probes
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.terminal import say
from hullwatch_worker.kafka import topics
from hullwatch_worker.kafka.connections import kafka_options, outlasting
from hullwatch_worker.kafka.lookups import ensure_compacted, kafka_failures
from hullwatch_worker.notify.journal import journal_topic
from hullwatch_worker.notify.member import Member
from hullwatch_worker.notify.messages import trial
from hullwatch_worker.notify.metrics import NotifyMetrics
from hullwatch_worker.notify.receivers import Receiver
from hullwatch_worker.notify.sender import Sender

log = logging.getLogger("hullwatch")


async def try_out(settings: Settings, receivers: list[Receiver]) -> None:
    """Send each receiver one made-up alert. It needs no Kafka."""

    async def takes_it(receiver: Receiver) -> bool:
        async with Sender(receiver) as sender:
            answer = await sender.post(trial(receiver, settings.namespace))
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
    metrics = NotifyMetrics()
    members = [Member(settings, receiver, metrics) for receiver in receivers]
    async with _probes(settings, metrics, members):
        from_start = await _wait_for_topics(settings)
        producer = await outlasting(lambda: _start_producer(settings))
        async with producer, asyncio.TaskGroup() as tasks:
            for member in members:
                tasks.create_task(member.run(producer, from_start))
    raise HullwatchError("every receiver is gone")


def _probes(
    settings: Settings, metrics: NotifyMetrics, members: list[Member]
) -> contextlib.AbstractAsyncContextManager[None]:
    def kafka_answers() -> bool:
        return all(member.kafka_answers for member in members if not member.gone)

    def measure() -> CollectorRegistry:
        metrics.kafka_up.set(kafka_answers())
        for member in members:
            member.measure()
        return metrics.registry

    def unready() -> str | None:
        if not kafka_answers():
            return "waiting for Kafka, or for a worker to make the alerts topic"
        return None if all(member.joined for member in members) else "joining the groups"

    # Healthy whenever it answers, since a restart brings back neither Kafka nor a receiver.
    checks: dict[str, Check] = {"/healthz": lambda: None, "/readyz": unready}
    address = settings.notify_address
    return serving_probes(address, measure, checks) if address else contextlib.nullcontext()


async def _wait_for_topics(settings: Settings) -> bool:
    """Return whether the alerts topic is newer than this process, and so holds only news."""
    alerts, missing = topics.Topics.of(settings.namespace).alerts, asyncio.Event()

    async def attempt() -> None:
        await topics.wait_for_topics(settings, [alerts], missing.set)
        await ensure_compacted(settings, journal_topic(settings.namespace))

    await outlasting(attempt)
    return missing.is_set()


async def _start_producer(settings: Settings) -> AIOKafkaProducer:
    producer = AIOKafkaProducer(**kafka_options(settings), acks="all")
    async with contextlib.AsyncExitStack() as unless_started:
        unless_started.push_async_callback(producer.stop)
        with kafka_failures(settings):
            await producer.start()
        unless_started.pop_all()
    return producer
