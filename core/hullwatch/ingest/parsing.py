"""Read one event by itself, and say what is wrong with it whatever the state."""

import contextlib
import functools
import json
import re
from collections.abc import Callable
from datetime import datetime
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import UNSET

from hullwatch import times
from hullwatch.events import (
    ESTIMATES,
    MAX_NAME,
    RECEIVED_FIELD,
    TYPES,
    Bins,
    Cdf,
    Erase,
    Event,
    Forecast,
    Forecaster,
    Name,
    Quantity,
    Question,
    RefusalError,
    Resolve,
    Tick,
    Unusable,
    quoted,
)


class _Typed(msgspec.Struct):
    type: str | None = None


ERRORS = (msgspec.DecodeError, UnicodeDecodeError)
_as_typed = msgspec.json.Decoder(_Typed).decode
_DECODERS = {name: msgspec.json.Decoder(struct).decode for name, struct in TYPES.items()}
_estimates_of = attrgetter(*ESTIMATES)
_UNKNOWN_FIELD = re.compile(
    r"Object contains unknown field `(.*?)`(?: - at `\$\.(\w+)`)?", re.DOTALL
)
_NOT_FINITE = re.compile(rb"[:,\[]\s*-?(NaN|Infinity)\s*[,\]}]")


def parse(value: bytes, glanced: str | None = None) -> Event:
    """`glanced` is its type, if a glance has shown that."""
    kind = "unknown"
    try:
        claimed = glanced or _as_typed(value).type
        if claimed not in _DECODERS and claimed is not None:
            detail = f"`type` must be one of {', '.join(TYPES)}, not {quoted(claimed)}"
            return Unusable(kind, "unknown_type", detail)
        kind = claimed or "forecast"
        event = _DECODERS[kind](value)
        if event.event_id:
            check_name(event.event_id, "event_id")
        _CHECKS[kind](event)
        if not glanced and isinstance(event.ts, datetime):  # it may have no UTC time to pack
            times.microseconds(event.ts, "ts")
    except RefusalError as error:
        return Unusable(kind, error.reason, error.detail)
    except ERRORS as error:
        return _undecodable(kind, error, value)
    return event


def _strict(struct: type[msgspec.Struct], *more: str) -> type[msgspec.Struct]:
    """One that takes any value for these fields, and no others."""
    fields: list[tuple[str, Any, Any]] = [
        (name, _strict(_NESTED[name]) | None if name in _NESTED else msgspec.Raw, None)
        for name in dict.fromkeys([*more, *struct.__struct_fields__])
    ]
    return msgspec.defstruct(struct.__name__, fields, forbid_unknown_fields=True, gc=False)


_NESTED: dict[str, type[msgspec.Struct]] = {"cdf": Cdf, "bins": Bins, "numeric": Quantity}
_STRICT_DECODERS = {
    name: msgspec.json.Decoder(
        _strict(struct, "type", *[RECEIVED_FIELD] * (struct is Resolve))
    ).decode
    for name, struct in TYPES.items()
}


def unknown_field(value: bytes, kind: str) -> RefusalError | None:
    """For a usable event of this type."""
    try:
        if kind in _STRICT_DECODERS:
            _STRICT_DECODERS[kind](value)
    except ERRORS as error:
        found = _UNKNOWN_FIELD.fullmatch(str(error))
        name = quoted(found[1]) if found else "a name that is not UTF-8"
        owner = f"`{found[2]}`" if found and found[2] else f"a `{kind}` event"
        return RefusalError("invalid_field", f"{name} is no field of {owner}, and `strict` is on")
    return None


def identify(value: bytes) -> tuple[str, str]:
    """The `event_id` and `question_id` of an unusable event. One that cannot be read is ""."""
    fields = None
    if b'"event_id"' in value:
        with contextlib.suppress(ValueError, RecursionError):
            fields = json.loads(value.decode(errors="surrogateescape"))  # which lets NaN through
    if not isinstance(fields, dict):
        return "", ""
    return _readable(fields.get("event_id")), _readable(fields.get("question_id"))


def _readable(name: object) -> str:
    text = f"{name}" if type(name) in (str, int) else ""
    return text if len(text) <= MAX_NAME and text.encode(errors="replace").decode() == text else ""


def check_name(name: object, field: str) -> str:
    text = f"{name}"
    if not text:
        raise RefusalError("invalid_field", f"`{field}` is missing or empty")
    if len(text) > MAX_NAME:
        raise RefusalError("too_large", f"`{field}` has {len(text):,} characters, over {MAX_NAME}")
    return text


def _undecodable(kind: str, error: Exception, value: bytes) -> Unusable:
    # The decoder's message can quote the event, but it ends with the field.
    message = str(error)
    problem, at, field = message.rpartition(" - at `$.")
    if b"\0" in value or value.decode(errors="replace").encode() != value:  # NUL: as in UTF-16
        return Unusable(kind, "malformed", "the event is not UTF-8 text")
    if at:
        limit = problem.startswith("Expected") and "length <= " in problem
        detail = f"`{field}: {problem[0].lower()}{problem[1:200]}"
        if problem == "Expected `float`, got `null`":  # as JSON's writers have NaN
            detail = f"`{field} must be a finite number, not null or NaN"
        return Unusable(kind, "too_large" if limit else "invalid_field", detail)
    if "required field" in message:
        return Unusable(kind, "invalid_field", f"{message.rpartition(' field ')[2]} is missing")
    cause = message.removeprefix("JSON is malformed: ") if value else "it is empty"
    if word := _NOT_FINITE.search(value):
        cause = f"it holds {word[1].decode()}, and every number must be finite"
    return Unusable(kind, "malformed", f"the event is not a JSON object: {cause}")


def _check_question(event: Question) -> None:
    check_name(event.question_id, "question_id")
    if event.outcomes:
        event.outcomes = _distinct_names(event.outcomes, "outcomes")
    if event.tags:
        event.tags = _distinct_names(event.tags, "tags")
    if event.thresholds and len(set(event.thresholds)) < len(event.thresholds):
        raise RefusalError("invalid_field", "`thresholds` has the same number twice")
    if event.renames:
        event.renames = _pairs_of_names(event.renames, "renames")
    if event.removes:
        event.removes = _pairs_of_names(event.removes, "removes")
    if event.outcomes and event.numeric:
        raise RefusalError("invalid_field", "a question has `outcomes` or `numeric`, not both")
    if event.closes_at:
        times.microseconds(event.closes_at, "closes_at")
    if event.reveal_at:
        times.microseconds(event.reveal_at, "reveal_at")


def _check_forecast(event: Forecast) -> None:
    event.type = "forecast"
    if (given := len(ESTIMATES) - _estimates_of(event).count(None)) != 1:
        fields = f"`{'`, `'.join(ESTIMATES[:-1])}` and `{ESTIMATES[-1]}`"
        hint = "" if given else "; null and NaN count as none"
        detail = f"a forecast needs one of {fields}, not {given}{hint}"
        raise RefusalError("invalid_estimate", detail)
    if event.expires_at:
        times.microseconds(event.expires_at, "expires_at")
    if event.group:
        check_name(event.group, "group")
    _check_both_ids(event)


def _check_resolution(event: Resolve) -> None:
    if event.outcome is UNSET and event.value is UNSET:
        raise RefusalError("invalid_field", "`outcome` is missing, or for a number, `value`")
    _check_question_id(event)


def _check_question_id(event: Event) -> None:
    check_name(event.question_id, "question_id")


def _check_both_ids(event: Event) -> None:
    check_name(event.question_id, "question_id")
    check_name(event.forecaster_id, "forecaster_id")


def _check_tick(event: Tick) -> None:
    given = event.question_id
    event.question_id = "" if given is None else check_name(given, "question_id")


def _check_factor(event: Forecaster) -> None:
    if event.question_id is not None:
        detail = "`question_id` cannot be given: a factor holds on every question"
        raise RefusalError("invalid_field", detail)
    event.question_id, event.forecaster_id = "", check_name(event.forecaster_id, "forecaster_id")


def _check_erasure(event: Erase) -> None:
    if event.question_id is None and event.forecaster_id is None:
        detail = "an erasure needs `forecaster_id`, `question_id` or both"
        raise RefusalError("invalid_field", detail)
    # An empty id is refused, not taken as absent: that would widen the erasure.
    for field in "question_id", "forecaster_id":
        name = getattr(event, field)
        setattr(event, field, "" if name is None else check_name(name, field))


# Each raises RefusalError. An id that its event may lack, and does, becomes "".
_CHECKS: dict[str, Callable[[Any], None]] = {
    "forecast": _check_forecast,
    "question": _check_question,
    "withdraw": _check_both_ids,
    "resolve": _check_resolution,
    "reopen": _check_question_id,
    "erase": _check_erasure,
    "tick": _check_tick,
    "forecaster": _check_factor,
}


@functools.lru_cache(maxsize=256)
def _distinct_names(given: tuple[Name, ...], field: str) -> tuple[str, ...]:
    names = tuple([check_name(name, field) for name in given])
    if len(set(names)) < len(names):
        raise RefusalError("invalid_field", f"`{field}` has the same name twice")
    return names


def _pairs_of_names(given: dict[str, Name], field: str) -> dict[str, Name]:
    return {check_name(old, field): check_name(new, field) for old, new in given.items()}
