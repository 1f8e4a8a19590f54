"""Read Excel and ODS workbooks, in a process of their own that has a limit on its memory.

calamine holds a sheet as a full grid and aborts the process if it cannot, so one stray cell in a
far corner of a tiny file can ask for gigabytes. This file is also that process's program.
"""

import contextlib
import io
import re
import resource
import subprocess
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

_BASE_MEMORY = 400 << 20
_MEMORY_PER_BYTE = 200  # of the file; a sheet full of small numbers takes about 40


class WorkbookError(Exception):
    """The message follows the file's name."""


class Worksheet(msgspec.Struct):
    title: str
    hidden: bool
    rows: list[tuple[str, ...]]  # without the empty cells at their ends


def read_workbook(data: bytes) -> list[Worksheet]:
    limit = _BASE_MEMORY + _MEMORY_PER_BYTE * len(data)
    command = [sys.executable, "-P", __file__, str(limit)]  # -P: our `numbers` is not Python's
    done = subprocess.run(command, input=data, capture_output=True, check=False)
    if done.returncode and re.search(rb"(?i)memory|cell limit", done.stderr):
        raise WorkbookError(
            f"needs over {limit >> 20:,} MB to open, as when a stray cell lies far from the table; "
            "delete it (Ctrl+End goes there), or save the sheet as CSV"
        )
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        raise WorkbookError(lines[-1] if lines else "could not be opened")
    return msgspec.msgpack.decode(done.stdout, type=list[Worksheet])


def cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):  # a workbook stores the id 7 as 7.0
        return f"{cell:.0f}" if cell.is_integer() else f"{cell:.15g}"
    return str(getattr(cell, "value", cell))  # an error's value is its code, such as #REF!


def _worksheets(data: bytes) -> Iterator[Worksheet]:
    import python_calamine as calamine

    try:
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            for about in book.sheets_metadata:
                if about.typ != calamine.SheetTypeEnum.WorkSheet:
                    continue
                try:
                    sheet = book.get_sheet_by_name(about.name, load_merged_cells=True)
                    merged = sheet.merged_cell_ranges
                except calamine.MergedCellsNotSupported:
                    sheet, merged = book.get_sheet_by_name(about.name, load_merged_cells=False), []
                rows = ([*map(cell_text, row)] for row in sheet.iter_rows(preserve_errors=True))
                left = sheet.start[1] if sheet.start else 0  # rows begin at the first used column
                hidden = about.visible != calamine.SheetVisibleEnum.Visible
                yield Worksheet(about.name, hidden, [*map(_trimmed, _unmerged(rows, merged, left))])
    except calamine.PasswordError:
        sys.exit("has a password; save a copy without one")
    except calamine.CalamineError as error:
        sys.exit(f"is not a whole Excel or ODS workbook: {error}")


def _unmerged(
    rows: Iterable[list[str]], merged: list[tuple[tuple[int, int], tuple[int, int]]], left: int
) -> Iterator[list[str]]:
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


def _trimmed(row: list[str]) -> tuple[str, ...]:
    while row and not row[-1]:
        row.pop()
    return tuple(row)


if __name__ == "__main__":
    with contextlib.suppress(ValueError):  # a lower limit is already in force
        resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[1]),) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.stdout.buffer.write(msgspec.msgpack.encode([*_worksheets(sys.stdin.buffer.read())]))
