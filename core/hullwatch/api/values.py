"""One Python value as the JSON that it stands for in an event."""

import math
from collections.abc import Mapping
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np

from hullwatch import times
from hullwatch.events import RefusalError, Time

NAMES = "question_id", "forecaster_id", "event_id", "outcome", "choice", "group"
TIMES = "ts", "expires_at", "closes_at", "reveal_at"
FLAGS = ("ordered",)
# Null means something in these, so by type: the field, and those that must be absent with it.
# A table cannot tell null from absent, and there the event would otherwise only be refused.
NULLS = {"resolve": ("outcome", "value"), "forecaster": ("factor",)}
When = Time | date | str | np.datetime64

_EXACT = 2**53  # from here on, a float may no longer be the whole number that it was made from
_INFINITE = msgspec.Raw(b"1e999")  # which is refused, where msgspec would write null


def _simplified(value: Any) -> Any:
    """For what msgspec does not know."""
    if type(value) is np.ndarray:
        return value.tolist()
    if isinstance(value, float | np.floating):
        return float(value)
    if isinstance(value, int):
        return int(value)
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas's, which may not be installed
        return None
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else f"{value.astype('M8[us]')}Z"
    if isinstance(value, datetime):
        return datetime.isoformat(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else _unusable(value)


def _unusable(value: object) -> dict[str, str]:
    """What the checks refuse, naming its field, and ignore in a field that they do not know."""
    return {"unusable": type(value).__name__}


ENCODER = msgspec.json.Encoder(enc_hook=_simplified, decimal_format="number")
ERRORS = TypeError, UnicodeError, RecursionError  # an odd key, half a character, or a cycle


def encoded(value: object) -> bytes:
    try:
        return ENCODER.encode(value)
    except ERRORS:
        return ENCODER.encode(_unusable(value))


def tidied(field: str, value: Any) -> Any:
    """Undo what tables do to a field's value. Any kind of missing value becomes None."""
    kind = type(value)
    if kind is str or kind is int or kind is list or kind is dict or value is None:
        return value
    if kind is float:
        if not math.isfinite(value):
            return None if math.isnan(value) else _INFINITE
        if field in NAMES and value.is_integer() and abs(value) < _EXACT:
            return int(value)
        return bool(value) if field in FLAGS and value in (0, 1) else value
    if kind is date:
        return datetime.combine(value, time())
    if kind is Decimal:
        return (
            int(value)
            if value == value.to_integral() and value.is_finite()
            else tidied(field, float(value))
        )
    if kind is bytes:  # which msgspec would take for base 64
        return _unusable(value)
    if kind.__module__.startswith(("numpy", "pandas")) or isinstance(value, float):
        return tidied(field, _simplified(value))
    return value


def microseconds(given: When, name: str) -> int:
    """A time as an event could give it, or a date. Else ValueError."""
    try:
        time = msgspec.json.decode(encoded(tidied(name, given)), type=Time)
        return times.microseconds(time, name)
    except (msgspec.DecodeError, RefusalError):
        raise ValueError(f"{times.out_of_range(name).detail}, not {given!r}") from None
