"""The worker from start to exit."""

import asyncio
import contextlib
import faulthandler
import itertools
import logging
import os
import resource
import signal
import sys
from typing import Any, NoReturn

import uvloop
from prometheus_client import CollectorRegistry

from hullwatch.engine import NewerFormatError, StateFullError
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.probes import serving_probes
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.summary import small_crowd_warning
from hullwatch_worker.common.terminal import counted, log_as_a_service
from hullwatch_worker.kafka import topics
from hullwatch_worker.kafka.bulk import compile_ahead, spare_the_collector
from hullwatch_worker.kafka.client import Client
from hullwatch_worker.kafka.connections import kafka_failure, outlasting, wait_for_kafka
from hullwatch_worker.kafka.errors import KAFKA_ERRORS
from hullwatch_worker.service.app import create_app
from hullwatch_worker.service.owners import Owners
from hullwatch_worker.service.redis_client import (
    REDIS_ERRORS,
    RedisClient,
    redis_client,
    redis_failure,
)
from hullwatch_worker.service.transport import BatchApp

HUNG_SECONDS = 120  # with the loop blocked; then the process prints its stacks and exits
LEAVING_SECONDS = 1.0
QUIET_CROWD_SECONDS = 60
SAMPLED_CROWDS = 1000
MOST_FILES = 10_240  # where there is no hard limit, as on macOS
log = logging.getLogger("hullwatch")


def main(settings: Settings) -> NoReturn:
    """Serve until SIGTERM or SIGINT. Until there is something to commit, those end it at once."""
    _set_up_logging(settings)
    _allow_more_files()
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


def _allow_more_files() -> None:
    """Each partition has use for three connections. A low soft limit only protects select()."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    wanted = MOST_FILES if hard == resource.RLIM_INFINITY else hard
    with contextlib.suppress(ValueError, OSError):  # the system's own ceiling is lower
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


async def _run(settings: Settings) -> None:
    def measure() -> CollectorRegistry:
        owners.measure()
        owners.metrics.hold(app.forecasts.data.censuses() if app else [])
        return owners.metrics.registry

    app: BatchApp | None = None
    async with redis_client(settings) as redis, Client(settings) as kafka:
        owners = Owners(settings, kafka, redis)
        checks = {"/healthz": owners.why_unhealthy, "/readyz": owners.why_unready}
        async with serving_probes(settings.http_address, measure, checks):
            await outlasting(lambda: _check_redis(settings, redis))
            await owners.prepare_topics()
            compile_ahead()  # before joining the group, whose partitions would wait for it
            async with owners.follower:
                await wait_for_kafka(settings)  # Faust would not
                try:
                    await _serve(app := create_app(owners))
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


async def _serve(app: BatchApp) -> None:
    owners, stop = app.owners, asyncio.Event()
    owners.joining()
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    spare_the_collector()

    async def run_app() -> None:
        await app.start()
        await app.wait_until_stopped()
        raise app.crash_reason or HullwatchError("Faust stopped by itself")

    jobs = (
        run_app(),
        stop.wait(),
        app.watch_group(),
        owners.watch_aggregates(),
        topics.watch_topics(owners.settings, owners.metrics.topic_warnings.set),
        _feed_watchdog(),
        _remark_on_small_crowds(app.forecasts, owners.settings),
    )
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


async def _remark_on_small_crowds(forecasts: Any, settings: Settings) -> None:
    largest = 0
    while not largest:
        await asyncio.sleep(QUIET_CROWD_SECONDS)
        largest = max((census.largest_crowd for census in forecasts.data.censuses()), default=0)
    if warning := small_crowd_warning(largest, settings):
        # Few forecasters, or many who are spread thin, point to different mistakes in the ids.
        crowds = list(itertools.islice(forecasts.values(), SAMPLED_CROWDS))
        people = counted(len(set().union(*crowds)), "forecaster")
        sample = f"a sample of {counted(len(crowds), 'question')} has {people} in all"
        log.warning("on this worker so far, %s; %s", warning, sample)
    await asyncio.Event().wait()  # a job that ends stops the worker
