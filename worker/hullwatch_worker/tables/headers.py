"""Find a sheet's header, load the rows below it as a table, and give its columns their roles."""

import dataclasses
import itertools
import re
from pathlib import PurePath
from urllib.parse import unquote

from hullwatch.events import quoted
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.tables import roles
from hullwatch_worker.tables.account import Account
from hullwatch_worker.tables.files import HEAD_ROWS, Row, Sheet
from hullwatch_worker.tables.hints import Hints
from hullwatch_worker.tables.hubs import rows as hub_rows
from hullwatch_worker.tables.numbers import number, values
from hullwatch_worker.tables.numeric import columns as numeric_columns
from hullwatch_worker.tables.presets import PLAIN, PRESETS, Preset
from hullwatch_worker.tables.table import Column, Table, combined, listing, most, tidy

_KNOWN = {name for preset in (PLAIN, *PRESETS.values()) for name in preset.names}
_ID_NAMES = {*roles.USUAL["question"].split(), *roles.USUAL["forecaster"].split()}


class NoHeaderError(HullwatchError):
    """A sheet is not one of forecasts or questions, as far as its columns tell."""


def fit(row: Row, hints: Hints) -> tuple[int, ...]:
    """How much a row looks like a header: by the names we know, by its words, and by its width."""
    filled = {cell for cell in row if cell.strip()}
    told = {roles.plain(name) for _, name in hints.columns}
    known = sum(roles.key(cell) in _KNOWN or roles.plain(cell) in told for cell in filled)
    texts = sum(number(cell.strip()) is None for cell in filled)
    if known < 2 <= sum(map(roles.asks, filled)) and texts == len(filled):
        known = 2  # the questions of a form
    return (known if len(filled) > 1 else 0), texts, len(filled)


def read_table(sheet: Sheet, hints: Hints, account: Account) -> tuple[Table, Preset]:
    head = list(itertools.islice(sheet.rows, HEAD_ROWS))
    if not any("".join(row).strip() for row in head):
        raise NoHeaderError(f"{sheet.name}: it is empty")
    at = max(range(len(head)), key=lambda i: fit(head[i], hints))
    own = [Column(tidy(cell)) for cell in head[at]]
    folders = _partitions(sheet.file, own)
    header = [*own, *folders]
    names = [column.name for column in header]
    fitting = (preset for preset in PRESETS.values() if preset.fits(names))
    preset = PRESETS[hints.preset] if hints.preset else next(fitting, PLAIN)
    hints = dataclasses.replace(hints, date_order=hints.date_order or preset.date_order)
    table = Table(sheet, hints, account, header, sheet.first_row + at)

    wanted = {column for j, column in enumerate(header) if column.name or j == 0}
    if not preset.reads_others:
        wanted = {c for c in header if preset.names & {c.key, roles.full_key(c.name)}}
        wanted |= {column for role, _ in hints.columns for column in table.told(role)}
    wanted -= {*table.told("ignore")}
    places = [column if column in wanted else None for column in own]
    folding = None
    if preset.folds:
        usual = roles.recognise(names, preset.of_forecasts)
        table.columns = {role: header[j] for role, j in usual.items()}
        folding = hub_rows.folding(table, places)
    table.load(itertools.chain(head[at + 1 :], sheet.rows), table.header_row + 1, places, folding)
    for column in folders:
        column.cells *= len(table.rows) if column in wanted else 0
    assign_roles(table, preset.of_forecasts)
    if folding:
        folding.finish()
    if preset is PLAIN:
        numeric_columns.claim(table)
    return table, preset


def _partitions(file: str, own: list[Column]) -> list[Column]:
    """Arrow and Spark keep a column that they split by in folders' names: `output_type=pmf`."""
    folders = (re.fullmatch(r"(\w+)=(.*)", part) for part in PurePath(file).parent.parts[::-1])
    return [
        Column(found[1], [unquote(found[2]).removeprefix("__HIVE_DEFAULT_PARTITION__")])
        for found in itertools.takewhile(bool, folders)
        if found and roles.key(found[1]) not in {column.key for column in own}
    ]


def assign_roles(table: Table, names: roles.Names) -> None:
    """Start afresh from the header. What the user told us comes first."""
    header = table.header
    told = roles.told([column.name for column in header], table.hints.columns)
    taken = {j for places in told.values() for j in places}
    free = ["" if j in taken or _names_nothing(c) else c.name for j, c in enumerate(header)]
    usual = roles.recognise(free, {role: names[role] for role in names if role not in told})
    table.columns, table.others = {}, list(header)
    for role, places in ({r: [j] for r, j in usual.items()} | told).items():
        columns = [header[j] for j in places]
        if role in ("outcome", "ignore"):
            continue
        for column in columns:
            if sum(roles.plain(other.name) == roles.plain(column.name) for other in header) > 1:
                raise table.error(f"two columns are called {quoted(column.name)}")
        if len(columns) == 1:
            table.give(role, columns[0])
        elif role in ("question", "forecaster", "time"):
            table.remove(columns)
            table.give(role, _joined(role, columns))
        elif role not in ("probability", "option", "value"):  # several of these are a wide table's
            raise table.error(f"only one of {listing(columns)} can be the {role}")
    table.columns = {role: table.columns[role] for role in [*names, *told] if role in table.columns}


def _names_nothing(column: Column) -> bool:
    """A column is not one of ids for its name alone.

    A form keeps an unused "Name" and asks "Expert?", and "model" may head a model's probabilities.
    """
    if column.key not in _ID_NAMES or not column.cells:
        return False
    cells = column.sample()
    unused = {cell.casefold() for cell in cells} <= {"anonymous", "yes", "no"}
    return unused or most([0 < value < 1 for value in values(cells)])


def _joined(role: str, columns: list[Column]) -> Column:
    names = [column.name for column in columns]
    rows = [*zip(*(column.cells for column in columns), strict=True)]
    texts = {
        row: combined(names, row) if role == "question" else " ".join(filter(None, row))
        for row in set(rows)
    }
    return Column(" + ".join(names), [texts[row] for row in rows])


def missing(table: Table, *needed: str) -> str:
    """What to say of a table that lacks one of these roles."""
    lacking = [role for role in needed if role not in table.columns]
    return (
        f"{table.name}: no column for the {' or the '.join(lacking)} among "
        f"{listing(table.header, 30)}; name it with "
        + " ".join(f"--column {role}=NAME" for role in lacking)
    )
