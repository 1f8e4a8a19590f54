"""Turn packed `Glance`s into columns, which say all there is to know of most events."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import numpy as np

from hullwatch import times
from hullwatch._native import packing
from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.compiled import codes, hot, inner, kernel, whole
from hullwatch._native.packing import big_endian, byte_at, open_container, open_text
from hullwatch._native.printing import put, put_count
from hullwatch._native.spans import Bytes, Spans
from hullwatch.events import CATEGORICAL_ESTIMATES, MAX_NAME, NUMERIC_ESTIMATES, TYPES, Forecast
from hullwatch.ingest import decimals
from hullwatch.numeric.conversions import BINS, CDF, POINT, QUANTILES, SAMPLES
from hullwatch.pools import borda_share
from hullwatch.times import NO_TIME, SECOND

# The table's rows. WEIGHT holds a float's bits. The row after a time says how that was given.
TYPE, FORM, WEIGHT, TIME, CLOCK, EXPIRY, EXPIRY_CLOCK = codes(0, 7)
UNDATED, EXACT, NUMBER, NAIVE = codes(0, 4)
# Each of these has a start, in the text or the numbers, and in the row after it a length.
QUESTION, FORECASTER, EVENT, GROUP, NAMES, ESTIMATE = codes(7, 19)[::2]
LENGTH = ESTIMATE + 1
TYPE_NAMES = (*TYPES, "unknown")

# An event's form is a numeric estimate's, with its numbers as `conversions` takes them, or:
LISTED = whole(0)  # a list of probabilities
AFFIRMED = whole(POINT + 1)  # a `probability`, as the numbers p, 1 − p and p again
NAMED = whole(POINT + 2)  # an object of them or a `choice`, with its names packed end to end
RANKED = whole(POINT + 3)  # the same for a `ranking`
WITHDRAWN, TICKED = codes(POINT + 4, POINT + 6)
OTHER = whole(POINT + 6)  # the columns give all but the estimate and what only its type has


class Glance(Forecast, gc=False):
    """Any event, taken as a forecast."""

    quantiles: msgspec.Raw = msgspec.Raw()  # type: ignore[assignment]  # for `decimals`


# Most streams have only these fields, and a struct with no others is a fifth quicker.
_PLAIN = "type", "question_id", "forecaster_id", "probabilities", "probability", "ts"
PlainGlance = msgspec.defstruct(
    "PlainGlance",
    [
        (field.name, field.type, field.default)
        for field in msgspec.structs.fields(Forecast)
        if field.name in _PLAIN
    ],
    forbid_unknown_fields=True,
    omit_defaults=True,
    gc=False,
)


def _tags(names: Iterable[str]) -> dict[str, int]:
    """What compiled code knows each name by: its length, first letter and last letter."""
    tags = {name: int.from_bytes(packing.pack(name)[:2] + name[-1].encode()) for name in names}
    if len(set(tags.values())) < len(tags):
        raise AssertionError(f"two of these have the same length and ends: {', '.join(tags)}")
    return tags


# Every field that `Forecast` declares is told from these. An event with any other is OTHER.
_TAGS = _tags(Forecast.__struct_fields__)
_TYPE, _TS, _WEIGHT, _EXPIRES_AT = (_TAGS[name] for name in ("type", "ts", "weight", "expires_at"))
_QUESTION_ID, _FORECASTER_ID = _TAGS["question_id"], _TAGS["forecaster_id"]
_EVENT_ID, _GROUP = _TAGS["event_id"], _TAGS["group"]
_PROBABILITIES, _PROBABILITY, _CHOICE, _RANKING = (_TAGS[name] for name in CATEGORICAL_ESTIMATES)
_QUANTILES, _CDF, _BINS, _SAMPLES, _VALUE = (_TAGS[name] for name in NUMERIC_ESTIMATES)
_TYPE_TAGS = np.array(list(_tags(TYPES).values()))
_FORECAST, _WITHDRAW, ERASE, TICK = map(TYPE_NAMES.index, ["forecast", "withdraw", "erase", "tick"])
FACTOR = TYPE_NAMES.index("forecaster")
_ONE, _NAN = np.array([1, math.nan]).view(np.int64).tolist()
_NULL = ord("n")  # as JSON begins it
_NO_ESTIMATE = whole(-1)  # in place of a form


class Columns(NamedTuple):
    table: Integers
    text: bytes
    numbers: Floats


def read(packed: bytes, count: int) -> Columns:
    """Read arrays of packed glances. A time that is out of range stays so, but not exactly."""
    table = np.zeros((LENGTH + 1, count), np.int64)
    # One byte can be an integer in a ranking, which takes a number and four bytes of text.
    text, numbers = np.empty(4 * len(packed), np.uint8), np.empty(len(packed))
    data, bits = np.frombuffer(packed, np.uint8), numbers.view(np.int64)
    text_size, numbers_size, exact = _read(data, table, text, numbers, bits)
    if not exact:
        _finish_times(packed, table[TIME], table[CLOCK])
        _finish_times(packed, table[EXPIRY], table[EXPIRY_CLOCK])
    return Columns(table, text[:text_size].tobytes(), numbers[:numbers_size].copy())


def _finish_times(packed: bytes, stamps: Integers, clocks: Integers) -> None:
    if len(numbers := (clocks == NUMBER).nonzero()[0]):
        seconds = times.unix_seconds(stamps[numbers].view(np.float64)).clip(-1e12, 1e12)
        stamps[numbers] = (seconds * SECOND).round()
    if len(naive := (clocks == NAIVE).nonzero()[0]):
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
        event, form, left = table[:, i], _NO_ESTIMATE, left - 1
        event[TIME], event[ESTIMATE], event[WEIGHT] = NO_TIME, numbers_at, _ONE
        for _ in range(fields):
            field, at = _read_tag(data, at)
            row = _row_of_name(field)
            if row:
                at, stop = _read_id(data, at, text, text_at)
                event[row], event[row + 1], text_at = text_at, stop - text_at, stop
            elif field in (_TS, _EXPIRES_AT):
                row = TIME if field == _TS else EXPIRY
                event[row], event[row + 1], at = _read_time(data, at)
                exact &= event[row + 1] == EXACT
            elif field == _TYPE:
                event[TYPE], at = _read_type(data, at)
            elif field == _WEIGHT and data[at] == packing.FLOAT64:
                event[WEIGHT], at = big_endian(data, at + 1, whole(8)), at + 9
            else:
                if field == _PROBABILITIES and packing.is_array(byte_at(data, at)):
                    count, at = _read_floats(data, at, bits[numbers_at:])
                    given, names = LISTED, whole(0)
                else:
                    room = text[text_at:], numbers[numbers_at:], bits[numbers_at:]
                    given, count, names, at = _read_estimate(field, data, at, *room)
                if given != _NO_ESTIMATE:
                    form = given if form == _NO_ESTIMATE and count >= 0 else OTHER
                    event[NAMES], event[NAMES + 1], event[LENGTH] = text_at, names, max(count, 0)
                    text_at += names
                    numbers_at += event[LENGTH] + (given == AFFIRMED)
        event[FORM] = _settle(event, form)
    return text_at, numbers_at, exact


@hot
def _row_of_name(field: int) -> int:
    """Or 0, for a field that holds no name."""
    if field in (_QUESTION_ID, _FORECASTER_ID):
        return QUESTION if field == _QUESTION_ID else FORECASTER
    return EVENT if field == _EVENT_ID else GROUP if field == _GROUP else 0


@hot
def _settle(event: Integers, form: int) -> int:
    """The event's form. Fields that its type does not have are dropped."""
    if event[TYPE] != _FORECAST:
        form = WITHDRAWN if event[TYPE] == _WITHDRAW else TICKED if event[TYPE] == TICK else OTHER
        event[LENGTH], event[GROUP + 1], event[EXPIRY_CLOCK], event[WEIGHT] = 0, 0, UNDATED, _ONE
        event[FORECASTER + 1] *= event[TYPE] in (_WITHDRAW, ERASE, FACTOR)
    named = event[QUESTION + 1] > 0 and (event[FORECASTER + 1] > 0 or form == TICKED)
    longest = max(event[QUESTION + 1], event[FORECASTER + 1], event[EVENT + 1], event[GROUP + 1])
    return form if named and longest <= MAX_NAME and form != _NO_ESTIMATE else OTHER


@inner
def _read_estimate(
    field: int, data: Bytes, at: int, text: Bytes, numbers: Floats, bits: Integers
) -> tuple[int, int, int, int]:
    """Its form, how many numbers and bytes of names it has, and where it ends.

    The count of numbers is negative where they are not as expected.
    """
    none = whole(0)
    if field in (_PROBABILITY, _VALUE) and data[at] == packing.FLOAT64:
        bits[0] = bits[2] = big_endian(data, at + 1, whole(8))
        numbers[1] = 1 - numbers[0]
        return (POINT, 1, none, at + 9) if field == _VALUE else (AFFIRMED, 2, none, at + 9)
    if field == _QUANTILES:
        count, stop = decimals.read_pairs(data, at, numbers)
        return (
            QUANTILES if count else _NO_ESTIMATE if data[at] == _NULL else OTHER,
            count,
            none,
            stop,
        )
    if field == _SAMPLES:
        count, at = _read_floats(data, at, bits)
        return SAMPLES, count, none, at
    if field in (_CDF, _BINS):  # a map of two lists
        first, at = _read_floats(data, open_text(data, at + 1)[1], bits)
        second, at = _read_floats(data, open_text(data, at)[1], bits[max(first, 0) :])
        count = first + second if first == second + (field == _BINS) else -1
        return CDF if field == _CDF else BINS, count, none, at
    if field not in (_PROBABILITIES, _CHOICE, _RANKING):
        return OTHER, none, none, packing.skip(data, at, whole(1))
    count, at = (whole(1), at) if field == _CHOICE else open_container(data, at)
    names = none
    for j in range(count):
        at, names = _read_name(data, at, text, names)
        if field == _PROBABILITIES:
            bits[j], at = big_endian(data, at + 1, whole(8)), at + 9
        else:
            numbers[j] = 1.0 if count == 1 else borda_share(float(count - 1 - j), count)
    return RANKED if field == _RANKING else NAMED, count, names, at


@hot
def _read_floats(data: Bytes, at: int, bits: Integers) -> tuple[int, int]:
    """A list, with NaN for a null. Return its length, or -1 with other items, and where it ends."""
    count, at = open_container(data, at)
    for j in range(count):
        if data[at] == packing.FLOAT64:
            bits[j], at = big_endian(data, at + 1, whole(8)), at + 9
        elif data[at] == packing.NIL:
            bits[j], at = _NAN, at + 1
        else:
            return -1, packing.skip(data, at, count - j)
    return count, at


@hot
def _read_name(data: Bytes, at: int, text: Bytes, text_at: int) -> tuple[int, int]:
    """Like `_read_id`, but as a packed string."""
    if packing.is_text(byte_at(data, at)):
        stop = open_text(data, at)[1]
        return stop, put(text, text_at, data[at:stop])
    at, stop = _read_id(data, at, text, text_at + 1)
    text[text_at] = packing.FIXSTR + stop - text_at - 1
    return at, stop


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
