"""A table's rows as forecasts, which are read a column at a time, for speed."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from hullwatch.events import quoted
from hullwatch_worker.tables.account import RowError
from hullwatch_worker.tables.table import Table

Key = TypeVar("Key", bound=Hashable)
Meaning = TypeVar("Meaning")


class Grouping:
    """Each forecast has a number, one row or several, and perhaps a fault: the first found."""

    def __init__(self, table: Table, parts: list[str] | None) -> None:
        """`parts` has each row's option or level, where a forecast has a row for each."""
        self._table = table
        self._groups = None if parts is None else [*_groups(table, parts)]
        self.rows = table.rows if self._groups is None else [table.rows[g[0]] for g in self._groups]
        self.faults: dict[int, RowError] = {}

    def positions(self) -> Iterator[tuple[int, ...]]:
        return zip(range(len(self.rows))) if self._groups is None else iter(self._groups)

    def cells(self, role: str) -> list[str]:
        """Those of each forecast's first row."""
        cells = self._table.cells(role)
        return cells if self._groups is None else [cells[group[0]] for group in self._groups]

    def fail(self, number: int, error: RowError) -> None:
        self.faults.setdefault(number, error.with_traceback(None))

    def each(
        self, keys: Sequence[Key], read: Callable[[Key], Meaning], failed: Meaning
    ) -> list[Meaning]:
        """What each forecast's key means. A key is read once, unless only faulty ones have it."""
        sound = (key for k, key in enumerate(keys) if k not in self.faults) if self.faults else keys
        meanings, errors = dict.fromkeys(sound, failed), {}
        for key in meanings:
            try:
                meanings[key] = read(key)
            except RowError as error:
                errors[key] = error
        if errors:
            for k in itertools.compress(itertools.count(), map(errors.__contains__, keys)):
                self.fail(k, errors[keys[k]])
        return [*map(meanings.get, keys, itertools.repeat(failed))]

    def refuse_faults(self) -> None:
        table = self._table
        for k, error in self.faults.items():
            positions = (k,) if self._groups is None else self._groups[k]
            if table.stacked:
                column = quoted(table.cells(table.stacked)[positions[0]])
                error = RowError(error.kind, f"under {column}, {error.cause}")
            for i in positions:
                table.refuse(table.rows[i], error)


def _groups(table: Table, parts: list[str]) -> Iterator[tuple[int, ...]]:
    """Rows go together by question, forecaster and time, until a part comes again."""
    keys = table.keys("question", "forecaster", "time")
    firsts: dict[tuple[str, ...], int] = {}
    first_of = np.fromiter(map(firsts.setdefault, keys, range(len(parts))), np.int64)
    firsts.clear()
    order = first_of.argsort(kind="stable")
    group: dict[str, int] = {}
    current = -1
    for i, first in zip(map(int, order), map(int, first_of[order]), strict=True):
        part = parts[i].casefold()
        if group and (first != current or part in group):
            yield tuple(group.values())
            group = {}
        group[part], current = i, first
    if group:
        yield tuple(group.values())
