"""Open CSV, TSV, Excel and Parquet files as rows of text, so that ids stay as they were typed."""

import codecs
import contextlib
import csv
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec

from hullwatch.events import quoted
from hullwatch_worker.common.errors import HullwatchError, UsageError
from hullwatch_worker.common.outputs import STANDARD

Row = Sequence[str]
HEAD_ROWS = 50  # the header is among these
_SUFFIXES = {".csv", ".tsv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx, xlsb and ods; xls
_PARQUET = b"PAR1"
_GZIP = b"\x1f\x8b"


class Sheet(NamedTuple):
    name: str  # the file's, with `title` if there is one
    rows: Iterator[Row]
    typed: bool = False  # numbers and dates were stored as such, and spelt by us
    title: str | None = None  # within a workbook
    hidden: bool = False
    first_row: int = 1


def is_table(path: Path) -> bool:
    return _suffix(path) in _SUFFIXES


def is_csv(path: Path) -> bool:
    return _suffix(path) == ".csv"


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def sheets(path: Path, encoding: str, fit: Callable[[Row], Any]) -> Iterator[Sheet]:
    """Read each sheet before asking for the next. `fit` is greatest for a row that is a header."""
    name = "<stdin>" if path == STANDARD else str(path)
    try:
        with io.BufferedReader(
            io.FileIO(0, closefd=False) if path == STANDARD else io.FileIO(path)
        ) as file:
            start = file.peek()
            if start.startswith(_WORKBOOKS):
                yield from _workbook(name, io.BytesIO(file.read()))
            elif start.startswith(_PARQUET):
                yield Sheet(name, _parquet(name, file.read()), typed=True, first_row=0)
            else:
                binary: Any = gzip.GzipFile(fileobj=file) if start.startswith(_GZIP) else file
                yield Sheet(name, _delimited(name, binary, encoding, fit))
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None


def _delimited(
    name: str, file: IO[bytes], encoding: str, fit: Callable[[Row], Any]
) -> Iterator[Row]:
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    lines, done = io.TextIOWrapper(file, codec, newline=""), 0
    try:
        head = list(itertools.islice(lines, HEAD_ROWS))
        if head and re.match(r'\s*(\[\s*)?\{\s*"', head[0]):
            raise HullwatchError(f"{name} is JSON, not a table; an event log needs no import")

        def best_fit(delimiter: str) -> Any:
            rows = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
            return max(map(fit, rows), default=0)

        delimiter = max(",;\t|", key=best_fit)
        # Strict, or a quote that is never closed would swallow the rows after it.
        for row in csv.reader(
            itertools.chain(head, lines), delimiter=delimiter, skipinitialspace=True, strict=True
        ):
            done += 1
            yield row
    except UnicodeError as error:
        raise HullwatchError(
            f"{name} is not {encoding} text{_near(error)}; save it as CSV UTF-8, or name its "
            "encoding: --encoding cp1252 for Excel's plain CSV, utf-16 for its Unicode text"
        ) from None
    except csv.Error as error:
        raise HullwatchError(
            f"{name} row {done + 1}: a quote is unclosed or misplaced, or a cell is huge ({error})"
        ) from None
    except (OSError, zlib.error, EOFError) as error:
        raise HullwatchError(f"cannot read {name}: {error}") from None


def _near(error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    return f" (at {quoted(error.object[max(error.start - 12, 0) : error.end + 8])[1:]})"


def _workbook(name: str, file: io.BytesIO) -> Iterator[Sheet]:
    import python_calamine as calamine

    try:
        with calamine.CalamineWorkbook.from_filelike(file) as book:
            for about in book.sheets_metadata:
                if about.typ != calamine.SheetTypeEnum.WorkSheet:
                    continue
                try:
                    sheet = book.get_sheet_by_name(about.name, load_merged_cells=True)
                    merged = sheet.merged_cell_ranges
                except calamine.MergedCellsNotSupported:
                    sheet, merged = book.get_sheet_by_name(about.name, load_merged_cells=False), []
                rows = ([*map(_text, row)] for row in sheet.iter_rows(preserve_errors=True))
                left = sheet.start[1] if sheet.start else 0  # rows begin at the first used column
                hidden = about.visible != calamine.SheetVisibleEnum.Visible
                filled = _unmerged(rows, merged, left)
                yield Sheet(f"{name}[{about.name}]", filled, True, about.name, hidden)
    except calamine.PasswordError:
        raise HullwatchError(f"{name} has a password; save a copy without one") from None
    except calamine.CalamineError as error:
        raise HullwatchError(f"{name} is not a whole Excel or ODS workbook: {error}") from None


def _unmerged(
    rows: Iterable[list[str]], merged: list[tuple[tuple[int, int], tuple[int, int]]], left: int
) -> Iterator[Row]:
    """Repeat a cell in each row that it is merged over."""
    starts: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in merged:
        starts.setdefault(top, []).append((column - left, bottom))
    spans: list[tuple[int, int, str]] = []
    for i, row in enumerate(rows):
        spans = [span for span in spans if span[1] >= i]
        for j, _, text in spans:
            row[j] = text
        spans += [(j, bottom, row[j]) for j, bottom in starts.get(i, ()) if 0 <= j < len(row)]
        yield row


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):  # a workbook stores the id 7 as 7.0
        return f"{cell:.0f}" if cell.is_integer() else f"{cell:.15g}"
    return str(getattr(cell, "value", cell))  # an error's value is its code, such as #REF!


def _parquet(name: str, data: bytes) -> Iterator[Row]:
    try:
        import pyarrow as arrow
        from pyarrow import parquet
    except ImportError:
        raise HullwatchError(f"{name} is Parquet, which needs hullwatch[parquet]") from None

    def texts(column: Any) -> list[str]:
        if arrow.types.is_floating(column.type) and column.type.bit_width == 64:
            return ["" if cell is None else _text(cell) for cell in column.to_pylist()]
        with contextlib.suppress(arrow.ArrowNotImplementedError, arrow.ArrowInvalid):
            return [cell or "" for cell in column.cast(arrow.string()).to_pylist()]
        cells = column.to_pylist(maps_as_pydicts="strict")
        return ["" if cell is None else msgspec.json.encode(cell).decode() for cell in cells]

    try:
        file = parquet.ParquetFile(arrow.BufferReader(data))
        yield file.schema_arrow.names
        for batch in file.iter_batches(8192, use_threads=False):
            yield from zip(*map(texts, batch.columns), strict=True)
    except (arrow.ArrowException, OSError, KeyError, ValueError) as error:
        raise HullwatchError(f"{name} is not a whole Parquet file: {error}") from None
