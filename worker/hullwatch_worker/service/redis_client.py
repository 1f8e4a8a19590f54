"""Reach Redis as the settings say, directly, through Sentinel or as a Cluster, or say why not."""

import contextlib
import logging
import math
import re
import time
from collections.abc import AsyncIterator
from typing import Any

import redis
from redis.asyncio import ConnectionPool, Redis
from redis.asyncio.cluster import ClusterNode, RedisCluster
from redis.asyncio.connection import AbstractConnection, parse_url
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import MasterNotFoundError, Sentinel, SentinelConnectionPool
from redis.backoff import NoBackoff
from redis.exceptions import MovedError, RedisClusterException

from hullwatch_worker.common.errors import HullwatchError, UsageError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.tls import load_tls, tls_cause
from hullwatch_worker.kafka.errors import describe

RedisClient = Redis | RedisCluster

REDIS_TIMEOUT = 5  # seconds for one request
CONNECT_TIMEOUT = 2.5
CONNECTION_LIFETIME = 5.0

# All that a call raises when the server, or the way to it, is at fault.
REDIS_ERRORS = (redis.RedisError, RedisClusterException, OSError, TimeoutError)

# Redis and its client quote the command that failed, whose arguments are passwords or forecasts.
_QUOTED_COMMAND = re.compile(
    r"Command # \d+ \(.*\) of pipeline caused error: |, with args beginning with:.*", re.DOTALL
)


class _RenewingPool(ConnectionPool):
    """Reconnects every few seconds, which asks DNS, the proxy or Sentinel for the primary again.

    A failover leaves open connections on the old primary. Waiting for READONLY would not do: one
    that has not heard of the failover goes on taking writes, which nobody will read.
    """

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._connected_at: dict[AbstractConnection, float] = {}

    async def ensure_connection(self, connection: AbstractConnection) -> None:
        now = time.monotonic()
        if now > self._connected_at.get(connection, -math.inf) + CONNECTION_LIFETIME:
            self._connected_at[connection] = now
            await connection.disconnect(nowait=True)
        await super().ensure_connection(connection)


class _RenewingSentinelPool(_RenewingPool, SentinelConnectionPool):
    pass


@contextlib.asynccontextmanager
async def redis_client(settings: Settings) -> AsyncIterator[RedisClient]:
    """It connects when first used, and repeats no request: the caller knows what is safe to."""
    logging.getLogger("redis").setLevel(logging.CRITICAL)  # we report its errors, once and briefly
    async with contextlib.AsyncExitStack() as opened:
        client: RedisClient
        try:
            if settings.redis_mode == "cluster":
                client = _cluster(settings)
            elif settings.redis_mode == "sentinel":
                client = _primary(settings, await opened.enter_async_context(_sentinels(settings)))
            else:
                client = Redis.from_pool(
                    _RenewingPool.from_url(settings.redis, **_options(settings))
                )
            if isinstance(client, Redis):  # tries the options, and opens nothing
                client.connection_pool.make_connection()  # type: ignore[no-untyped-call]
        except (TypeError, ValueError, redis.RedisError, RedisClusterException):
            complaint = "invalid setting: redis has an option that is not understood"
            raise UsageError(complaint) from None
        opened.push_async_callback(client.aclose)
        yield client


def _options(settings: Settings) -> dict[str, Any]:
    options: dict[str, Any] = {
        "password": settings.redis_password,
        "retry": Retry(NoBackoff(), 0),
        "socket_timeout": REDIS_TIMEOUT,
        "socket_connect_timeout": CONNECT_TIMEOUT,
    }
    if _uses_tls(settings):
        files = settings.redis_ca_file, settings.redis_cert_file, settings.redis_key_file
        load_tls("redis", *files)  # or a bad file would pass for a Redis that is down
        options |= dict(zip(("ssl_ca_certs", "ssl_certfile", "ssl_keyfile"), files, strict=True))
        options |= {"ssl_cert_reqs": "required", "ssl_check_hostname": True}
    return options


def _uses_tls(settings: Settings) -> bool:
    return settings.redis.startswith("rediss:")


def _cluster(settings: Settings) -> RedisCluster:
    return RedisCluster.from_url(
        settings.redis,
        startup_nodes=[ClusterNode(*address) for address in settings.redis_node_addresses],
        dynamic_startup_nodes=False,  # a name outlives the addresses that nodes announce
        require_full_coverage=False,  # a shard that is down need not stop the others' copies
        reinitialize_steps=1,  # read the layout again at the first redirect
        **_options(settings),
    )


def _sentinels(settings: Settings) -> Sentinel:
    options = _options(settings) | {
        "username": settings.redis_sentinel_username,
        "password": settings.redis_sentinel_password,
        "ssl": _uses_tls(settings),
    }
    return Sentinel(settings.redis_node_addresses, sentinel_kwargs=options)


def _primary(settings: Settings, sentinels: Sentinel) -> Redis:
    options = _options(settings) | dict(parse_url(settings.redis))
    options.pop("connection_class", None)  # the pool has its own, and `ssl` chooses among them
    name = settings.redis_address  # as written: a parsed host is in lower case
    return Redis.from_pool(
        _RenewingSentinelPool(name, sentinels, ssl=_uses_tls(settings), **options)
    )


def redis_failure(settings: Settings, error: BaseException) -> HullwatchError:
    cause = _diagnose(settings, error)
    return HullwatchError(f"cannot use Redis at {settings.redis_address}: {cause}")


def _diagnose(settings: Settings, error: BaseException) -> str:
    """Name the setting to look at."""
    if isinstance(error, RedisClusterException) and error.__cause__:
        error = error.__cause__  # why the last node that was tried did not answer
    if isinstance(error, MasterNotFoundError):
        return _why_no_primary(settings, str(error))
    if cause := tls_cause(error, "redis"):
        return cause
    if isinstance(error, redis.AuthenticationError):
        return "it refused the user name and password, or wants them; see redis_password"
    if isinstance(error, redis.ReadOnlyError):
        return "it is a replica; unless a failover is under way, give the primary's address"
    if isinstance(error, MovedError) and settings.redis_mode != "cluster":
        return 'it is part of a Cluster; set redis_mode = "cluster"'
    if _QUOTED_COMMAND.search(str(error)):
        error = redis.RedisError(_QUOTED_COMMAND.sub("", str(error)))
    cause = describe(error)
    if "Cluster mode is not enabled" in cause:
        return "it is not part of a Cluster, or denies CLUSTER SLOTS to this user; see redis_mode"
    if _uses_tls(settings) and "Timeout connecting" in cause:
        return "no answer in time; it may be down, or not use TLS (rediss://)"
    if re.search("reset by peer|closed by server|Connection lost", cause):
        wanted = "a client certificate: see redis_cert_file"
        wanted = wanted if _uses_tls(settings) else "TLS (rediss://)"
        return f"it hung up; it may have stopped, or want {wanted}"
    return cause


def _why_no_primary(settings: Settings, text: str) -> str:
    """The client keeps each Sentinel's error only as text, which may quote a password."""
    if re.search("AuthenticationError|NoPermissionError", text):
        return "Sentinel refused us; see redis_sentinel_username and redis_sentinel_password"
    if "CERTIFICATE_VERIFY_FAILED" in text:
        return "Sentinel's TLS certificate is not trusted or is another host's; see redis_ca_file"
    return f"no Sentinel at {settings.redis_nodes} answered with a working primary of that name"
