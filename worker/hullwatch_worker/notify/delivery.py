"""What every message to one receiver shares: its turn, and what is made of the answer."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator

from hullwatch_worker.notify.messages import Message
from hullwatch_worker.notify.metrics import MessageResult, ReceiverMetrics
from hullwatch_worker.notify.policy import Retries
from hullwatch_worker.notify.receivers import Receiver
from hullwatch_worker.notify.sender import Answer, Sender

log = logging.getLogger("hullwatch")


class GoneError(Exception):
    """The receiver asked to be sent nothing more."""


class Delivery:
    def __init__(self, receiver: Receiver, sender: Sender, metrics: ReceiverMetrics) -> None:
        self.receiver, self._sender, self._metrics = receiver, sender, metrics
        self._queue = asyncio.Lock()  # first come, first served, so that no partition starves
        self._request = asyncio.Lock()
        self.unavailable_since = 0.0

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Wait until a request may be made. Hold it until the result is in the journal."""
        async with self._queue:
            while wait := self._sender.wait:
                await asyncio.sleep(wait)
            async with self._request:
                yield

    @contextlib.asynccontextmanager
    async def paused(self, patience: float) -> AsyncIterator[None]:
        """Give the request that is under way time to finish, and start no other meanwhile."""
        async with contextlib.AsyncExitStack() as held:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    await held.enter_async_context(self._request)
            yield

    async def post(self, message: Message) -> Answer | None:
        """None if the answer is about the receiver and not the message: take another turn."""
        answer = await self._sender.post(message)
        self._metrics.requests[answer.result].inc()
        if answer.result not in ("unavailable", "gone"):
            self.unavailable_since = 0
            return answer
        self.unavailable_since = self.unavailable_since or time.time()
        if answer.result == "gone":
            raise GoneError
        self.log(logging.WARNING, f"{answer.cause}; trying again in {self._sender.wait:.0f} s")
        return None

    def conclude(self, answer: Answer, retries: Retries, what: str) -> MessageResult | None:
        """Settle the message and say how it ended, or set it aside."""
        now = time.time()
        if answer.result == "delivered":
            self.log(logging.INFO, f"delivered {what}")
            retries.settle()
            return "delivered"
        if answer.result == "refused" and retries.hopeless(now):
            self.log(logging.ERROR, f"gave up on {what}: {answer.cause} for three days")
            retries.settle()
            return "dropped"
        self.log(logging.WARNING, f"{answer.cause} for {what}; it is set aside for later")
        retries.set_aside(now)
        return None

    def count(self, result: MessageResult, messages: int = 1) -> None:
        self._metrics.messages[result].inc(messages)

    def drop(self, what: str, why: str, messages: int = 1) -> None:
        self.log(logging.ERROR, f"cannot deliver {what}: {why}")
        self.count("dropped", messages)

    def log(self, level: int, text: str) -> None:
        log.log(level, "%s: %s", self.receiver.name, text)


def place(partition: int, offset: int) -> str:
    return f"partition {partition}, offset {offset}"
