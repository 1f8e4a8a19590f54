"""Tell what each table holds, and see that every row of forecasts has a question and a forecaster.

A table that lacks one of the two has it in its header, or has the forecaster in its name.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import PurePath

from hullwatch.events import quoted
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.tables import files, numbers, roles, wide
from hullwatch_worker.tables.amounts import has_amounts
from hullwatch_worker.tables.headers import NoHeaderError, assign_roles, missing
from hullwatch_worker.tables.numeric import columns as numeric_columns
from hullwatch_worker.tables.presets import PLAIN, Preset
from hullwatch_worker.tables.questions import is_yes_or_no
from hullwatch_worker.tables.table import Column, Table, flag, listing

_BOTH = ("question", "forecaster")
_ANSWER_KEY = re.compile(r"\b(?:solution|answer|truth|label|resolution|outcome|actual)s?\b")
_TRUE_VALUES = re.compile(rf"{_ANSWER_KEY.pattern}|\b(?:results?|observed|observations?|true)\b")
_NAMINGS: list[Callable[[files.Sheet], str]] = [
    lambda sheet: files.stem(sheet.file),
    lambda sheet: sheet.title or files.stem(sheet.file),
    lambda sheet: PurePath(sheet.file).parent.name,
    lambda sheet: sheet.name,
]


class Sorter:
    """What a table is depends a little on those that come with it."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self._any_long = any(table.columns.keys() >= {*_BOTH} for table in tables)
        self._any_forecasts = self._any_long or any(
            _has_estimates(table) or _is_a_form(table) for table in tables
        )
        self._nameless: list[Table] = []  # each is one forecaster's
        self._shapes: dict[object, str] = {}

    def settle(self, table: Table, preset: Preset, *, optional: bool) -> None:
        """Afterwards, a table with no forecaster is about questions, or is waiting for its name."""
        if table.columns.keys() >= {*preset.needs}:
            return
        # Beside a sheet with a row a forecast, a workbook's wide ones are its scores and summaries.
        summary = optional and table.sheet.title and self._any_long
        if (
            preset is PLAIN
            and self._any_long
            and (summary or _is_described(table) or "guess" in table.columns)
        ):
            assign_roles(table, preset.of_forecasts)  # so its low and high are nobody's forecast
        if preset is PLAIN and not summary and self._as_forecasts(table):
            return
        failure = missing(table, *preset.needs)
        if preset is not PLAIN:
            failure = f"{table.name}: {listing(table.header, 30)} are not {preset.title}'s columns"
        if _has_estimates(table):
            raise HullwatchError(failure)
        if not _as_questions(table, preset):
            raise NoHeaderError(failure)

    def _as_forecasts(self, table: Table) -> bool:
        wide.name_corner(table)
        described = _is_described(table)
        if "question" not in table.columns:
            ids, named = _id_column(table), "forecaster" in table.columns
            of_questions = described or (ids and self._any_long)  # so a "name" is a question's
            if named and not ids and not self._any_long and _has_one_amount(table):
                name = table.sheet.title or files.stem(table.sheet.file)
                wide.skip_summaries(table, table.columns["forecaster"])
                table.give("question", Column("the table's name", [name] * len(table.rows)))
                return True
            if _is_a_form(table) or (named and not of_questions):
                return not table.told("outcome") and wide.stack_questions(table)
            if named or not ids:
                return False
            table.give("question", ids)
        numeric = wide.forecasters(table)
        if not described and (marks := _answer_key(table, numeric)):
            table.give("resolution", marks)
            return True
        if len(told := wide.told_answers(table)) > 1:
            wide.stack_forecasters(table, told)
            return True
        if not self._any_forecasts and (amounts := wide.forecasters_of_amounts(table)):
            wide.stack_forecasters(table, amounts, "value")
            return True
        if not _has_estimates(table):
            if described and (self._any_forecasts or len(numeric) < 2):
                _check_no_forecasts(table, numeric, allowed=int(self._any_forecasts))
                return False
            if len(numeric) > 1 and not wide.are_outcomes(table, numeric):
                self._check_not_repeated(table, numeric)
                wide.stack_forecasters(table)
                return True
            if len(numeric) == 1:
                table.give("probability", _lone_estimate(table, numeric[0]))
            elif not (numeric or _has_picks(table)):
                return False
        wide.skip_summaries(table, table.columns["question"])
        self._nameless.append(table)
        return True

    def _check_not_repeated(self, table: Table, columns: list[Column]) -> None:
        """Files that differ only in their numbers are submissions, whatever their columns are."""
        shape = tuple(column.name for column in columns), frozenset(table.cells("question"))
        first = self._shapes.setdefault(shape, table.name)
        if first != table.name and not {"time", "clock"} & table.columns.keys():
            raise table.error(
                f"it has the questions and columns of {first}, and would replace it; if each file "
                "is a forecaster, pick one column with --column probability=NAME"
            )

    def name_forecasters(self) -> None:
        """By the first thing that tells their tables apart: file, sheet or folder."""
        sheets = [table.sheet for table in self._nameless]
        distinct = len({sheet.name for sheet in sheets})
        naming = next(n for n in _NAMINGS if len({*map(n, sheets)} - {""}) == distinct)
        for table in self._nameless:
            if not any(name == roles.THE_FILE for _, name in table.hints.columns):
                _check_one_forecaster(table, alone=len(sheets) == 1)
            names = [naming(table.sheet)] * len(table.rows)
            table.give("forecaster", Column("the table's name", names))


def _check_one_forecaster(table: Table, *, alone: bool) -> None:
    """Its forecasts may instead be a crowd's, whose names are missing or in an unknown column."""
    outcomes = table.told("outcome") or ([] if _has_estimates(table) else wide.forecasters(table))
    if alone and len(table.rows) < 3 and len(outcomes) == 2 and not table.told("outcome"):
        raise table.error(
            f"{listing(outcomes)} may be two outcomes or two forecasters; name each with "
            "--column outcome=NAME or --column probability=NAME"
        )
    unknown = any(c not in outcomes and not roles.is_aside(c.name) for c in table.unknown)
    repeats = len({*table.keys("question", "option", "level")}) < len(table.rows)
    timed = bool({"time", "clock"} & table.columns.keys())
    doubtful = (unknown or repeats) if alone else repeats and (unknown or not timed)
    if doubtful or table.sheet.file == files.STDIN:
        raise HullwatchError(
            f"{missing(table, 'forecaster')}, or if each file is one forecaster's, "
            f"--column forecaster={roles.THE_FILE}"
        )


def _has_estimates(table: Table) -> bool:
    told = table.told("probability") or table.told("outcome") or table.told("value")
    named = {"probability", "probabilities", "guess"} & table.columns.keys()
    return bool(told or named or numeric_columns.estimates(table))


def _has_one_amount(table: Table) -> bool:
    """Whether all its rows answer one numeric question, as at a jar of beans."""
    column = table.columns.get("probability") or table.columns.get("option")
    if column and (numeric_columns.is_neutral(column) or column.key == "answer"):
        told = table.hints.quantity and has_amounts(column)
        if (told or numeric_columns.has_no_chances(column)) and not wide.answered(table):
            return True
    return bool(numeric_columns.estimates(table)) or (
        "guess" in table.columns and not wide.answered(table)[1:]
    )


def _has_picks(table: Table) -> bool:
    """A column called "option" may only list the questions' outcomes."""
    column = table.columns.get("option")
    return bool(table.told("option") or (column and column.key in ("pick", "choice", "vote")))


def _is_a_form(table: Table) -> bool:
    if "question" in table.columns or (_is_described(table) and _id_column(table)):
        return False
    asked = [*wide.answered(table), *wide.asked_amounts(table)]
    return len(wide.told_answers(table)) > 1 or any(roles.asks(column.name) for column in asked)


def _names(table: Table) -> list[str]:
    """The header, less the columns that a flag has spoken for."""
    names = [column.name for column in table.header]
    told = {j for places in roles.told(names, table.hints.columns).values() for j in places}
    return ["" if j in told else name for j, name in enumerate(names)]


def _is_described(table: Table) -> bool:
    """Whether it says something about questions. A "name" beside numbers is a person's."""
    facts = roles.recognise(_names(table), roles.OF_QUESTIONS).keys() & {*roles.FACTS} - {"tags"}
    if facts == {"title"} and "forecaster" in table.columns:
        return False
    if not _has_estimates(table) and numeric_columns.true_values(table):
        return True
    return bool(facts) or any(table.told(role) for role in roles.FACTS if role != "tags")


def _id_column(table: Table) -> Column | None:
    """Such as `id` or `title`, or a first column such as `PassengerId` or `image_id`."""
    if found := roles.recognise(_names(table), {"question": roles.OF_QUESTIONS["question"]}):
        return table.header[found["question"]]
    first = table.header[0]
    return first if first in table.unknown and re.search(r"(?:[ _]id|Id|ID)$", first.name) else None


def _answer_key(table: Table, numeric: list[Column]) -> Column | None:
    """A contest's solution has the columns of its submissions, and only its name differs."""
    name = roles.words(table.sheet.title or files.stem(table.sheet.file))
    marks = [*numeric, *filter(None, [table.columns.get("probability")])]
    is_key = _ANSWER_KEY.search(name) and len(marks) == 1 and is_yes_or_no(marks[0])
    if is_key:
        return marks[0]
    column = table.columns.get("probability")
    has_values = column and column.key == "value" and _TRUE_VALUES.search(name)
    return column if column and has_values and not table.told("probability") else None


def _lone_estimate(table: Table, column: Column) -> Column:
    if not numbers.has_fractions(column):
        raise NoHeaderError(
            f"{table.name}: {quoted(column.name)} may be one forecaster's probabilities or what "
            f"happened; say {flag('probability', column)} or {flag('resolution', column)}"
        )
    return column


def _check_no_forecasts(table: Table, numeric: list[Column], allowed: int) -> None:
    """Beside forecasts, one column of fractions in a table of questions is such as a base rate."""
    if len(doubtful := [*filter(numbers.has_fractions, numeric)]) > allowed:
        raise table.error(
            f"{listing(doubtful)} may be forecasters, or facts about the questions; name each "
            "with --column probability=NAME or --column ignore=NAME"
        )


def _as_questions(table: Table, preset: Preset) -> bool:
    when = table.columns.get("time", table.columns.get("clock"))
    assign_roles(table, preset.of_questions)
    for role in table.columns.keys() - {*preset.of_questions, *roles.FACTS}:  # for the forecasts
        table.others.append(table.columns.pop(role))
    if preset is PLAIN:
        for role, described in numeric_columns.describing(table).items():
            table.give(role, described)
    if "question" not in table.columns and preset is PLAIN and (column := _id_column(table)):
        table.give("question", column)
    if when and table.columns.keys() == {"question", "resolution"}:
        table.give("resolved_at", when)
    return "question" in table.columns and bool(table.columns.keys() & {*roles.FACTS})
