"""One connection to a broker, which bears a slow link and knows when its login runs out."""

import asyncio
import math
import socket
import struct
import time
from collections.abc import Callable
from io import BytesIO
from typing import Any

from aiokafka.conn import AIOKafkaConnection, CloseReason
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.admin import SaslAuthenticateRequest
from aiokafka.protocol.types import String, TaggedFields

from hullwatch_worker.kafka import codec, connections

TICK_SECONDS = 0.5  # between looks at whether a request is moving
UNSENT_BYTES = 128 << 10  # that the kernel may hold; past that, we can watch them leave
SESSION_SHARE = 0.75  # of a login's lifetime that is used
_NUMBER, _HEADER, _NO_TAGS = struct.Struct(">i"), struct.Struct(">hhi"), b"\0"


class Connection(AIOKafkaConnection):  # type: ignore[misc]
    """Carries one request at a time. aiokafka connects, logs in, and closes."""

    # A broker with connections.max.reauth.ms hangs up on the first request after that time.
    expires = math.inf
    _watch: asyncio.TimerHandle | None = None
    _on_progress: Callable[[], None] | None = None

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
        self._name = String().encode(self._client_id)
        self._received, self._received_bytes = list[bytes](), 0
        self._reader.feed_data = self._receive  # aiokafka's task is left to notice a hang-up

    @property
    def is_usable(self) -> bool:
        return bool(self.connected()) and time.monotonic() < self.expires

    async def ask(self, request: Any, on_progress: Callable[[], None], grace: float) -> Any:
        """Time out only when no byte has moved for a while, and `grace` seconds more."""
        if not self._writer:
            raise KafkaConnectionError(f"{self.host}:{self.port} hung up")
        message, number = request.prepare(self._versions), self._next_correlation_id()
        header = _HEADER.pack(message.API_KEY, message.API_VERSION, number)
        pieces: list[codec.Piece] = [header, self._name, _NO_TAGS * message.FLEXIBLE_VERSION]
        codec.writer(message.SCHEMA)([*vars(message).values()], pieces)
        self._writer.transport.write(b"".join([_NUMBER.pack(sum(map(len, pieces))), *pieces]))
        self._last_action, self._seen = time.monotonic(), self._buffered()
        self._on_progress, self._grace = on_progress, grace
        self._watch = self._watch or self._loop.call_later(TICK_SECONDS, self._look)
        self._requests.append((number, None, answer := self._loop.create_future()))
        data = BytesIO(await answer)
        try:
            if data.read(2 * _NUMBER.size)[_NUMBER.size :] != _NUMBER.pack(number):
                raise ValueError("it is the reply to another request")
            if message.FLEXIBLE_VERSION:
                TaggedFields.decode(data)
            return message.RESPONSE_TYPE(*codec.reader(message.RESPONSE_TYPE.SCHEMA)(data))
        except (ValueError, struct.error) as error:
            self.close(CloseReason.OUT_OF_SYNC)
            raise KafkaConnectionError(f"{self.host}:{self.port} sent a bad reply") from error

    def send(self, request: Any, expect_response: bool = True) -> Any:
        reply = super().send(request, expect_response)
        return self._note_lifetime(reply) if isinstance(request, SaslAuthenticateRequest) else reply

    def close(self, reason: CloseReason | None = None, exc: BaseException | None = None) -> Any:
        if self._writer:
            self._writer.transport.abort()  # or what is unsent would go on taking up the link
        return super().close(reason, exc)

    def _buffered(self) -> tuple[int, int]:
        return self._writer.transport.get_write_buffer_size(), self._received_bytes

    def _receive(self, data: bytes) -> None:
        if self._received_bytes < _NUMBER.size:  # so that the first piece has the reply's size
            data, self._received, self._received_bytes = b"".join([*self._received, data]), [], 0
        self._received.append(data)
        self._received_bytes += len(data)
        if not self._requests:
            self.close(CloseReason.OUT_OF_SYNC)
        elif self._received_bytes >= _NUMBER.size + int.from_bytes(self._received[0][:4]):
            reply, self._received, self._received_bytes = b"".join(self._received), [], 0
            if not (answer := self._requests.pop()[-1]).done():
                answer.set_result(reply)
            self._last_action, self._on_progress = time.monotonic(), None

    def _look(self) -> None:
        """One timer serves all the requests of a busy connection."""
        self._watch = None
        if not (self._requests and self._on_progress):
            return
        if (buffered := self._buffered()) != self._seen:
            self._seen, self._last_action = buffered, time.monotonic()
            self._on_progress()
        if time.monotonic() - self._last_action <= connections.KAFKA_TIMEOUT + self._grace:
            self._watch = self._loop.call_later(TICK_SECONDS, self._look)
        elif not (answer := self._requests[0][-1]).done():
            answer.set_exception(TimeoutError())

    async def _note_lifetime(self, answer: Any) -> Any:
        asked, reply = time.monotonic(), await answer
        if milliseconds := getattr(reply, "session_lifetime_ms", 0):
            self.expires = asked + SESSION_SHARE * milliseconds / 1000
        return reply
