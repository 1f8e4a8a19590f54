"""What the writers of JSON share. Each takes where to write, and returns where it ended."""

from typing import NamedTuple

import numpy as np

from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import hot, inner, whole
from hullwatch._native.packing import open_container, open_text, packed, skip
from hullwatch._native.printing import (
    DECIMALS,
    DIGITS,
    GIVEN_DIGITS,
    put,
    put_count,
    put_decimal,
    put_escaped,
    put_number,
    put_text,
)
from hullwatch._native.spans import Bytes
from hullwatch.engine.publish import figures
from hullwatch.engine.state.catalog import Description
from hullwatch.engine.state.layout import NONE, Snapshot
from hullwatch.engine.state.stored_layout import ESCAPE
from hullwatch.records import ALERT_KINDS

KINDS = packed(ALERT_KINDS)
ID, OUTCOMES, TITLE, ORDERED, KIND, TAGS, AXIS = (
    whole(Description.__struct_fields__.index(field))
    for field in ("question_id", "outcomes", "title", "ordered", "kind", "tags", "numeric")
)
UNIT, DISTANCE_UNIT = (
    np.float64(10.0**DECIMALS),
    np.float64(10.0 ** figures.BY_NAME["distance"].decimals),
)


class Subject(NamedTuple):
    """What one record is made from."""

    snapshot: Snapshot
    measured: Floats  # its figures, then any scores, then any groups'
    shown: bool
    text: Bytes  # its question's packed Description


@inner
def item(data: Bytes, n: int) -> int:
    """Where a packed array's nth item is, or NONE past its end."""
    length, first = open_container(data, whole(0))
    return skip(data, first, n) if n < length else NONE


@inner
def put_word(out: Bytes, at: int, words: Bytes, n: int) -> int:
    """A packed array's nth string."""
    return put_text(out, at, words, item(words, n))


@inner
def put_words(out: Bytes, at: int, words: Bytes) -> int:
    count, word = open_container(words, whole(0))
    at = put(out, at, b"[")
    for _ in range(count):
        at, word = put(out, put_text(out, at, words, word), b","), open_text(words, word)[1]
    return put(out, at - (count > 0), b"]")


@hot
def rounded(number: float, unit: float) -> float:
    return float(np.rint(number * unit) / unit)


@inner
def put_share(out: Bytes, at: int, shown: bool, number: float, unit: float) -> int:
    return put_decimal(out, at, rounded(number, unit)) if shown else put(out, at, b"null")


@inner
def put_shares(out: Bytes, at: int, shown: bool, numbers: Floats, unit: float) -> int:
    if not shown:
        return put(out, at, b"null")
    at = put(out, at, b"[")
    for j in range(len(numbers)):
        at = put(out, put_decimal(out, at, rounded(numbers[j], unit)), b",")
    return put(out, at - 1, b"]")


@inner
def put_values(out: Bytes, at: int, shown: bool, values: Floats) -> int:
    if not shown:
        return put(out, at, b"null")
    at = put(out, at, b"[")
    for j in range(len(values)):
        at = put(out, put_number(out, at, values[j], whole(DIGITS)), b",")
    return put(out, at - 1, b"]")


@hot
def put_given(out: Bytes, at: int, number: float) -> int:
    return put_number(out, at, number, whole(GIVEN_DIGITS))


@inner
def put_alert_id(
    out: Bytes, at: int, subject: Subject, kind: int, version: int, threshold: float
) -> int:
    if not version:
        return put(out, at, b"null")
    at = put_escaped(out, put(out, at, b'"'), subject.text, item(subject.text, ID))
    at = put_count(out, put(out, at, b":"), version)
    if kind != ESCAPE:
        at = put_escaped(out, put(out, at, b":"), KINDS, item(KINDS, kind))
    if subject.snapshot.numeric:
        at = put_given(out, put(out, at, b":"), threshold)
        at -= 2 * (out[at - 2] == b"."[0] and out[at - 1] == b"0"[0])  # 500, and not 500.0
    return put(out, at, b'"')
