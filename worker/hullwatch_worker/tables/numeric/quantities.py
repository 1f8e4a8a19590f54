"""What flags and tables say of a numeric question: its unit, bounds, thresholds and true value."""

import re

from hullwatch import times
from hullwatch.events import MAX_THRESHOLDS, quoted
from hullwatch_worker.tables import roles
from hullwatch_worker.tables.account import RowError
from hullwatch_worker.tables.amounts import Amounts, amount
from hullwatch_worker.tables.dates import Dates, looks_like_a_time
from hullwatch_worker.tables.hints import Hints
from hullwatch_worker.tables.questions import Fact, Quantity, TableQuestion, is_no_answer, items
from hullwatch_worker.tables.table import BLANKS, Table, check_name

DATE = "date"  # the unit of Unix seconds
_STATED = ("scale", "min", "max", "thresholds")
_OF_AMOUNTS = {"resolution", "min", "max", "thresholds", "probability"}


def amounts_of(table: Table) -> Amounts:
    chosen = [role for role in table.columns if role in _OF_AMOUNTS or roles.is_numeric(role)]
    return Amounts(table, [table.columns[role] for role in chosen])


def begin(question: TableQuestion, hints: Hints, unit: str = "") -> Quantity:
    """Make the question numeric. `unit` stands unless the user has given one."""
    quantity = question.quantity = question.quantity or Quantity()
    stated = (hints.quantity and hints.quantity.unit) or question.fact("unit")
    quantity.unit = stated or quantity.unit or unit
    return quantity


def read(
    quantity: Quantity, cell: str, row: int, amounts: Amounts, dates: Dates, *, bound: bool = False
) -> float:
    """A bound may lie far from the question's other numbers, so they tell nothing about it."""
    if amount(cell) is None and looks_like_a_time(cell):
        if quantity.unit != DATE and (quantity.unit or quantity.others):
            raise RowError("a bad number", f"{quoted(cell)} is a date, among numbers")
        quantity.unit = DATE
        return (dates.read(cell) or 0) / times.SECOND
    if quantity.unit == DATE and not looks_like_a_time(cell):
        raise RowError("a bad date", f"{quoted(cell)} is not a whole date, such as 2026-03-31")
    return amounts.read(cell, row, quantity.unit, () if bound else quantity.others)


class Describer:
    """Turns the texts that were gathered about numeric questions into numbers."""

    def __init__(self, hints: Hints) -> None:
        self._hints = hints
        self._readers: dict[Table, tuple[Amounts, Dates]] = {}
        self.misplaced: dict[float, str] = {}  # thresholds, with a question that they do not fit

    def describe(self, question: TableQuestion) -> None:
        """A flag overrides a column, which overrides a published layout's own word."""
        quantity = begin(question, self._hints)
        for role in _STATED:
            if (fact := question.facts.get(role)) and (fact.value or "") not in BLANKS:
                try:
                    setattr(quantity, role, self._stated(quantity, role, fact))
                except RowError as error:
                    kind = f"a bad {quoted(role)} (that cell only)"
                    fact.table.refuse(fact.row, RowError(kind, error.cause))
            if (told := getattr(self._hints.quantity, role, None)) not in (None, ()):
                setattr(quantity, role, told)
        for at in quantity.thresholds:
            if not quantity.holds(at) or at == quantity.max:
                self.misplaced.setdefault(at, question.id)
        inside = {at for at in quantity.thresholds if quantity.holds(at) and at != quantity.max}
        quantity.thresholds = tuple(sorted(inside))
        if quantity.unit:
            check_name(quantity.unit, "unit")
        low, high = quantity.min, quantity.max
        if low is not None and high is not None and low >= high:
            raise RowError("bad bounds", f"the min, {low:g}, is not below the max, {high:g}")
        if quantity.scale == "log" and ((low or 0) < 0 or (high is not None and high <= 0)):
            raise RowError("bad bounds", "a log scale cannot have a bound below 0")

    def _stated(self, quantity: Quantity, role: str, fact: Fact) -> object:
        if role == "scale":
            if fact.value.lower() not in ("linear", "log"):
                raise RowError("a bad scale", f"{quoted(fact.value)} is neither linear nor log")
            return fact.value.lower()
        if role != "thresholds":
            return self._number(quantity, fact.value, fact, bound=True)
        listed = re.search(r"[|;\n\[]|, ", fact.value)  # a bare comma may be within a number
        cells = items(fact.value) if listed else [fact.value]
        if len(cells) > MAX_THRESHOLDS:
            raise RowError("too many", f"a question has at most {MAX_THRESHOLDS} thresholds")
        return tuple([self._number(quantity, cell, fact) for cell in cells])

    def true_value(self, question: TableQuestion, quantity: Quantity) -> float | None:
        """None if it is annulled or still open."""
        fact = question.facts["resolution"]
        if fact.value is None or is_no_answer(str(fact.value)):
            return None
        given = fact.value
        value: float = given if isinstance(given, float) else self._number(quantity, given, fact)
        if not quantity.holds(value):
            cause = f"{value:g} is outside the bounds or the scale of {quoted(question.id)}"
            raise RowError("a bad true value", cause)
        return value

    def _number(self, quantity: Quantity, cell: str, fact: Fact, *, bound: bool = False) -> float:
        table = fact.table
        if table not in self._readers:
            dated = [table.columns[role] for role in table.columns.keys() & _OF_AMOUNTS]
            self._readers[table] = amounts_of(table), Dates(table, dated)
        return read(quantity, cell, fact.row, *self._readers[table], bound=bound)
