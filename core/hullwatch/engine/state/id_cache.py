"""A cache in front of a dict from ids to numbers, which needs no Python object for an id.

It is a hash table with linear probing, whose slots point to entries. An entry is a run of 32-bit
words: the id's number, its length, and its bytes. An id is held whole, so a hit is certain.
"""

import secrets

import numpy as np

from hullwatch._native.arrays import Integers, Rows
from hullwatch._native.compiled import hot, kernel, prefetch, whole
from hullwatch._native.packing import byte_at
from hullwatch._native.spans import Bytes, Parts, Spans, span

UNKNOWN, ASKED = -1, -2  # in place of a number; ASKED only during a look-up
HEADER = 2  # words
AHEAD = 8  # ids between fetching an entry from memory and reading it
_MIX = 0x2545F4914F6CDD1D
_SEED = secrets.randbits(63)  # so that nobody can choose ids that collide


class IdCache:
    def __init__(self, numbers: dict[str, int]) -> None:
        self._numbers = numbers
        self._slots, self._entries = np.zeros(0, np.int32), np.zeros(0, np.int32)
        self._count, self._used = 0, 1  # entries, and words: 0 names no entry

    def look_up(self, ids: Spans) -> tuple[Rows, dict[str, int]]:
        """Each id's number, or -1; and where each id that has none first occurs."""
        places, firsts = self._find(ids)
        unknown = {}
        if len(firsts):
            names = ids.select(firsts).texts()
            found = [self._numbers.get(name, UNKNOWN) for name in names]
            self._entries[places[firsts]] = found
            asked = zip(names, firsts.tolist(), found, strict=True)
            unknown = {name: first for name, first, number in asked if number < 0}
        return self._entries.take(places), unknown

    def forget(self, ids: list[str]) -> None:
        """Call for ids that leave the dict. Their bytes become what no UTF-8 can match."""
        if ids:
            places, _ = self._find(Spans.of([name.encode() for name in ids]))
            for place in places.tolist():
                self._entries[place] = UNKNOWN
                self._entries[place + HEADER :][: (self._entries[place + 1] + 3) // 4] = -1

    def _find(self, ids: Spans) -> tuple[Integers, Integers]:
        """Each id's entry, and the first position of each whose entry has no number."""
        if 2 * (self._count + len(ids)) >= len(self._slots):
            if self._count > 2 * len(self._numbers):  # mostly ids that came to nothing
                self._count, self._used = 0, 1
            self._slots = np.zeros(4 << (self._count + len(ids)).bit_length(), np.int32)
            _spread(*self._table())
        needed = self._used + (HEADER + 1) * len(ids) + ids.size // 4
        if needed > len(self._entries):
            kept, self._entries = self._entries[: self._used], np.empty(2 * needed, np.int32)
            self._entries[: len(kept)] = kept
        places, firsts = np.empty(len(ids), np.int64), np.empty(len(ids), np.int64)
        asked, added, self._used = _find(*self._table(), ids.parts, places, firsts)
        self._count += added
        return places, firsts[:asked]

    def _table(self) -> tuple[Rows, Rows, Bytes, int, int]:
        return self._slots, self._entries, self._entries.view(np.uint8), self._used, _SEED


def distinct(names: Spans) -> tuple[list[str], Integers]:
    """The different names, and each one's place among them."""
    places, firsts = IdCache({})._find(names)
    return names.select(firsts).texts(), places[firsts].searchsorted(places)


def hashes(ids: Spans) -> Integers:
    """The same in every process. Some are stored, so a change to `_hash` changes the format."""
    hashed = np.empty(len(ids), np.int64)
    _hash_each(ids.parts, 0, hashed)
    return hashed


@kernel
def _hash_each(ids: Parts, seed: int, hashed: Integers) -> None:
    for i in range(len(hashed)):
        hashed[i] = _hash(span(ids, i), seed)


@kernel
def _spread(slots: Rows, entries: Rows, entry_bytes: Bytes, used: int, seed: int) -> None:
    """Give each entry a slot in an empty table."""
    entry = 1
    while entry < used:
        name = entry_bytes[4 * (entry + HEADER) :][: entries[entry + 1]]
        slot = _hash(name, seed) & (len(slots) - 1)
        while slots[slot]:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot], entry = entry, entry + HEADER + (len(name) + 3) // 4


@kernel
def _find(
    slots: Rows,
    entries: Rows,
    entry_bytes: Bytes,
    used: int,
    seed: int,
    ids: Parts,
    places: Integers,
    firsts: Integers,
) -> tuple[int, int, int]:
    for i in range(len(places)):  # all the hashes first, so that the trips to memory overlap
        places[i] = _hash(span(ids, i), seed) & (len(slots) - 1)
        prefetch(slots, places[i], 0)
    asked = added = 0
    for i in range(len(places)):
        prefetch(entries, whole(slots[places[min(i + AHEAD, len(places) - 1)]]), 0)
        name, slot = span(ids, i), places[i]
        while slots[slot] and not _holds(entries, entry_bytes, whole(slots[slot]), name):
            slot = (slot + 1) & (len(slots) - 1)
        if not slots[slot]:
            slots[slot], entries[used], entries[used + 1] = used, UNKNOWN, len(name)
            for byte in range(len(name)):
                entry_bytes[4 * (used + HEADER) + byte] = name[byte]
            used, added = used + HEADER + (len(name) + 3) // 4, added + 1
        places[i] = slots[slot]
        if entries[places[i]] == UNKNOWN:
            entries[places[i]], firsts[asked], asked = ASKED, i, asked + 1
    return asked, added, used


@hot
def _hash(name: Bytes, seed: int) -> int:
    mixed = seed
    for at in range(len(name)):
        mixed = (mixed ^ byte_at(name, at)) * _MIX
    return (mixed ^ mixed >> 32) * _MIX >> 32


@hot
def _holds(entries: Rows, entry_bytes: Bytes, entry: int, name: Bytes) -> bool:
    if entries[entry + 1] != len(name):
        return False
    difference = 0
    for at in range(len(name)):
        difference |= byte_at(entry_bytes, 4 * (entry + HEADER) + at) ^ byte_at(name, at)
    return not difference
