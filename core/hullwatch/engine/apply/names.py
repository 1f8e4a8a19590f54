"""Put the numbers of estimates that name outcomes in their questions' order."""

import math

import numpy as np

from hullwatch._native.arrays import Flags, Floats, Integers, fill
from hullwatch._native.compiled import hot, inner, kernel, whole
from hullwatch._native.packing import byte_at, open_container, open_text, packed, skip
from hullwatch._native.spans import Bytes, Parts, Spans, span


def arrange(
    names: Spans,
    numbers: Floats,
    starts: Integers,
    ranked: Flags,
    outcomes: list[tuple[str, ...]],
    which: Integers,
) -> tuple[Floats, Integers, Flags]:
    """Return their numbers end to end, how many each has, and whether each fits.

    Estimate i has its packed `names[i]`, `numbers` from `starts[i]`, and `outcomes[which[i]]`.
    """
    widths = np.fromiter(map(len, outcomes), np.int64, len(outcomes)).take(which)
    arranged, fits = np.empty(widths.sum()), np.empty(len(which), np.bool_)
    lists = packed(outcomes), np.empty(len(outcomes), np.int64)
    _arrange(names.parts, numbers, starts, ranked, *lists, which, arranged, fits)
    return arranged, widths, fits


@kernel
def _arrange(
    names: Parts,
    numbers: Floats,
    starts: Integers,
    ranked: Flags,
    outcomes: Bytes,
    places: Integers,
    which: Integers,
    arranged: Floats,
    fits: Flags,
) -> None:
    at = open_container(outcomes, whole(0))[1]
    for n in range(len(places)):
        places[n], at = at, skip(outcomes, at, whole(1))
    at = whole(0)
    for i in range(len(which)):
        width, first = open_container(outcomes, places[which[i]])
        own = arranged[at : at + width]
        count = _place(span(names, i), numbers[starts[i] :], outcomes[first:], own)
        fits[i], at = width > 0 and (count == width if ranked[i] else count >= 0), at + width


@inner
def _place(names: Bytes, given: Floats, outcomes: Bytes, own: Floats) -> int:
    """Return how many were named, or -1 if a name is unknown or comes twice."""
    fill(own, math.nan)
    start = count = j = at = whole(0)
    while start < len(names):
        stop, found = open_text(names, start)[1], False
        for _ in range(len(own)):  # on from the last, since most come in order
            if j == len(own):
                j = at = whole(0)
            end = open_text(outcomes, at)[1]
            found, j, at = _is_same(names[start:stop], outcomes[at:end]), j + 1, end
            if found:
                break
        if not found or not math.isnan(own[j - 1]):
            return -1
        own[j - 1], start, count = given[count], stop, count + 1
    for j in range(len(own)):
        own[j] = 0.0 if math.isnan(own[j]) else own[j]
    return count


@hot
def _is_same(one: Bytes, other: Bytes) -> bool:
    at = len(one) - 1  # from the end, as a question's outcomes often begin alike
    if len(one) != len(other):
        return False
    while at >= 0 and byte_at(one, at) == byte_at(other, at):
        at -= 1
    return at < 0
