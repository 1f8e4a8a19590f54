"""Serve /metrics, and pages that say whether a process is well."""

import contextlib
from collections.abc import AsyncIterator, Callable, Mapping

from aiohttp import web
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from hullwatch_worker.common.errors import HullwatchError

Check = Callable[[], str | None]  # what is wrong, if anything


@contextlib.asynccontextmanager
async def serving_probes(
    address: tuple[str, int], measure: Callable[[], CollectorRegistry], checks: Mapping[str, Check]
) -> AsyncIterator[None]:
    """`checks` are by path. They run on the caller's loop, so one that is blocked fails all."""

    async def metrics(request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return web.Response(body=encode(measure()), headers={"Content-Type": content_type})

    async def verdict(request: web.Request) -> web.Response:
        complaint = checks[request.path]()
        return web.Response(text=f"{complaint or 'ok'}\n", status=503 if complaint else 200)

    site = web.Application()
    site.add_routes([web.get("/metrics", metrics), *(web.get(path, verdict) for path in checks)])
    runner = web.AppRunner(site, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *address).start()
        except OSError as error:
            where = "{}:{}".format(*address)
            raise HullwatchError(f"cannot serve metrics at {where}: {error.strerror}") from None
        yield
    finally:
        await runner.cleanup()
