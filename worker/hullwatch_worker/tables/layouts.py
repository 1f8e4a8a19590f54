"""Forecasts from rows: one row a forecast, one row an option, one column an outcome."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from hullwatch import times
from hullwatch.events import quoted
from hullwatch.times import CLOCK_SLACK
from hullwatch_worker.tables.account import RowError
from hullwatch_worker.tables.amounts import Amounts
from hullwatch_worker.tables.dates import Dates
from hullwatch_worker.tables.estimates import NumericEstimate
from hullwatch_worker.tables.numbers import Probabilities, sums_to
from hullwatch_worker.tables.numeric.rows import NumericRows
from hullwatch_worker.tables.presets import Preset
from hullwatch_worker.tables.questions import (
    YES_NO,
    Questions,
    TableQuestion,
    items,
    literal,
    texts,
)
from hullwatch_worker.tables.table import BLANKS, Column, Table, check_name, listing

Estimate = tuple[tuple[str, ...], tuple[float, ...]]  # outcomes, and their probabilities
Reading = Callable[[TableQuestion, Sequence[int]], Estimate]  # of the rows at these positions
NO_ESTIMATE: Estimate = ((), ())  # of a withdrawal, or of a numeric forecast
_YES_NO = frozenset(YES_NO)


class TableForecast(msgspec.Struct, gc=False):
    """A forecast, or with neither outcomes nor a numeric estimate, a withdrawal."""

    time: int | None
    question: TableQuestion
    forecaster: str
    estimate: Estimate
    table: str
    row: int
    listed: bool = False  # the source fixes the outcomes' order, so a plain list is safe
    weight: float | None = None
    group: str | None = None
    until: int | None = None
    numeric: NumericEstimate | None = None


class ForecastReader:
    def __init__(
        self, table: Table, by_outcome: dict[str, Column], preset: Preset, rows: NumericRows | None
    ) -> None:
        self._table, self._names, self._preset = table, tuple(by_outcome), preset
        self._numeric_rows = rows
        lone = table.columns.get("probability")
        self._numeric = [*by_outcome.values()] or ([lone] if lone else [])
        self._numbers = Probabilities(table, self._numeric)
        self._probability, self._option = table.cells("probability"), table.cells("option")
        self._lists, self._listed = table.cells("probabilities"), table.cells("outcomes")
        self._withdrawn = table.cells("withdrawn")
        self._admit = functools.lru_cache(maxsize=1 << 16)(TableQuestion.admit)
        self._and_the_rest = functools.lru_cache(maxsize=1 << 14)(self._with_its_opposite)
        self._whole = functools.lru_cache(maxsize=1 << 16)(self._filled)
        self._read: Reading
        self._groups: list[tuple[int, ...]] | None = None  # each forecast's rows, if it has several
        self._faults: dict[int, RowError] = {}  # by the forecast's position
        if by_outcome:
            self.layout, self._read = "one column an outcome", self._columns
        elif lone and "answer" in table.columns:
            self.layout, self._read = "one row a forecast, with its answer's chance", self._answer
            self._option = table.cells("answer")
        elif lone and "option" in table.columns:
            self.layout, self._read = "one row an option", self._options
            self._groups = [*self._rows_of_each_forecast()]
            self._with_options = set(itertools.compress(table.cells("question"), self._option))
        elif "probabilities" in table.columns:
            self.layout, self._read = "one row a forecast", self._list
        elif lone:
            self.layout, self._read = "one row a forecast, with the probability of yes", self._yes
        elif "option" in table.columns:
            self.layout, self._read = "one row a forecast, which picks an outcome", self._pick
        elif rows or table.estimates:
            self.layout, self._read = "", self._yes
        else:
            raise table.error(
                f"no column of probabilities among {listing(table.others)}; name it with "
                "--column probability=NAME, or one of amounts with --column value=NAME, or for a "
                f"table of questions, say --column ignore={table.columns['forecaster'].name}"
            )
        if rows or table.estimates:
            numeric = rows.layout if rows else "numeric forecasts"
            categorical = self.layout and (rows or len(table.estimates) < len(table.rows))
            self.layout = f"{self.layout}, and {numeric}" if categorical else numeric
        if "level" in table.columns:
            self._option = table.cells("level")
            self._groups = [*self._rows_of_each_forecast()]

    def entries(self, questions: Questions, dates: Dates) -> Iterator[TableForecast]:
        """For speed, this goes a column at a time. A row is refused for its first fault."""
        table, faults = self._table, self._faults
        if "time" not in table.columns and any(table.cells("until")):
            table.note("the forecasts have no times, so their end times are left out")
        stamps = self._stamps(dates)
        asked = [*map(questions.__getitem__, self._cells("question"))]
        stakes = Amounts(table, [*filter(None, [table.columns.get("weight")]), *self._numeric])
        weights = self._each("weight", stakes.weight)
        groups = self._each(
            "group", lambda cell, _: None if cell in BLANKS else check_name(cell, "group")
        )
        ends = self._ends(dates, stamps)
        estimates, numeric = self._estimates(asked)
        rows = table.rows if self._groups is None else [table.rows[g[0]] for g in self._groups]
        made = map(
            TableForecast, stamps, asked, self._cells("forecaster"), estimates, repeat(table.name),
            rows, repeat(self._preset.lettered), weights, groups, ends, numeric,
        )  # fmt: skip
        for k, error in faults.items():
            self._refuse([k] if self._groups is None else self._groups[k], error)
        return (entry for k, entry in enumerate(made) if k not in faults) if faults else made

    def _refuse(self, positions: Sequence[int], error: RowError) -> None:
        table = self._table
        if table.stacked:
            column = quoted(table.cells(table.stacked)[positions[0]])
            error = RowError(error.kind, f"under {column}, {error.cause}")
        for i in positions:
            table.refuse(table.rows[i], error)

    def _cells(self, role: str) -> list[str]:
        """One for each forecast: that of its first row."""
        cells = self._table.cells(role)
        return cells if self._groups is None else [cells[group[0]] for group in self._groups]

    def _each(self, role: str, read: Callable[[str, int], Any]) -> Iterable[Any]:
        """What `read` makes of each forecast's cell, given a row that has it. None for a fault."""
        if role not in self._table.columns:
            return repeat(None)
        cells, rows = self._cells(role), self._table.rows
        meanings: dict[str, Any] = dict(zip(reversed(cells), range(len(cells))[::-1], strict=True))
        errors = {}
        for cell, k in sorted(meanings.items(), key=operator.itemgetter(1)):
            try:
                meanings[cell] = read(cell, rows[k if self._groups is None else self._groups[k][0]])
            except RowError as error:
                meanings[cell], errors[cell] = None, error.with_traceback(None)
        for k in itertools.compress(itertools.count(), map(errors.__contains__, errors and cells)):
            self._faults.setdefault(k, errors[cells[k]])
        return [*map(meanings.__getitem__, cells)]

    def _stamps(self, dates: Dates) -> list[int | None]:
        cells, now = self._cells("time"), times.now()
        if "time" not in self._table.columns:
            return [None] * len(cells)
        stamps, read = dates.read_plain(cells), functools.lru_cache(maxsize=1 << 12)(dates.read)
        for k in [k for k, stamp in enumerate(stamps) if stamp is None or stamp > now]:
            try:
                stamps[k] = self._checked(read(cells[k]), cells[k], now)
            except RowError as error:
                self._faults[k] = error.with_traceback(None)
        return stamps

    def _ends(self, dates: Dates, stamps: list[int | None]) -> Iterable[int | None]:
        if "until" not in self._table.columns:
            return repeat(None)
        cells, read = self._cells("until"), functools.lru_cache(maxsize=1 << 12)(dates.read)
        ends: list[int | None] = [None] * len(cells)
        for k, (cell, stamp) in enumerate(zip(cells, stamps, strict=True)):
            try:
                ends[k] = _end(read, cell, stamp) if cell and stamp is not None else None
            except RowError as error:
                self._faults.setdefault(k, error.with_traceback(None))
        return ends

    def _estimates(
        self, asked: list[TableQuestion]
    ) -> tuple[Iterable[Estimate], Iterable[NumericEstimate | None]]:
        """Read these last, since a refused row must add no outcome to its question."""
        table, faults, rows = self._table, self._faults, self._numeric_rows
        if self._read == self._yes and not rows and not table.estimates:
            return self._chances_of_yes(asked), repeat(None)
        read, admit = self._read, self._admit
        estimates = [NO_ESTIMATE] * len(asked)
        numeric: list[NumericEstimate | None] = [None] * len(asked)
        groups = zip(range(len(asked))) if self._groups is None else self._groups
        for k, (question, positions) in enumerate(zip(asked, groups, strict=True)):
            if k in faults:
                continue
            try:
                if rows:
                    numeric[k] = rows.read(question, positions)
                elif table.estimates:
                    numeric[k] = table.estimates.get(table.rows[positions[0]])
                if not numeric[k] and (estimate := read(question, positions)) is not NO_ESTIMATE:
                    names = admit(question, estimate[0])
                    estimates[k] = estimate if names == estimate[0] else (names, estimate[1])
            except RowError as error:
                faults[k] = error.with_traceback(None)
        return estimates, numeric

    def _chances_of_yes(self, asked: list[TableQuestion]) -> Iterable[Estimate]:
        """The commonest layout. Its cells mean the same on every question that they fit."""
        faults, misfits, spellings = self._faults, {}, {}
        for question in dict.fromkeys(asked):
            try:
                _check_yes_or_no(question)
            except RowError as error:
                misfits[question] = error.with_traceback(None)
        for k in itertools.compress(
            itertools.count(), map(misfits.__contains__, misfits and asked)
        ):
            faults.setdefault(k, misfits[asked[k]])
        estimates = self._each("probability", lambda cell, _: (YES_NO, self._and_the_rest(cell)))
        usable = [q for k, q in enumerate(asked) if k not in faults] if faults else asked
        for question in dict.fromkeys(usable):
            if (names := question.admit(YES_NO)) != YES_NO:
                spellings[question] = names
        if not spellings:
            return estimates
        pairs = zip(asked, estimates, strict=False)
        return [e and (spellings.get(question, YES_NO), e[1]) for question, e in pairs]

    def _checked(self, stamp: int | None, cell: str, now: int) -> int:
        if stamp is None:
            raise RowError("no time", "the time is empty")
        if stamp > now and self._preset.dated_ahead:
            self._table.note("a round whose date is still to come is stamped now")
            return now
        if stamp > now + CLOCK_SLACK:
            cause = f"{quoted(cell)} is in the future; check the date, and --timezone"
            raise RowError("a future time", cause)
        return stamp

    def _rows_of_each_forecast(self) -> Iterator[tuple[int, ...]]:
        """Rows go together by question, forecaster and time, until an option comes again."""
        keys = self._table.keys("question", "forecaster", "time")
        firsts: dict[tuple[str, ...], int] = {}
        first_of = np.fromiter(map(firsts.setdefault, keys, range(len(self._option))), np.int64)
        firsts.clear()
        order = first_of.argsort(kind="stable")
        group: dict[str, int] = {}
        current = -1
        for i, first in zip(map(int, order), map(int, first_of[order]), strict=True):
            option = self._option[i].casefold()
            if group and (first != current or option in group):
                yield tuple(group.values())
                group = {}
            group[option], current = i, first
        if group:
            yield tuple(group.values())

    def _yes(self, question: TableQuestion, positions: Sequence[int]) -> Estimate:
        _check_yes_or_no(question)
        return YES_NO, self._and_the_rest(self._probability[positions[0]])

    def _with_its_opposite(self, cell: str) -> tuple[float, float]:
        probability = self._numbers.lone(cell)
        return probability, round(1 - probability, 15)

    def _pick(self, question: TableQuestion, positions: Sequence[int]) -> Estimate:
        return (check_name(self._option[positions[0]], "outcome"),), (1.0,)

    def _list(self, question: TableQuestion, positions: Sequence[int]) -> Estimate:
        cell = self._lists[positions[0]]
        if cell in BLANKS:
            return self._yes(question, positions)
        if cell.startswith("{") and isinstance(by_name := literal(cell), dict):
            return self._filled(texts(by_name), texts(by_name.values()))
        cells = items(cell)
        names = items(self._listed[positions[0]])
        if not names and question.listed:
            names = tuple(question.outcomes.values())
        names = names or texts(range(len(cells)))
        if len(names) != len(cells):
            cause = f"{quoted(cell)} is not one number for each of {quoted(list(names))}"
            raise RowError("too few or too many probabilities", cause)
        return self._whole(names, cells)

    def _columns(self, question: TableQuestion, positions: Sequence[int]) -> Estimate:
        i = positions[0]
        return self._whole(self._names, tuple([column.cells[i] for column in self._numeric]))

    def _filled(self, names: tuple[str, ...], cells: Sequence[str]) -> Estimate:
        """A blank is no outcome of this forecast: questions may use different columns."""
        if not BLANKS.isdisjoint(cells):
            names = tuple([n for n, cell in zip(names, cells, strict=True) if cell not in BLANKS])
            cells = [cell for cell in cells if cell not in BLANKS]
        if not cells:
            raise RowError("no probability", "the probabilities are empty")
        return names, self._numbers.whole(cells)

    def _options(self, question: TableQuestion, positions: Sequence[int]) -> Estimate:
        if any(self._withdrawn[i] for i in positions):
            return NO_ESTIMATE
        names = tuple([self._option[i] for i in positions])
        cells = [self._probability[i] for i in positions]
        if self._preset.lettered:
            return _by_letter(question, names), self._numbers.whole(cells)
        if len(names) > 1:
            return self._whole(names, tuple(cells))
        if question.id not in self._with_options:  # a yes-or-no question among the others
            return self._yes(question, positions)
        return self._answer(question, positions)

    def _answer(self, question: TableQuestion, positions: Sequence[int]) -> Estimate:
        """One outcome and its probability, which is enough if there is only one other."""
        name = check_name(self._option[positions[0]], "outcome")
        cell = self._probability[positions[0]]
        if name.casefold() in YES_NO and _is_yes_or_no(question):
            numbers = self._and_the_rest(cell)
            return YES_NO, numbers if name.casefold() == "yes" else numbers[::-1]
        if question.listed and len(question.outcomes) == 2 and (own := question.find(name)):
            (other,) = set(question.outcomes.values()) - {own}
            return (own, other), self._and_the_rest(cell)
        if not sums_to(1, [self._numbers.lone(cell)]):
            raise RowError(
                "a wrong sum",
                f"{quoted(name)} has {quoted(cell)} and nothing has the rest; give each "
                "outcome a row, or if there are two, list them in a column of outcomes",
            )
        return (name,), self._numbers.whole([cell])


def _is_yes_or_no(question: TableQuestion) -> bool:
    outcomes = question.outcomes
    return _YES_NO.issuperset(outcomes) or (len(outcomes) == 2 and all(map(question.find, YES_NO)))


def _check_yes_or_no(question: TableQuestion) -> None:
    question.check_categorical()
    if not _is_yes_or_no(question):
        known = quoted(list(question.outcomes.values()))
        cause = f"one probability means yes or no, but {quoted(question.id)} has {known}"
        raise RowError("too few probabilities", cause)


def _by_letter(question: TableQuestion, letters: tuple[str, ...]) -> tuple[str, ...]:
    count = max(len(question.outcomes) or len(letters), 2)
    expected = [chr(ord("a") + j) for j in range(count)]
    if sorted(letters) != expected:
        cause = f"the forecast has the options {quoted(list(letters))}, not {quoted(expected)}"
        raise RowError("an incomplete forecast", cause)
    names = dict(zip(expected, list(question.outcomes.values()) or expected, strict=True))
    return tuple([names[letter] for letter in letters])


def _end(read: Callable[..., int | None], cell: str, made: int) -> int | None:
    """When a forecast expires. If that is on its own day, with no time, it lasts the day."""
    if (end := read(cell)) is None or end >= made:
        return end
    if (end := read(cell, end_of_day=True)) is None or end >= made:
        return end
    raise RowError("an end before its start", f"{quoted(cell)} is before the forecast was made")
