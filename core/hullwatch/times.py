"""Event time, held as whole microseconds since 1970, UTC."""

import numbers
import re
import time
from datetime import UTC, datetime, timedelta
from typing import Any

from hullwatch.events import RefusalError, Time

SECOND = 1_000_000
DAY = 86_400 * SECOND
# An event stamped ahead makes its forecaster's honest ones stale until then, so little is allowed.
RECORD_SLACK = 60 * SECOND  # after the timestamp of the record that it came in
CLOCK_SLACK = 300 * SECOND  # after this machine's time, which may itself be a little slow
NEVER = 2**62  # later than any time
NO_TIME = -(2**62)  # earlier than any time
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
EARLIEST = (datetime(1, 1, 2, tzinfo=UTC) - EPOCH) // MICROSECOND
LATEST = (datetime(9999, 12, 31, tzinfo=UTC) - EPOCH) // MICROSECOND


def now() -> int:
    return time.time_ns() // 1000


def unix_seconds(number: Any) -> Any:
    """Read a number, or an array of them, as seconds or, above 10¹¹, as milliseconds."""
    return number / (1 + 999 * (number > 1e11))


def since_epoch(given: datetime) -> int:
    return ((given if given.tzinfo else given.replace(tzinfo=UTC)) - EPOCH) // MICROSECOND


def microseconds(given: Time, field: str) -> int:
    """Read any of the three spellings of a time."""
    exact = since_epoch(given) if isinstance(given, datetime) else unix_seconds(given) * SECOND
    if not EARLIEST <= exact <= LATEST:
        raise out_of_range(field)
    return round(exact)


_UNITS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}


def duration(given: float | str, name: str) -> int:
    """Seconds, or text such as "90s", "2h" or "30d", as microseconds. Else ValueError."""
    seconds = given if isinstance(given, numbers.Real) else 0.0
    if isinstance(given, str) and (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?(ms|[smhdw]?)", given)):
        seconds = float(found[1]) * _UNITS[found[2]]
    if not 0.001 <= seconds <= 100 * 365 * 86_400:
        raise ValueError(
            f'{name} must be seconds, or text such as "90s", "2h" or "30d", '
            f"from a millisecond to a hundred years, not {given!r}"
        )
    return round(seconds * SECOND)


def out_of_range(field: str) -> RefusalError:
    detail = f"`{field}` must be RFC 3339, Unix seconds or milliseconds in the years 1 to 9999"
    return RefusalError("invalid_field", detail)


def as_datetime(microseconds: int) -> datetime:
    return EPOCH + MICROSECOND * microseconds


def as_text(microseconds: int) -> str:
    return as_datetime(microseconds).isoformat().replace("+00:00", "Z")
