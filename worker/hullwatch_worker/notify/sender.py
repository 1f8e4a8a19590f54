"""Post messages to one receiver, one at a time, and say what its answers mean."""

import email.utils
import os
import random
import time
from datetime import UTC, datetime
from importlib.metadata import version
from typing import NamedTuple, Self

import aiohttp
import msgspec
from standardwebhooks import Webhook

from hullwatch_worker.notify.messages import Message
from hullwatch_worker.notify.metrics import RequestResult
from hullwatch_worker.notify.receivers import Receiver

TIMEOUT = 15  # seconds for one request
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 300.0
LONGEST_RETRY_AFTER = 3600.0
SLACK_INTERVAL = 1.0  # Slack allows one post a second, and may hide or refuse what is over

RESULTS: dict[int, RequestResult] = {
    **dict.fromkeys(range(200, 300), "delivered"),
    **dict.fromkeys((400, 403, 406, 409, 413, 415, 422, 451), "refused"),
    410: "gone",
    500: "failed",
}


class Answer(NamedTuple):
    result: RequestResult
    cause: str  # with no part of the URL or of the reply's text, which may repeat it
    retry_after: float = 0
    status: int | None = None


class _SlackReply(msgspec.Struct):
    ok: bool


class Sender:
    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._pause, self._not_before = 0.0, 0.0
        self._interval = SLACK_INTERVAL if receiver.format == "slack" else 0

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=TIMEOUT),
            headers={"User-Agent": f"hullwatch/{version('hullwatch')}"},
            cookie_jar=aiohttp.DummyCookieJar(),
            trust_env=True,  # for HTTPS_PROXY
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    @property
    def wait(self) -> float:
        """Seconds for which the receiver is to be left alone."""
        return max(self._not_before - time.monotonic(), 0)

    def keep_pace(self) -> None:
        """Wait as if a message had just been posted."""
        self._not_before = max(self._not_before, time.monotonic() + self._interval)

    async def post(self, message: Message) -> Answer:
        answer = await self._request(message)
        if answer.result in ("failed", "unavailable"):
            self._pause = min(max(2 * self._pause, FIRST_PAUSE), LONGEST_PAUSE)
        else:
            self._pause = 0
        pause = max(self._pause * random.uniform(0.8, 1), answer.retry_after, self._interval)
        self._not_before = time.monotonic() + pause
        return answer

    async def _request(self, message: Message) -> Answer:
        now = datetime.now(UTC)
        headers = {
            "Content-Type": "application/json",
            "webhook-id": message.id,
            "webhook-timestamp": f"{int(now.timestamp())}",
        }
        if key := self._receiver.key:
            headers["webhook-signature"] = Webhook(key).sign(message.id, now, message.body.decode())
        try:
            # A redirect would send the alert where nobody chose to, or turn it into a GET.
            async with self._session.post(
                self._receiver.url, data=message.body, headers=headers, allow_redirects=False
            ) as reply:
                status, asked = reply.status, reply.headers.get("Retry-After", "")
                result = RESULTS.get(status, "unavailable")
                in_doubt = result == "delivered" and self._receiver.format == "slack"
                denied = in_doubt and _says_not_ok(await reply.read())
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return Answer("unavailable", _cause(error))
        cause = f"HTTP {status}" + (", a redirect, which is not followed" * (status // 100 == 3))
        if denied:
            result, cause = "failed", f'{cause}, but with "ok": false'
        return Answer(result, cause, retry_after(asked, now), status)


def _says_not_ok(body: bytes) -> bool:
    """An incoming webhook fails with a status. The rest of Slack's API answers 200 and says so."""
    try:
        return not msgspec.json.decode(body, type=_SlackReply).ok
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False


def retry_after(header: str, now: datetime) -> float:
    """The header as seconds: it holds those, or a date."""
    try:
        if header.isdecimal():
            seconds = float(header)
        else:
            date = email.utils.parsedate_to_datetime(header)
            seconds = (date.replace(tzinfo=date.tzinfo or UTC) - now).total_seconds()
    except (ValueError, OverflowError):
        return 0
    return min(max(seconds, 0), LONGEST_RETRY_AFTER)


def _cause(error: Exception) -> str:
    """aiohttp's own words name the host or the URL."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "its TLS certificate is not trusted, has expired, or is for another host name"
    if isinstance(error, aiohttp.ClientSSLError):
        return "the TLS handshake failed"
    if isinstance(error, TimeoutError):
        return f"no answer in {TIMEOUT} s"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its host name is not known"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    if isinstance(error, aiohttp.ServerDisconnectedError):
        return "it hung up"
    return f"the request failed ({type(error).__name__})"
