"""Read probabilities, with either decimal mark, as fractions or percentages."""

import functools
import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hullwatch.events import SUM_SLACK, TOLERANCE, quoted
from hullwatch_worker.tables.account import RowError
from hullwatch_worker.tables.table import BLANKS, SAMPLE, Column, Table, most

_NUMBER = re.compile(r"([+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?)\s*(%?)")
ODDS_HINT = "if they are decimal odds, say --scale odds"


@functools.lru_cache(maxsize=1 << 14)
def number(text: str) -> tuple[float, bool] | None:
    """The number, and whether it has a percent sign. A probability has no thousands to mark."""
    found = _NUMBER.fullmatch(unicodedata.normalize("NFKC", text))
    if not found:
        return None
    value = float(found[1].replace(",", "."))
    for limit, beyond in (0.0, -value), (1.0, value - 1), (100.0, value / 100 - 1):
        if 0 <= beyond <= TOLERANCE:  # what rounding leaves of a probability at its limit
            value = limit
    return value, bool(found[2])


def values(cells: Iterable[str]) -> list[float]:
    """The numbers among these cells."""
    return [found[0] for found in map(number, cells) if found]


def float_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def fractions(cells: Sequence[str]) -> NDArray[np.float64]:
    """Read many at once, as models write millions. NaN for all but a number between 0 and 1."""
    try:
        read = np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:
        read = np.fromiter(map(float_or_nan, cells), np.float64, len(cells))
    return np.where((read > 0) & (read < 1), read, np.nan)


def opposite(probability: Any) -> Any:
    """Of a number or an array. It is rounded, so that the opposite of 0.7 is 0.3."""
    return ((1 - probability) * 1e15 + 0.5) // 1 / 1e15


def has_fractions(column: Column) -> bool:
    """Whether it has numbers that could hardly be anything but probabilities."""
    return any(
        signed or 0 < value < 1 for value, signed in filter(None, map(number, column.sample()))
    )


def could_be_probabilities(column: Column) -> bool:
    return most([0 <= (number(cell) or (-1,))[0] <= 100 for cell in column.sample()])


def share_of_rows(columns: Sequence[Column], test: Callable[[Sequence[float]], bool]) -> float:
    """How many of the rows that have numbers in these columns pass the test."""
    step = len(columns[0].cells) // SAMPLE + 1
    rows = [*filter(None, map(values, zip(*(c.cells[::step] for c in columns), strict=True)))]
    return sum(map(test, rows)) / max(len(rows), 1)


def is_whole(numbers: Sequence[float]) -> bool:
    return sums_to(1, numbers) or sums_to(100, numbers)


def are_odds(numbers: Sequence[float]) -> bool:
    """Decimal odds on every outcome. Their inverses sum to 1 and the bookmaker's margin."""
    return min(numbers) > 1 and 0.9 <= sum(1 / odds for odds in numbers) < 2


def whole_test(table: Table) -> Callable[[Sequence[float]], bool]:
    """What tells that some numbers are one forecast's."""
    return are_odds if table.hints.scale == "odds" else is_whole


def sums_to(whole: float, numbers: Sequence[float]) -> bool:
    return abs(sum(numbers) / whole - 1) < SUM_SLACK + TOLERANCE


@functools.lru_cache(maxsize=1 << 14)
def _fraction(percent: float) -> float:
    return float(f"{percent / 100:.15g}")  # so that 1.1% is the 0.011 of a clean file


class Probabilities:
    def __init__(self, table: Table, columns: Sequence[Column]) -> None:
        self._table, self._columns = table, columns
        self.fractions = functools.cache(lambda column: fractions(column.cells))
        for column in columns:
            if "odds" in column.key and not (table.hints.scale or has_fractions(column)):
                raise table.error(
                    f"{quoted(column.name)} may hold decimal odds or percentages; say which with "
                    "--scale odds or --scale percent"
                )

    def lone(self, text: str) -> float:
        """A number by itself, whose scale only the rest of its column can tell."""
        value, signed = _required(text)
        if self._table.hints.scale == "odds":
            if signed or value < 1:
                raise RowError("bad odds", f"{quoted(text)} is not decimal odds, such as 2.5")
            return 1 / value
        percent = signed or (value != 0 and self.in_percent)
        if not 0 <= value <= (100 if percent else 1):
            limit = "100%" if percent else "1"
            raise RowError("a bad probability", f"{quoted(text)} is not from 0 to {limit}")
        return _fraction(value) if percent else value

    def whole(self, texts: Sequence[str]) -> tuple[float, ...]:
        """A forecast's numbers, whose sum tells their scale."""
        if self._table.hints.scale == "odds":
            return self._from_odds(texts)
        if len(texts) == 1:
            shares = [self.lone(texts[0])]
        else:
            read = [*map(_required, texts)]
            shares = [_fraction(value) if signed else value for value, signed in read]
            scale = self._table.hints.scale
            if scale == "percent" or (not scale and sum(shares) > 1 + SUM_SLACK + TOLERANCE):
                typed = [value for value, _ in read]
                if scale or sums_to(100, typed):
                    shares = [*map(_fraction, typed)]
                    self._table.note("numbers that sum to 100 are percentages")
        if not sums_to(1, shares):
            cause = f"the probabilities {quoted(' + '.join(texts))} do not sum to 1 or 100%"
            cause += f"; {ODDS_HINT}" * are_odds(values(texts))
            raise RowError("a wrong sum", cause)
        if min(shares) < 0 or max(shares) > 1:
            cause = f"the probabilities {quoted(' + '.join(texts))} are not each from 0 to 100%"
            raise RowError("a bad probability", cause)
        return tuple(shares)

    def _from_odds(self, texts: Sequence[str]) -> tuple[float, ...]:
        inverses = [*map(self.lone, texts)]
        if len(texts) < 2 or not are_odds(values(texts)):
            cause = f"the odds {quoted(', '.join(texts))} are not those of one whole market"
            raise RowError("bad odds", cause)
        total = sum(inverses)
        return tuple([inverse / total for inverse in inverses])

    @functools.cached_property
    def in_percent(self) -> bool:
        table = self._table
        if table.hints.scale:
            return table.hints.scale == "percent"
        small = large = one = signed = None
        for text in self._telling_cells():
            match number(text):
                case (_, True):
                    signed = signed or text
                case (value, _) if 0 < value < 1:
                    small = small or text
                case (1, _):
                    one = one or text
                case (value, _) if 1 < value <= 100:
                    large = large or text
        named = [c.name for c in self._columns if re.search("(?i)%|percent|pct", c.name)]
        if large and not small:
            table.note(f"probabilities are percentages, given {self._example(large)}")
            return True
        if (low := small or one) and (large or signed or named):
            high = large or signed
            other = self._example(high) if high else f"the name {quoted(named[0])}"
            raise table.error(
                f"{self._example(low)} looks like a fraction of 1, but {other} suggests "
                "percentages; say which with --scale fraction or --scale percent"
            )
        return False

    def _telling_cells(self) -> Iterator[str]:
        """Each text once, but of the plain fractions, which all tell the same, only the first."""
        for column in self._columns:
            cells: Iterable[str] = column.cells
            if column.varied and column.cells:
                wanted = np.isnan(self.fractions(column))
                wanted[wanted.argmin()] = True
                cells = itertools.compress(cells, wanted.tolist())
            yield from dict.fromkeys(cells)

    def _example(self, text: str) -> str:
        return self._table.example(text, self._columns)


def _required(text: str) -> tuple[float, bool]:
    if (found := number(text)) is not None:
        return found
    if text in BLANKS:
        raise RowError("no probability", f"the probability is {quoted(text) if text else 'empty'}")
    raise RowError("a bad probability", f"the probability {quoted(text)} is not a number")
