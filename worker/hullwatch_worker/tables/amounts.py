"""Read amounts as people type them: 1,234.5 or 1 234,5, $1.2m, 40k, 12 kg, (500)."""

import functools
import math
import re
import statistics
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hullwatch.events import MAX_VALUE, MAX_WEIGHT, quoted
from hullwatch_worker.tables.account import RowError
from hullwatch_worker.tables.table import BLANKS, Column, Table, most

_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺₪]|USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|SEK|NOK|DKK|kr\.?"
_POWERS = {
    **dict.fromkeys(["k", "thousand"], 3),
    **dict.fromkeys(["m", "mm", "mn", "mio", "million"], 6),
    **dict.fromkeys(["b", "bn", "billion"], 9),
    **dict.fromkeys(["tn", "trillion"], 12),
}
_WORDS = r"(?i:thousand|million|billion|trillion|mio|mn|bn|tn)"
_AMOUNT = re.compile(
    rf"(?:[~≈]|(?i:about|around|approx\.?|ca?\.))? ?(?P<sign>[+-]?) ?(?P<currency>{_CURRENCY})? ?"
    r"(?P<late_sign>-?)(?P<digits>\d(?:[\d.,' ]{0,400}\d)?\.?|[.,]\d+)"
    r"(?P<exponent>[eE][+-]?\d{1,3})?"
    rf"(?: ?(?P<power>{_WORDS}|k|(?<! )K|M|B|(?<! )m)(?:(?<=[nd])s)?\b\.?)?"
    rf" ?(?P<unit>{_CURRENCY}|%|(?:°|[^\W\d_])[\w°/]{{0,24}}(?: per \w+)?)?"
)
_PLAIN = re.compile(r"-?\d{1,15}(?:\.(?:\d\d?|\d{4,20}))?", re.ASCII)
# In threes, or as in India, in twos before the last three.
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ])(?:(?:\d{3}\1)*|(?:\d\d,)*)\d{3}(?:(?!\1)([.,])\d+)?")
_UNGROUPED = re.compile(r"\d*(?:([.,])\d*)?")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_SIGNS = str.maketrans("−–’", "--'")
_IN_MULTIPLES = re.compile(rf"{_WORDS}|000|^(?:{_CURRENCY}) ?(?i:k|m|b)$")
_SPELLINGS = {
    **dict.fromkeys(["usd", "us$", "dollar"], "$"),
    **dict.fromkeys(["eur", "euro"], "€"),
    **dict.fromkeys(["gbp"], "£"),
    **dict.fromkeys(["percent", "pct"], "%"),
    **dict.fromkeys(["metre", "meter"], "m"),
    **dict.fromkeys(["kilo", "kilogram"], "kg"),
}
_MARKS = {"point": ".", "comma": ","}
_NEAR = math.log(20)  # the two readings of 1,234 are a thousand times apart


class Amount(NamedTuple):
    value: float
    unit: str = ""
    mark: str = ""  # the decimal mark that it shows, or with `doubtful`, may show
    doubtful: bool = False  # its mark may separate thousands; `value` takes it for decimals
    power: str = ""  # such as "k" or "million", which `value` includes


@functools.lru_cache(maxsize=1 << 16)
def amount(cell: str) -> Amount | None:
    if _PLAIN.fullmatch(cell):
        return Amount(float(cell), "", "." if "." in cell else "")
    text = unicodedata.normalize("NFKC", cell).translate(_SIGNS)
    if text.startswith("(") and text.endswith(")"):  # as accounts have a negative
        text = f"-{text[1:-1]}"
    if not (found := _AMOUNT.fullmatch(text)):
        return None
    digits, currency, power, unit = found.group("digits", "currency", "power", "unit")
    if currency and (unit or "").lower() in _POWERS and not power:  # $3 m
        power, unit = unit, None
    doubtful = bool(_EITHER_WAY.fullmatch(digits)) and not found["exponent"]
    if doubtful and "," in digits and (currency or "").endswith(("$", "£")):
        doubtful = False
    if not doubtful and not found["exponent"] and (grouped := _GROUPED.fullmatch(digits)):
        mark = grouped[2] or {".": ",", ",": "."}.get(grouped[1], "")
        digits = digits.replace(grouped[1], "")
    elif ungrouped := _UNGROUPED.fullmatch(digits):
        mark = ungrouped[1] or ""
    else:
        return None
    sign = "-" if "-" in found.group("sign", "late_sign") else ""
    exponent = int((found["exponent"] or "e0")[1:]) + _POWERS.get((power or "").lower(), 0)
    value = float(f"{sign}{digits.replace(',', '.')}e{exponent}")
    return Amount(value, currency or unit or "", mark, doubtful, power or "")


def plain_numbers(cells: Iterable[str]) -> dict[str, float]:
    """Those that can mean only one thing, which nearly all do."""
    return {cell: float(cell) for cell in filter(_PLAIN.fullmatch, cells)}


def has_amounts(column: Column) -> bool:
    return most([amount(cell) is not None for cell in column.sample()])


def is_no_chance(found: Amount | None) -> bool:
    """Whether it is an amount that cannot be a probability, in per cent or otherwise."""
    return bool(found and (found.unit not in ("", "%") or not 0 <= found.value <= 100))


def same_unit(one: str, other: str) -> bool:
    first, second = (u.casefold().removesuffix("s") or u.casefold() for u in (one, other))
    return _SPELLINGS.get(first, first) == _SPELLINGS.get(second, second)


class Amounts:
    """One table's amounts. Its other numbers may settle whether 1,234 is above a thousand."""

    def __init__(self, table: Table, columns: Sequence[Column]) -> None:
        self._table, self._columns = table, columns

    @functools.cached_property
    def mark(self) -> str | None:
        """The decimal mark, if it is known."""
        table = self._table
        if table.hints.decimal:
            return _MARKS[table.hints.decimal]
        if table.sheet.typed:
            return "."
        read = (amount(cell) for column in self._columns for cell in set(column.cells))
        marks = {found.mark for found in read if found and found.mark and not found.doubtful}
        return marks.pop() if len(marks) == 1 else None

    def read(self, cell: str, row: int, unit: str = "", others: Sequence[float] = ()) -> float:
        """`unit` is the question's, and `others` are some amounts that it has had."""
        if (found := amount(cell)) is None:
            raise RowError("a bad number", f"{quoted(cell)} is not a number")
        value = found.value
        if found.power == "m" and not found.unit and self._is_metres(cell, row, unit):
            value = float(f"{value / 1e6:.15g}")
        elif found.power and _IN_MULTIPLES.search(unit):
            raise RowError("another unit", f"{quoted(cell)} must be a number of {quoted(unit)}")
        if found.unit and unit and not same_unit(found.unit, unit):
            raise RowError("another unit", f"{quoted(cell)} is not in {quoted(unit)}")
        if found.doubtful and self._marks_thousands(found.mark, value, others, cell, row):
            value = float(f"{value * 1000:.15g}")
        if abs(value) > MAX_VALUE:
            raise RowError("a bad number", f"{quoted(cell)} is over {MAX_VALUE:g} in size")
        return value

    def _is_metres(self, cell: str, row: int, unit: str) -> bool:
        if not unit:
            raise self._table.error(
                f"{quoted(cell)} in row {row} may be metres or millions; say --unit m, "
                "or what they are millions of, such as --unit people"
            )
        return same_unit(unit, "m")

    def _marks_thousands(
        self, mark: str, value: float, others: Sequence[float], cell: str, row: int
    ) -> bool:
        table = self._table
        if table.hints.decimal or (table.sheet.typed and mark == "."):
            return mark != self.mark
        if self.mark and not table.sheet.typed:  # there, only a text could have a comma
            table.note(f"'{self.mark}' marks decimals, as in the other numbers")
            return mark != self.mark
        if usual := statistics.median([*map(abs, others)] or [0]):
            for thousands, reading in (False, abs(value)), (True, abs(value) * 1000):
                if abs(math.log(reading / usual)) < _NEAR:
                    kind = "thousands" if thousands else "decimals"
                    table.note(f"'{mark}' marks {kind} where the question's other numbers show it")
                    return thousands
        raise table.error(
            f"in {quoted(cell)} in row {row}, '{mark}' may mark decimals or thousands; "
            "say --decimal point or --decimal comma"
        )

    def weight(self, cell: str, row: int) -> float | None:
        """It may be a stake in the thousands."""
        if cell in BLANKS:
            return None
        found = amount(cell)
        value = self.read(cell, row) if found and abs(found.value) <= MAX_WEIGHT else 0.0
        if not found or not 0 < value <= MAX_WEIGHT:
            cause = f"the weight {quoted(cell)} is not a number above 0 and up to {MAX_WEIGHT:,.0f}"
            raise RowError("a bad weight", cause)
        return float(f"{value / 100:.15g}") if found.unit == "%" else value
