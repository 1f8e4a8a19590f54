"""Descriptions that a batch has replaced, for the operations and snapshots from before that.

The catalog takes a new description at once, though earlier operations have yet to run. Running
them first would cost a hundred times what a declaration does.
"""

from bisect import bisect_right
from collections import defaultdict

import numpy as np

from hullwatch._native.arrays import Integers, Rows
from hullwatch._native.structs import Structs
from hullwatch.engine.state.catalog import Description, Questions
from hullwatch.engine.state.layout import Operation, Snapshot
from hullwatch.times import NEVER

Replacements = dict[int, tuple[list[int], list[Description]]]  # by question: when, and of what


class Superseded:
    def __init__(self) -> None:
        self._all: Replacements = defaultdict(lambda: ([], []))
        self._of_outcomes: Replacements = defaultdict(lambda: ([], []))

    def __bool__(self) -> bool:
        return bool(self._all)

    def note(self, number: int, position: int, before: Description, after: Description) -> None:
        renamed = before.outcomes != after.outcomes or before.naming != after.naming
        for replacements in (self._all, self._of_outcomes) if renamed else (self._all,):
            positions, descriptions = replacements[number]
            positions.append(position)
            descriptions.append(before)

    def for_operations(self, numbers: Rows, positions: Integers) -> dict[int, Description]:
        """By place among these, for those whose question had other outcomes then."""
        return _earlier(self._of_outcomes, numbers, positions)

    def for_snapshots(
        self, snapshots: Structs[Snapshot], operations: Structs[Operation]
    ) -> dict[int, Description]:
        """The same, once the operations have run. One that found it retired has no version."""
        if not len(snapshots):
            return {}
        versions = operations["version"]
        by_version = {
            number: ([versions.item(i) or NEVER for i in positions], descriptions)
            for number, (positions, descriptions) in self._all.items()
        }
        return _earlier(by_version, snapshots["question"], snapshots["version"])

    def put_back_for_retired(self, questions: Questions, operations: Structs[Operation]) -> None:
        """A question's scores are kept as it retires, by the description that it had then."""
        versions = operations["version"]
        for positions, descriptions in self._all.values():
            if not versions.item(positions[-1]):
                questions.put(descriptions[np.count_nonzero(versions[positions])])


def _earlier(
    replacements: Replacements, numbers: Rows | Integers, moments: Integers
) -> dict[int, Description]:
    found = {}
    if replacements:
        chosen = np.isin(numbers, list(replacements)).nonzero()[0]
        given = chosen.tolist(), numbers[chosen].tolist(), moments[chosen].tolist()
        for i, number, moment in zip(*given, strict=True):
            whens, descriptions = replacements[number]
            if moment < whens[-1]:
                found[i] = descriptions[bisect_right(whens, moment)]
    return found
