"""Reach Kafka as the settings say, or say in one line why not."""

import asyncio
import logging
import ssl
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from aiokafka import errors
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.protocol.metadata import MetadataRequest

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.tasks import dismiss
from hullwatch_worker.common.tls import load_tls, tls_cause
from hullwatch_worker.kafka.errors import EXIT, KAFKA_ERRORS, describe, treatment

T = TypeVar("T")
Address = tuple[str, int]

KAFKA_TIMEOUT = 15  # seconds for one request
CONNECT_TIMEOUT = 5
OUTAGE_PAUSE = 1.0
REMINDER_SECONDS = 60
ANSWER_KEPT_SECONDS = 30
log = logging.getLogger("hullwatch")

_last_answer: dict[str, tuple[str, float]] = {}  # by bootstrap list: which one answered, and when


class OutageError(HullwatchError):
    """Kafka does not serve us now, but may later, with the same settings."""


def kafka_options(settings: Settings) -> dict[str, Any]:
    """Keyword arguments that every aiokafka client takes."""
    return {"bootstrap_servers": live_servers(settings), **connection_options(settings)}


def live_servers(settings: Settings) -> list[str]:
    """The one that has just answered, if any: aiokafka waits out a silent one before the next."""
    server, until = _last_answer.get(settings.kafka, ("", 0.0))
    return [server] if time.monotonic() < until else list(settings.kafka_servers)


def bootstrap_addresses(settings: Settings) -> list[Address]:
    return [(host, port) for host, port, _ in collect_hosts(settings.kafka_servers, False)]


def connection_options(settings: Settings) -> dict[str, Any]:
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


async def wait_for_kafka(settings: Settings) -> None:
    await outlasting(lambda: check_kafka(settings))


async def outlasting(work: Callable[[], Awaitable[T]]) -> T:
    """Do the work, however long Kafka is away, and say meanwhile what is wrong."""
    remind_at = 0.0
    while True:
        try:
            return await work()
        except OutageError as error:
            if time.monotonic() > remind_at:
                log.warning("%s; waiting for it", error)
                remind_at = time.monotonic() + REMINDER_SECONDS
        await asyncio.sleep(OUTAGE_PAUSE)


async def check_kafka(settings: Settings) -> None:
    """Fail with the cause unless some broker lets us in. aiokafka's own error drops the cause."""
    given, options = bootstrap_addresses(settings), connection_options(settings)
    where = settings.kafka

    async def greet(address: Address) -> list[Address]:
        """Return the addresses that its cluster advertises."""
        connection = None
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT):
                connection = await create_conn(*address, **options)
                # A listener that wants SASL lets anyone connect, and hangs up only on a request.
                reply = await connection.send(MetadataRequest([]))
        except (*KAFKA_ERRORS, UnicodeError) as error:  # the last, from a name like a..b
            lasting = isinstance(error, UnicodeError) or treatment(error) is EXIT
            kind = HullwatchError if lasting or tls_cause(error, "kafka") else OutageError
            cause = _diagnose(settings, error, connection is not None)
            raise kind(f"cannot reach Kafka at {where}: {cause}") from None
        finally:
            if connection:
                connection.close()
        return [(host, port) for _, host, port, *_ in reply.brokers]

    reached, advertised = await first_to_answer(given, greet)
    if advertised and reached not in advertised:  # clients go on to those, and only those
        where += ", which sends us on to {}:{}".format(*advertised[0])
        await first_to_answer(advertised, greet)
    server = settings.kafka_servers[given.index(reached)]
    _last_answer[settings.kafka] = server, time.monotonic() + ANSWER_KEPT_SECONDS


async def first_to_answer(
    addresses: Iterable[Address], ask: Callable[[Address], Awaitable[T]], head_start: float = 0
) -> tuple[Address, T]:
    """Ask each in turn without waiting for the last, so that a silent broker costs little time."""

    async def attempt(address: Address) -> tuple[Address, T]:
        return address, await ask(address)

    unasked, failures = list(addresses), list[BaseException]()
    pending: set[asyncio.Task[tuple[Address, T]]] = set()
    try:
        while unasked or pending:
            if unasked:
                pending.add(asyncio.create_task(attempt(unasked.pop(0))))
            ended, pending = await asyncio.wait(
                pending,
                timeout=head_start if unasked else None,
                return_when=asyncio.FIRST_COMPLETED,
            )
            failures += filter(None, [task.exception() for task in ended])
            for task in ended:
                if not task.exception():
                    return task.result()
    finally:
        await dismiss(*pending)
    # A refusal says the most. A refused connection says the least, and says it first.
    raise next((f for f in failures if _is_lasting(f)), failures[-1])


def _is_lasting(error: BaseException) -> bool:
    if isinstance(error, HullwatchError):
        return not isinstance(error, OutageError)
    return not treatment(error).is_waiting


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
    kind = HullwatchError if _is_lasting(error) else OutageError
    return kind(f"Kafka at {settings.kafka} failed: {describe(error)}")
