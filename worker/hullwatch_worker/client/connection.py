"""HTTP requests that are tried again until a deadline. Every one is safe to repeat."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

import aiohttp
import msgspec
from yarl import URL

from hullwatch_worker.client.errors import NotFoundError, RejectedError, UnavailableError
from hullwatch_worker.web.shapes import Problem

T = TypeVar("T")
Query = Mapping[str, str | float | None]  # None is left out

ANSWERS = 200, 202, 422
PASSING = 429, 500, 502, 503, 504  # from the server, or from a proxy in front of it
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 1.0
SILENCE_SECONDS = 20  # above the server's wait for Kafka and receipts, and its streams' heartbeat


class Connection:
    def __init__(self, url: str, timeout: float) -> None:
        self._url, self.timeout = URL(url), timeout
        if self._url.scheme not in ("http", "https") or not self._url.host or self._url.user:
            raise ValueError("url must be the http:// or https:// address of `hullwatch serve`")
        self.session: aiohttp.ClientSession | None = None  # it can be made only on a running loop

    async def close(self) -> None:
        session, self.session = self.session, None
        if session:
            await session.close()

    async def ask(
        self, path: str, token: str | None, query: Query, body: bytes | None = None
    ) -> tuple[int, bytes]:
        """The status and the body of the answer."""

        async def attempt() -> tuple[int, bytes]:
            async with await self.open(path, token, query, body) as response:
                return response.status, await response.read()

        return await self.retrying(attempt)

    async def open(
        self,
        path: str,
        token: str | None,
        query: Query,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> aiohttp.ClientResponse:
        """One attempt."""
        self.session = self.session or aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(sock_connect=SILENCE_SECONDS, sock_read=SILENCE_SECONDS)
        )
        given = {"Authorization": f"Bearer {token}"} if token else {}
        if body is not None:
            given["Content-Type"] = "application/json"
        response = await self.session.request(
            "GET" if body is None else "POST",
            self._url / "api" / path,
            params={name: value for name, value in query.items() if value is not None},
            data=body,
            headers=given | dict(headers or {}),
            allow_redirects=False,
        )
        if response.status in ANSWERS:
            return response
        async with response:
            cause = _cause(await response.read()) or response.reason or "no reason given"
        if response.status in PASSING:
            raise ConnectionError(f"{cause} (HTTP {response.status})")
        raise (NotFoundError if response.status == 404 else RejectedError)(response.status, cause)

    async def retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        deadline, pause, cause = time.monotonic() + self.timeout, FIRST_PAUSE, "it did not answer"
        while (left := deadline - time.monotonic()) > 0:
            try:
                async with asyncio.timeout(left):
                    return await attempt()
            except (aiohttp.ClientError, OSError) as error:
                cause = str(error) or cause
                if isinstance(error, aiohttp.ClientSSLError):  # which waiting does not mend
                    raise UnavailableError(cause) from None
            await asyncio.sleep(min(pause, deadline - time.monotonic()))
            pause = min(2 * pause, LONGEST_PAUSE)
        raise UnavailableError(f"gave up on {self._url} after {self.timeout:g} s: {cause}")


def _cause(body: bytes) -> str | None:
    try:
        return msgspec.json.decode(body, type=Problem).error
    except (msgspec.DecodeError, UnicodeDecodeError):  # a proxy's page
        return None
