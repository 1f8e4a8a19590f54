"""Turn raw records into a batch of events, refusing what is wrong whatever the state.

msgspec first takes a *glance* at every record as if it were a forecast, and `columns` makes arrays
of what it saw. For most events that is all. The others are then read one by one.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Self, cast

import msgspec
import numpy as np

from hullwatch import times
from hullwatch._native.arrays import Flags, Integers, extent
from hullwatch._native.packing import pack
from hullwatch._native.spans import Spans
from hullwatch.events import (
    MAX_EVENT_BYTES,
    MAX_NESTING,
    NUMERIC_WIDTH,
    Erase,
    Event,
    Forecast,
    Forecaster,
    Name,
    Question,
    RefusalError,
    Tick,
    Type,
    Unusable,
    width_of,
)
from hullwatch.ingest import columns, framing
from hullwatch.ingest.columns import TYPE_NAMES, Columns, Glance
from hullwatch.ingest.parsing import ERRORS, parse, unknown_field
from hullwatch.times import CLOCK_SLACK, NO_TIME, RECORD_SLACK

_FAR_REACHING = frozenset([Erase, Tick, Forecaster])


class Batch:
    """Events in arrival order. `others` holds, by position, each whose form is OTHER."""

    def __init__(self, values: Spans, read: Columns, others: dict[int, Event]) -> None:
        self.values, self.columns, self.others = values, read, others
        table = read.table
        self.types, self.forms = table[columns.TYPE], table[columns.FORM]
        self.times = table[columns.TIME]  # NO_TIME with no `ts`, until the caller fills it in
        # An id is empty where the event has none.
        self.question_ids = self._texts(columns.QUESTION)
        self.forecaster_ids = self._texts(columns.FORECASTER)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, i: int) -> Event:
        return self.others.get(i) or parse(self.values[i], TYPE_NAMES[self.types.item(i)])

    def forecast(self, i: int) -> Forecast:
        """The event of a forecast's columns. RefusalError if it is unusable after all.

        That takes a field that is given twice, as a glance checks only the last `quantiles`.
        """
        event = self[i]
        if isinstance(event, Unusable):
            raise RefusalError(event.reason, event.detail)
        return cast(Forecast, event)

    def __iter__(self) -> Iterator[Event]:
        return map(self.__getitem__, range(len(self)))

    @property
    def undated(self) -> Flags:
        undated: Flags = self.columns.table[columns.CLOCK] == columns.UNDATED
        return undated

    @property
    def names(self) -> Spans:
        """Those that go with a NAMED estimate's numbers."""
        return self._texts(columns.NAMES)

    @property
    def event_ids(self) -> Spans:
        return self._texts(columns.EVENT)

    @property
    def groups(self) -> Spans:
        return self._texts(columns.GROUP)

    @property
    def expiring(self) -> Flags:
        expiring: Flags = self.columns.table[columns.EXPIRY_CLOCK] != columns.UNDATED
        return expiring

    def drop_expiries(self) -> None:
        self.columns.table[columns.EXPIRY_CLOCK] = columns.UNDATED

    @property
    def widest(self) -> int:
        """At least as many outcomes as any question that these events begin or widen."""
        lengths = self.columns.table[columns.LENGTH]
        widest = int(lengths.max(initial=0))
        if widest > NUMERIC_WIDTH:
            numeric = (self.forms > columns.LISTED) & (self.forms < columns.AFFIRMED)
            widest = int(lengths.max(initial=NUMERIC_WIDTH, where=~numeric))
        declared = (e for e in self.others.values() if isinstance(e, Question))
        return max(widest, *(width_of(e.outcomes, e.thresholds) for e in declared), 0)

    def unknown_fields(self) -> dict[int, RefusalError]:
        """What the rule `strict` has against each usable event."""
        kinds = map(TYPE_NAMES.__getitem__, self.types.tolist())
        errors = enumerate(map(unknown_field, self.values, kinds))
        return {i: e for i, e in errors if e and not isinstance(self.others.get(i), Unusable)}

    def select(self, positions: Integers) -> Self:
        table = self.columns.table.take(positions, axis=1)
        places = np.flatnonzero(table[columns.FORM] == columns.OTHER)
        events = map(self.others.__getitem__, positions[places].tolist())
        others = dict(zip(places.tolist(), events, strict=True))
        return type(self)(self.values.select(positions), self.columns._replace(table=table), others)

    def refuse(self, position: int, error: RefusalError) -> None:
        self._drop(position, Unusable(TYPE_NAMES[self.types[position]], error.reason, error.detail))

    def refuse_future(self, recorded: Integers | None = None) -> None:
        """Refuse what is stamped well after now, or after the record that it came in."""
        latest = extent(self.times, NO_TIME)[1]
        if recorded is not None and latest > extent(recorded, times.NEVER)[0] + RECORD_SLACK:
            self._refuse_after(recorded + RECORD_SLACK, "a minute after its record's timestamp")
        if latest > (limit := times.now() + CLOCK_SLACK):
            self._refuse_after(limit, "five minutes ahead of hullwatch's clock")

    def _refuse_after(self, limit: Integers | int, cause: str) -> None:
        for i in (self.times > limit).nonzero()[0].tolist():
            detail = f"`ts` is {times.as_text(int(self.times[i]))}, more than {cause}"
            self.refuse(i, RefusalError("future", detail))

    def erasures(self) -> dict[int, Erase]:
        if not self.others:
            return {}
        events = ((i, self.others[i]) for i in (self.types == columns.ERASE).nonzero()[0].tolist())
        return {i: event for i, event in events if isinstance(event, Erase)}

    def ticks_for_all(self) -> list[int]:
        chosen = (self.types == columns.TICK) & (self.question_ids.lengths == 0)
        return [i for i in chosen.nonzero()[0].tolist() if isinstance(self.others[i], Tick)]

    def factors(self) -> dict[int, Forecaster]:
        chosen = (self.types == columns.FACTOR).nonzero()[0].tolist()
        return {i: event for i in chosen if isinstance(event := self.others[i], Forecaster)}

    def for_everyone(self) -> list[int]:
        """The positions of the events that concern every question, in order."""
        if _FAR_REACHING.isdisjoint(map(type, self.others.values())):
            return []
        erasures = [i for i, erasure in self.erasures().items() if not erasure.question_id]
        return sorted([*erasures, *self.ticks_for_all(), *self.factors()])

    def latest_time(self) -> int:
        """Of its usable events; NO_TIME with none."""
        return int(np.delete(self.times, list(self.unusable())).max(initial=NO_TIME))

    def unusable(self) -> dict[int, Unusable]:
        return {i: event for i, event in sorted(self.others.items()) if isinstance(event, Unusable)}

    def _texts(self, row: int) -> Spans:
        table, text, _ = self.columns
        return Spans(text, table[row], table[row + 1])

    def _drop(self, i: int, event: Unusable) -> None:
        self.others[i], self.types[i] = event, TYPE_NAMES.index(event.type)
        self.forms[i], self.times[i] = columns.OTHER, NO_TIME
        for row in columns.QUESTION, columns.FORECASTER, columns.EVENT:
            self.columns.table[row + 1, i] = 0


_GLANCES = msgspec.json.Decoder(Glance)
_PLAIN_GLANCES = msgspec.json.Decoder(columns.PlainGlance)
_GLANCE_ERRORS = (*ERRORS, OverflowError)  # in packing a huge integer, or an extreme time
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
        misfits[i] = Unusable("unknown", "too_large", limit) if limit else parse(values[i])
    read = columns.read(b"".join(_glances(lines, values, misfits)), len(values))
    batch = Batch(values, read, {})
    if len(others := (batch.forms == columns.OTHER).nonzero()[0]):
        given = others.tolist(), values.select(others), batch.types[others].tolist()
        for i, value, kind in zip(*given, strict=True):
            batch.others[i] = event = misfits.get(i) or parse(value, TYPE_NAMES[kind])
            if isinstance(event, Unusable):
                batch._drop(i, event)
    for field, row in ("ts", columns.TIME), ("expires_at", columns.EXPIRY):
        earliest, latest = extent(stamps := read.table[row], NO_TIME)
        if latest != NO_TIME and not times.EARLIEST <= earliest <= latest <= times.LATEST:
            clocks = read.table[row + 1]
            wild = (stamps < times.EARLIEST) | (stamps > times.LATEST)
            for i in (
                (wild & (stamps != NO_TIME) & (clocks != columns.UNDATED)).nonzero()[0].tolist()
            ):
                batch.refuse(i, times.out_of_range(field))
    return batch


def _glances(lines: framing.Lines, values: Spans, misfits: dict[int, Event]) -> Iterator[bytes]:
    """Arrays of packed forecasts, one a line. A line that is no such thing joins the misfits."""
    plain = True  # until a line is not
    for first in range(0, len(values), _LINES_A_GLANCE):
        bounds = lines.bounds[first : first + _LINES_A_GLANCE + 1]
        text, count = lines.text[bounds[0] : bounds[-1]], len(bounds) - 1
        if not (plain and (packed := _glance_at(text, count, _PLAIN_GLANCES))):
            plain, packed = False, _glance_at(text, count, _GLANCES)
        if packed:
            yield packed
            continue
        for i, (start, stop) in enumerate(pairwise(bounds.tolist()), first):
            try:
                yield pack([_GLANCES.decode(lines.text[start:stop])])
            except _GLANCE_ERRORS:
                misfits[i] = event = parse(values[i])
                yield pack([_stand_in(event)])


def _glance_at(text: memoryview, count: int, decoder: msgspec.json.Decoder[Any]) -> bytes | None:
    """None unless it is so many lines, each of which this decoder takes."""
    try:
        some = decoder.decode_lines(text)
        return pack(some) if len(some) == count else None
    except _GLANCE_ERRORS:
        return None


def _stand_in(event: Event) -> Forecast:
    """What the columns have to know of an event. Names become text: a huge integer cannot pack."""
    if isinstance(event, Unusable):
        return Forecast()
    ids = f"{event.question_id}", f"{event.forecaster_id}"
    stand_in = Forecast(cast(Type, event.type), *ids, ts=event.ts, event_id=_text(event.event_id))
    if isinstance(event, Forecast):
        stand_in.weight, stand_in.expires_at = event.weight, event.expires_at
        stand_in.group = _text(event.group)
    return stand_in


def _text(name: Name | None) -> str | None:
    return None if name is None else f"{name}"
