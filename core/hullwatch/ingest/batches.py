"""Turn raw records into a batch of events, refusing what is wrong whatever the state.

msgspec first takes a *glance* at every record as if it were a forecast, and `columns` makes arrays
of what it saw. For most events that is all. The others are then read one by one.
"""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Self, cast

import msgspec
import numpy as np

from hullwatch import times
from hullwatch._native.arrays import Flags, Floats, Integers
from hullwatch._native.packing import pack
from hullwatch._native.spans import Spans
from hullwatch.events import (
    MAX_EVENT_BYTES,
    MAX_NAME,
    MAX_NESTING,
    TYPES,
    Erase,
    Event,
    Forecast,
    Name,
    Question,
    RefusalError,
    Tick,
    Type,
    Unusable,
    Withdraw,
    quoted,
)
from hullwatch.ingest import columns, framing
from hullwatch.ingest.columns import TYPE_NAMES, Columns
from hullwatch.times import CLOCK_SLACK, NO_TIME


class Batch:
    """Events in arrival order. `others` holds, by position, each whose form is OTHER."""

    def __init__(self, values: Spans, read: Columns, others: dict[int, Event]) -> None:
        self.values, self._columns, self.others = values, read, others
        table = read.table
        self.types, self.forms = table[columns.TYPE], table[columns.FORM]
        self.times = table[columns.TIME]  # NO_TIME with no `ts`, until the caller fills it in
        # An id is empty where the event has none.
        self.question_ids = self._texts(columns.QUESTION)
        self.forecaster_ids = self._texts(columns.FORECASTER)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, i: int) -> Event:
        return self.others.get(i) or _read(self.values[i], TYPE_NAMES[self.types.item(i)])

    def __iter__(self) -> Iterator[Event]:
        return map(self.__getitem__, range(len(self)))

    @property
    def undated(self) -> Flags:
        undated: Flags = self._columns.table[columns.CLOCK] == columns.UNDATED
        return undated

    @property
    def weights(self) -> Floats:
        weights: Floats = self._columns.table[columns.WEIGHT].view(np.float64)
        return weights

    @property
    def estimates(self) -> tuple[Floats, Integers, Integers]:
        """Numbers, and each event's start and length among them."""
        table, _, numbers = self._columns
        return numbers, table[columns.ESTIMATE], table[columns.LENGTH]

    @property
    def names(self) -> Spans:
        """Those that go with a NAMED estimate's numbers."""
        return self._texts(columns.NAMES)

    def select(self, positions: Integers) -> Self:
        table = self._columns.table.take(positions, axis=1)
        places = np.flatnonzero(table[columns.FORM] == columns.OTHER)
        events = map(self.others.__getitem__, positions[places].tolist())
        others = dict(zip(places.tolist(), events, strict=True))
        return type(self)(
            self.values.select(positions), self._columns._replace(table=table), others
        )

    def refuse(self, position: int, error: RefusalError) -> None:
        self._drop(position, Unusable(TYPE_NAMES[self.types[position]], error.reason, error.detail))

    def refuse_future(self, recorded: Integers | None = None) -> None:
        """Refuse what is stamped well after now, or after the record that it came in."""
        if recorded is not None:
            self._refuse_after(
                recorded + times.RECORD_SLACK, "a minute after its record's timestamp"
            )
        self._refuse_after(times.now() + CLOCK_SLACK, "five minutes ahead of hullwatch's clock")

    def _refuse_after(self, limit: Integers | int, cause: str) -> None:
        for i in (self.times > limit).nonzero()[0].tolist():
            detail = f"`ts` is {times.as_text(int(self.times[i]))}, more than {cause}"
            self.refuse(i, RefusalError("future", detail))

    def erasures(self) -> dict[int, Erase]:
        events = ((i, self.others[i]) for i in (self.types == columns.ERASE).nonzero()[0].tolist())
        return {i: event for i, event in events if isinstance(event, Erase)}

    def ticks_for_all(self) -> list[int]:
        chosen = (self.types == columns.TICK) & (self.question_ids.lengths == 0)
        return [i for i in chosen.nonzero()[0].tolist() if isinstance(self.others[i], Tick)]

    def latest_time(self) -> int:
        """Of its usable events; NO_TIME with none."""
        return int(np.delete(self.times, list(self.unusable())).max(initial=NO_TIME))

    def unusable(self) -> dict[int, Unusable]:
        return {i: event for i, event in sorted(self.others.items()) if isinstance(event, Unusable)}

    def _texts(self, row: int) -> Spans:
        table, text, _ = self._columns
        return Spans(text, table[row], table[row + 1])

    def _drop(self, i: int, event: Unusable) -> None:
        self.others[i], self.types[i] = event, TYPE_NAMES.index(event.type)
        self.forms[i], self.times[i] = columns.OTHER, NO_TIME
        self.question_ids.lengths[i] = self.forecaster_ids.lengths[i] = 0


class _Typed(msgspec.Struct):
    type: str | None = None


_FORECASTS = msgspec.json.Decoder(Forecast)
_as_typed = msgspec.json.Decoder(_Typed).decode
_DECODERS = {name: msgspec.json.Decoder(struct).decode for name, struct in TYPES.items()}
_ERRORS = (msgspec.DecodeError, UnicodeDecodeError)
_GLANCE_ERRORS = (*_ERRORS, OverflowError)  # in packing a huge integer, or an extreme time
_LINES_A_GLANCE = 256  # their objects stay in the cache, and one bad line has them decoded again
_OVER_A_LIMIT = {
    framing.TOO_LONG: f"the event has more than the limit of {MAX_EVENT_BYTES:,} bytes",
    framing.TOO_DEEP: f"the event nests more than {MAX_NESTING} levels deep",
}


def decode(records: Sequence[bytes] | Spans) -> Batch:
    """Decode one JSON object a record. One that cannot be used becomes an `Unusable`."""
    values = records if isinstance(records, Spans) else Spans.of(records)
    lines = framing.frame(values)
    misfits: dict[int, Event] = {}  # those that a glance says nothing of
    for i in lines.faults.nonzero()[0].tolist():
        limit = _OVER_A_LIMIT.get(lines.faults.item(i))
        misfits[i] = Unusable("unknown", "too_large", limit) if limit else _read(values[i])
    read = columns.read(b"".join(_glances(lines, values, misfits)), len(values))
    batch = Batch(values, read, {})
    if len(others := (batch.forms == columns.OTHER).nonzero()[0]):
        given = others.tolist(), values.select(others), batch.types[others].tolist()
        for i, value, kind in zip(*given, strict=True):
            batch.others[i] = event = misfits.get(i) or _read(value, TYPE_NAMES[kind])
            if isinstance(event, Unusable):
                batch._drop(i, event)
    stamps = batch.times
    wild = ((stamps < times.EARLIEST) & (stamps != NO_TIME)) | (stamps > times.LATEST)
    for i in wild.nonzero()[0].tolist():
        batch.refuse(i, times.out_of_range("ts"))
    return batch


def _glances(lines: framing.Lines, values: Spans, misfits: dict[int, Event]) -> Iterator[bytes]:
    """Arrays of packed forecasts, one a line. A line that is no such thing joins the misfits."""
    for first in range(0, len(values), _LINES_A_GLANCE):
        bounds = lines.bounds[first : first + _LINES_A_GLANCE + 1]
        with contextlib.suppress(*_GLANCE_ERRORS):
            some = _FORECASTS.decode_lines(lines.text[bounds[0] : bounds[-1]])
            if len(some) == len(bounds) - 1:
                yield pack(some)
                continue
        for i, (start, stop) in enumerate(pairwise(bounds.tolist()), first):
            try:
                yield pack([_FORECASTS.decode(lines.text[start:stop])])
            except _GLANCE_ERRORS:
                misfits[i] = event = _read(values[i])
                yield pack([_stand_in(event)])


def _stand_in(event: Event) -> Forecast:
    """What the columns have to know of an event."""
    if isinstance(event, Unusable):
        return Forecast()
    ids = f"{event.question_id}", f"{event.forecaster_id}"
    weight = event.weight if isinstance(event, Forecast) else None
    return Forecast(cast(Type, event.type), *ids, ts=event.ts, weight=weight)


def check_name(name: object, field: str) -> str:
    text = f"{name}"
    if not text:
        raise RefusalError("invalid_field", f"`{field}` is missing or empty")
    if len(text) > MAX_NAME:
        raise RefusalError("too_large", f"`{field}` has {len(text):,} characters, over {MAX_NAME}")
    return text


def _read(value: bytes, glanced: str | None = None) -> Event:
    """`glanced` is its type, if a glance has shown that."""
    kind = "unknown"
    try:
        claimed = glanced or _as_typed(value).type
        if claimed is not None and claimed not in TYPES:
            detail = f"`type` must be one of {', '.join(TYPES)}, not {quoted(claimed)}"
            return Unusable(kind, "unknown_type", detail)
        kind = claimed or "forecast"
        event = _DECODERS[kind](value)
        _check_fields(event)
        if not glanced and isinstance(event.ts, datetime):  # it may have no UTC time to pack
            times.microseconds(event.ts, "ts")
    except RefusalError as error:
        return Unusable(kind, error.reason, error.detail)
    except _ERRORS as error:
        return _undecodable(kind, error, value)
    return event


def _undecodable(kind: str, error: Exception, value: bytes) -> Unusable:
    # The decoder's message can quote the event, but it ends with the field.
    message = str(error)
    problem, at, field = message.rpartition(" - at `$.")
    if b"\0" in value or value.decode(errors="replace").encode() != value:  # NUL: as in UTF-16
        return Unusable(kind, "malformed", "the event is not UTF-8 text")
    if at:
        limit = problem.startswith("Expected") and "length <= " in problem
        detail = f"`{field}: {problem[0].lower()}{problem[1:200]}"
        return Unusable(kind, "too_large" if limit else "invalid_field", detail)
    if "required field" in message:
        return Unusable(kind, "invalid_field", f"{message.rpartition(' field ')[2]} is missing")
    cause = message.removeprefix("JSON is malformed: ") if value else "it is empty"
    return Unusable(kind, "malformed", f"the event is not a JSON object: {cause}")


def _check_fields(event: Event) -> None:
    if isinstance(event, Question):
        event.outcomes = _checked_outcomes(event.outcomes)
        _check_time(event.closes_at, "closes_at")
        _check_time(event.reveal_at, "reveal_at")
    elif isinstance(event, Forecast):
        event.type = "forecast"
        estimates = event.probabilities, event.probability, event.choice, event.ranking
        if (given := 4 - estimates.count(None)) != 1:
            fields = "`probabilities`, `probability`, `choice` and `ranking`"
            raise RefusalError("invalid_estimate", f"a forecast needs one of {fields}, not {given}")
        _check_time(event.expires_at, "expires_at")
        if event.group is not None and event.group != "":
            check_name(event.group, "group")
    elif isinstance(event, Erase):
        if event.question_id is None and event.forecaster_id is None:
            detail = "an erasure needs `forecaster_id`, `question_id` or both"
            raise RefusalError("invalid_field", detail)
        # An empty id is refused, not taken as absent: that would widen the erasure.
        for field in "question_id", "forecaster_id":
            name = getattr(event, field)
            setattr(event, field, "" if name is None else check_name(name, field))
        return
    elif isinstance(event, Tick) and event.question_id is None:
        event.question_id = ""
        return
    check_name(event.question_id, "question_id")
    if isinstance(event, (Forecast, Withdraw)):
        check_name(event.forecaster_id, "forecaster_id")


def _check_time(given: object, field: str) -> None:
    if isinstance(given, (datetime, float)):
        times.microseconds(given, field)


@functools.lru_cache(maxsize=256)
def _checked_outcomes(given: tuple[Name, ...]) -> tuple[str, ...]:
    outcomes = tuple([check_name(name, "outcomes") for name in given])
    if len(set(outcomes)) < len(outcomes):
        raise RefusalError("invalid_field", "`outcomes` has the same name twice")
    return outcomes
