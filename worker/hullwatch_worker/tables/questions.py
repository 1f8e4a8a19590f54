"""What the tables say about each question: its outcomes, title, deadlines and resolution."""

import ast
import functools
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hullwatch.events import MAX_OUTCOMES, MAX_TAGS, MAX_TITLE, quoted
from hullwatch.records import Scale
from hullwatch_worker.tables import roles
from hullwatch_worker.tables.account import RowError
from hullwatch_worker.tables.dates import Dates
from hullwatch_worker.tables.table import BLANKS, Column, Table, check_name, tidy

YES_NO = ("yes", "no")
_AS_YES_NO = dict.fromkeys(["yes", "y", "true", "1", "1.0"], "yes") | dict.fromkeys(
    ["no", "n", "false", "0", "0.0"], "no"
)
_FACTS: tuple[str, ...] = (
    "outcomes",
    "title",
    "resolution",
    "closes_at",
    "reveal_at",
    "resolved_at",
    "ordered",
)
_FACTS += ("tags", *roles.OF_QUANTITIES)
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")
_UNRESOLVED = {"open", "pending", "unresolved", "tbd", "?"} | {blank.lower() for blank in BLANKS}
_ANNULLED = {"annulled", "ambiguous", "void", "voided", "cancelled", "canceled"}


def as_yes_or_no(cell: str) -> str | None:
    return _AS_YES_NO.get(cell.casefold())


def is_no_answer(text: str) -> bool:
    """Whether a resolution leaves its question open, or annuls it."""
    return text.lower() in _UNRESOLVED or annuls(text)


def annuls(text: str) -> bool:
    return text.lower() in _ANNULLED


def is_yes_or_no(column: Column) -> bool:
    """Whether the column holds yes and no, in any spelling, and nothing else that is an answer."""
    for cells in column.sample(), column.cells:  # the sample nearly always settles it
        answers = {cell.casefold() for cell in set(cells)} - _UNRESOLVED - _ANNULLED
        if not answers <= _AS_YES_NO.keys():
            return False
    return bool(answers)


class Fact(NamedTuple):
    value: Any  # None once two rows have disagreed
    table: Table
    row: int


@dataclass(slots=True)
class Quantity:
    """What a numeric question asks for."""

    min: float | None = None
    max: float | None = None
    scale: Scale = "linear"
    unit: str = ""
    thresholds: tuple[float, ...] = ()
    others: list[float] = field(default_factory=list)  # some amounts that it has had

    def holds(self, value: float) -> bool:
        low, high = (value if bound is None else bound for bound in (self.min, self.max))
        return low <= value <= high and (value > 0 or self.scale != "log")


@dataclass(slots=True, eq=False)
class TableQuestion:
    id: str
    outcomes: dict[str, str] = field(default_factory=dict)  # in order, by their folded names
    listed: bool = False  # a table lists its outcomes, so forecasts cannot add any
    facts: dict[str, Fact] = field(default_factory=dict)  # by role
    tags: tuple[str, ...] = ()
    quantity: Quantity | None = None  # if it is numeric
    task: dict[str, str] | None = None  # in a hub, its cells by column

    def fact(self, role: str) -> Any:
        return self.facts[role].value if role in self.facts else None

    def find(self, name: str) -> str | None:
        folded = name.casefold()
        if folded not in self.outcomes and folded in _AS_YES_NO and len(self.outcomes) == 2:
            meanings = {_AS_YES_NO.get(key): outcome for key, outcome in self.outcomes.items()}
            if meanings.keys() == set(YES_NO):
                return meanings[_AS_YES_NO[folded]]
        return self.outcomes.get(folded)

    def check_categorical(self) -> None:
        if self.quantity:
            cause = f"{quoted(self.id)} asks for an amount, and has no outcomes"
            raise RowError("a probability for an amount", cause)

    def admit(self, names: tuple[str, ...], *, listing: bool = False) -> tuple[str, ...]:
        """The outcomes that these names mean. New ones are added, unless the list is closed."""
        self.check_categorical()
        known = [self.find(name) for name in names]
        new = [name for name, outcome in zip(names, known, strict=True) if outcome is None]
        if new and self.listed and not listing:
            raise self._unknown(new[0], "an unknown outcome")
        if len(self.outcomes) + len(new) > MAX_OUTCOMES:
            raise RowError("too many outcomes", f"a question has at most {MAX_OUTCOMES} outcomes")
        if len({self.find(name) or name.casefold() for name in names}) < len(names):
            raise RowError("a repeated outcome", f"{quoted(list(names))} names an outcome twice")
        for name in [check_name(name, "outcome") for name in new]:
            folded = name.casefold()
            self.outcomes[folded] = folded if folded in YES_NO else name
        self.listed |= listing
        return tuple([k or self.outcomes[n.casefold()] for n, k in zip(names, known, strict=True)])

    def resolution(self) -> tuple[bool, str | None]:
        """Whether it is resolved, and to what; None annuls."""
        text: str = self.fact("resolution") or ""
        if outcome := self.find(text):
            return True, outcome
        if is_no_answer(text):
            return annuls(text), None
        if not self.outcomes:  # they were declared in an earlier log
            return True, text.lower() if text.lower() in YES_NO else check_name(text, "outcome")
        raise self._unknown(text, "an unknown resolution")

    def _unknown(self, name: str, kind: str) -> RowError:
        known = quoted(list(self.outcomes.values()))
        return RowError(kind, f"{quoted(name)} is not an outcome of {quoted(self.id)}: {known}")


class Questions(dict[str, TableQuestion]):
    def __missing__(self, question_id: str) -> TableQuestion:
        question = self[question_id] = TableQuestion(question_id)
        return question

    def read(self, table: Table, dates: Dates, *, whole_days: bool) -> None:
        """Gather a table's facts, which a table of forecasts may repeat in every row."""
        for role in _FACTS:
            if role not in table.columns:
                continue
            cells = table.cells(role)
            # A workbook cannot tell a day from its midnight, so there the whole column decides.
            to_end = whole_days and not (table.sheet.typed and any(":" in cell for cell in cells))
            firsts: dict[tuple[str, str], int] = {}
            for pair, row in zip(
                zip(table.cells("question"), cells, strict=True), table.rows, strict=True
            ):
                firsts.setdefault(pair, row)
            for (question_id, cell), row in firsts.items():
                question = self[question_id]
                try:
                    if role == "outcomes":
                        if names := items(cell):
                            question.admit(_at_least_two(names), listing=True)
                    elif role.endswith("_at"):
                        _state(question, role, dates.read(cell, end_of_day=to_end), table, row)
                    elif role == "tags":
                        question.tags = _tags(question.tags, cell)
                    elif role in roles.OF_QUANTITIES and cell in BLANKS:
                        pass
                    elif role == "ordered":
                        _state(question, role, _truth(cell), table, row)
                    elif cell:
                        _state(question, role, _text(role, cell), table, row)
                except RowError as error:
                    name = quoted(table.columns[role].name)
                    if role == "reveal_at":  # to go on would publish what is to be hidden
                        raise table.error(f"under {name} in row {row}, {error.cause}") from None
                    table.refuse(row, RowError(f"a bad {name} (that cell only)", error.cause))


def _at_least_two(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(names) < 2:
        raise RowError("one outcome", f"{quoted(names[0])} is one outcome; put | between them")
    return names


def _tags(known: tuple[str, ...], cell: str) -> tuple[str, ...]:
    """All that a question's rows give it."""
    named = items(cell) if re.search(r"[|;,\n\[]", cell) or cell in BLANKS else [cell]
    tags = dict.fromkeys([*known, *(check_name(tag, "tag") for tag in named if tag)])
    if len(tags) > MAX_TAGS:
        raise RowError("too many tags", f"a question has at most {MAX_TAGS} tags")
    return tuple(tags)


def _truth(cell: str) -> bool | None:
    if cell not in BLANKS and not as_yes_or_no(cell):
        raise RowError("not true or false", f"{quoted(cell)} is neither true nor false")
    return None if cell in BLANKS else as_yes_or_no(cell) == "yes"


def _text(role: str, cell: str) -> str:
    if len(cell) > MAX_TITLE:
        raise RowError("too long a text", f"the {role} has over {MAX_TITLE:,} characters")
    return cell


def _state(question: TableQuestion, role: str, value: object, table: Table, row: int) -> None:
    known = question.facts.get(role)
    if value is None or (known and _meaning(value) is None):
        return
    if known is None or (known.value is not None and _meaning(known.value) is None):
        question.facts[role] = Fact(value, table, row)
    elif _meaning(known.value) != _meaning(value):
        if role != "title":
            question.facts[role] = known._replace(value=None)
        raise RowError(
            "a conflict",
            f"{known.table.name} row {known.row} gives {quoted(question.id)} another {role}; "
            + {"title": "that one stands", "reveal_at": "keep one"}.get(role, "neither is used"),
        )


def _meaning(value: object) -> object:
    if not isinstance(value, str):
        return value
    folded = value.casefold()
    return None if folded in _UNRESOLVED else _AS_YES_NO.get(folded, folded)


def literal(cell: str) -> Any:
    """A list or a mapping, as JSON or as Python prints it. Numbers in JSON stay as typed."""
    try:
        try:
            return json.loads(cell, parse_float=str, parse_int=str)
        except ValueError:
            return ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise RowError("a bad list", f"{quoted(cell)} is not a JSON list") from None


def texts(values: Iterable[object]) -> tuple[str, ...]:
    parts = tuple(["" if value is None else tidy(str(value)) for value in values])
    if _HALF_CHARACTER.search("".join(parts)):
        raise RowError("a bad list", f"{quoted(list(parts))} has an escape that is no character")
    return parts


@functools.lru_cache(maxsize=1 << 12)
def items(cell: str) -> tuple[str, ...]:
    """The parts of a cell that holds a list."""
    if cell in BLANKS:
        return ()
    if cell.startswith("[") and cell.endswith("]") and isinstance(parts := literal(cell), list):
        return texts(parts)
    separator = next((mark for mark in ("|", ";", "\n", ", ", ",") if mark in cell), "/")
    return texts(cell.removesuffix(separator).split(separator))
