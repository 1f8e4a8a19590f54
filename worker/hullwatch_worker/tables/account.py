"""What an import understood, and every row that it could not use."""

import operator
from collections import defaultdict
from typing import NamedTuple

from hullwatch_worker.common.terminal import counted, say

_SHOWN = 5  # rows for each kind of fault


class RowError(Exception):
    """A row cannot be used. Rows with the same `kind` are reported together."""

    def __init__(self, kind: str, cause: str) -> None:
        super().__init__(cause)
        self.kind, self.cause = kind, cause


class RefusedRow(NamedTuple):
    table: str
    row: int
    cause: str


class Account:
    def __init__(self) -> None:
        self._notes = defaultdict[str, dict[str, None]](dict)  # by table; each once, in order
        self._refusals = defaultdict[str, list[RefusedRow]](list)  # by kind

    def note(self, table: str, text: str) -> None:
        self._notes[table][text] = None

    def introduce(self, table: str, notes: list[str]) -> None:
        self._notes[table] = dict.fromkeys([*notes, *self._notes[table]])

    def skip(self, table: str, why: str) -> None:
        """Nothing else that was said of the table matters."""
        self._notes[table] = {f"skipped{why}": None}
        for refusals in self._refusals.values():
            refusals[:] = [refusal for refusal in refusals if refusal.table != table]

    def refuse(self, table: str, row: int, error: RowError) -> None:
        self._refusals[error.kind].append(RefusedRow(table, row, error.cause))

    def refusals(self) -> list[RefusedRow]:
        return sorted(refusal for kind in self._refusals.values() for refusal in kind)

    def tell(self) -> None:
        """Tables read in the same way share one entry, since a hub has thousands."""
        alike = defaultdict[tuple[str, ...], list[str]](list)
        for table, notes in self._notes.items():
            alike[tuple(notes)].append(table)
        for (first, *rest), (table, *others) in alike.items():
            say(f"{table}{f' and {len(others):,} more' if others else ''}: {first}")
            for note in rest:
                say(f"  {note}")
        for kind, refusals in filter(operator.itemgetter(1), self._refusals.items()):
            say(f"could not use {counted(len(refusals), 'row')} with {kind}:")
            for table, row, cause in sorted(refusals)[:_SHOWN]:
                say(f"  {table} row {row}: {cause}")
            if (more := len(refusals) - _SHOWN) > 0:
                say(f"  and {more:,} more; `hullwatch import --refused FILE` lists them all")
