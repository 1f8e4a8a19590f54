"""The API's endpoints. Their types and docstrings are what the OpenAPI document says of them."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec
import numpy as np
from aiohttp import web

from hullwatch.learning.board import Board
from hullwatch.records import Aggregate
from hullwatch.standings import Profile
from hullwatch_worker.kafka.lessons import Follower
from hullwatch_worker.tables.export import aggregates_csv
from hullwatch_worker.web import shapes
from hullwatch_worker.web.feeds import Feeds
from hullwatch_worker.web.guard import RequestError, read_query
from hullwatch_worker.web.kinds import kind_records
from hullwatch_worker.web.stream import STALLED_SECONDS, Subscription

JSON, CSV, EVENTS = "application/json", "text/csv", "text/event-stream"
MOST_STREAMS = 256
CSV_STEP_BYTES = 1 << 15  # of aggregates, converted between two turns of the loop
NOT_READY = {
    "waiting": "waiting for Kafka, or for a worker to create this namespace's topics",
    "loading": "still reading the topics; try again shortly",
}


class Api:
    def __init__(self, feeds: Feeds) -> None:
        self._feeds, self._view, self._streams = feeds, feeds.view, 0
        # Counting reads every forecaster, so it is done once for an edition of the board.
        self._health = functools.lru_cache(1)(lambda _: self._learning.board.health_counts())

    async def answer(self, endpoint: "Endpoint", request: web.Request) -> web.StreamResponse:
        query = read_query(request, endpoint.query)
        if endpoint.handler is not Api.status and (cause := NOT_READY.get(self._feeds.state)):
            raise RequestError(503, cause)
        reply = await endpoint.handler(self, request, query)
        if isinstance(reply, web.StreamResponse):
            return reply
        return web.Response(body=msgspec.json.encode(reply), content_type=JSON)

    async def status(self, *_: object) -> shapes.ServerStatus:
        """Whether what is served is up to date."""
        return self._status()

    async def questions(self, _: web.Request, query: shapes.QuestionsQuery) -> shapes.QuestionPage:
        """Search, filter and sort the questions' latest aggregates."""
        return self._view.question_page(query)

    async def tags(self, _: web.Request, query: shapes.PageQuery) -> shapes.TagPage:
        """The questions' tags, the commonest first."""
        return self._view.tag_page(query)

    async def question(self, request: web.Request, query: shapes.IdQuery) -> Any:
        """A question's latest aggregate, as on the topic."""
        return shapes.as_published(self._view.questions.records[self._row(request, query)])

    async def history(self, request: web.Request, query: shapes.HistoryQuery) -> shapes.History:
        """A question's sealed days, and the aggregates that this server has seen of it."""
        return self._view.history(self._row(request, query), query.before)

    async def alerts(self, _: web.Request, query: shapes.AlertsQuery) -> shapes.AlertPage:
        """Alerts, the most recently opened first."""
        records = kind_records(self._learning.board.totals) if query.sort == "worth" else []
        return self._view.alert_page(query, records)

    async def learned(self, *_: object) -> shapes.Learned:
        """How often alerts have been right, what kind of crowd this is, and its members' health."""
        learning = self._learning
        kinds = kind_records(learning.board.totals)
        return shapes.Learned(
            track_record=learning.track_record(),
            regime=learning.regime(),
            kinds=[record for record in kinds if not record.numeric],
            numeric_kinds=[record for record in kinds if record.numeric],
            health=self._health(learning.board.edition),
        )

    async def leaderboard(
        self, _: web.Request, page: shapes.LeaderboardQuery
    ) -> shapes.Leaderboard:
        """Forecasters, the best first. Refused unless it is switched on."""
        standings = self._board_of_names().standings(page.tag)
        return shapes.Leaderboard(len(standings), standings.page(page.offset, page.limit))

    async def forecaster(self, request: web.Request, query: shapes.ForecasterQuery) -> Profile:
        """A forecaster's rank, scores, form and calibration. Refused without the leaderboard."""
        if not (profile := self._board_of_names().forecaster(_id_in(request, query), query.tag)):
            raise RequestError(404, "no such forecaster is on the leaderboard")
        return profile

    async def export(self, request: web.Request, query: shapes.QuestionFilter) -> Any:
        """The matching questions as CSV, one row an outcome or a level."""
        (rows, keys), revision = self._view.select(query), self._view.revision
        disposition = {"Content-Disposition": 'attachment; filename="questions.csv"'}
        async with _streaming(request, CSV, disposition) as response:
            await response.write(aggregates_csv([]))
            order = await asyncio.to_thread(np.argsort, keys, kind="stable")
            for step in _csv_steps(rows[order].tolist(), self._view.questions.records):
                text = aggregates_csv(self._view.aggregates(step, revision), first=False)
                async with asyncio.timeout(STALLED_SECONDS):
                    await response.write(text)
                await asyncio.sleep(0)
        return response

    async def stream(self, request: web.Request, query: shapes.StreamQuery) -> Any:
        """Server-sent events: aggregate, alert, erased, retired, status and reset.

        Send Last-Event-ID to resume. After a reset, some events are lost: fetch afresh.
        """
        if self._streams >= MOST_STREAMS:
            raise RequestError(503, f"{MOST_STREAMS} streams are open already")
        last_id = request.headers.get("Last-Event-ID")
        subscription = Subscription(self._view, query.only, last_id, query.tag)
        self._streams += 1
        try:
            async with _streaming(request, EVENTS, {"X-Accel-Buffering": "no"}) as response:
                await subscription.run(response.write, self._status)
        finally:
            self._streams -= 1
        return response

    @property
    def _learning(self) -> Follower:
        assert self._feeds.learning, "it starts before the view is ready"
        return self._feeds.learning

    def _status(self) -> shapes.ServerStatus:
        return shapes.ServerStatus(
            namespace=self._view.settings.namespace,
            state=self._feeds.state,
            revision=f"{self._view.run}-{self._view.revision}",
            leaderboard=self._view.settings.serve_leaderboard,
            sees_input=self._feeds.sees_input,
        )

    def _board_of_names(self) -> Board:
        if not self._view.settings.serve_leaderboard:
            raise RequestError(403, "the leaderboard names forecasters; --leaderboard serves it")
        return self._learning.board

    def _row(self, request: web.Request, query: shapes.IdQuery) -> int:
        if (row := self._view.questions.find(_id_in(request, query))) is None:
            raise RequestError(404, "there is no such question")
        return row


def _id_in(request: web.Request, query: shapes.IdQuery) -> str:
    """Clients rewrite the ids `.` and `..` in a path, so the query can name one instead."""
    return unquote(request.rel_url.raw_path.split("/", 3)[3]) or query.id


def _csv_steps(rows: list[int], records: list[bytes]) -> Iterator[list[int]]:
    start = size = 0
    for stop, row in enumerate(rows, 1):
        size += len(records[row])
        if size > CSV_STEP_BYTES or stop == len(rows):
            yield rows[start:stop]
            start, size = stop, 0


@contextlib.asynccontextmanager
async def _streaming(
    request: web.Request, media_type: str, headers: dict[str, str]
) -> AsyncIterator[web.StreamResponse]:
    """A reader that has gone or stalled is cut off, so that a part cannot pass for the whole."""
    response = web.StreamResponse(headers=headers)
    response.content_type, response.charset = media_type, "utf-8"
    await response.prepare(request)
    try:
        yield response
    except (ConnectionError, TimeoutError):
        if request.transport:
            request.transport.abort()


class Endpoint(NamedTuple):
    path: str
    handler: Callable[..., Awaitable[Any]]
    query: type[shapes.Query]
    reply: type | str  # a struct, or a media type


ENDPOINTS = [
    Endpoint("/api/status", Api.status, shapes.Query, shapes.ServerStatus),
    Endpoint("/api/questions", Api.questions, shapes.QuestionsQuery, shapes.QuestionPage),
    Endpoint("/api/questions.csv", Api.export, shapes.QuestionFilter, CSV),
    Endpoint("/api/questions/{question_id}", Api.question, shapes.IdQuery, Aggregate),
    Endpoint("/api/history/{question_id}", Api.history, shapes.HistoryQuery, shapes.History),
    Endpoint("/api/tags", Api.tags, shapes.PageQuery, shapes.TagPage),
    Endpoint("/api/alerts", Api.alerts, shapes.AlertsQuery, shapes.AlertPage),
    Endpoint("/api/learned", Api.learned, shapes.Query, shapes.Learned),
    Endpoint("/api/leaderboard", Api.leaderboard, shapes.LeaderboardQuery, shapes.Leaderboard),
    Endpoint("/api/forecasters/{forecaster_id}", Api.forecaster, shapes.ForecasterQuery, Profile),
    Endpoint("/api/stream", Api.stream, shapes.StreamQuery, EVENTS),
]
