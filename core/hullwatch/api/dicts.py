"""Events that are dicts, as JSON."""

import contextlib
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import msgspec

from hullwatch._native.spans import Spans
from hullwatch.api.values import ENCODER, ERRORS, FLAGS, NAMES, NULLS, TIMES, encoded, tidied
from hullwatch.ingest.objects import lines

# Checking dicts against this, in one call, shows that none of these fields needs tidying.
_Tidy: Any = msgspec.defstruct(
    "_Tidy",
    [
        *((name, str | int, "") for name in NAMES),
        *((name, datetime | float, 0) for name in TIMES),
        *((name, bool, False) for name in FLAGS),
    ],
    gc=False,
)


def as_texts(events: list[Any]) -> Spans:
    """One for each event. Text is taken to be JSON already."""
    with contextlib.suppress(msgspec.ValidationError, *ERRORS):
        msgspec.convert(events, list[_Tidy])
        text = ENCODER.encode_lines(events)
        if b"null" not in text:  # as NaN, infinities and pandas's missing values are written
            return lines(text)
    return Spans.of(list(map(as_text, events)))


def as_text(event: object) -> bytes:
    if isinstance(event, str | bytes):
        return event if isinstance(event, bytes) else event.encode(errors="surrogatepass")
    if not isinstance(event, dict | Mapping):
        return encoded(event)
    # None is JSON's null. NaN and its like are what a table's row has for a field that it lacks.
    fields = {
        name: tidy
        for name, value in event.items()
        if (tidy := tidied(name, value)) is not None or value is None
    }
    if len(fields) < len(event) and isinstance(kind := fields.get("type"), str):
        nulls = NULLS.get(kind)
        if nulls and nulls[0] in event and fields.keys().isdisjoint(nulls):
            fields[nulls[0]] = None
    try:
        return ENCODER.encode(fields)
    except ERRORS:
        return ENCODER.encode({ascii(k)[1:-1]: msgspec.Raw(encoded(v)) for k, v in fields.items()})
