"""Which rows have which tags. Rows with the same tags share an entry, so a filter is a lookup."""

import heapq
from collections import Counter, defaultdict

import numpy as np

from hullwatch._native.arrays import Flags, Integers
from hullwatch_worker.web.table import RowPool

Names = tuple[str, ...]


class Tags:
    """A tag is forgotten with the last row that has it."""

    def __init__(self) -> None:
        self._entries = RowPool([("rows", "i8")])
        self._untagged = self._entries.add()  # 0, as in a new or free row of any table
        self._by_names: dict[Names, int] = {}
        self._names: dict[int, Names] = {}
        self._by_tag = defaultdict[str, set[int]](set)
        self._counts = Counter[str]()
        self._ranked: list[tuple[str, int]] = []

    def replace(self, old: int, names: Names) -> int:
        """Move a row from its old entry to the one for these tags, and return that."""
        if self._names.get(old, ()) == names:
            return old
        self._ranked = []
        if old != self._untagged:
            self._leave(old)
        return self._join(names) if names else self._untagged

    def has(self, entries: Integers, tag: str) -> Flags:
        """Which of these entries have the tag."""
        found = self._by_tag.get(tag, set())
        if 4 * len(entries) < len(found):  # as for a stream, which asks of a few at a time
            return np.fromiter(map(found.__contains__, entries.tolist()), np.bool_, len(entries))
        flags = np.zeros(len(self._entries.rows), np.bool_)
        flags[np.fromiter(found, np.int64, len(found))] = True
        return flags[entries]

    def commonest(self, most: int) -> list[tuple[str, int]]:
        """Each with its count of rows. Every open page asks, so the answer is kept."""
        if len(self._ranked) < min(most, len(self)):
            self._ranked = heapq.nsmallest(most, self._counts.items(), lambda n: (-n[1], n[0]))
        return self._ranked[:most]

    def __len__(self) -> int:
        return len(self._counts)

    def _join(self, names: Names) -> int:
        if (entry := self._by_names.get(names)) is None:
            entry = self._by_names[names] = self._entries.add()
            self._names[entry] = names
            for tag in names:
                self._by_tag[tag].add(entry)
        self._entries.rows["rows"][entry] += 1
        for tag in set(names):
            self._counts[tag] += 1
        return entry

    def _leave(self, entry: int) -> None:
        names, rows = self._names[entry], self._entries.rows["rows"]
        rows[entry] -= 1
        for tag in set(names):
            self._counts[tag] -= 1
            if not self._counts[tag]:
                del self._counts[tag], self._by_tag[tag]
            elif not rows[entry]:
                self._by_tag[tag].remove(entry)
        if not rows[entry]:
            del self._by_names[self._names.pop(entry)]
            self._entries.free(entry)
