"""Resolve a hub's questions from its target data: oracle output, or a time series."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from pathlib import PurePath
from typing import NamedTuple

from hullwatch import times
from hullwatch.events import quoted
from hullwatch_worker.tables import numbers, roles
from hullwatch_worker.tables.account import RowError
from hullwatch_worker.tables.amounts import Amounts
from hullwatch_worker.tables.hubs.folders import is_day
from hullwatch_worker.tables.questions import Fact, TableQuestion
from hullwatch_worker.tables.table import BLANKS, Column, Table

ROUND_COLUMNS = ("origindate", "referencedate", "forecastdate", "roundid")
_TARGET_DATES = ("target_end_date", "target_date", "date")
_SERIES_DATES = (
    "targetenddate",
    "targetdate",
    "date",
    "truthdate",
    "timeidx",
    "time",
    "weekenddate",
)
_VALUES = ("oraclevalue", "observation", "value")
# What is forecast does not depend on these, so a time series need not have them.
_OF_THE_FORECAST = re.compile(r"horizon|scenario.*|(?:origin|reference|forecast|nowcast|round).*")
_AHEAD = re.compile(r"^-?\d+ (?=(?:wk|day) ahead )")  # the older hubs' targets have the horizon
_WEEKLY = re.compile(r"\b(?:wk|week|weekly)\b")

Rounds = dict[TableQuestion, str]  # the day of each one's last round


class _Truth(NamedTuple):
    as_of: str  # a day, or empty
    rank: int  # of its table: oracle output is the hub's own word on a task
    answer: str | float
    table: Table
    row: int
    known: str  # the day by whose end it was known, or empty


def is_target_data(table: Table) -> bool:
    """Of a table that comes with a hub's."""
    keys = {column.key for column in table.header}
    if "oraclevalue" in keys:
        return True
    of_others = {"outputtype", "quantile", "modelid", *roles.USUAL["question"].split()}
    if keys & of_others or table.told("question") or table.told("forecaster"):
        return False
    return bool(keys & {*_VALUES} and keys & {*_SERIES_DATES})


def give_roles(table: Table) -> None:
    """Afresh, since a time series is known only by the company that it keeps."""
    names = {"type": "outputtype", "option": "outputtypeid", "probability": " ".join(_VALUES)}
    found = roles.recognise([column.name for column in table.header], names)
    table.columns, table.others = {}, [*table.header]
    for role, j in found.items():
        table.give(role, table.header[j])
    if not _is_oracle(table):
        by_key = {column.key: column for column in table.others}
        dated = next(by_key[key] for key in _SERIES_DATES if key in by_key)
        table.remove([dated, *(c for c in table.others if c.name in _TARGET_DATES)])
        table.others += [Column(name, dated.cells) for name in _TARGET_DATES]


def _is_oracle(table: Table) -> bool:
    return table.columns["probability"].key == "oraclevalue"


def resolve(tables: Sequence[Table], rounds: Rounds) -> None:
    """The latest version of the truth stands, as from when its first was known."""
    truths = defaultdict[TableQuestion, list[_Truth]](list)
    for table in tables:
        layout = "oracle output" if _is_oracle(table) else "a time series"
        table.note(f"hubverse layout, target data as {layout}")
        for question, truth in _truths(table, rounds):
            cutoff = table.hints.round
            if not cutoff or truth.known < str(cutoff):
                truths[question].append(truth)
        table.header, table.columns, table.others = [], {}, []  # facts keep the table, not these
    for question, found in truths.items():
        _state(question, found)


def _state(question: TableQuestion, truths: list[_Truth]) -> None:
    best = max(truths, key=lambda truth: (truth.rank > 0, truth.as_of, truth.rank))
    table, rivals = best.table, (truth for truth in truths if truth[:2] == best[:2])
    if other := next((truth for truth in rivals if truth.answer != best.answer), None):
        cause = f"{table.name} row {best.row} gives {quoted(question.id)} another; neither is used"
        other.table.refuse(other.row, RowError("a true value in conflict", cause))
        return
    question.facts["resolution"] = Fact(best.answer, table, best.row)
    known = min(truth.known for truth in truths)
    if is_day(known) and (question.quantity or table.hints.round):
        end = times.since_epoch(datetime.combine(date.fromisoformat(known), time.max, UTC))
        # A coming round's forecasts are stamped now. What its ensemble learns must come first.
        latest = times.now() - times.SECOND
        if end <= latest or table.hints.round:
            question.facts["resolved_at"] = Fact(min(end, latest), table, best.row)


def _truths(table: Table, rounds: Rounds) -> Iterator[tuple[TableQuestion, _Truth]]:
    used = {name for question in rounds for name in question.task or ()}
    shared = [column for column in table.others if column.name in used]
    matching = _matching(table, shared, rounds)
    values, ids, kinds = map(table.cells, ("probability", "option", "type"))
    amounts, versions = Amounts(table, [table.columns["probability"]]), _versions(table)
    respelt = any("," in cell for cell in {*values})  # else 1.031 is as a program wrote it
    rank = 3 if _is_oracle(table) else 2 if any(c.name == "target" for c in shared) else 1
    steps: dict[tuple[TableQuestion, str], _Truth] = {}
    last_asked = {key: max(map(rounds.__getitem__, found)) for key, found in matching.items()}
    keys = zip(*(_without_blanks(column) for column in shared), strict=True)
    for i, key in enumerate(keys if shared else [()] * len(table.rows)):
        if key not in matching or values[i] in BLANKS:
            continue
        kind, row, as_of = kinds[i].lower(), table.rows[i], versions[i]
        try:
            value = amounts.read(values[i], row) if respelt else _plain(values[i])
        except RowError as error:
            table.refuse(row, error)
            continue
        for question in matching[key]:
            if (kind == "pmf") == bool(question.quantity):
                continue
            # With no version to say when it came out: a hub does not ask for what it knows.
            known = max(rounds[question], as_of or last_asked[key], _target_date(question))
            if kind not in ("pmf", "cdf"):
                yield question, _Truth(as_of, rank, value, table, row, known)
            elif value == 1 and kind == "pmf":
                yield question, _Truth(as_of, rank, ids[i], table, row, known)
            elif value == 1 and (at := numbers.values([ids[i]])):
                step = _Truth(as_of, 0, at[0], table, row, known)
                if at[0] <= float(steps.setdefault((question, as_of), step).answer):
                    steps[question, as_of] = step
    if steps:
        table.note("where only cdf rows give a true value, it is the first point at or above it")
    yield from ((question, step) for (question, _), step in steps.items())


def _plain(cell: str) -> float:
    if found := numbers.number(cell):
        return found[0]
    raise RowError("a bad number", f"{quoted(cell)} is not a number")


def _without_blanks(column: Column) -> list[str]:
    if BLANKS.isdisjoint(column.cells):
        return column.cells
    return ["" if cell in BLANKS else cell for cell in column.cells]


def _target_date(question: TableQuestion) -> str:
    task = question.task or {}
    return next((task[name] for name in _TARGET_DATES if name in task), "")


def _versions(table: Table) -> list[str]:
    """When each row came out: its `as_of`, or a date in the name of a snapshot's file."""
    if column := next((c for c in table.others if c.key == "asof"), None):
        return _without_blanks(column)
    named = re.search(r"\d{4}-\d\d-\d\d", PurePath(table.sheet.file).name)
    return [named[0] if named else ""] * len(table.rows)


def _matching(
    table: Table, shared: list[Column], rounds: Rounds
) -> dict[tuple[str, ...], list[TableQuestion]]:
    """The questions that each row speaks of. Oracle output omits what makes no difference."""
    names, oracle = [column.name for column in shared], _is_oracle(table)
    matching = defaultdict[tuple[str, ...], list[TableQuestion]](list)
    for question in rounds:
        if question.task and (oracle or (question.quantity and _target_date(question))):
            matching[tuple([question.task.get(name, "") for name in names])].append(question)
    if not oracle and (doubt := _doubt(table, names, [*matching.values()])):
        table.account.skip(table.name, f", as {doubt}")
        return {}
    return dict(matching)


def _doubt(table: Table, names: list[str], groups: list[list[TableQuestion]]) -> str | None:
    """Why a time series cannot be trusted to be of these questions."""
    if not groups:
        return "no numeric forecast has a target_end_date or a target_date to match"
    others = defaultdict[str, set[str]](set)
    for question in itertools.chain.from_iterable(groups):
        for name, cell in (question.task or {}).items():
            if name not in names and not _OF_THE_FORECAST.fullmatch(name):
                others[name].add(_AHEAD.sub("", cell))
    for name, cells in others.items():
        if len(cells) > 1:
            return (
                f"it does not say which {name} it is of, such as {quoted(min(cells))}; "
                f"give it a column {quoted(name)}"
            )
    dated = next(column for column in table.others if column.name == _TARGET_DATES[0])
    days = {date.fromisoformat(cell) for cell in {*dated.cells} if is_day(cell)}
    daily = 2 * sum(day - timedelta(1) in days for day in days if day > date.min) > len(days)
    if daily and any(map(_WEEKLY.search, others["target"])):
        return "it has a row a day, and the target is weekly; sum it by week first"
    return None
