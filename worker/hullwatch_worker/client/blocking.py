"""The client for code that is not async."""

import asyncio
import contextlib
import functools
import itertools
import os
import threading
import weakref
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Concatenate, Literal, ParamSpec, Self, TypeVar

from hullwatch.records import Receipt
from hullwatch_worker.client.asynchronous import AsyncClient, Event
from hullwatch_worker.client.updates import Update

T = TypeVar("T")
P = ParamSpec("P")

THREAD = "hullwatch-client"


@functools.cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    """One for all of a process's clients. A forked process lacks its parent's thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=THREAD, daemon=True).start()
    return loop


_starting = threading.Lock()


def _run(work: Awaitable[T]) -> T:
    async def finish() -> T:
        return await work

    with _starting:
        loop = _loop_of(os.getpid())
    future = asyncio.run_coroutine_threadsafe(finish(), loop)
    try:
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C


def _close_forgotten(clients: dict[int, AsyncClient]) -> None:
    """A program may keep its client to the end, and aiohttp would complain of that."""
    if (client := clients.get(os.getpid())) and client.is_open:
        closing = asyncio.run_coroutine_threadsafe(client.close(), _loop_of(os.getpid()))
        if threading.current_thread().name != THREAD:  # where a collection may happen too
            closing.result()


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Awaitable[T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(method)
    def call(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return _run(method(self._client, *args, **kwargs))

    return call


class Client:
    """`AsyncClient`, with methods that block. Threads and forked processes may share one."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:8066",
        *,
        token: str | None = None,
        write_token: str | None = None,
        timeout: float = 30,
    ) -> None:
        self._make = functools.partial(
            AsyncClient, url, token=token, write_token=write_token, timeout=timeout
        )
        self._clients = {os.getpid(): self._make()}
        weakref.finalize(self, _close_forgotten, self._clients)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    close = _blocking(AsyncClient.close)
    submit = _blocking(AsyncClient.submit)
    aggregate = _blocking(AsyncClient.aggregate)
    aggregates = _blocking(AsyncClient.aggregates)
    history = _blocking(AsyncClient.history)
    alerts = _blocking(AsyncClient.alerts)
    leaderboard = _blocking(AsyncClient.leaderboard)
    forecaster = _blocking(AsyncClient.forecaster)

    def submit_many(self, events: Iterable[Event]) -> list[Receipt]:
        """As `AsyncClient.submit_many`."""
        # A lazy iterable, such as a database query, has to be read on the caller's own thread.
        return _run(self._client.submit_many(list(events)))

    @contextlib.contextmanager
    def follow(
        self, only: Literal["aggregates", "alerts"] | None = None, *, tag: str | None = None
    ) -> Iterator[Iterator[Update]]:
        """As `AsyncClient.follow`."""
        following = self._client.follow(only, tag=tag)
        updates = _run(following.__aenter__())
        try:
            yield (_run(anext(updates)) for _ in itertools.count())
        finally:
            _run(following.__aexit__(None, None, None))

    @property
    def _client(self) -> AsyncClient:
        process = os.getpid()
        return self._clients.get(process) or self._clients.setdefault(process, self._make())
