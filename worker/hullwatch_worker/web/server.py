"""Put the site together, and run it beside its feeds."""

import asyncio
import contextlib
import functools
import logging
import os
import signal
from collections.abc import AsyncIterator
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.tasks import dismiss
from hullwatch_worker.common.terminal import say
from hullwatch_worker.kafka.lookups import kafka_failures
from hullwatch_worker.web.api import ENDPOINTS, JSON, NOT_READY, Api
from hullwatch_worker.web.feeds import Feeds
from hullwatch_worker.web.guard import add_headers, guard, public
from hullwatch_worker.web.openapi import openapi
from hullwatch_worker.web.publisher import Publisher
from hullwatch_worker.web.submitting import MOST_BODY_BYTES, PATH, submitter
from hullwatch_worker.web.view import View

STATIC = Path(__file__).with_name("static")
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
}
LONGEST_LINE = 32 << 10  # of a request: the longest search and tag, at 12 bytes a character
LISTENING = "the page is at"


async def serve(settings: Settings) -> None:
    """Until SIGTERM or SIGINT."""
    feeds, stop = Feeds(View(settings)), asyncio.Event()
    publisher = Publisher(settings) if settings.serve_write_token else None
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with listening(feeds, publisher) as url:
        say(f"{LISTENING} {url}")
        jobs = [stop.wait(), feeds.run(), *([publisher.run()] if publisher else [])]
        tasks = [asyncio.create_task(job) for job in jobs]
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        await dismiss(*tasks)
        failure = None if stop.is_set() else ended.pop().exception()
    while isinstance(failure, ExceptionGroup):
        failure = failure.exceptions[0]
    if failure:
        with kafka_failures(settings):
            raise failure


@contextlib.asynccontextmanager
async def listening(feeds: Feeds, publisher: Publisher | None = None) -> AsyncIterator[str]:
    """Yield the page's address."""
    quiet = logging.getLogger("hullwatch.http")
    quiet.addFilter(_is_our_fault)
    runner = web.AppRunner(
        _site(feeds, publisher),
        max_line_size=LONGEST_LINE,
        access_log=None,
        logger=quiet,
        shutdown_timeout=0.1,
        handler_cancellation=True,
    )
    await runner.setup()
    host, port = feeds.settings.serve_address
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise HullwatchError(
                f"cannot listen at {feeds.settings.serve_listen}: {cause}; choose another --listen"
            ) from None
        yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()


def _is_our_fault(entry: logging.LogRecord) -> bool:
    """aiohttp would log a malformed request's lines, and one of them may hold the token."""
    return not (entry.exc_info and isinstance(entry.exc_info[1], HttpProcessingError))


def _site(feeds: Feeds, publisher: Publisher | None) -> web.Application:
    async def readiness(_: web.Request) -> web.Response:
        cause = NOT_READY.get(feeds.state) or (publisher and NOT_READY.get(publisher.state))
        return web.Response(text=f"{cause or 'ok'}\n", status=503 if cause else 200)

    site = web.Application(middlewares=[guard(feeds.settings)], client_max_size=MOST_BODY_BYTES)
    api = Api(feeds)
    site.on_response_prepare.append(add_headers)
    for endpoint in ENDPOINTS:
        path = endpoint.path.replace("}", r":[\s\S]*}")
        answer = functools.partial(api.answer, endpoint)
        site.router.add_get(path, answer, allow_head=not isinstance(endpoint.reply, str))
    site.router.add_post(PATH, public(submitter(feeds.settings, publisher)))
    site.router.add_get("/api/openapi.json", _fixed(msgspec.json.encode(openapi()), JSON))
    site.router.add_get("/healthz", _fixed(b"ok\n", "text/plain"))
    site.router.add_get("/readyz", public(readiness))
    for file in STATIC.rglob("*"):
        if file.suffix in MEDIA_TYPES:
            name = file.relative_to(STATIC).as_posix()
            path = "/" if name == "index.html" else f"/static/{name}"
            site.router.add_get(path, _fixed(file.read_bytes(), MEDIA_TYPES[file.suffix]))
    return site


def _fixed(body: bytes, media_type: str) -> Handler:
    async def send(_: web.Request) -> web.Response:
        return web.Response(body=body, content_type=media_type, charset="utf-8")

    return public(send)
