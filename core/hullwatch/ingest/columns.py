"""Turn packed `Forecast`s into columns, which say all there is to know of most events."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hullwatch import times
from hullwatch._native import packing
from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.compiled import codes, hot, inner, kernel, whole
from hullwatch._native.packing import big_endian, byte_at, open_container, open_text
from hullwatch._native.printing import put, put_count
from hullwatch._native.spans import Bytes, Spans
from hullwatch.events import MAX_NAME, TYPES, Forecast
from hullwatch.times import NO_TIME, SECOND

# The table's rows. WEIGHT holds a float's bits. Each of the next five has a start, in the text or
# the numbers, and in the row after it a length.
TYPE, FORM, TIME, CLOCK, WEIGHT = codes(0, 5)
QUESTION, FORECASTER, EVENT, NAMES, ESTIMATE = codes(5, 15)[::2]
LENGTH = ESTIMATE + 1
TYPE_NAMES = (*TYPES, "unknown")
# LISTED: a list of probabilities. NAMED: an object of them, with its names packed end to end.
# AFFIRMED: a `probability`, as the numbers p, 1 − p and p again.
# OTHER: the columns give its type, ids, time and weight; for the rest it is read by itself.
FORMS = LISTED, NAMED, AFFIRMED, WITHDRAWN, OTHER = codes(0, 5)
MOST_NAME_BYTES = 4096  # of a NAMED estimate
UNDATED, EXACT, NUMBER, NAIVE = codes(0, 4)  # how it gave its time


def _tags(names: Iterable[str]) -> dict[str, int]:
    """What compiled code knows each name by: its length, first letter and last letter."""
    tags = {name: int.from_bytes(packing.pack(name)[:2] + name[-1].encode()) for name in names}
    if len(set(tags.values())) < len(tags):
        raise AssertionError(f"two of these have the same length and ends: {', '.join(tags)}")
    return tags


# Every field that `Forecast` declares is told from these. An event with any other is OTHER.
_FIELD_TAGS = _tags(Forecast.__struct_fields__)
_TYPE, _TS, _WEIGHT = _FIELD_TAGS["type"], _FIELD_TAGS["ts"], _FIELD_TAGS["weight"]
_QUESTION_ID, _FORECASTER_ID = _FIELD_TAGS["question_id"], _FIELD_TAGS["forecaster_id"]
_PROBABILITIES, _PROBABILITY = _FIELD_TAGS["probabilities"], _FIELD_TAGS["probability"]
_EVENT_ID = _FIELD_TAGS["event_id"]
_TYPE_TAGS = np.array(list(_tags(TYPES).values()))
_FORECAST, _WITHDRAW, ERASE, TICK = map(TYPE_NAMES.index, ["forecast", "withdraw", "erase", "tick"])
FACTOR = TYPE_NAMES.index("forecaster")
_ONE = int(np.float64(1).view(np.int64))


class Columns(NamedTuple):
    table: Integers
    text: bytes
    numbers: Floats


def read(packed: bytes, count: int) -> Columns:
    """Read arrays of packed forecasts. A time that is out of range stays so, but not exactly."""
    table, text = np.zeros((LENGTH + 1, count), np.int64), np.empty(len(packed), np.uint8)
    numbers = np.empty(len(packed) // 7)
    data, bits = np.frombuffer(packed, np.uint8), numbers.view(np.int64)
    text_size, numbers_size, exact = _read(data, table, text, numbers, bits)
    if not exact:
        _finish_times(packed, table[TIME], table[CLOCK])
    return Columns(table, text[:text_size].tobytes(), numbers[:numbers_size])


def _finish_times(packed: bytes, stamps: Integers, clocks: Integers) -> None:
    numbers, naive = clocks == NUMBER, clocks == NAIVE
    seconds = times.unix_seconds(stamps[numbers].view(np.float64)).clip(-1e12, 1e12)
    stamps[numbers] = (seconds * SECOND).round()
    texts = Spans(packed, stamps[naive] >> 5, stamps[naive] & 0x1F)
    stamps[naive] = np.array(list(texts), "datetime64[us]").view(np.int64)


@kernel
def _read(
    data: Bytes, table: Integers, text: Bytes, numbers: Floats, bits: Integers
) -> tuple[int, int, bool]:
    at = left = text_at = numbers_at = whole(0)
    exact = True
    for i in range(table.shape[1]):
        while not left:
            left, at = open_container(data, at)
        fields, at = open_container(data, at)
        event, form, estimates, left = table[:, i], OTHER, 0, left - 1
        familiar = True
        event[TIME], event[ESTIMATE], event[WEIGHT] = NO_TIME, numbers_at, _ONE
        for _ in range(fields):
            field, at = _read_tag(data, at)
            if field in (_QUESTION_ID, _FORECASTER_ID, _EVENT_ID):
                row = (
                    QUESTION
                    if field == _QUESTION_ID
                    else FORECASTER
                    if field == _FORECASTER_ID
                    else EVENT
                )
                at, stop = _read_id(data, at, text, text_at)
                event[row], event[row + 1], text_at = text_at, stop - text_at, stop
            elif field == _PROBABILITIES:
                form = LISTED if packing.is_array(byte_at(data, at)) else NAMED
                event[NAMES], (event[LENGTH], at) = text_at, open_container(data, at)
                for _ in range(event[LENGTH]):
                    if form == NAMED:
                        start, at = at, open_text(data, at)[1]
                        text_at = put(text, text_at, data[start:at])
                    if data[at] == packing.FLOAT64:
                        bits[numbers_at] = big_endian(data, at + 1, whole(8))
                        at, numbers_at = at + 9, numbers_at + 1
                    else:
                        at, familiar = packing.skip(data, at, whole(1)), False
                event[NAMES + 1], estimates = text_at - event[NAMES], estimates + 1
            elif field == _TS:
                event[TIME], event[CLOCK], at = _read_time(data, at)
                exact &= event[CLOCK] == EXACT
            elif field == _PROBABILITY and data[at] == packing.FLOAT64:
                bits[numbers_at] = bits[numbers_at + 2] = big_endian(data, at + 1, whole(8))
                numbers[numbers_at + 1] = 1 - numbers[numbers_at]
                at, numbers_at, event[LENGTH] = at + 9, numbers_at + 3, 2
                form, estimates = AFFIRMED, estimates + 1
            elif field == _WEIGHT and data[at] == packing.FLOAT64:
                event[WEIGHT], at = big_endian(data, at + 1, whole(8)), at + 9
            elif field == _TYPE:
                event[TYPE], at = _read_type(data, at)
            else:
                at, familiar = packing.skip(data, at, whole(1)), False
        event[FORM] = _settle(event, form if familiar and estimates == 1 else OTHER)
    return text_at, numbers_at, exact


@hot
def _settle(event: Integers, form: int) -> int:
    """The event's form. Fields that its type does not have are dropped."""
    if event[TYPE] != _FORECAST:
        form = WITHDRAWN if event[TYPE] == _WITHDRAW else OTHER
        event[LENGTH], event[WEIGHT] = 0, _ONE
        event[FORECASTER + 1] *= event[TYPE] in (_WITHDRAW, ERASE, FACTOR)
    named = 0 < event[QUESTION + 1] <= MAX_NAME and 0 < event[FORECASTER + 1] <= MAX_NAME
    short = event[EVENT + 1] <= MAX_NAME and event[NAMES + 1] <= MOST_NAME_BYTES
    return form if named and short else OTHER


@hot
def _read_id(data: Bytes, at: int, text: Bytes, text_at: int) -> tuple[int, int]:
    """Add an id to the text. Return where it ends in the data, and in the text."""
    if packing.is_text(byte_at(data, at)):
        start, stop = open_text(data, at)
        return stop, put(text, text_at, data[start:stop])
    magnitude, negative, stop = packing.read_integer(data, at)
    return stop, put_count(text, put(text, text_at, b"-") if negative else text_at, magnitude)


@hot
def _read_tag(data: Bytes, at: int) -> tuple[int, int]:
    """A name's tag, and where the name ends."""
    stop = open_text(data, at)[1]
    return big_endian(data, at, whole(2)) << 8 | byte_at(data, stop - 1), stop


@inner
def _read_type(data: Bytes, at: int) -> tuple[int, int]:
    if data[at] != packing.NIL:
        tag, stop = _read_tag(data, at)
        for number in range(len(_TYPE_TAGS)):
            if _TYPE_TAGS[number] == tag:
                return number, stop
        raise AssertionError("`Type` has a name that TYPES lacks")
    return _FORECAST, at + 1


@hot
def _read_time(data: Bytes, at: int) -> tuple[int, int, int]:
    """The time, its clock, and where it ends. A number gives its bits, and text its place."""
    form = byte_at(data, at)
    if form == packing.FIXEXT8:  # 30 bits of nanoseconds, 34 of seconds
        both = big_endian(data, at + 2, whole(8))
        return (
            (both & (1 << 34) - 1) * SECOND + (both >> 34 & (1 << 30) - 1) // 1000,
            EXACT,
            at + 10,
        )
    if form == packing.FIXEXT4:
        return big_endian(data, at + 2, whole(4)) * SECOND, EXACT, at + 6
    if form == packing.EXT8:
        nanoseconds = big_endian(data, at + 3, whole(4))
        return big_endian(data, at + 7, whole(8)) * SECOND + nanoseconds // 1000, EXACT, at + 15
    if form == packing.FLOAT64:
        return big_endian(data, at + 1, whole(8)), NUMBER, at + 9
    start, stop = open_text(data, at)
    return start << 5 | stop - start, NAIVE, stop
