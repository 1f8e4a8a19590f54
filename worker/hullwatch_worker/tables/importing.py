"""From files to an event log, saying on standard error what was understood and what was not."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from hullwatch._native.allocator import collector_paused
from hullwatch.events import quoted
from hullwatch_worker.common.errors import HullwatchError, UsageError
from hullwatch_worker.common.terminal import say
from hullwatch_worker.tables import files, headers, ignored, kinds, roles, shapes
from hullwatch_worker.tables.account import Account
from hullwatch_worker.tables.dates import Dates
from hullwatch_worker.tables.entries import TableForecast, read_entries
from hullwatch_worker.tables.events import EventLog
from hullwatch_worker.tables.hints import Hints
from hullwatch_worker.tables.hubs import targets
from hullwatch_worker.tables.layouts import Layout
from hullwatch_worker.tables.numeric import columns as numeric_columns
from hullwatch_worker.tables.numeric import rows as numeric_rows
from hullwatch_worker.tables.numeric import scales
from hullwatch_worker.tables.presets import PLAIN, PRESETS, Preset
from hullwatch_worker.tables.questions import Questions
from hullwatch_worker.tables.table import Column, Table, listing


@collector_paused()
def import_tables(paths: Sequence[Path], hints: Hints, account: Account | None = None) -> EventLog:
    """The files make one log together, since one may describe another's questions."""
    account = account or Account()
    tables = _Reader(hints, account).read(paths)
    questions, entries = Questions(), list[TableForecast]()
    for preset in PRESETS.values():
        own = [table for table, its_preset in tables if its_preset is preset]
        done = {*own} - {*preset.prepare(own, questions)}
        tables = [(table, its_preset) for table, its_preset in tables if table not in done]
        del own, done
    forecasts_meant = any("forecaster" in table.columns for table, _ in tables)
    # Questions first, so that forecasts can be held to their outcomes.
    tables.sort(key=lambda pair: "forecaster" in pair[0].columns)
    catalogue = any(preset is not PLAIN for _, preset in tables)  # it lists more than is in use
    while tables:  # letting go of each table's cells
        table, preset = tables.pop(0)
        table.require_names("question")
        if "forecaster" in table.columns:
            entries += _forecasts(table, preset, questions, entries[0] if entries else None)
        else:
            _questions(table, preset, questions)
        del table
    log = EventLog(entries, questions.values(), account, hints, only_asked=catalogue)
    account.tell()
    for remark in log.remarks:
        say(remark)
    if not len(log) or (forecasts_meant and not log.has_forecasts):
        raise HullwatchError(f"there is no usable forecast in {', '.join(map(str, paths))}")
    say(log.summary())
    return log


class _Reader:
    """A workbook, folder or archive may hold other things too, so long as it has a table for us."""

    def __init__(self, hints: Hints, account: Account) -> None:
        self._hints, self._account = hints, account
        self._titles: list[str] = []
        self._skipped: dict[Path, list[HullwatchError]] = {}

    def read(self, paths: Sequence[Path]) -> list[tuple[Table, Preset]]:
        loaded = [(path, *pair) for path in paths for pair in self._load(path)]
        self._check_flags([table for _, table, _ in loaded])
        hub = PRESETS["hubverse"]
        with_hub = any(preset is hub for _, _, preset in loaded)
        sorter = kinds.Sorter([table for _, table, _ in loaded])
        kept = []
        for path, table, preset in loaded:
            if with_hub and targets.is_target_data(table):
                kept.append((path, table, hub))
                continue
            with self._skipping(path, table.sheet):
                sorter.settle(table, preset, optional=self._is_optional(path, table.sheet))
                kept.append((path, table, preset))
        for path in self._skipped.keys() - {path for path, _, _ in kept}:
            raise max(self._skipped[path], key=lambda e: len(str(e)))  # not an empty sheet's
        sorter.name_forecasters()
        return [(table, preset) for _, table, preset in kept]

    def _load(self, path: Path) -> Iterator[tuple[Table, Preset]]:
        hints = self._hints
        encoding = hints.encoding or (PRESETS[hints.preset] if hints.preset else PLAIN).encoding
        for sheet in files.sheets(path, encoding, functools.partial(headers.fit, hints=hints)):
            self._titles += filter(None, [sheet.title])
            if sheet.title and hints.sheets and sheet.title not in hints.sheets:
                continue
            if sheet.hidden and not hints.sheets:
                self._account.skip(sheet.name, ", as it is hidden; --sheet NAME reads it")
                continue
            with self._skipping(path, sheet):
                table, preset = headers.read_table(sheet, hints, self._account)
                if preset.is_extra([column.name for column in table.header]):
                    self._account.skip(sheet.name, ", as it has results or comments, not forecasts")
                else:
                    yield table, preset

    def _is_optional(self, path: Path, sheet: files.Sheet) -> bool:
        if sheet.title:
            return not self._hints.sheets
        return sheet.file not in (str(path), files.STDIN)

    @contextlib.contextmanager
    def _skipping(self, path: Path, sheet: files.Sheet) -> Iterator[None]:
        try:
            yield
        except headers.NoHeaderError as error:
            if not self._is_optional(path, sheet):
                raise
            self._skipped.setdefault(path, []).append(error)
            self._account.skip(sheet.name, str(error).removeprefix(sheet.name))

    def _check_flags(self, tables: list[Table]) -> None:
        for title in self._hints.sheets:
            if title not in self._titles:
                known = quoted(self._titles)
                raise UsageError(f"--sheet {quoted(title)} is not among the sheets: {known}")
        columns = {column.name: column for table in tables for column in table.header}
        for role, name in self._hints.columns:
            is_file = (role, name) == ("forecaster", roles.THE_FILE)
            if tables and not is_file and not roles.positions([*columns], name):
                known = listing([*columns.values()], 30)
                raise UsageError(f"--column {role}={name}: there is no such column among {known}")


def _questions(table: Table, preset: Preset, questions: Questions) -> None:
    if table.others and len(table.rows) > 2 * len(set(table.cells("question"))):
        raise table.error(
            "its questions repeat, but no column names the forecaster; "
            f"pick one of {listing(table.others)} with --column forecaster=NAME"
        )
    _describe(table, preset, "one row a question", {})
    questions.read(table, Dates(table), whole_days=preset.whole_days)


def _forecasts(
    table: Table, preset: Preset, questions: Questions, earlier: TableForecast | None
) -> Iterator[TableForecast]:
    table.require_names("forecaster")
    if not table.rows:
        table.note("it has no usable row")
        return iter(())
    shapes.settle_time(table)
    if earlier and (earlier.time is not None) != ("time" in table.columns):
        raise table.error(
            f"only one of this and {earlier.table} has times, so they cannot be put in order; "
            "name the other's with --column time=NAME"
        )
    if preset is PLAIN:
        scales.settle(table, questions)
    if is_numeric := bool(numeric_columns.estimates(table)):
        numeric_rows.give_roles(table)
    by_outcome = {} if is_numeric else shapes.outcome_columns(table)
    shapes.settle_option(table, by_outcome)
    if preset is PLAIN:
        shapes.settle_answer(table)
        shapes.find_resolution(table)
        ignored.check(table)
    shapes.settle_resolution(table)
    if "time" not in table.columns:
        table.note("no column of times, so a later row replaces an earlier one")
    dates = Dates(table)
    questions.read(table, dates, whole_days=preset.whole_days)
    rows = numeric_rows.NumericRows(table, questions) if is_numeric else None
    layout = Layout(table, by_outcome, preset, rows)
    _describe(table, preset, layout.name, by_outcome)
    return read_entries(table, layout, preset, questions, dates)


def _describe(table: Table, preset: Preset, layout: str, by_outcome: dict[str, Column]) -> None:
    meanings = [f"{role} = {quoted(column.name)}" for role, column in table.columns.items()]
    if by_outcome:
        meanings.append(f"outcomes = {', '.join(map(quoted, by_outcome))}")
    layout = f"one column a {table.stacked}" if table.stacked else layout
    notes = [f"{preset.title} layout, {layout}" if preset.title else layout, ", ".join(meanings)]
    if table.header_row > 1:
        notes.append(f"the header is row {table.header_row}; what is above it is ignored")
    if unused := listing(table.others, 40):
        notes.append(f"ignored: {unused}")
    table.account.introduce(table.name, notes)
