"""An index that pools a large crowd exactly, without sorting it again for each forecast.

It has the crowd's sorted entries (see `sweep`) as they were when it was built, cut into *stretches*
of values. Each stretch keeps its sums, and a list of the entries that have come or gone since. A
sweep skips the stretches, and the groups of them, in which no target is reached.

Equal values always share a stretch, so that an entry and its removal cancel within it. A value that
very many have gets a *flat* stretch to itself, which needs nothing but its sums.

It all lies in one block of floats, with no pointers. `cells` is the same memory as integers.
"""

import math
from typing import NamedTuple

import numpy as np

from hullwatch._native.arrays import Floats, Integers, fill
from hullwatch._native.compiled import codes, hot, inner, kernel, whole
from hullwatch._native.sorting import merge_pairs, sort_pairs, spare_size
from hullwatch.numeric import pools, sweep
from hullwatch.numeric.levels import COUNT
from hullwatch.numeric.pools import Members
from hullwatch.numeric.sweep import AMOUNTS, HEADS, SKILLED, SUMS, WEIGHT

# The header. Four integers; then the sum of each amount, and the same without signs.
_BUILT_WITH, _STRETCHES, _CHANGES, _STALE, _TOTALS = codes(0, 5)
_GROSS = whole(_TOTALS + AMOUNTS)
_HEADER = int(_GROSS + AMOUNTS)

# A stretch's integers: where its entries start, the heads of its two lists, and their joint length.
_FIRST, _GONE, _COME, _LISTED = codes(0, 4)
_STRETCH = 4
_LINK = 3  # a listed entry is followed by the place of the next, or by 0
_GROUP = 16  # stretches
_CANCELLED = 1000  # when this many times the present weight has come and gone, digits are lost


class _Layout(NamedTuple):
    length: int  # entries in a stretch, roughly; never over twice this unless it is flat
    most_changes: int
    most_listed: int  # in one stretch, since those are sorted at each reading
    # Where each part starts:
    bounds: int  # the least value of each stretch
    stretches: int
    sums: int
    group_sums: int
    amounts: int
    entries: int
    links: int
    scratch: int
    end: int


@inner
def _layout(n: int) -> _Layout:
    length = max(64, int(math.sqrt(COUNT * n)) // 8)
    most_changes, most_listed = 64 + n // 4, COUNT * (32 + n // 128)
    room = COUNT * n // length + 3
    bounds = _HEADER + sweep.STATE
    stretches = bounds + room
    sums = stretches + _STRETCH * room
    group_sums = sums + SUMS * room
    amounts = group_sums + SUMS * (room // _GROUP + 1)
    entries = amounts + AMOUNTS * (n + most_changes)
    links = entries + 2 * COUNT * n
    scratch = links + _LINK * COUNT * most_changes
    end = scratch + 2 * most_listed + spare_size(most_listed) + 4 * length
    return _Layout(
        length, most_changes, most_listed,
        bounds, stretches, sums, group_sums, amounts, entries, links, scratch, end,
    )  # fmt: skip


@kernel
def size(members: int) -> int:
    """In words, for an index that is built with this many."""
    return _layout(members).end


@inner
def is_stale(cells: Integers) -> bool:
    """Whether it must be built again before it is read."""
    return bool(cells[_STALE] != 0)


@inner
def build(block: Floats, cells: Integers, members: Members, workspace: Floats) -> None:
    n = len(members.starts)
    at = _layout(n)
    amounts, entries = block[at.amounts :], block[at.entries : at.links]
    pools.sort_crowd(members, block[_TOTALS:], amounts, entries, workspace)
    for amount in range(AMOUNTS):
        block[_GROSS + amount] = block[_TOTALS + amount]

    bounds, stretches = block[at.bounds :], 1
    bounds[0] = -math.inf
    for e in range(0, len(entries), 2 * at.length):
        if entries[e] >= bounds[stretches - 1]:
            is_tie = entries[e] == bounds[stretches - 1]
            bounds[stretches] = np.nextafter(entries[e], math.inf) if is_tie else entries[e]
            stretches += 1
    bounds[stretches] = math.inf
    cells[_BUILT_WITH], cells[_STRETCHES], cells[_CHANGES], cells[_STALE] = n, stretches, 0, 0

    fill(cells[at.stretches : at.amounts], 0)
    e = 0
    for s in range(stretches):
        sums, group = block[at.sums + SUMS * s :], block[at.group_sums + SUMS * (s // _GROUP) :]
        while e < len(entries) and entries[e] < bounds[s + 1]:
            sweep.count(sums, entries[e + 1], amounts)
            e += 2
        cells[at.stretches + _STRETCH * (s + 1) + _FIRST] = e
        for index in range(SUMS):
            group[index] += sums[index]


@inner
def note(
    block: Floats, cells: Integers, quantiles: Floats, weight: float, skill: float, sign: int
) -> None:
    """Count a forecast in (1) or out (−1). It must go with the numbers that it came with."""
    at = _layout(cells[_BUILT_WITH])
    if is_stale(cells) or cells[_CHANGES] == at.most_changes:
        cells[_STALE] = 1
        return
    member, link = cells[_BUILT_WITH] + cells[_CHANGES], at.links + _LINK * COUNT * cells[_CHANGES]
    cells[_CHANGES] += 1
    amounts, bounds = block[at.amounts :], block[at.bounds :]
    pools.enrol(amounts, member, weight, skill, float(sign), block[_TOTALS:])
    for amount in WEIGHT, SKILLED:
        block[_GROSS + amount] += abs(amounts[AMOUNTS * member + amount])
        cells[_STALE] |= block[_GROSS + amount] > _CANCELLED * block[_TOTALS + amount]

    for k in range(COUNT):
        s, tag = _find(bounds, cells[_STRETCHES], quantiles[k]), sweep.entry_tag(member, k)
        sweep.count(block[at.sums + SUMS * s :], tag, amounts)
        sweep.count(block[at.group_sums + SUMS * (s // _GROUP) :], tag, amounts)
        if not _is_flat(bounds, s):
            stretch, head = cells[at.stretches + _STRETCH * s :], _COME if sign > 0 else _GONE
            block[link], block[link + 1], cells[link + 2] = quantiles[k], tag, stretch[head]
            stretch[head] = link
            stretch[_LISTED] += 1
            cells[_STALE] |= stretch[_LISTED] > at.most_listed
            link += _LINK


@hot
def _find(bounds: Floats, stretches: int, value: float) -> int:
    first = 0
    while stretches > 1:
        half = stretches >> 1
        first += half * (bounds[first + half] <= value)
        stretches -= half
    return first


@hot
def _is_flat(bounds: Floats, s: int) -> bool:
    return bool(bounds[s + 1] == np.nextafter(bounds[s], math.inf))


@inner
def pool(block: Floats, cells: Integers, blend: Floats, out: Floats) -> None:
    """The same as `pools.pool` of the crowd as it now is, unless the index is stale."""
    at, state = _layout(cells[_BUILT_WITH]), block[_HEADER:]
    sweep.begin(state, block[_TOTALS:])
    for first in range(0, cells[_STRETCHES], _GROUP):
        if sweep.skip(state, block[at.group_sums + SUMS * (first // _GROUP) :]):
            continue
        for s in range(first, min(first + _GROUP, cells[_STRETCHES])):
            sums = block[at.sums + SUMS * s :]
            if sweep.skip(state, sums):
                continue
            if _is_flat(block[at.bounds :], s):
                sweep.advance_by_sums(state, sums, block[at.bounds + s])
            else:
                _sweep_stretch(block, cells, at, s)
    pools.read_pools(state, int(block[_TOTALS + HEADS]), blend, out)


@inner
def _sweep_stretch(block: Floats, cells: Integers, at: _Layout, s: int) -> None:
    stretch = cells[at.stretches + _STRETCH * s :]
    entries = block[at.entries + stretch[_FIRST] : at.entries + stretch[_STRETCH + _FIRST]]
    if stretch[_LISTED] > 0:
        rest = at.scratch + 2 * stretch[_LISTED]
        changes, e = block[at.scratch : rest], 0
        for head in _GONE, _COME:  # the sort and the merge keep this order among equal values
            link = stretch[head]
            while link != 0:
                changes[e], changes[e + 1] = block[link], block[link + 1]
                link, e = cells[link + 2], e + 2
        sort_pairs(changes, block[rest:])
        merge_pairs(changes, entries, block[rest:])
        entries = block[rest : rest + len(changes) + len(entries)]
    sweep.advance(block[_HEADER:], entries, block[at.amounts :])
