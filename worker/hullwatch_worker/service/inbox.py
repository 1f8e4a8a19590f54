"""The queue by which the owners' batches reach the agent."""

import asyncio
import time
from collections.abc import AsyncIterator

from hullwatch_worker.kafka.reading import Reading
from hullwatch_worker.kafka.records import Records
from hullwatch_worker.service.metrics import Metrics
from hullwatch_worker.service.shard import Shard

RUN_SECONDS = 1.0
FEW_EVENTS = 500  # that the agent may apply in a row, before the loop has its turn


class Delivery:
    """A batch on its way to the agent, which enters it to get the shard to apply it to.

    Entering one whose owner has since ended gives None.
    """

    def __init__(self, shard: Shard, topic: str, reading: Reading, metrics: Metrics) -> None:
        self.topic, self.reading = topic, reading
        self.rest: Reading | None = None  # that the shard has left for later
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._shard: Shard | None = shard
        self._metrics, self._began = metrics, 0.0

    def __enter__(self) -> Shard | None:
        self._began = time.perf_counter()
        return None if self.done.done() else self._shard

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        """An error goes to the owner. Faust would restart the agent and skip the batch."""
        if not self.done.done():
            self._metrics.batch.observe(time.perf_counter() - self._began)
            self.done.set_exception(error) if error else self.done.set_result(None)
        self._shard, self.reading = None, _SPENT
        return isinstance(error, Exception)


_SPENT = Reading(Records(), 0, 0)  # in place of one that would hold on to its fetch


class Inbox:
    """Faust spends four tasks on each message, so one message brings a second's deliveries."""

    def __init__(self) -> None:
        self._queue = asyncio.Queue[Delivery | None]()  # None ends a run
        self.wants_agent, self.has_agent = asyncio.Event(), asyncio.Event()

    async def deliver(self, delivery: Delivery) -> Reading | None:
        """Return what is left of its reading. Cancelling this withdraws the delivery."""
        self._queue.put_nowait(delivery)
        if not self.has_agent.is_set():
            self.wants_agent.set()
        await delivery.done
        return delivery.rest

    async def __aiter__(self) -> AsyncIterator[Delivery]:
        """One run: those that are waiting, and those that come within RUN_SECONDS."""
        self.wants_agent.clear()
        self.has_agent.set()
        timer = asyncio.get_running_loop().call_later(RUN_SECONDS, self._queue.put_nowait, None)
        try:
            events = 0
            while delivery := await self._queue.get():
                events += len(delivery.reading.records)
                yield delivery
                if events > FEW_EVENTS:
                    events = 0
                    await asyncio.sleep(0)
        finally:
            timer.cancel()
            self.has_agent.clear()
            if not self._queue.empty():
                self.wants_agent.set()
