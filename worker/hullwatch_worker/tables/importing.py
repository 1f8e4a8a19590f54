"""From files to an event log, saying on standard error what was understood and what was not."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from hullwatch.events import quoted
from hullwatch_worker.common.errors import HullwatchError, UsageError
from hullwatch_worker.common.terminal import say
from hullwatch_worker.tables import files, headers, roles, shapes
from hullwatch_worker.tables.account import Account
from hullwatch_worker.tables.dates import Dates
from hullwatch_worker.tables.events import EventLog
from hullwatch_worker.tables.hints import Hints
from hullwatch_worker.tables.layouts import Entry, Layout
from hullwatch_worker.tables.presets import PLAIN, PRESETS, Preset
from hullwatch_worker.tables.questions import Questions
from hullwatch_worker.tables.table import Column, Table


def import_tables(paths: Sequence[Path], hints: Hints, account: Account | None = None) -> EventLog:
    """The files make one log together, since one may describe another's questions."""
    account = account or Account()
    tables = _read(paths, hints, account)
    for preset in PRESETS.values():
        preset.prepare([table for table, its_preset in tables if its_preset is preset])
    # Questions first, so that forecasts can be held to their outcomes.
    tables.sort(key=lambda pair: "forecaster" in pair[0].columns)
    catalogue = any(preset is not PLAIN for _, preset in tables)  # it lists more than is in use
    questions, entries = Questions(), list[Entry]()
    while tables:  # letting go of each table's cells
        table, preset = tables.pop(0)
        table.require_names("question")
        if "forecaster" in table.columns:
            entries += _forecasts(table, preset, questions, entries[0] if entries else None)
        else:
            _questions(table, preset, questions)
        del table
    log = EventLog(entries, questions.values(), account, only_asked=catalogue)
    account.tell()
    for remark in log.remarks:
        say(remark)
    if not len(log):
        raise HullwatchError(f"there is no usable forecast in {', '.join(map(str, paths))}")
    say(log.summary())
    return log


def _read(paths: Sequence[Path], hints: Hints, account: Account) -> list[tuple[Table, Preset]]:
    encoding = hints.encoding or (PRESETS[hints.preset] if hints.preset else PLAIN).encoding
    tables: list[tuple[Table, Preset]] = []
    titles: list[str] = []
    for path in paths:
        before, skipped = len(tables), []
        for sheet in files.sheets(path, encoding, functools.partial(headers.fit, hints=hints)):
            titles += filter(None, [sheet.title])
            if sheet.title and hints.sheets and sheet.title not in hints.sheets:
                continue
            if sheet.hidden and not hints.sheets:
                account.note(sheet.name, "skipped, as it is hidden; --sheet NAME reads it")
                continue
            try:
                tables.append(headers.read_table(sheet, hints, account))
            except headers.NoHeaderError as error:
                if not sheet.title or hints.sheets:
                    raise
                skipped.append(error)
                account.note(sheet.name, f"skipped{str(error).removeprefix(sheet.name)}")
        if skipped and len(tables) == before:
            raise max(skipped, key=lambda error: len(str(error)))  # not that of an empty sheet
    for title in hints.sheets:
        if title not in titles:
            raise UsageError(f"--sheet {quoted(title)} is not among the sheets: {quoted(titles)}")
    names = [c.name for table, _ in tables for c in [*table.columns.values(), *table.others]]
    for role, name in hints.columns:
        if not roles.positions(names, name):
            known = ", ".join(map(quoted, list(dict.fromkeys(names))[:30]))
            raise UsageError(f"--column {role}={name}: there is no such column among {known}")
    return tables


def _questions(table: Table, preset: Preset, questions: Questions) -> None:
    if table.others and len(table.rows) > 2 * len(set(table.cells("question"))):
        raise table.error(
            "its questions repeat, but no column names the forecaster; "
            f"pick one of {quoted([c.name for c in table.others])} with --column forecaster=NAME"
        )
    _describe(table, preset, "one row a question", {})
    questions.read(table, Dates(table), whole_days=preset.whole_days)


def _forecasts(
    table: Table, preset: Preset, questions: Questions, earlier: Entry | None
) -> Iterator[Entry]:
    table.require_names("forecaster")
    if not table.rows:
        table.note("it has no usable row")
        return
    shapes.settle_time(table)
    if earlier and (earlier.time is not None) != ("time" in table.columns):
        raise table.error(
            f"only one of this and {earlier.table} has times, so they cannot be put in order; "
            "name the other's with --column time=NAME"
        )
    by_outcome = shapes.outcome_columns(table)
    shapes.settle_option(table, by_outcome)
    if not by_outcome:
        shapes.check_lone_probabilities(table)
    layout = Layout(table, by_outcome, preset)
    _describe(table, preset, layout.name, by_outcome)
    if "time" not in table.columns:
        table.note("no column of times, so a later row replaces an earlier one")
    dates = Dates(table)
    questions.read(table, dates, whole_days=preset.whole_days)
    yield from layout.entries(questions, dates)


def _describe(table: Table, preset: Preset, layout: str, by_outcome: dict[str, Column]) -> None:
    meanings = [f"{role} = {quoted(column.name)}" for role, column in table.columns.items()]
    if by_outcome:
        meanings.append(f"outcomes = {', '.join(map(quoted, by_outcome))}")
    notes = [f"{preset.title} layout, {layout}" if preset.title else layout, ", ".join(meanings)]
    if table.header_row > 1:
        notes.append(f"the header is row {table.header_row}; what is above it is ignored")
    if ignored := [quoted(column.name) for column in table.others if column.name]:
        notes.append(f"ignored: {', '.join(ignored)}")
    table.account.introduce(table.name, notes)
