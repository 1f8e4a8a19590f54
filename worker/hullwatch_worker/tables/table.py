"""A sheet's columns, by what they mean."""

import itertools
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from hullwatch.events import MAX_NAME, quoted
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.terminal import counted
from hullwatch_worker.tables.account import Account, RowError
from hullwatch_worker.tables.files import Row
from hullwatch_worker.tables.hints import Hints

# What programs and people write for "no value". Not so in an id: NA may be someone's initials.
BLANKS = frozenset(["", "-", "–", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan"])
_NOT_NAMES = {"NULL", "N/A", "#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}
_INVISIBLE = str.maketrans("\xa0\u202f", "  ", "\u200b\u2060\ufeff")
_CHUNK_ROWS = 512


@dataclass
class Column:
    name: str
    cells: list[str] = field(default_factory=list)


@dataclass
class Table:
    name: str
    typed: bool
    hints: Hints
    account: Account
    columns: dict[str, Column]  # by role
    others: list[Column]  # with no role; one that cannot matter is left without its cells
    rows: list[int] = field(default_factory=list)  # numbered as a spreadsheet shows them
    header_row: int = 1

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

    def keep(self, wanted: Sequence[bool]) -> None:
        if not all(wanted):
            self.rows = list(itertools.compress(self.rows, wanted))
            for column in [*self.columns.values(), *self.others]:
                column.cells = list(itertools.compress(column.cells, wanted))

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

    def load(self, rows: Iterator[Row], first: int, places: list[Column | None]) -> None:
        """Add rows, numbered from `first`. `places` says where each of a row's cells goes."""
        seen: dict[str, str] = {}  # one copy of each text, as most cells repeat
        width, usual = len(places), 0
        while chunk := list(itertools.islice(rows, _CHUNK_ROWS)):
            usual = usual or max(width, Counter(map(len, chunk)).most_common(1)[0][0])
            kept = []
            for number, row in enumerate(chunk, first):
                if not "".join(row).strip():
                    continue
                if len(row) < width:
                    row = [*row, *[""] * (width - len(row))]
                elif len(row) > width and (len(row) > usual or "".join(row[width:]).strip()):
                    cause = f"it has {len(row)} cells and the header has {width}"
                    hint = "a cell with a separator in it, such as 0,7, needs quotes"
                    self.refuse(number, RowError("too many cells", f"{cause}; {hint}"))
                    continue
                self.rows.append(number)
                kept.append(row)
            first += len(chunk)
            for column, cells in zip(places, zip(*kept, strict=False), strict=False):
                if column is not None:
                    trimmed = list(map(str.strip if "".join(cells).isascii() else tidy, cells))
                    column.cells.extend(map(seen.setdefault, trimmed, trimmed))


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
