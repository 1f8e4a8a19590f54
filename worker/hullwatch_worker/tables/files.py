"""Open files, folders and archives of tables as rows of text, so that ids stay as typed."""

import codecs
import contextlib
import csv
import gzip
import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

from hullwatch.events import quoted
from hullwatch_worker.common.errors import HullwatchError, UsageError
from hullwatch_worker.common.outputs import STANDARD
from hullwatch_worker.tables.parquet import check_unpacked, parquet_rows
from hullwatch_worker.tables.workbooks import WorkbookError, read_workbook

Row = Sequence[str]
Fit = Callable[[Row], Any]  # greatest for a row that is a header
HEAD_ROWS = 50  # the header is among these
STDIN = "<stdin>"
_SUFFIXES = {".csv", ".tsv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet"}
_ZIP = b"PK\x03\x04"
_WORKBOOKS = (_ZIP, b"\xd0\xcf\x11\xe0")  # xlsx, xlsb and ods; xls
_WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "content.xml"}
_PARQUET = b"PAR1"
_GZIP = b"\x1f\x8b"
_BLOCK = 1 << 16  # characters
_MAX_ROW = 1 << 20  # characters
_MAX_COLUMNS = 1 << 15


class Sheet(NamedTuple):
    file: str
    rows: Iterator[Row]
    typed: bool = False  # numbers and dates were stored as such, and spelt by us
    title: str | None = None  # within a workbook
    hidden: bool = False
    first_row: int = 1

    @property
    def name(self) -> str:
        return f"{self.file}[{self.title}]" if self.title else self.file


def is_table(path: Path) -> bool:
    """Whether it is named as a table or an archive is, or is a folder with tables in it."""
    return _suffix(path) in {*_SUFFIXES, ".zip"} or any(in_folder(path))


def is_csv(path: Path) -> bool:
    return _suffix(path) == ".csv"


def stem(file: str) -> str:
    return PurePath(re.sub(r"(?i)\.gz$", "", file)).stem


def _suffix(path: PurePath) -> str:
    return PurePath(path.name.lower().removesuffix(".gz")).suffix


def _is_wanted(member: PurePath) -> bool:
    """Not so the hidden files, and those that macOS and an open Excel leave beside a table."""
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in member.parts)
    return _suffix(member) in _SUFFIXES and not hidden


def in_folder(path: Path) -> Iterator[Path]:
    with contextlib.suppress(OSError):  # opening it will say why
        if path != STANDARD:
            is_hub = (path / "hub-config").is_dir()  # whose other tables are not forecasts
            for folder in [path / "model-output", path / "target-data"] if is_hub else [path]:
                found = folder.rglob("*")
                yield from (p for p in found if _is_wanted(p.relative_to(path)) and p.is_file())


def sheets(path: Path, encoding: str, fit: Fit) -> Iterator[Sheet]:
    """Read each sheet before asking for the next."""
    for found in sorted(in_folder(path)) or [path]:
        name = STDIN if found == STANDARD else str(found)
        try:
            raw = io.FileIO(0, closefd=False) if found == STANDARD else io.FileIO(found)
            with io.BufferedReader(raw) as file:
                yield from _sheets(name, file, encoding, fit)
        except OSError as error:
            raise UsageError(f"cannot read {name}: {error.strerror}") from None


def _sheets(name: str, file: Any, encoding: str, fit: Fit, packed: bool = False) -> Iterator[Sheet]:
    start = file.peek(len(_ZIP))
    if start.startswith(_PARQUET):
        yield Sheet(name, parquet_rows(name, file.read()), typed=True, first_row=0)
    elif not start.startswith(_WORKBOOKS):
        binary: Any = gzip.GzipFile(fileobj=file) if start.startswith(_GZIP) else file
        yield Sheet(name, itertools.chain.from_iterable(_delimited(name, binary, encoding, fit)))
    elif archive := _archive(data := file.read()):
        if packed:
            raise HullwatchError(f"{name} is an archive within an archive; unpack it first")
        yield from _members(name, archive, len(data), encoding, fit)
    else:
        try:
            for sheet in read_workbook(data):
                yield Sheet(name, iter(sheet.rows), True, sheet.title, sheet.hidden)
        except WorkbookError as error:
            raise HullwatchError(f"{name} {error}") from None


def _archive(data: bytes) -> zipfile.ZipFile | None:
    """Most workbooks are zip files too."""
    with contextlib.suppress(zipfile.BadZipFile):
        archive = zipfile.ZipFile(io.BytesIO(data))
        if data.startswith(_ZIP) and _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
            return archive
    return None


def _members(
    name: str, archive: zipfile.ZipFile, size: int, encoding: str, fit: Fit
) -> Iterator[Sheet]:
    members = sorted(member for member in archive.namelist() if _is_wanted(PurePath(member)))
    if not members:
        raise HullwatchError(f"{name} is an archive with no table in it; unpack it first")
    for member in members:
        try:
            about = archive.getinfo(member)
            file: Any = archive.open(about)
            with file:
                # These are read whole, and zipfile gives no more than a member's stated size.
                if file.peek(len(_ZIP)).startswith((_PARQUET, *_WORKBOOKS)):
                    check_unpacked(
                        f"{name}/{member}", about.file_size, min(about.compress_size, size)
                    )
                yield from _sheets(f"{name}/{member}", file, encoding, fit, packed=True)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:  # or a password
            raise HullwatchError(f"cannot read {name}/{member}: {error}") from None


def _delimited(name: str, file: IO[bytes], encoding: str, fit: Fit) -> Iterator[list[Row]]:
    """Its rows, some at a time."""
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    text, done, rows = io.TextIOWrapper(file, codec, newline=""), 0, list[Row]()

    def blocks() -> Iterator[Iterable[str]]:
        """Whole lines. It counts what is read while no row ends, as a row may span lines."""
        unfinished, before = 0, 0
        while block := text.read(_BLOCK):
            block += text.readline(_MAX_ROW)
            unfinished, before = (
                len(block) + unfinished * (done + len(rows) == before),
                done + len(rows),
            )
            if unfinished > _MAX_ROW:
                raise HullwatchError(f"{name} has a row of over {_MAX_ROW:,} characters")
            yield io.StringIO(block, newline="")

    try:
        lines = blocks()
        first = list(next(lines, ()))
        head = first[:HEAD_ROWS]
        if re.match(r'\s*(\[\s*)?\{\s*"', "".join(head)):
            raise HullwatchError(
                f"{name} is JSON, not a table; an event log needs no import, and other JSON must "
                "first be saved as CSV or as a log, which has one event a line"
            )

        def best_fit(delimiter: str) -> Any:
            split = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
            return max(map(fit, split), default=0)

        marks = [mark for mark in ",;\t|" if mark == "," or mark in "".join(head)]
        # Strict, or a quote that is never closed would swallow the rows after it.
        reader = csv.reader(
            itertools.chain(first, itertools.chain.from_iterable(lines)),
            delimiter=max(marks, key=best_fit) if marks[1:] else ",",
            skipinitialspace=True,
            strict=True,
        )
        while True:
            rows += itertools.islice(reader, HEAD_ROWS)  # on an error, it has those before
            if not rows:
                break
            if max(map(len, rows)) > _MAX_COLUMNS:
                number = done + 1 + rows.index(max(rows, key=len))
                raise HullwatchError(f"{name} row {number} has over {_MAX_COLUMNS:,} cells")
            yield rows
            done, rows = done + len(rows), []
    except UnicodeError as error:
        raise HullwatchError(
            f"{name} is not {encoding} text{_near(error)}; save it as CSV UTF-8, or name its "
            "encoding: --encoding cp1252 for Excel's plain CSV, utf-16 for its Unicode text"
        ) from None
    except csv.Error as error:
        raise HullwatchError(
            f"{name} row {done + len(rows) + 1}: a quote is unclosed or misplaced, "
            f"or a cell is huge ({error})"
        ) from None
    except (OSError, zlib.error, EOFError, zipfile.BadZipFile) as error:
        raise HullwatchError(f"cannot read {name}: {error}") from None


def _near(error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    return f" (at {quoted(error.object[max(error.start - 12, 0) : error.end + 8])[1:]})"
