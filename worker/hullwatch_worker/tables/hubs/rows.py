"""Fold the rows of each numeric forecast into its first, as a hub's table is read.

A hub has tens of millions of rows, so of the others only three numbers each are held.
"""

import functools
import itertools
import math
import operator
from array import array
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hullwatch.events import quoted
from hullwatch_worker.tables import estimates, numbers
from hullwatch_worker.tables.account import RowError
from hullwatch_worker.tables.amounts import Amounts
from hullwatch_worker.tables.estimates import NumericEstimate
from hullwatch_worker.tables.files import Row
from hullwatch_worker.tables.table import Column, Table, tidy

# The most informative first. "point" is the older hubs' word.
NUMERIC_TYPES = ("quantile", "cdf", "sample", "median", "point", "mean")
_TYPES = {kind: kind for kind in NUMERIC_TYPES}  # for one copy of each


def folding(table: Table, places: list[Column | None]) -> "Folding | None":
    """Unless the table is no model's output, or its ids or values are not in its rows."""
    ids, values = table.columns.get("option"), table.columns.get("probability")
    if not (ids and values and "type" in table.columns) or values.key != "value":
        return None
    return Folding(table, places) if ids in places and values in places else None


class _Numbered(dict[str, int]):
    def __missing__(self, key: str) -> int:
        number = self[key] = len(self)
        return number


class _Forecasts(dict[tuple[str, ...], int]):
    """Numbered by their cells, which are tidied and so held once for all that have them."""

    def __init__(self) -> None:
        self.count = 0
        self._tidy = functools.cache(tidy)

    def __missing__(self, key: tuple[str, ...]) -> int:
        tidied = tuple(map(self._tidy, key))
        number = self.setdefault(tidied, self.count)
        self.count = max(self.count, number + 1)
        return self.setdefault(key, number)


class Folding:
    """Call it with each chunk of rows, load those that it returns, and then `finish`."""

    def __init__(self, table: Table, places: list[Column | None]) -> None:
        kind, ids, values = (table.columns[role] for role in ("type", "option", "probability"))
        self._table, self._value_name = table, values.name
        keyed = [j for j, c in enumerate(places) if c and c.name and c not in (ids, values)]
        self._key: Callable[[Row], Any] = lambda row: tuple([row[j] for j in keyed])
        if len(keyed) > 1:  # quicker, but of one cell it makes no tuple
            self._key = operator.itemgetter(*keyed)
        self._id, self._value = (operator.itemgetter(places.index(c)) for c in (ids, values))
        # The type may be in a folder's name, and so the same in every row.
        self._type = operator.itemgetter(places.index(kind)) if kind in places else None
        self._folder_type = "" if self._type else kind.cells[0]
        self._forecasts = _Forecasts()
        self._types: list[str] = []  # of each forecast; empty if it is not numeric
        self._first_rows: list[int] = []
        self._id_numbers = _Numbered()
        self._has_commas = table.hints.decimal == "comma"  # so that 1.031 may be over a thousand
        self._of, self._ids, self._values = array("i"), array("i"), array("d")
        self._unread: dict[int, tuple[str, int]] = {}  # by position, a value's text and row

    def __call__(self, rows: Sequence[int], chunk: list[Row]) -> tuple[list[int], list[Row]]:
        numbered = [*map(self._forecasts.__getitem__, map(self._key, chunk))]
        kept, i = [], 0
        for number in range(len(self._types), self._forecasts.count):
            kept.append(i := numbered.index(number, i))
            kind = self._type(chunk[i]) if self._type else self._folder_type
            self._types.append(_TYPES.get(kind.strip().lower(), ""))
            self._first_rows.append(rows[i])
        numeric, numeric_rows = chunk, rows
        if not all(types := [*map(self._types.__getitem__, numbered)]):
            kept = sorted({*kept, *(i for i, kind in enumerate(types) if not kind)})
            numeric = [*itertools.compress(chunk, types)]
            numeric_rows = [*itertools.compress(rows, types)]
        self._of.extend(itertools.compress(numbered, types))
        ids = [*map(self._id, numeric)]
        self._ids.extend(map(self._id_numbers.__getitem__, ids))
        self._has_commas |= "," in "".join(ids)
        self._add_values([*map(self._value, numeric)], numeric_rows)
        return [rows[i] for i in kept], [chunk[i] for i in kept]

    def _add_values(self, texts: list[str], rows: Sequence[int]) -> None:
        try:
            values = [math.nan] * len(texts) if self._has_commas else [*map(float, texts)]
        except ValueError:
            values = [*map(numbers.float_or_nan, texts)]
        if not math.isfinite(sum(values)):
            for i, value in enumerate(values):
                if not math.isfinite(value):
                    self._unread[len(self._values) + i] = texts[i].strip(), rows[i]
        self._values.extend(values)

    def finish(self) -> None:
        """Give the table each forecast's estimate, or else refuse the forecast."""
        table = self._table
        self._forecasts.clear()
        faults = self._read_the_rest()
        of = np.frombuffer(self._of, np.int32)
        ids, values = np.frombuffer(self._ids, np.int32), np.frombuffer(self._values)
        if (of[1:] < of[:-1]).any():  # some tools write a level's rows together
            order = of.argsort(kind="stable")
            of, ids, values = of[order], ids[order], values[order]
        bounds = np.searchsorted(of, np.arange(len(self._types) + 1, dtype=np.int32)).tolist()
        texts = [text.strip() for text in self._id_numbers]
        read_ids = functools.lru_cache(maxsize=1 << 10)(functools.partial(_read_ids, texts))
        for number, (start, stop) in enumerate(itertools.pairwise(bounds)):
            if number in faults or not self._types[number]:
                continue
            row, kind = self._first_rows[number], self._types[number]
            try:
                at = read_ids(ids[start:stop].tobytes()) if kind in ("quantile", "cdf") else ()
                table.estimates[row] = _estimate(kind, at, values[start:stop].tolist())
            except RowError as error:
                faults[number] = row, error
        for row, fault in faults.values():
            table.refuse(row, RowError(fault.kind, f"{fault.cause}; its forecast is left out"))
        if spoilt := {self._first_rows[number] for number in faults}:
            table.keep([row not in spoilt for row in table.rows])

    def _read_the_rest(self) -> dict[int, tuple[int, RowError]]:
        """Values that a spreadsheet has respelt. Return the first fault of each forecast."""
        texts = Column(
            self._value_name, [*self._id_numbers, *(t for t, _ in self._unread.values())]
        )
        amounts, faults = Amounts(self._table, [texts]), dict[int, tuple[int, RowError]]()
        for position, (text, row) in self._unread.items():
            try:
                self._values[position] = amounts.read(text, row)
            except RowError as error:
                faults.setdefault(self._of[position], (row, error))
        return faults


def _read_ids(known: list[str], packed: bytes) -> tuple[float, ...]:
    texts = [known[number] for number in np.frombuffer(packed, np.int32)]
    for text in texts:
        if not numbers.number(text):
            raise RowError("a bad output_type_id", f"{quoted(text)} is not a number")
    return tuple(numbers.values(texts))


def _estimate(kind: str, at: tuple[float, ...], values: list[float]) -> NumericEstimate:
    if kind == "sample":
        return estimates.samples(values)
    if at and len({*at}) < len(at):  # a row that is merely repeated does no harm
        pairs = dict.fromkeys(zip(at, values, strict=True))
        at, values = tuple([x for x, _ in pairs]), [value for _, value in pairs]
    if kind == "quantile":
        return estimates.quantiles(at, values)
    if kind == "cdf":
        return estimates.cdf(at, values)
    if len({*values}) > 1:
        raise RowError("a repeated row", f"one task has {len(values)} values of the {kind}")
    return estimates.point(values[0])
