"""The worker's only web pages: /metrics, /healthz and /readyz."""

import contextlib
from collections.abc import AsyncIterator

from aiohttp import web
from prometheus_client.exposition import choose_encoder

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.service.owners import Owners

STUCK_SECONDS = 60


@contextlib.asynccontextmanager
async def serving_probes(owners: Owners) -> AsyncIterator[None]:
    """They run on the worker's own loop, so one that is blocked fails them all."""

    async def metrics(request: web.Request) -> web.Response:
        owners.measure()
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        body = encode(owners.metrics.registry)
        return web.Response(body=body, headers={"Content-Type": content_type})

    async def health(_: web.Request) -> web.Response:
        stalled = owners.stalled_seconds()
        return _verdict(stalled <= STUCK_SECONDS, f"no progress for {stalled:.0f} s")

    async def readiness(_: web.Request) -> web.Response:
        return _verdict(owners.ready(), "joining the group, or recovering")

    site = web.Application()
    site.add_routes(
        [web.get("/metrics", metrics), web.get("/healthz", health), web.get("/readyz", readiness)]
    )
    runner = web.AppRunner(site, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *owners.settings.http_address).start()
        except OSError as error:
            address = owners.settings.http
            raise HullwatchError(f"cannot serve metrics at {address}: {error.strerror}") from None
        yield
    finally:
        await runner.cleanup()


def _verdict(well: bool, complaint: str) -> web.Response:
    return web.Response(text="ok\n" if well else f"{complaint}\n", status=200 if well else 503)
