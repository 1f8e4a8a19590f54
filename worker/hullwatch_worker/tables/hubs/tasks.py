"""A forecast hub's tables. A question is one task: the values of the columns that have no role."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from pathlib import PurePath

from hullwatch_worker.tables.dates import Dates, looks_like_a_time
from hullwatch_worker.tables.hubs import config, targets
from hullwatch_worker.tables.hubs.folders import SUBMISSION, is_day
from hullwatch_worker.tables.hubs.rows import NUMERIC_TYPES
from hullwatch_worker.tables.questions import Quantity, Questions, TableQuestion
from hullwatch_worker.tables.table import BLANKS, Column, Table, combined

_WHOLE_NUMBER = re.compile(r"(-?\d+)(?:\.0+)?")
_ENOUGH = 23  # points; no more of a forecast is stored


def prepare(tables: list[Table], questions: Questions) -> list[Table]:
    truths = [*filter(targets.is_target_data, tables)]
    outputs = [table for table in tables if table not in truths]
    for table in truths:
        targets.give_roles(table)
    for table in outputs:
        _keep_known_types(table)
    # A task's columns as the latest file has them, since they may change between seasons.
    latest = sorted(outputs, key=lambda table: PurePath(table.name).name)[-1:]
    spellings = {_tidy_name(c.name): c.name for table in latest for c in table.others if c.name}
    for table in tables:
        own = (Column(_tidy_name(column.name), column.cells) for column in table.unknown)
        table.others = sorted(own, key=lambda column: column.name)
    _respell_dates(tables)
    _respell_numbers(tables)
    tasks: dict[str, dict[str, str]] = {}
    for table in outputs:
        _name_forecasts(table, tasks)
    rounds = _make_questions(outputs, tasks, questions)
    _keep_the_richest(outputs)
    targets.resolve(truths, rounds)
    for question in rounds:
        task = dict.fromkeys(spellings, "") | (question.task or {})
        question.task = {spellings.get(name, name): cell for name, cell in task.items()}
    if outputs and (settings := config.beside(outputs[0].sheet.file)):
        for question in rounds:
            settings.describe(question)
    return outputs


def _tidy_name(name: str) -> str:
    return "_".join(name.lower().split())


def _keep_known_types(table: Table) -> None:
    known = ("pmf", *NUMERIC_TYPES) if table.estimates else ("pmf",)
    table.skip(table.cells("type"), lambda kind: kind.lower() not in known, "whose output_type is")
    if table.estimates:  # the first row of a numeric forecast stands for it all
        ids = table.columns["option"]
        rows = zip(table.rows, ids.cells, strict=True)
        ids.cells = ["numeric" if row in table.estimates else cell for row, cell in rows]
    table.require_names("option")


def _respell_dates(tables: Sequence[Table]) -> None:
    """Teams' tools spell dates in their own ways, and the hub's own spelling settles 1/10/2026."""
    dated = {table: [*filter(_has_dates, table.others)] for table in tables}
    texts = {cell for columns in dated.values() for column in columns for cell in column.cells}
    texts |= {PurePath(table.sheet.file).name[:10] for table in tables}
    known = {date.fromisoformat(text) for text in texts if is_day(text)}
    for table, columns in dated.items():
        dates = Dates(table, columns, known)
        for column in columns:
            days = {cell: str(dates.day(cell) or cell) for cell in set(column.cells)}
            column.cells = [days[cell] for cell in column.cells]


def _has_dates(column: Column) -> bool:
    return column.key.endswith(("date", "asof")) or any(map(looks_like_a_time, column.sample()[:1]))


def _respell_numbers(tables: Sequence[Table]) -> None:
    """01, 1 and 1.0 are one value. Tools drop zeros in front and add them behind, so 01 stands."""
    ids = [table.columns["option"] for table in tables if "option" in table.columns]
    columns = [*ids, *(column for table in tables for column in table.others)]
    found = {
        (column.name, cell): whole[1]
        for column in columns
        for cell in set(column.cells)
        if len(cell) < 20 and (whole := _WHOLE_NUMBER.fullmatch(cell))
    }
    longest = {
        (name, int(text)): text
        for (name, _), text in sorted(found.items(), key=lambda pair: len(pair[1]))
    }
    respelt = defaultdict[str, dict[str, str]](dict)
    for (name, cell), text in found.items():
        if cell != (best := longest[name, int(text)]):
            respelt[name][cell] = best
    for column in columns:
        if changes := respelt[column.name]:
            column.cells = [changes.get(cell, cell) for cell in column.cells]


def _name_forecasts(table: Table, tasks: dict[str, dict[str, str]]) -> None:
    by_key = {column.key: column for column in table.others}
    rounds = next((by_key[key] for key in targets.ROUND_COLUMNS if key in by_key), None)
    if rounds:
        table.columns.setdefault("time", Column(rounds.name, rounds.cells))
    if named := SUBMISSION.match(PurePath(table.name).name):
        for role, text in ("time", named[1]), ("forecaster", named[2]):
            table.columns.setdefault(role, Column("the file's name", [text] * len(table.rows)))
    if "forecaster" not in table.columns:
        raise table.error("it has no model_id column, and is not named like 2026-01-31-team-model")
    if table.columns["type"].key == "type":
        # In the older hubs, teams date one round differently, and the target has the horizon.
        table.others = [c for c in table.others if c is not rounds and c.key != "locationname"]
    names = [column.name for column in table.others]
    ids: dict[tuple[str, ...], str] = {}
    cells = []
    for task in zip(*(column.cells for column in table.others), strict=True):
        if task not in ids:
            name = ids[task] = combined(names, task)
            if name not in tasks:
                tasks[name] = {n: v for n, v in zip(names, task, strict=True) if v not in BLANKS}
        cells.append(ids[task])
    table.columns.setdefault("question", Column(" + ".join(names), cells or [""] * len(table.rows)))
    table.others = []


def _make_questions(
    tables: Sequence[Table], tasks: dict[str, dict[str, str]], questions: Questions
) -> dict[TableQuestion, str]:
    """Return the last round of each. A task with both pmf and numeric rows is two questions."""
    categorical = {
        name
        for table in tables
        for name, row in zip(table.cells("question"), table.rows, strict=True)
        if row not in table.estimates
    }
    rounds: dict[TableQuestion, str] = {}
    for table in tables:
        names = table.cells("question")
        for i, (name, row, day) in enumerate(
            zip(names, table.rows, table.cells("time"), strict=True)
        ):
            numeric = row in table.estimates
            if numeric and name in categorical:
                names[i] = f"{name}, output_type=numeric"
            question = questions[names[i]]
            if question not in rounds:
                question.task, question.quantity = tasks.get(name), Quantity() if numeric else None
            rounds[question] = max(day[:10], rounds.get(question, ""))
    return rounds


def _keep_the_richest(tables: Sequence[Table]) -> None:
    """A model's several output types for one task are one forecast, perhaps in several files."""
    best: dict[tuple[str, ...], tuple[tuple[int, int], Table, int]] = {}
    poorer = defaultdict[Table, set[int]](set)
    for table in tables:
        keys = table.keys("question", "forecaster", "time")
        for key, kind, row in zip(keys, table.cells("type"), table.rows, strict=True):
            if estimate := table.estimates.get(row):
                richness = min(estimate.size, _ENOUGH), -NUMERIC_TYPES.index(kind.lower())
                this = richness, table, row
                if (other := best.setdefault(key, this)) is not this:
                    best[key], worse = (this, other) if richness >= other[0] else (other, this)
                    poorer[worse[1]].add(worse[2])
    for table, rows in poorer.items():
        table.note("of a model's output types for one task, only the richest is used")
        table.keep([row not in rows for row in table.rows])
        for row in rows:
            del table.estimates[row]
