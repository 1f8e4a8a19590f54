"""Who is told: the receivers in the settings, checked. No message here shows a URL or a secret."""

import base64
import hashlib
import os
import re
from dataclasses import dataclass, field
from typing import Any

from yarl import URL

from hullwatch.records import Level
from hullwatch_worker.common.errors import UsageError
from hullwatch_worker.common.settings import Format, ReceiverTable, Settings

SHORTEST_KEY = 24  # bytes, as Standard Webhooks asks
OPTIONS = (
    *("format", "level", "kinds", "tags", "cooldown"),
    *("max_age", "closings", "max_per_hour", "page_url"),
)
HOW_TO_MAKE_A_SECRET = 'make one with: echo "whsec_$(openssl rand -base64 32)"'


@dataclass(frozen=True)
class Receiver:
    name: str  # its progress is kept under this
    url: URL = field(repr=False)
    key: bytes | None = field(repr=False)
    format: Format
    level: Level
    kinds: tuple[str, ...] | None  # None for all, with any that a newer worker raises
    tags: tuple[str, ...] | None  # a question needs one of them; None for all questions
    cooldown: float
    max_age: float
    closings: bool
    max_per_hour: int  # 0 for no limit
    page_url: str | None


def receivers_of(settings: Settings) -> list[Receiver]:
    tables = list(settings.receivers)
    if url := (settings.notify_url or "").strip():
        # Under one fixed name, two processes with different URLs would share the alerts out.
        name = settings.notify_name or f"url-{hashlib.sha256(url.encode()).hexdigest()[:8]}"
        tables.append(ReceiverTable(name, url, secret=settings.notify_secret))
    if not tables:
        raise UsageError(
            "nobody to notify: give --url, HULLWATCH_NOTIFY_URL, or [[receivers]] in the settings"
        )
    receivers: dict[str, Receiver] = {}
    for table in tables:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,40}", table.name):
            raise UsageError("a receiver's name must be 1 to 40 of A-Z, a-z, 0-9, - and _")
        if table.name in receivers:
            raise UsageError(f"two receivers are called {table.name}")
        try:
            receivers[table.name] = _receiver(table, settings)
        except ValueError as error:
            raise UsageError(f"receiver {table.name}: {error}") from None
    return list(receivers.values())


def _receiver(table: ReceiverTable, settings: Settings) -> Receiver:
    chosen: dict[str, Any] = {}
    for option in OPTIONS:
        own = getattr(table, option)
        chosen[option] = getattr(settings, f"notify_{option}") if own is None else own
    chosen["page_url"] = _page_url(chosen["page_url"]) if chosen["page_url"] else None
    url = _url("url", _given("url", table.url, table.url_variable))
    secret = _given("secret", table.secret, table.secret_variable)
    if not secret and chosen["format"] == "standard":
        raise ValueError(
            'it needs format "slack", or a secret to sign with (HULLWATCH_NOTIFY_SECRET, or '
            f"`secret` in its table); {HOW_TO_MAKE_A_SECRET}"
        )
    return Receiver(table.name, url, _key(secret) if secret else None, **chosen)


def _given(option: str, value: str | None, variable: str | None) -> str:
    if variable is None:
        return (value or "").strip()
    if value is not None:
        raise ValueError(f"give {option} or {option}_variable, not both")
    if not (found := os.environ.get(variable, "").strip()):
        raise ValueError(f"{option}_variable must be the name of a variable that is set")
    return found


def _url(option: str, text: str) -> URL:
    try:
        url = URL(text)
        if url.scheme in ("http", "https") and url.host and not re.search(r"\s", text):
            return url
    except ValueError:
        pass
    raise ValueError(f"it needs a {option} that is a valid http:// or https:// address")


def _page_url(text: str) -> str:
    """It goes into every message, so it may have no part that would hold a password or token."""
    url = _url("page_url", text.strip())
    if url.user or url.password or url.query_string or url.fragment:
        raise ValueError("its page_url may have no user name, password, ? or #")
    return str(url if url.path != "/" else url.with_path("/"))


def _key(secret: str) -> bytes:
    """Strictly, since the library would skip stray characters and sign with what was left."""
    digits = secret.removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < SHORTEST_KEY:
        raise ValueError(
            f"its secret must be {SHORTEST_KEY} or more bytes in base 64; {HOW_TO_MAKE_A_SECRET}"
        )
    return key
