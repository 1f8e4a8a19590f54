"""Tell what each table holds, and see that every row of forecasts has a question and a forecaster.

A table that lacks one of the two has it in its header, or has the forecaster in its name.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import PurePath

from hullwatch.events import quoted
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.tables import files, numbers, roles, shapes, wide
from hullwatch_worker.tables.headers import NoHeaderError, assign_roles, missing
from hullwatch_worker.tables.presets import PLAIN, Preset
from hullwatch_worker.tables.questions import is_yes_or_no
from hullwatch_worker.tables.table import Column, Table, flag, listing

_BOTH = ("question", "forecaster")
_ANSWER_KEY = re.compile(r"\b(?:solution|answer|truth|label|resolution|outcome|actual)s?\b")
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
        if preset is PLAIN and not summary and self._as_forecasts(table):
            return
        failure = missing(table, *preset.needs)
        if _has_estimates(table):
            raise HullwatchError(failure)
        if not _as_questions(table, preset):
            raise NoHeaderError(failure)

    def _as_forecasts(self, table: Table) -> bool:
        wide.name_corner(table)
        described = _is_described(table)
        if "question" not in table.columns:
            if _is_a_form(table) or ("forecaster" in table.columns and not described):
                return wide.stack_questions(table)
            if not (column := _id_column(table)) or (
                "forecaster" in table.columns and _has_estimates(table)
            ):
                return False
            table.give("question", column)
        if "forecaster" in table.columns:  # beside an id, a name is the question's
            return False
        numeric = wide.forecasters(table)
        if not described and (marks := _answer_key(table, numeric)):
            table.give("resolution", marks)
            return True
        if len(told := table.told("probability") or table.told("option")) > 1:
            wide.stack_forecasters(table, told)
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
            outcomes = [] if _has_estimates(table) else shapes.numeric_columns(table)
            if len(sheets) == 1 and len(table.rows) < 3 and len(outcomes) == 2:
                raise table.error(
                    f"{listing(outcomes)} may be two outcomes or two forecasters; name each with "
                    "--column outcome=NAME or --column probability=NAME"
                )
            names = [
                column
                for column in table.unknown
                if not (
                    roles.is_aside(column.name) or column in [*outcomes, *table.told("outcome")]
                )
                and (len(sheets) == 1 or table.varies(column, "question"))
            ]
            if table.sheet.file == files.STDIN:
                raise HullwatchError(missing(table, "forecaster"))
            if names:
                raise HullwatchError(
                    f"{missing(table, 'forecaster')}, or if all its forecasts are one "
                    f"forecaster's, say {' '.join(flag('ignore', column) for column in names)}"
                )
            table.give(
                "forecaster", Column("the table's name", [naming(table.sheet)] * len(table.rows))
            )


def _has_estimates(table: Table) -> bool:
    told = table.told("probability") or table.told("outcome")
    return bool(told or {"probability", "probabilities"} & table.columns.keys())


def _has_picks(table: Table) -> bool:
    """A column called "option" may only list the questions' outcomes."""
    column = table.columns.get("option")
    return bool(table.told("option") or (column and column.key in ("pick", "choice", "vote")))


def _is_a_form(table: Table) -> bool:
    if "question" in table.columns:
        return False
    told = table.told("probability") or table.told("option")
    return len(told) > 1 or any(roles.asks(column.name) for column in wide.answered(table))


def _is_described(table: Table) -> bool:
    """Whether it says something about questions. A "name" beside numbers is a person's."""
    names = ["" if c in table.told("ignore") else c.name for c in table.header]
    facts = roles.recognise(names, roles.OF_QUESTIONS).keys() & {*roles.FACTS}
    if facts == {"title"} and "forecaster" in table.columns:
        return False
    return bool(facts) or any(map(table.told, roles.FACTS))


def _id_column(table: Table) -> Column | None:
    """Such as `id` or `title`, or a first column such as `PassengerId` or `image_id`."""
    names = [column.name for column in table.header]
    if found := roles.recognise(names, {"question": roles.OF_QUESTIONS["question"]}):
        return table.header[found["question"]]
    first = table.header[0]
    return first if first in table.unknown and re.search(r"(?:[ _]id|Id|ID)$", first.name) else None


def _answer_key(table: Table, numeric: list[Column]) -> Column | None:
    """A contest's solution has the columns of its submissions, and only its name differs."""
    name = roles.words(table.sheet.title or files.stem(table.sheet.file))
    marks = [*numeric, *filter(None, [table.columns.get("probability")])]
    is_key = _ANSWER_KEY.search(name) and len(marks) == 1 and is_yes_or_no(marks[0])
    return marks[0] if is_key else None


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
    if "question" not in table.columns and preset is PLAIN and (column := _id_column(table)):
        table.give("question", column)
    if when and table.columns.keys() == {"question", "resolution"}:
        table.give("resolved_at", when)
    return "question" in table.columns and bool(table.columns.keys() & {*roles.FACTS})
