"""Sums for just those pairs of a label and a forecaster that have any."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hullwatch._native.arrays import Integers
from hullwatch._native.compiled import kernel

BLOCK = 32  # pairs a record: under 80 KB with the longest names


class Pairs(NamedTuple):
    """Labels, ids and sums, row for row."""

    labels: Sequence[str]
    ids: Sequence[str]
    sums: Integers


class PairSums:
    """A pair has a slot while its first sum, a count, is not 0. A free slot's id is ""."""

    def __init__(self, width: int) -> None:
        self.width, self.sums = width, np.zeros((0, width), np.int64)
        self._slots: dict[str, dict[str, int]] = {}
        self._labels: list[str] = []
        self._ids: list[str] = []
        self._free: list[int] = []
        self._changed = np.zeros(0, np.bool_)  # by block

    @property
    def blocks(self) -> int:
        return len(self._ids) // BLOCK

    def slots_of(self, label: str) -> dict[str, int]:
        """By id."""
        return self._slots.get(label, {})

    def add(self, pairs: Pairs, sign: int) -> None:
        """Put sums in, or take out some that were put in. A pair may come more than once."""
        labels, ids, terms = pairs
        known, none = self._slots.get, dict[str, int]()
        found = [known(label, none).get(name, -1) for label, name in zip(labels, ids, strict=True)]
        slots = np.array(found, np.int64)
        for i in np.flatnonzero(slots < 0).tolist():
            slots[i] = self._slot_for(labels[i], ids[i])
        _add_rows(self.sums, slots, np.array(terms, np.int64, order="C"), sign)
        self._changed[slots // BLOCK] = True
        if sign < 0:
            for slot in np.unique(slots[self.sums[slots, 0] == 0]).tolist():
                self._release(slot)

    def of_forecaster(self, forecaster_id: str) -> Pairs:
        labels = [label for label, slots in self._slots.items() if forecaster_id in slots]
        slots = [self._slots[label][forecaster_id] for label in labels]
        return Pairs(labels, [forecaster_id] * len(labels), self.sums[slots])

    def block(self, number: int) -> Pairs:
        """The pairs that it holds."""
        first = number * BLOCK
        slots = [slot for slot in range(first, first + BLOCK) if self._ids[slot]]
        labels, ids = [self._labels[s] for s in slots], [self._ids[s] for s in slots]
        return Pairs(labels, ids, self.sums[slots])

    def append_block(self, pairs: Pairs) -> None:
        """Put pairs that it does not hold in a new block of their own."""
        free, self._free = self._free, []
        self.hold(self.blocks + 1)
        self.add(pairs, 1)
        free += self._free
        self._free = free

    def take_changed(self) -> list[int]:
        """The blocks that have changed since the last call."""
        if len(changed := self._changed.nonzero()[0]):
            self._changed[changed] = False
        return changed.tolist()

    def hold(self, blocks: int) -> None:
        """Have at least so many. The new ones count as changed."""
        old, added = len(self._ids), (blocks - self.blocks) * BLOCK
        if blocks > len(self._changed):
            more = 2 * blocks - len(self._changed)
            self._changed = np.pad(self._changed, (0, more))
            self.sums = np.pad(self.sums, [(0, more * BLOCK), (0, 0)])
        self._changed[self.blocks : blocks] = True
        self._labels += [""] * added
        self._ids += [""] * added
        self._free[:0] = reversed(range(old, old + added))

    def _slot_for(self, label: str, forecaster_id: str) -> int:
        slots = self._slots.setdefault(label, {})
        if forecaster_id not in slots:
            if not self._free:
                self.hold(self.blocks + 1)
            slot = slots[forecaster_id] = self._free.pop()
            self._labels[slot], self._ids[slot] = label, forecaster_id
        return slots[forecaster_id]

    def _release(self, slot: int) -> None:
        label = self._labels[slot]
        del self._slots[label][self._ids[slot]]
        if not self._slots[label]:
            del self._slots[label]
        self._labels[slot] = self._ids[slot] = ""
        self._free.append(slot)


@kernel
def _add_rows(sums: Integers, slots: Integers, terms: Integers, sign: int) -> None:
    for i in range(len(slots)):
        for j in range(terms.shape[1]):
            sums[slots[i], j] += sign * terms[i, j]
