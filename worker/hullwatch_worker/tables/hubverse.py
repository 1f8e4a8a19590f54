"""A forecast hub's tables. A question is one task: the values of the columns that have no role."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import PurePath

from hullwatch_worker.tables.dates import Dates, looks_like_a_time
from hullwatch_worker.tables.numbers import values
from hullwatch_worker.tables.table import BLANKS, Column, Table, combined

Tasks = dict[str, dict[str, str]]  # by question id, and then by column

_ROUND_COLUMNS = ("origindate", "referencedate", "forecastdate", "roundid")
_SUBMISSION = re.compile(r"(\d{4}-\d\d-\d\d)-([^.]+)")  # a file's name: the round, then the model
_WHOLE_NUMBER = re.compile(r"(-?\d+)(?:\.0+)?")


def prepare(tables: Sequence[Table]) -> None:
    for table in tables:
        table.skip(table.cells("type"), lambda kind: kind.lower() != "pmf", "whose output_type is")
        table.require_names("option")
        table.others = sorted(
            (Column("_".join(c.name.lower().split()), c.cells) for c in table.unknown),
            key=lambda column: column.name,
        )
    _respell_dates(tables)
    _respell_numbers(tables)
    oracles = [table for table in tables if table.columns["probability"].key == "oraclevalue"]
    tasks: Tasks = {}
    for table in tables:
        if table not in oracles:
            _name_forecasts(table, tasks)
    _resolve(oracles, tasks)


def _respell_dates(tables: Sequence[Table]) -> None:
    """Teams' tools spell dates in their own ways, and the hub's own spelling settles 1/10/2026."""
    dated = {table: [*filter(_has_dates, table.others)] for table in tables}
    texts = {cell for columns in dated.values() for column in columns for cell in column.cells}
    texts |= {PurePath(table.sheet.file).name[:10] for table in tables}
    known = {date.fromisoformat(text) for text in texts if _is_iso_day(text)}
    for table, columns in dated.items():
        dates = Dates(table, columns, known)
        for column in columns:
            days = {cell: str(dates.day(cell) or cell) for cell in set(column.cells)}
            column.cells = [days[cell] for cell in column.cells]


def _has_dates(column: Column) -> bool:
    return column.key.endswith("date") or any(map(looks_like_a_time, column.sample()[:1]))


def _is_iso_day(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def _respell_numbers(tables: Sequence[Table]) -> None:
    """01, 1 and 1.0 are one value. Tools drop zeros in front and add them behind, so 01 stands."""
    columns = [column for table in tables for column in [*table.others, table.columns["option"]]]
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


def _name_forecasts(table: Table, tasks: Tasks) -> None:
    by_key = {column.key: column for column in table.others}
    rounds = next((by_key[key] for key in _ROUND_COLUMNS if key in by_key), None)
    if rounds:
        table.columns.setdefault("time", Column(rounds.name, rounds.cells))
    if named := _SUBMISSION.match(PurePath(table.name).name):
        for role, text in ("time", named[1]), ("forecaster", named[2]):
            table.columns.setdefault(role, Column("the file's name", [text] * len(table.rows)))
    if "forecaster" not in table.columns:
        raise table.error("it has no model_id column, and is not named like 2026-01-31-team-model")
    names = [column.name for column in table.others]
    ids: dict[tuple[str, ...], str] = {}
    cells = []
    for task in zip(*(column.cells for column in table.others), strict=True):
        if task not in ids:
            ids[task] = combined(names, task)
            tasks[ids[task]] = {n: v for n, v in zip(names, task, strict=True) if v not in BLANKS}
        cells.append(ids[task])
    table.columns.setdefault("question", Column(" + ".join(names), cells or [""] * len(table.rows)))
    table.others = []


def _resolve(oracles: Sequence[Table], tasks: Tasks) -> None:
    """An oracle has 1 for what happened. Where the truth was revised, the latest `as_of` stands."""
    matches = {table: [*_matches(table, tasks)] for table in oracles}
    latest = defaultdict[str, str](str)
    for found in matches.values():
        for _, question, as_of in found:
            latest[question] = max(latest[question], as_of)
    for table, found in matches.items():
        marks, outcomes = table.cells("probability"), table.columns["option"]
        true = [(i, q) for i, q, as_of in found if as_of == latest[q] and values([marks[i]]) == [1]]
        table.columns, table.others = {"resolution": outcomes}, []
        table.take([i for i, _ in true])
        table.give("question", Column("the task", [question for _, question in true]))


def _matches(oracle: Table, tasks: Tasks) -> Iterator[tuple[int, str, str]]:
    """Each row's position, question and `as_of`. It omits the columns that make no difference."""
    used = {name for task in tasks.values() for name in task}
    shared = [column for column in oracle.others if column.name in used]
    versions = next((c.cells for c in oracle.others if c.key == "asof"), [""] * len(oracle.rows))
    matching = defaultdict(list)
    for question, task in tasks.items():
        matching[tuple(task.get(column.name, "") for column in shared)].append(question)
    for i, as_of in enumerate(versions):
        for question in matching[tuple("" if c.cells[i] in BLANKS else c.cells[i] for c in shared)]:
            yield i, question, "" if as_of in BLANKS else as_of
