"""A sheet's columns, by what they mean."""

import functools
import itertools
import operator
import shlex
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from hullwatch.events import MAX_NAME, quoted
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.terminal import counted
from hullwatch_worker.tables import roles
from hullwatch_worker.tables.account import Account, RowError
from hullwatch_worker.tables.estimates import NumericEstimate
from hullwatch_worker.tables.files import Row, Sheet
from hullwatch_worker.tables.hints import Hints

# What programs and people write for "no value". Not so in an id: NA may be someone's initials.
BLANKS = frozenset(["", "-", "–", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan"])
_NOT_NAMES = {"NULL", "N/A", "#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}
_INVISIBLE = str.maketrans("\xa0\u202f", "  ", "\u200b\u2060\ufeff")
_CHUNK_ROWS = 512
_first = operator.itemgetter(0)
_MANY_TEXTS = 1 << 16
SAMPLE = 1000  # cells that are enough to tell what a column holds
STACKED = "the cells"  # the name of the column that a wide table's become

Sieve = Callable[[Sequence[int], list[Row]], tuple[list[int], list[Row]]]  # of numbered rows


class _Tidied(dict[str, str]):
    """Tidies each text once, and keeps one copy of it."""

    def __missing__(self, cell: str) -> str:
        text = self[cell] = cell.strip() if cell.isascii() else tidy(cell)
        return text


@dataclass(eq=False)
class Column:
    name: str
    cells: list[str] = field(default_factory=list)
    _tidied: _Tidied = field(default_factory=_Tidied, init=False, repr=False)

    @property
    def key(self) -> str:
        return roles.key(self.name)

    @property
    def varied(self) -> bool:
        """Whether its cells seldom repeat, like times."""
        return len(self._tidied) >= _MANY_TEXTS

    def extend(self, cells: Sequence[str]) -> None:
        if not self.varied:
            self.cells += map(self._tidied.__getitem__, cells)
        else:
            self.cells += map(str.strip if "".join(cells).isascii() else tidy, cells)

    def sample(self) -> list[str]:
        """The first cells that are not blank."""
        return list(
            itertools.islice(itertools.filterfalse(BLANKS.__contains__, self.cells), SAMPLE)
        )


@dataclass(eq=False)
class Table:
    sheet: Sheet
    hints: Hints
    account: Account
    header: list[Column]  # as the sheet has them; one that cannot matter is left without its cells
    header_row: int
    columns: dict[str, Column] = field(default_factory=dict)  # by role
    others: list[Column] = field(default_factory=list)  # with no role
    rows: list[int] = field(default_factory=list)  # numbered as a spreadsheet shows them
    stacked: str | None = None  # the role that the header's names have, where a cell became a row
    estimates: dict[int, NumericEstimate] = field(default_factory=dict)  # a preset's, by row

    @functools.cached_property
    def name(self) -> str:
        return self.sheet.name

    @property
    def unknown(self) -> list[Column]:
        """The columns with no role that might have one."""
        return [column for column in self.others if column.name and any(column.cells)]

    def told(self, role: str) -> list[Column]:
        """The columns that `--column` gives this role."""
        places = roles.told([column.name for column in self.header], self.hints.columns)
        return [self.header[j] for j in places.get(role, ())]

    def give(self, role: str, column: Column) -> None:
        """Give a column a role, in place of any that it had."""
        self.remove([column])
        if role in self.columns:
            self.others.append(self.columns[role])
        self.columns[role] = column

    def remove(self, columns: Iterable[Column]) -> None:
        gone = set(columns)
        self.columns = {role: c for role, c in self.columns.items() if c not in gone}
        self.others = [column for column in self.others if column not in gone]

    def keys(self, *of: str) -> Iterator[tuple[str, ...]]:
        """Each row's cells in the columns of these roles."""
        return zip(*map(self.cells, of), strict=True)

    def varies(self, column: Column, *within: str) -> bool:
        """Whether the column differs between rows that are alike in these roles."""
        seen: dict[tuple[str, ...], str] = {}
        pairs = zip(self.keys(*within), map(str.casefold, column.cells), strict=True)
        return any(cell and seen.setdefault(key, cell) != cell for key, cell in pairs)

    def cells(self, role: str) -> list[str]:
        return self.columns[role].cells if role in self.columns else [""] * len(self.rows)

    def note(self, text: str) -> None:
        self.account.note(self.name, text)

    def refuse(self, row: int, error: RowError) -> None:
        self.account.refuse(self.name, row, error)

    def example(self, text: str, columns: Iterable[Column]) -> str:
        """Where a cell first appears, for a message."""
        column = next(column for column in columns if text in column.cells)
        return f"{quoted(text)} in row {self.rows[column.cells.index(text)]}"

    def error(self, text: str) -> HullwatchError:
        return HullwatchError(f"{self.name}: {text}")

    def take(self, positions: Sequence[int]) -> None:
        """Have just the rows at these positions, which may repeat."""
        self.rows = [self.rows[i] for i in positions]
        for column in {*self.columns.values(), *self.others}:
            column.cells = column.cells and [column.cells[i] for i in positions]

    def keep(self, wanted: Sequence[bool]) -> None:
        if not all(wanted):
            self.take([*itertools.compress(itertools.count(), wanted)])

    def skip(self, cells: list[str], unwanted: Callable[[str], bool], which: str) -> None:
        """Leave out rows that are sound but not for us, with a count."""
        skipped = {cell for cell in set(cells) if unwanted(cell)}
        if count := sum(cell in skipped for cell in cells):
            kinds = ", ".join(map(quoted, sorted(skipped)[:8]))
            self.note(f"skipped {counted(count, 'row')} {which} {kinds}")
            self.keep([cell not in skipped for cell in cells])

    def require_names(self, role: str) -> None:
        cells, faults = self.cells(role), {}
        for cell in set(cells):
            try:
                check_name(cell, role)
            except RowError as error:
                faults[cell] = error
        if faults:
            for row, cell in zip(self.rows, cells, strict=True):
                if cell in faults:
                    self.refuse(row, faults[cell])
            self.keep([cell not in faults for cell in cells])

    def load(
        self, rows: Iterator[Row], first: int, places: list[Column | None], sieve: Sieve | None
    ) -> None:
        """Add rows, numbered from `first`. `places` says where each of a row's cells goes."""
        width, usual = len(places), 0
        while chunk := list(itertools.islice(rows, _CHUNK_ROWS)):
            usual = usual or max(width, Counter(map(len, chunk)).most_common(1)[0][0])
            numbers: Sequence[int] = range(first, first := first + len(chunk))
            # A row with a first cell is not empty.
            if {*map(len, chunk)} != {width} or not all(map(str.strip, map(_first, chunk))):
                sound = dict(self._squared(zip(numbers, chunk, strict=True), width, usual))
                numbers, chunk = [*sound], [*sound.values()]
            if sieve:
                numbers, chunk = sieve(numbers, chunk)
            self.rows += numbers
            for column, cells in zip(places, zip(*chunk, strict=False), strict=False):
                if column is not None:
                    column.extend(cells)

    def _squared(
        self, rows: Iterable[tuple[int, Row]], width: int, usual: int
    ) -> Iterator[tuple[int, Row]]:
        """Drop empty rows, fill short ones, and refuse those where a separator split a cell."""
        for number, row in rows:
            if not "".join(row).strip():
                continue
            if self.sheet.typed or not (len(row) > usual or "".join(row[width:]).strip()):
                yield number, [*row[:width], *[""] * (width - len(row))]
            else:
                cause = f"it has {len(row)} cells and the header has {width}"
                hint = "a cell with a separator in it, such as 0,7, needs quotes"
                self.refuse(number, RowError("too many cells", f"{cause}; {hint}"))


def combined(names: Sequence[str], values: Sequence[str]) -> str:
    """The id of a question that several columns name."""
    return ", ".join(f"{n}={v}" for n, v in zip(names, values, strict=True) if v not in BLANKS)


def listing(columns: Sequence[Column], limit: int = 12) -> str:
    """Columns' names, for a message."""
    names = [quoted(column.name) for column in columns if column.name]
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if names[limit:] else "")


def flag(role: str, column: Column) -> str:
    """What a user would type to give the column this role."""
    return f"--column {shlex.quote(f'{role}={column.name}')}"


def most(truths: Sequence[bool]) -> bool:
    return 2 * sum(truths) >= len(truths) > 0


def tidy(cell: str) -> str:
    """Drop the differences that nobody can see, which would split one question into two."""
    return unicodedata.normalize("NFC", cell.translate(_INVISIBLE)).strip()


def check_name(text: str, role: str) -> str:
    if not text or text in _NOT_NAMES:
        raise RowError(f"no {role}", f"the {role} is {quoted(text) if text else 'empty'}")
    if len(text) > MAX_NAME:
        cause = f"the {role} has {len(text):,} characters, over {MAX_NAME}; give it a short id"
        raise RowError("too long a name", cause)
    return text
