"""Reach Kafka as the settings say, or say in one line why not."""

import asyncio
import socket
import ssl
from collections.abc import Iterable
from typing import Any

from aiokafka import errors
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.protocol.metadata import MetadataRequest

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.tls import load_tls, tls_cause

Address = tuple[str, int]

KAFKA_TIMEOUT = 15  # seconds for one request
CONNECT_TIMEOUT = 5

# All that a Kafka call raises when the server, or the way to it, is at fault.
KAFKA_ERRORS = (errors.KafkaError, OSError, TimeoutError)

_GUARDED = {
    errors.TopicAuthorizationFailedError: "topic",
    errors.GroupAuthorizationFailedError: "group",
    errors.TransactionalIdAuthorizationFailed: "transactional id",
    errors.ClusterAuthorizationFailedError: "cluster",
}
KAFKA_REFUSALS = tuple(_GUARDED)  # an ACL is missing, so trying again is no use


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
    return load_tls("kafka", *files, settings.kafka_key_password)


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
    if cause := tls_cause(error, "kafka"):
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
    text = str(error) or type(error).__name__
    return " ".join(text.split())[:300]
