"""Estimates from rows: one row a forecast, one row an option, one column an outcome."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat

import numpy as np

from hullwatch.events import quoted
from hullwatch_worker.tables.account import RowError
from hullwatch_worker.tables.estimates import NumericEstimate
from hullwatch_worker.tables.grouping import Grouping
from hullwatch_worker.tables.numbers import Probabilities, opposite, sums_to
from hullwatch_worker.tables.numeric.rows import NumericRows
from hullwatch_worker.tables.presets import Preset
from hullwatch_worker.tables.questions import (
    YES_NO,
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


class Layout:
    def __init__(
        self, table: Table, by_outcome: dict[str, Column], preset: Preset, rows: NumericRows | None
    ) -> None:
        self._table, self._names, self._preset = table, tuple(by_outcome), preset
        self._numeric_rows = rows
        lone = table.columns.get("probability")
        self.numeric = [*by_outcome.values()] or ([lone] if lone else [])
        self._numbers = Probabilities(table, self.numeric)
        self._probability, self._option = table.cells("probability"), table.cells("option")
        self._lists, self._listed = table.cells("probabilities"), table.cells("outcomes")
        self._withdrawn = table.cells("withdrawn")
        self._and_the_rest = functools.lru_cache(maxsize=1 << 14)(self._with_its_opposite)
        self._whole = functools.lru_cache(maxsize=1 << 16)(self._filled)
        self._read: Reading
        parts = table.cells("level") if "level" in table.columns else None
        if by_outcome:
            self.name, self._read = "one column an outcome", self._columns
        elif lone and "answer" in table.columns:
            self.name, self._read = "one row a forecast, with its answer's chance", self._answer
            self._option = table.cells("answer")
        elif lone and "option" in table.columns:
            self.name, self._read = "one row an option", self._options
            parts = self._option
            self._with_options = set(itertools.compress(table.cells("question"), self._option))
        elif "probabilities" in table.columns:
            self.name, self._read = "one row a forecast", self._list
        elif lone:
            self.name, self._read = "one row a forecast, with the probability of yes", self._yes
        elif "option" in table.columns:
            self.name, self._read = "one row a forecast, which picks an outcome", self._pick
        elif rows or table.estimates:
            self.name, self._read = "", self._yes
        else:
            raise table.error(
                f"no column of probabilities among {listing(table.others)}; name it with "
                "--column probability=NAME, or one of amounts with --column value=NAME, or for a "
                f"table of questions, say --column ignore={table.columns['forecaster'].name}"
            )
        if rows or table.estimates:
            numeric = rows.layout if rows else "numeric forecasts"
            categorical = self.name and (rows or len(table.estimates) < len(table.rows))
            self.name = f"{self.name}, and {numeric}" if categorical else numeric
        self.grouping = Grouping(table, parts)

    def estimates(
        self, asked: list[TableQuestion]
    ) -> tuple[list[Estimate], Iterable[NumericEstimate | None]]:
        """Each forecast's, on these questions: one of the two, or for a withdrawal, neither."""
        if self._numeric_rows or self._table.estimates:
            return self._one_by_one(asked)
        # In the commonest layouts, cells mean the same on every question that they fit.
        if self._read == self._yes:
            self.grouping.each(asked, _check_yes_or_no, None)
            return self._admitted(asked, self._chances_of_yes()), repeat(None)
        if self._read == self._columns:
            rows = [*zip(*(column.cells for column in self.numeric), strict=True)]
            read = functools.partial(self._filled, self._names)
            return self._admitted(asked, self.grouping.each(rows, read, NO_ESTIMATE)), repeat(None)
        return self._one_by_one(asked)

    def _one_by_one(
        self, asked: list[TableQuestion]
    ) -> tuple[list[Estimate], list[NumericEstimate | None]]:
        table, grouping, rows, read = self._table, self.grouping, self._numeric_rows, self._read
        admit = functools.lru_cache(maxsize=1 << 16)(TableQuestion.admit)
        estimates = [NO_ESTIMATE] * len(asked)
        numeric: list[NumericEstimate | None]
        numeric = rows.read_plain(asked) if rows else [None] * len(asked)
        if all(numeric):
            return estimates, numeric
        for k, (question, positions) in enumerate(zip(asked, grouping.positions(), strict=True)):
            if numeric[k] or k in grouping.faults:
                continue
            try:
                if rows:
                    numeric[k] = rows.read(question, positions)
                elif table.estimates:
                    numeric[k] = table.estimates.get(grouping.rows[k])
                if not numeric[k] and (estimate := read(question, positions)) is not NO_ESTIMATE:
                    names = admit(question, estimate[0])
                    estimates[k] = estimate if names == estimate[0] else (names, estimate[1])
            except RowError as error:
                grouping.fail(k, error)
        return estimates, numeric

    def _chances_of_yes(self) -> list[Estimate]:
        def read(cell: str) -> Estimate:
            return YES_NO, self._and_the_rest(cell)

        column = self.numeric[0]
        if not column.varied or self._table.hints.scale == "odds" or self._numbers.in_percent:
            return self.grouping.each(column.cells, read, NO_ESTIMATE)
        chances = self._numbers.fractions(column)
        pairs = zip(chances.tolist(), opposite(chances).tolist(), strict=True)
        estimates: list[Estimate] = [*zip(repeat(YES_NO), pairs)]
        for k in np.flatnonzero(np.isnan(chances)).tolist():
            try:
                estimates[k] = read(column.cells[k])
            except RowError as error:
                self.grouping.fail(k, error)
        return estimates

    def _admitted(self, asked: list[TableQuestion], estimates: list[Estimate]) -> list[Estimate]:
        """With outcomes as their questions spell them. A question takes in those that are new."""
        nothing = NO_ESTIMATE[0]
        typed = [names for names, _ in estimates]
        if len(kinds := {*typed} - {()}) == 1:  # as usual, and then no pairs need be made
            (only,) = kinds
            spelt = self.grouping.each(asked, lambda question: question.admit(only), nothing)
        else:
            pairs = [*zip(asked, typed, strict=True)]
            spelt = self.grouping.each(pairs, lambda pair: pair[0].admit(pair[1]), nothing)
        if spelt == typed:
            return estimates
        return [(names, numbers) for names, (_, numbers) in zip(spelt, estimates, strict=True)]

    def _yes(self, question: TableQuestion, positions: Sequence[int]) -> Estimate:
        _check_yes_or_no(question)
        return YES_NO, self._and_the_rest(self._probability[positions[0]])

    def _with_its_opposite(self, cell: str) -> tuple[float, float]:
        probability = self._numbers.lone(cell)
        return probability, opposite(probability)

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
        return self._whole(self._names, tuple([column.cells[i] for column in self.numeric]))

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
