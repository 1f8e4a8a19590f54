"""Read the server's stream, and resume it where it broke off."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable

import aiohttp
import msgspec

from hullwatch.records import Aggregate, Alert
from hullwatch_worker.client.connection import FIRST_PAUSE, Connection, Query
from hullwatch_worker.web.shapes import Erased


class Removed(msgspec.Struct):
    """A question has been erased, or retired."""

    question_id: str
    retired: bool


class Missed(msgspec.Struct):
    """Some updates were lost, as when the server restarts. Read afresh what you keep."""


Update = Aggregate | Alert | Removed | Missed

_read_erased = msgspec.json.Decoder(Erased).decode
_READERS: dict[bytes, Callable[[bytes], Update]] = {
    b"aggregate": msgspec.json.Decoder(Aggregate).decode,
    b"alert": msgspec.json.Decoder(Alert).decode,
    b"erased": lambda data: Removed(_read_erased(data).question_id, retired=False),
    b"retired": lambda data: Removed(_read_erased(data).question_id, retired=True),
    b"reset": lambda _: Missed(),
}


class Updates:
    def __init__(self, connection: Connection, token: str | None, query: Query) -> None:
        self._connection, self._token, self._query = connection, token, query
        self._last_id = b""
        self._events = self._read()
        self._first: tuple[bytes, bytes] | None = None

    def __aiter__(self) -> "Updates":
        return self

    async def __anext__(self) -> Update:
        while True:
            (name, data), self._first = self._first or await anext(self._events), None
            if name in _READERS:
                return _READERS[name](data)

    async def start(self) -> None:
        """Until the first event, if only a status, has given us a place to resume from."""
        self._first = await anext(self._events)

    async def close(self) -> None:
        await self._events.aclose()

    async def _read(self) -> AsyncGenerator[tuple[bytes, bytes], None]:
        """Each event's name and data."""
        while True:
            with contextlib.suppress(aiohttp.ClientError, OSError):
                async with await self._connection.retrying(self._open) as response:
                    rest = b""
                    async for chunk in response.content.iter_any():
                        *frames, rest = (rest + chunk).split(b"\n\n")
                        for frame in frames:
                            fields = dict(line.partition(b": ")[::2] for line in frame.split(b"\n"))
                            self._last_id = fields.get(b"id", self._last_id)
                            yield fields.get(b"event", b""), fields.get(b"data", b"")
            await asyncio.sleep(FIRST_PAUSE)

    async def _open(self) -> aiohttp.ClientResponse:
        headers = {"Last-Event-ID": self._last_id.decode()} if self._last_id else None
        return await self._connection.open("stream", self._token, self._query, headers=headers)
