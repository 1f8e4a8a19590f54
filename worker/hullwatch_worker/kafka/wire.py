"""One connection to a broker, which bears a slow link and knows when its login runs out."""

import asyncio
import math
import socket
import time
from collections.abc import Callable
from typing import Any

from aiokafka.conn import AIOKafkaConnection, CloseReason
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.admin import SaslAuthenticateRequest

from hullwatch_worker.kafka import connections

TICK_SECONDS = 0.5  # between looks at whether a request is moving
UNSENT_BYTES = 128 << 10  # that the kernel may hold; past that, we can watch them leave
SESSION_SHARE = 0.75  # of a login's lifetime that is used


class Connection(AIOKafkaConnection):  # type: ignore[misc]
    """Carries one request at a time."""

    # A broker with connections.max.reauth.ms hangs up on the first request after that time.
    expires = math.inf

    async def open(self) -> None:
        try:
            async with asyncio.timeout(connections.KAFKA_TIMEOUT):
                await self.connect()
            if not self.connected():
                raise KafkaConnectionError(f"{self.host}:{self.port} hung up")
            link = self._writer.get_extra_info("socket")
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, UNSENT_BYTES)
        except BaseException:
            self.close()
            raise
        self._request_timeout = None  # aiokafka's is for the whole request, however large

    @property
    def is_usable(self) -> bool:
        return bool(self.connected()) and time.monotonic() < self.expires

    async def ask(self, request: Any, on_progress: Callable[[], None], grace: float) -> Any:
        """Time out only when no byte has moved for a while, and `grace` seconds more."""
        loop, reply = asyncio.get_running_loop(), self.send(request)
        seen, moved_at = self._buffered(), time.monotonic()
        timer: asyncio.TimerHandle

        def watch() -> None:
            nonlocal seen, moved_at, timer
            if not self.connected():
                return
            if (buffered := self._buffered()) != seen:
                seen, moved_at = buffered, time.monotonic()
                on_progress()
            if time.monotonic() - moved_at > connections.KAFKA_TIMEOUT + grace:
                deadline.reschedule(loop.time())
            else:
                timer = loop.call_later(TICK_SECONDS, watch)  # noqa: F821 (cancelled before `del`)

        timer = loop.call_later(TICK_SECONDS, watch)
        try:
            async with asyncio.timeout(None) as deadline:
                return await reply
        finally:
            timer.cancel()
            del watch  # it refers to itself, and that cycle would keep the task and its reply alive

    def send(self, request: Any, expect_response: bool = True) -> Any:
        reply = super().send(request, expect_response)
        return self._note_lifetime(reply) if isinstance(request, SaslAuthenticateRequest) else reply

    def close(self, reason: CloseReason | None = None, exc: BaseException | None = None) -> Any:
        if self._writer:
            self._writer.transport.abort()  # or what is unsent would go on taking up the link
        return super().close(reason, exc)

    def _buffered(self) -> tuple[int, int]:
        return self._writer.transport.get_write_buffer_size(), len(self._reader._buffer)

    async def _note_lifetime(self, answer: Any) -> Any:
        asked, reply = time.monotonic(), await answer
        if milliseconds := getattr(reply, "session_lifetime_ms", 0):
            self.expires = asked + SESSION_SHARE * milliseconds / 1000
        return reply
