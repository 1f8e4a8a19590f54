"""The worker from start to exit."""

import asyncio
import contextlib
import faulthandler
import logging
import os
import signal
import sys
from typing import Any, NoReturn

import uvloop

from hullwatch.engine import NewerFormatError, StateFullError
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.summary import small_crowd_warning
from hullwatch_worker.common.terminal import log_as_a_service
from hullwatch_worker.kafka import topics
from hullwatch_worker.kafka.bulk import compile_ahead, spare_the_collector
from hullwatch_worker.kafka.connections import KAFKA_ERRORS, kafka_failure
from hullwatch_worker.service.app import create_app
from hullwatch_worker.service.owners import Owners
from hullwatch_worker.service.probes import serving_probes
from hullwatch_worker.service.redis_client import (
    REDIS_ERRORS,
    RedisClient,
    redis_client,
    redis_failure,
)

HUNG_SECONDS = 120  # with the loop blocked; then the process prints its stacks and exits
LEAVING_SECONDS = 1.0
QUIET_CROWD_SECONDS = 60
log = logging.getLogger("hullwatch")


def main(settings: Settings) -> NoReturn:
    """Serve until SIGTERM or SIGINT. Until there is something to commit, those end it at once."""
    _set_up_logging(settings)
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: os._exit(0))
    status = 0
    try:
        uvloop.new_event_loop().run_until_complete(_run(settings))
    except HullwatchError as error:
        print(f"hullwatch: {error}", file=sys.stderr, flush=True)
        status = error.exit_status
    except Exception:
        log.exception("stopped by an unexpected error")
        status = 1
    os._exit(status)  # Faust's threads would keep the process alive


def _set_up_logging(settings: Settings) -> None:
    """Above the debug level the libraries are silent: we report their errors, once and briefly."""
    log_as_a_service(settings.log_level)
    # Faust's classes log under the module that extends them, and asyncio of aiokafka's tasks.
    for name in "aiokafka", "asyncio", "faust", "mode", __package__:
        level = logging.INFO if settings.log_level == "debug" else logging.CRITICAL
        logging.getLogger(name).setLevel(level)  # at DEBUG they print requests, secrets and all


async def _run(settings: Settings) -> None:
    async with redis_client(settings) as client:
        await _check_redis(settings, client)
        owners = Owners(settings, await topics.prepare(settings), client)
        compile_ahead()  # before joining the group, whose partitions would wait for it
        async with owners.follower, serving_probes(owners):
            try:
                await _serve(owners)
            except (NewerFormatError, StateFullError) as error:
                raise HullwatchError(str(error)) from None
            except KAFKA_ERRORS as error:
                raise kafka_failure(settings, error) from None


async def _check_redis(settings: Settings, client: RedisClient) -> None:
    """A new namespace needs Redis, to catch a wrong address. One in service goes on without."""
    try:
        await client.exists(f"{settings.namespace}:forecasts:0")
    except REDIS_ERRORS as error:
        async with topics.administering(settings) as admin:
            existing = await topics.partition_counts(admin)
        if topics.Topics.of(settings.namespace).changelog not in existing:
            raise redis_failure(settings, error) from None
        log.warning("%s; going on without it", redis_failure(settings, error))


async def _serve(owners: Owners) -> None:
    app, stop = create_app(owners), asyncio.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    spare_the_collector()

    async def run_app() -> None:
        await app.start()
        await app.wait_until_stopped()
        raise app.crash_reason or HullwatchError("Faust stopped by itself")

    chores = app.watch_group(), _feed_watchdog(), _remark_on_small_crowds(owners)
    jobs = run_app(), stop.wait(), *chores
    waits: list[asyncio.Future[Any]] = [owners.failure, *map(asyncio.create_task, jobs)]
    try:
        ended, _ = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for job in ended:
            job.result()
    finally:
        log.info("stopping")
        await owners.close()
        with contextlib.suppress(TimeoutError):  # the group would notice within its timeout
            async with asyncio.timeout(LEAVING_SECONDS):
                await app.leave_group()


async def _feed_watchdog() -> None:
    """Heartbeats come from another thread, so a hung loop would hold its partitions for good."""
    while True:
        faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True, file=sys.stderr)
        await asyncio.sleep(HUNG_SECONDS / 10)


async def _remark_on_small_crowds(owners: Owners) -> None:
    largest = 0
    while not largest:
        await asyncio.sleep(QUIET_CROWD_SECONDS)
        largest = max((s.engine.census().largest_crowd for s in owners.shards()), default=0)
    if warning := small_crowd_warning(largest, owners.settings):
        log.warning("on this worker so far, %s", warning)
    await asyncio.Event().wait()  # a job that ends stops the worker
