"""Reach Kafka and Redis as the settings say, or say in one line why not."""

import asyncio
import functools
import re
import socket
import ssl
from collections.abc import Iterable, Iterator
from typing import Any

import redis.asyncio
from aiokafka import errors
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.protocol.metadata import MetadataRequest
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from hullwatch_worker.common.errors import HullwatchError, UsageError
from hullwatch_worker.common.settings import Settings

Address = tuple[str, int]

KAFKA_TIMEOUT = 15  # seconds for one request
REDIS_TIMEOUT = 5
CONNECT_TIMEOUT = 5

# All that a Kafka or a Redis call raises when the server, or the way to it, is at fault.
KAFKA_ERRORS = (errors.KafkaError, OSError, TimeoutError)
REDIS_ERRORS = (redis.RedisError, OSError, TimeoutError)

_GUARDED = {
    errors.TopicAuthorizationFailedError: "topic",
    errors.GroupAuthorizationFailedError: "group",
    errors.TransactionalIdAuthorizationFailed: "transactional id",
    errors.ClusterAuthorizationFailedError: "cluster",
}
KAFKA_REFUSALS = tuple(_GUARDED)  # an ACL is missing, so trying again is no use

# Redis and its client quote the command that failed, whose arguments are passwords or forecasts.
_QUOTED_COMMAND = re.compile(
    r"^Command # \d+ \(.*\) of pipeline caused error: |, with args beginning with:.*", re.DOTALL
)


class _UnreachableError(Exception):
    """One broker did not let us in."""


def kafka_options(settings: Settings) -> dict[str, Any]:
    """Keyword arguments that every aiokafka client takes."""
    return {"bootstrap_servers": settings.kafka_servers, **_connection_options(settings)}


def _connection_options(settings: Settings) -> dict[str, Any]:
    sasl, tls = settings.kafka_sasl_mechanism, tls_context(settings)
    return {
        "client_id": f"hullwatch-{settings.namespace}",
        "request_timeout_ms": KAFKA_TIMEOUT * 1000,
        "security_protocol": ("SASL_" if sasl else "") + ("SSL" if tls else "PLAINTEXT"),
        "ssl_context": tls,
        "sasl_mechanism": sasl or "PLAIN",
        "sasl_plain_username": settings.kafka_username,
        "sasl_plain_password": settings.kafka_password,
    }


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    """For Kafka, if it is to be reached over TLS."""
    if not settings.kafka_tls:
        return None
    files = settings.kafka_ca_file, settings.kafka_cert_file, settings.kafka_key_file
    return _tls_context("kafka", *files, settings.kafka_key_password)


@functools.cache
def _tls_context(
    server: str,
    ca_file: str | None,
    cert_file: str | None,
    key_file: str | None,
    password: str | None = None,
) -> ssl.SSLContext:
    setting, form = f"{server}_ca_file", "it must hold certificates in PEM form"
    try:
        context = ssl.create_default_context(cafile=ca_file)  # checks the chain and the host name
        if cert_file:
            setting = f"{server}_cert_file and {server}_key_file"
            form = "they must be a certificate and its key in PEM form, " + (
                "with kafka_key_password if it has one" if server == "kafka" else "not encrypted"
            )
            context.load_cert_chain(cert_file, key_file, password or "")  # never prompt
    except (ssl.SSLError, ValueError):
        raise UsageError(f"cannot load {setting}: {form}") from None
    except OSError as error:
        raise UsageError(f"cannot load {setting}: {error.strerror}") from None
    return context


async def check_kafka(settings: Settings) -> None:
    """Fail with the cause unless some broker lets us in. aiokafka's own error drops the cause."""
    given = [(host, port) for host, port, _ in collect_hosts(settings.kafka_servers, False)]
    where = settings.kafka
    try:
        reached, advertised = await _first_to_answer(settings, given)
        if advertised and reached not in advertised:  # clients go on to those, and only those
            where += ", which sends us on to {}:{}".format(*advertised[0])
            await _first_to_answer(settings, advertised)
    except _UnreachableError as error:
        raise HullwatchError(f"cannot reach Kafka at {where}: {error}") from None


async def _first_to_answer(
    settings: Settings, addresses: Iterable[Address]
) -> tuple[Address, list[Address]]:
    """Ask all at once, so that a dead broker costs no time."""
    options = _connection_options(settings)
    attempts = [asyncio.create_task(_greet(settings, options, address)) for address in addresses]
    try:
        for attempt in asyncio.as_completed(attempts):
            try:
                return await attempt
            except _UnreachableError as error:
                slowest = error  # a refused connection says the least, and says it first
        raise slowest
    finally:
        for attempt in attempts:
            attempt.cancel()
        await asyncio.gather(*attempts, return_exceptions=True)


async def _greet(
    settings: Settings, options: dict[str, Any], address: Address
) -> tuple[Address, list[Address]]:
    """Return the address, and those that its cluster advertises."""
    connection = None
    try:
        async with asyncio.timeout(CONNECT_TIMEOUT):
            connection = await create_conn(*address, **options)
            # A listener that wants SASL lets anyone connect, and hangs up only on a request.
            reply = await connection.send(MetadataRequest([]))
    except (*KAFKA_ERRORS, UnicodeError) as error:  # the last, from a name like a..b
        raise _UnreachableError(_diagnose(settings, error, connection is not None)) from None
    finally:
        if connection:
            connection.close()
    return address, [(host, port) for _, host, port, *_ in reply.brokers]


def _diagnose(settings: Settings, error: BaseException, connected: bool) -> str:
    """Name the setting to look at. A broker that dislikes a client mostly just hangs up."""
    mechanism = settings.kafka_sasl_mechanism
    if isinstance(error, errors.SaslAuthenticationFailed):
        return f"it refused kafka_username and kafka_password ({mechanism})"
    if isinstance(error, errors.UnsupportedSaslMechanismError):
        return f"it does not offer {mechanism}; check kafka_sasl_mechanism"
    if isinstance(error, errors.IllegalSaslStateError):
        return "it does not use SASL; unset kafka_sasl_mechanism"
    if cause := _tls_cause(error, "kafka"):
        return cause
    if not isinstance(error, errors.KafkaConnectionError | ConnectionResetError | BrokenPipeError):
        hint = "; check the port and kafka_tls" if isinstance(error, TimeoutError) else ""
        return describe(error) + hint
    if connected:
        return "it hung up; it may want SASL: see kafka_sasl_mechanism"
    if not settings.kafka_tls:
        return "it hung up; it may want TLS: see kafka_tls"
    if isinstance(error, ConnectionResetError):
        return "it hung up on the TLS handshake; it may not use TLS: see kafka_tls"
    return "it hung up; it may want a client certificate that it trusts: see kafka_cert_file"


def kafka_failure(settings: Settings, error: BaseException) -> HullwatchError:
    return HullwatchError(f"Kafka at {settings.kafka} failed: {describe(error)}")


def redis_client(settings: Settings) -> redis.asyncio.Redis:
    options: dict[str, Any] = {"password": settings.redis_password}
    if settings.redis.startswith("rediss:"):
        files = settings.redis_ca_file, settings.redis_cert_file, settings.redis_key_file
        _tls_context("redis", *files)  # or a bad file would pass for a Redis that is down
        options |= dict(zip(("ssl_ca_certs", "ssl_certfile", "ssl_keyfile"), files, strict=True))
        options |= {"ssl_cert_reqs": "required", "ssl_check_hostname": True}
    try:
        client = redis.asyncio.Redis.from_url(
            settings.redis,
            retry=Retry(NoBackoff(), 0),
            socket_timeout=REDIS_TIMEOUT,
            socket_connect_timeout=CONNECT_TIMEOUT / 2,
            **options,
        )
        client.connection_pool.make_connection()  # type: ignore[no-untyped-call]  # opens nothing
    except (TypeError, ValueError, redis.RedisError):
        raise UsageError("invalid setting: redis has an option that is not understood") from None
    return client


def redis_failure(settings: Settings, error: BaseException) -> HullwatchError:
    cause, tls = describe(error), settings.redis.startswith("rediss:")
    if tls_cause := _tls_cause(error, "redis"):
        cause = tls_cause
    elif isinstance(error, redis.AuthenticationError):
        cause = "it refused the user name and password, or wants them; see redis_password"
    elif tls and "Timeout connecting" in cause:
        cause = "no answer in time; it may be down, or not use TLS (rediss://)"
    elif re.search("reset by peer|closed by server|Connection lost", cause):
        wanted = "a client certificate: see redis_cert_file" if tls else "TLS (rediss://)"
        cause = f"it hung up; it may have stopped, or want {wanted}"
    return HullwatchError(f"cannot use Redis at {settings.redis_address}: {cause}")


def _tls_cause(error: BaseException, server: str) -> str | None:
    for link in _chain(error):
        if isinstance(link, ssl.SSLCertVerificationError):
            if "mismatch" in link.verify_message:
                return "its TLS certificate is for another host name"
            why = link.verify_message
            return f"its TLS certificate is not trusted ({why}); see {server}_ca_file"
        if isinstance(link, ssl.SSLError) and (reason := getattr(link, "reason", None)):
            if re.search("ALERT_.*(CERTIFICATE|UNKNOWN_CA)", reason):
                return f"it wants a client certificate that it trusts; see {server}_cert_file"
            return f"TLS failed ({reason.lower().replace('_', ' ')}); it may not use TLS"
    return None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def describe(error: BaseException) -> str:
    """An error as a short phrase on one line."""
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if isinstance(error, ConnectionRefusedError) or "Connect call failed" in str(error):
        return "connection refused"
    if isinstance(error, socket.gaierror):
        return "its host name is not known"
    if kind := _GUARDED.get(type(error)):
        subject = " ".join(map(str, (kind, *error.args)))
        return f"not authorized: an ACL is missing for the {subject}"
    text = _QUOTED_COMMAND.sub("", str(error) or type(error).__name__)
    return " ".join(text.split())[:300]
