"""The client itself. The blocking one runs this on a thread."""

import asyncio
import contextlib
import json
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import Any, Literal, Self, TypeVar

import msgspec

from hullwatch.records import Aggregate, Alert, AlertKind, Day, Ranking, Receipt
from hullwatch.standings import Profile
from hullwatch_worker.client.connection import Connection, Query
from hullwatch_worker.client.errors import (
    NotFoundError,
    PendingError,
    RefusedError,
    UnavailableError,
)
from hullwatch_worker.client.updates import Update, Updates
from hullwatch_worker.web import shapes

T = TypeVar("T")
P = TypeVar("P")
Event = Mapping[str, Any]

EVENTS_A_REQUEST, BYTES_A_REQUEST = 5000, 2 << 20
PAGE = 200
LONGEST_WAIT = 5.0  # for receipts, in one request
POLL_SECONDS = 0.02


class AsyncClient:
    """Talks to `hullwatch serve` at `url`. Use it in `async with`, or `close` it.

    `token` is the server's `serve_token`, if it has one, and `write_token` its `serve_write_token`.
    A request that fails is tried again for `timeout` seconds, and no event is stored twice by that.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8066",
        *,
        token: str | None = None,
        write_token: str | None = None,
        timeout: float = 30,
    ) -> None:
        self._connection = Connection(url, timeout)
        self._token, self._write_token = token, write_token

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def is_open(self) -> bool:
        """Whether it has been used since it was last closed."""
        return self._connection.session is not None

    async def close(self) -> None:
        await self._connection.close()

    async def submit(self, event: Event) -> Receipt:
        """Store an event, and return its receipt once it is applied. RefusedError if refused."""
        (receipt,) = await self.submit_many([event])
        if receipt.result == "refused":
            raise RefusedError(receipt)
        return receipt

    async def submit_many(self, events: Iterable[Event]) -> list[Receipt]:
        """Store any number of events in order, and return their receipts, refusals included.

        An event with no `event_id` is given one. Times may be datetimes, and numbers NumPy's.
        """
        named = [event if _has_id(event) else {**event, "event_id": _new_id()} for event in events]
        bodies, receipts = list(_bodies(named)), list[Receipt]()
        for at, body in enumerate(bodies):
            if (some := await self._receipts(body)) is None:
                for later in bodies[at + 1 :]:
                    await self._post(later, wait=0)
                raise PendingError([f"{event['event_id']}" for event in named])
            receipts += some
        return receipts

    async def aggregate(self, question_id: str, *, version: int | None = None) -> Aggregate:
        """A question's latest aggregate. With a receipt's `version`, one that has its event in."""
        deadline = time.monotonic() + self._connection.timeout
        while True:
            overdue = time.monotonic() > deadline
            try:
                found = await self._get("questions/", Aggregate, {"id": question_id})
            except NotFoundError:
                if version is None or overdue:
                    raise
            else:
                if found.version >= (version or 0):
                    return found
                if overdue:
                    raise UnavailableError(f"the server has version {found.version}, not {version}")
            await asyncio.sleep(POLL_SECONDS)

    async def aggregates(
        self,
        *,
        status: shapes.Listing | None = None,
        tag: str | None = None,
        search: str | None = None,
    ) -> list[Aggregate]:
        """The latest aggregate of each question that matches, the first to close first."""
        query = {"status": status, "tag": tag, "search": search, "sort": "closes"}
        return await self._pages("questions", shapes.QuestionPage, query, lambda p: p.questions)

    async def history(self, question_id: str) -> list[Day]:
        """A question's numbers at the end of each past day, oldest first."""
        days, before = list[Day](), None
        while True:
            part = await self._get(
                "history/", shapes.History, {"id": question_id, "before": before}
            )
            days = part.days + days
            if not part.earlier:
                return days
            before = part.earlier.isoformat()

    async def alerts(
        self,
        *,
        state: Literal["open", "closed"] | None = None,
        kind: AlertKind | None = None,
        question_id: str | None = None,
        tag: str | None = None,
        limit: int | None = None,
    ) -> list[Alert]:
        """The latest record of each alert that matches, the most recently opened first."""
        query = {"state": state, "kind": kind, "question_id": question_id, "tag": tag}
        episodes = await self._pages("alerts", shapes.AlertPage, query, lambda p: p.alerts, limit)
        return [episode.closed or episode.opened for episode in episodes]

    async def leaderboard(
        self, *, tag: str | None = None, limit: int | None = None
    ) -> list[Ranking]:
        """Forecasters, the best first. The server must have its leaderboard on."""
        return await self._pages(
            "leaderboard", shapes.Leaderboard, {"tag": tag}, lambda p: p.forecasters, limit
        )

    async def forecaster(self, forecaster_id: str, *, tag: str | None = None) -> Profile:
        """A forecaster's rank, scores, form and calibration. NotFoundError until they have one."""
        return await self._get("forecasters/", Profile, {"id": forecaster_id, "tag": tag})

    @contextlib.asynccontextmanager
    async def follow(
        self, only: Literal["aggregates", "alerts"] | None = None, *, tag: str | None = None
    ) -> AsyncIterator[AsyncIterator[Update]]:
        """All that happens from entering the `with` block. A slow reader skips to the latest."""
        updates = Updates(self._connection, self._token, {"only": only, "tag": tag})
        try:
            await updates.start()
            yield updates
        finally:
            await updates.close()

    async def _receipts(self, body: bytes) -> list[Receipt] | None:
        """None if they do not come in time. The server knows a repeat, and only waits again."""
        deadline = time.monotonic() + self._connection.timeout
        longest = min(LONGEST_WAIT, self._connection.timeout / 2)
        while (left := deadline - time.monotonic()) > 0:
            status, answer = await self._post(body, min(left, longest))
            if status == 200:
                return msgspec.json.decode(answer, type=list[Receipt])
        return None

    async def _post(self, body: bytes, wait: float) -> tuple[int, bytes]:
        return await self._connection.ask("events", self._write_token, {"wait": f"{wait:f}"}, body)

    async def _get(self, path: str, shape: type[T], query: Query) -> T:
        _, answer = await self._connection.ask(path, self._token, query)
        return msgspec.json.decode(answer, type=shape)

    async def _pages(
        self,
        path: str,
        shape: type[P],
        query: Query,
        rows_of: Callable[[P], list[T]],
        limit: int | None = None,
    ) -> list[T]:
        rows: list[T] = []
        while (wanted := PAGE if limit is None else min(PAGE, limit - len(rows))) > 0:
            page = await self._get(path, shape, {**query, "offset": len(rows), "limit": wanted})
            rows += (more := rows_of(page))
            if len(more) < wanted:
                break
        return rows


def _has_id(event: Event) -> bool:
    return event.get("event_id") not in (None, "")


def _new_id() -> str:
    return uuid.uuid4().hex


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, uuid.UUID):
        return f"{value}"
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"an event cannot hold a {type(value).__name__}")


# Not msgspec, which writes NaN as null: a resolution with that value would annul its question.
_encode = json.JSONEncoder(allow_nan=False, default=_plain, separators=(",", ":")).encode


def _bodies(events: list[Event]) -> Iterator[bytes]:
    some, size = list[str](), 0
    for at, event in enumerate(events, 1):
        some.append(text := _encode(event))
        size += len(text)
        if len(some) == EVENTS_A_REQUEST or size > BYTES_A_REQUEST or at == len(events):
            yield f"[{','.join(some)}]".encode()
            some, size = [], 0
