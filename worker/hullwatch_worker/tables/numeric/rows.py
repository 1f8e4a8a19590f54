"""Numeric forecasts from a plain sheet's rows: a guess, a range, or quantiles."""

import contextlib
import functools
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np

from hullwatch.events import quoted
from hullwatch_worker.tables import estimates, numbers, roles
from hullwatch_worker.tables.account import RowError
from hullwatch_worker.tables.amounts import amount, plain_numbers
from hullwatch_worker.tables.dates import Dates
from hullwatch_worker.tables.estimates import NumericEstimate
from hullwatch_worker.tables.numeric import columns, quantities
from hullwatch_worker.tables.questions import Quantity, Questions, TableQuestion
from hullwatch_worker.tables.shapes import is_confidence
from hullwatch_worker.tables.table import BLANKS, Column, Table

USUAL_INTERVAL = 90.0  # per cent
_ENOUGH = 32  # amounts, to know a question's unit and the size of its numbers


def give_roles(table: Table) -> None:
    """Beside numeric forecasts, more names have a meaning, and some have another."""
    for role, column in columns.describing(table).items():
        table.give(role, column)
    chances = table.columns.get("probability")
    asked = {*table.cells("question")}
    for_all = chances and (is_confidence(chances) or columns.answered(table, chances) == asked)
    if for_all and not table.told("probability"):  # so it says something else of the amounts
        table.others.append(table.columns.pop("probability"))
    option = table.columns.get("option")
    if option and not table.columns.keys() & {"probability", "probabilities"}:
        table.others.append(table.columns.pop("option"))
        happened = option.key in ("outcome", "answer") and not table.varies(option, "question")
        if happened and "resolution" not in table.columns:
            table.give("resolution", option)
    _take_true_values(table)


def _take_true_values(table: Table) -> None:
    """They may be in rows of their own, under a name such as "Actual"."""
    names, guesses = table.cells("forecaster"), table.columns.get("value")
    marked = {name for name in {*names} if roles.key(name) in roles.ANSWER_ROWS}
    if not marked or not guesses or "resolution" in table.columns:
        return
    rows = zip(table.cells("question"), names, guesses.cells, strict=True)
    truths = {question: cell for question, name, cell in rows if name in marked}
    table.note(f"the rows of {quoted(min(marked))} say what happened")
    table.keep([name not in marked for name in names])
    cells = [truths.get(question, "") for question in table.cells("question")]
    table.give("resolution", Column("those rows", cells))


class NumericRows:
    def __init__(self, table: Table, questions: Questions) -> None:
        self._table = table
        self._by_role = dict(sorted(columns.estimates(table).items(), key=_place))
        self._columns, self._long = [*self._by_role.values()], table.columns.get("level")
        self._cells = [column.cells for column in self._columns]
        self._plain = plain_numbers({*chain(*self._cells)})
        self._amounts = quantities.amounts_of(table)
        self._dates = Dates(table, self._columns)
        self._coverage = table.cells("interval")
        self._chances = [c for role, c in table.columns.items() if role.startswith("probabilit")]
        self._levels = functools.lru_cache(maxsize=256)(self._levels_at)
        if self._long:
            self.layout = "one row a quantile"
        elif self._by_role.keys() == {"value"}:
            self.layout = "one row a guess at an amount"
        elif self._by_role.keys() & {"low", "high"}:
            self.layout = "one row a range of amounts"
        else:
            self.layout = "one column a quantile"
        self._survey(questions)

    def _survey(self, questions: Questions) -> None:
        """Learn each question's unit and a few of its amounts, by which to read the rest."""
        table, units = self._table, dict[str, Counter[str]]()
        named = next(filter(None, (roles.unit(column.name) for column in self._columns)), "")
        known = set[str]().union(*(columns.answered(table, column) for column in self._chances))
        for i, name in enumerate(table.cells("question")):
            if name in known:
                continue
            question = questions[name]
            if question.outcomes:
                continue
            seen = units.setdefault(name, Counter())
            others = quantities.begin(question, table.hints, named).others
            for found in filter(None, [amount(column.cells[i]) for column in self._columns]):
                seen[found.unit] += 1
                if not found.doubtful and found.power != "m":
                    others.append(found.value)
            if seen.total() >= _ENOUGH:
                known.add(name)
        for name, seen in units.items():
            quantity = quantities.begin(questions[name], table.hints, named)
            quantity.unit = quantity.unit or next((u for u, _ in seen.most_common() if u), "")

    def read_plain(self, asked: list[TableQuestion]) -> list[NumericEstimate | None]:
        """As `read`, a column at a time, for rows of plain rising numbers. None for the others."""
        found: list[NumericEstimate | None] = [None] * len(asked)
        if self._long or self._chances or len({*self._coverage}) > 1:
            return found
        fitting = {q for q in {*asked} if q.quantity and q.quantity.unit != quantities.DATE}
        values = np.array([[*map(self._plain.get, c, repeat(np.nan))] for c in self._cells])
        plain = np.isfinite(values[0]) & (values[1:] >= values[:-1]).all(axis=0)
        rows = np.flatnonzero(plain & [*map(fitting.__contains__, asked)])
        if len(rows):
            with contextlib.suppress(RowError):  # of the levels, which `read` then gives each row
                made = estimates.many_quantiles(self._levels(self._coverage[0]), values[:, rows])
                for i, estimate in zip(rows.tolist(), made, strict=True):
                    found[i] = estimate
        return found

    def read(self, question: TableQuestion, positions: Sequence[int]) -> NumericEstimate | None:
        """None for a row that has probabilities."""
        i = positions[0]
        if self._chances and any(column.cells[i] not in BLANKS for column in self._chances):
            return None
        if question.quantity is None:
            cause = f"{quoted(question.id)} has outcomes, so it needs probabilities"
            raise RowError("an amount for a probability", cause)
        if self._long:
            cells = [self._cells[0][j] for j in positions]
            levels = tuple([self._level(self._long.cells[j]) for j in positions])
        else:
            cells, levels = [column[i] for column in self._cells], self._levels(self._coverage[i])
        values: list[Any] = [*map(self._plain.get, cells)]
        if None in values or question.quantity.unit == quantities.DATE:
            levels = tuple([p for p, cell in zip(levels, cells, strict=True) if cell not in BLANKS])
            values = self._values(question.quantity, cells, self._table.rows[i])
        if not self._long and values != sorted(values):
            self._table.note("where a forecast's values are not in rising order, they are sorted")
        return estimates.quantiles(levels, values)

    def _values(self, quantity: Quantity, cells: list[str], row: int) -> list[float]:
        filled = [cell for cell in cells if cell not in BLANKS]
        if not filled:
            raise RowError("no forecast", "the forecast is empty")
        return [quantities.read(quantity, c, row, self._amounts, self._dates) for c in filled]

    def _level(self, cell: str) -> float:
        if found := numbers.number(cell):
            return found[0] / 100 if found[1] or self._in_percent else found[0]
        if level := roles.level(cell):
            return level
        raise RowError("a bad level", f"{quoted(cell)} is not a level, such as 0.05 or 5%")

    @functools.cached_property
    def _in_percent(self) -> bool:
        return max(numbers.values({*self._table.cells("level")})) > 1

    def _levels_at(self, cell: str) -> tuple[float, ...]:
        """Of the columns, in a row that gives this as the chance of its range."""
        levels = {"value": 0.5}
        if self._by_role.keys() & {"low", "high"}:
            levels["low"], levels["high"] = self._ends(cell)
        return tuple([levels.get(role) or roles.level(role) or 0 for role in self._by_role])

    def _ends(self, cell: str) -> tuple[float, float]:
        table = self._table
        if cell not in BLANKS:
            value, signed = numbers.number(cell) or (0.0, False)
            percent = value if signed or value > 1 else value * 100
            if not 0 < percent < 100:
                cause = f"the chance of a range must be above 0 and below 100%, not {quoted(cell)}"
                raise RowError("a bad interval", cause)
            table.note("each range is a central interval with the chance that its row gives")
            return _central(percent)
        low, high = (_number_in(self._by_role.get(end)) for end in ("low", "high"))
        if table.hints.interval or not 0 < low <= high < 100:
            ends = _central(table.hints.interval or USUAL_INTERVAL)
        else:  # "Lower 80" and "Upper 80", or "Low (10%)" and "High (90%)"
            ends = _central(low) if low == high else (low / 100, high / 100)
        table.note(
            f"low and high are the {100 * ends[0]:g}% and {100 * ends[1]:g}% quantiles"
            + ", and the value between is the median" * ("value" in self._by_role)
            + " (change this with --interval)" * (not table.hints.interval)
        )
        return ends


def _place(pair: tuple[str, Column]) -> float:
    """Of a role's column, among those of a forecast in rising order."""
    return {"low": 0, "value": 0.5, "high": 1}.get(pair[0], roles.level(pair[0]) or 0)


def _central(percent: float) -> tuple[float, float]:
    return (100 - percent) / 200, (100 + percent) / 200


def _number_in(column: Column | None) -> float:
    found = re.search(r"(?<!\d)\d\d?(?:\.\d+)?(?!\d)", column.name) if column else None
    return float(found[0]) if found else 0.0
