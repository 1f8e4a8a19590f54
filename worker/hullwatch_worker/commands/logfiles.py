"""The logs and tables named on a command line: read them, and report their refused lines."""

import codecs
import contextlib
import gzip
import io
import os
import re
import stat
import sys
import zlib
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self, cast

from hullwatch.ingest.logs import Chunk, Stream, read_log
from hullwatch.replays import DeadLetter
from hullwatch_worker.common.errors import HullwatchError, UsageError
from hullwatch_worker.common.outputs import STANDARD
from hullwatch_worker.common.terminal import counted, progress, say
from hullwatch_worker.tables.files import is_table
from hullwatch_worker.tables.hints import NO_HINTS, Hints
from hullwatch_worker.tables.stream import TableStream

if TYPE_CHECKING:  # a log does not need it
    from hullwatch_worker.tables.entries import TableForecast

_HEAD_BYTES = 1 << 16
_GZIP = b"\x1f\x8b"
_ONE_A_LINE = "a log has one JSON object a line"
_IMPORT_IT = f"{_ONE_A_LINE}, which `hullwatch import` makes of a table"
_NESTED_LIST = rb'\s*\{[^\[]*"\s*:\s*\[\s*\{'
_UNPACK_IT = (
    f"is one JSON document with a list in it, not an event log; {_ONE_A_LINE}, so unpack the list "
    "and name its fields, as in `jq -c '.forecasts[] | "
    "{question_id: .id, forecaster_id: .user, probability: .p}'`"
)
# How files that are often taken for logs begin. Any other is judged line by line.
_MISFITS = {
    rb"\xff\xfe|\xfe\xff|\{\x00|\x00\{": "is UTF-16 text; save it as UTF-8",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0|PAR1": f"is a spreadsheet or an archive; {_IMPORT_IT}",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "is compressed, but not with gzip; unpack it first",
    rb"\s*\[\s*\{": f"is a JSON array; {_ONE_A_LINE}, which `jq -c '.[]'` makes of it",
    rb"(?=\s*\{\s*[\r\n])" + _NESTED_LIST: _UNPACK_IT,
    rb'\s*\{\s*[\r\n]\s*"': f"is indented JSON; {_ONE_A_LINE}, which `jq -c .` makes of it",
}


class Logs:
    """Read `chunks()`, hand `refuse()` each chunk's dead letters, and end with `report()`.

    Files are checked at once, so that a wrong name stops a command before it has done anything.
    Tables are imported then too, as one log that stands where the first of them is named.
    """

    def __init__(self, paths: Sequence[Path], hints: Hints = NO_HINTS) -> None:
        if paths.count(STANDARD) > 1:
            raise UsageError("standard input (-) can be read only once")
        self.paths = paths
        self.lines = self.done = 0  # `done` is in bytes, out of `size`
        self.refused = Counter[str]()
        self._firsts: dict[str, str] = {}
        self._document: str | None = None  # a file that looks like one JSON document
        tables = [path for path in paths if is_table(path)]
        if hints != NO_HINTS and not tables:
            raise UsageError(
                "flags such as --column and --timezone are for tables, and none is named"
            )
        self._sources: list[Path | TableStream] = [path for path in paths if not is_table(path)]
        sizes = [_check(path) for path in paths if not is_table(path)]
        self.table_forecasts: Sequence[TableForecast] = ()
        if tables:
            imported = TableStream(tables, hints)
            self.table_forecasts = imported.forecasts
            self._sources.insert(paths.index(tables[0]), imported)
            sizes.append(imported.size)
        self._source: Path | TableStream = STANDARD  # of the last chunk
        self.size = None if None in sizes else sum(filter(None, sizes))

    @classmethod
    def apart(cls, paths: Sequence[Path], hints: Hints) -> list[Self]:
        """Each log by itself, and then the tables, which belong together."""
        logs = [path for path in paths if not is_table(path)]
        tables = [path for path in paths if is_table(path)]
        cls(logs, NO_HINTS if tables else hints)  # for what is wrong with the call as a whole
        return [cls([path]) for path in logs] + ([cls(tables, hints)] if tables else [])

    def chunks(self, doing: str = "Reading", *, bar: bool = True) -> Generator[Chunk, None, None]:
        typed = STANDARD in self.paths and sys.stdin.isatty()
        with progress(doing, self.size, shown=bar and not typed) as show:
            for source in self._sources:
                self._source, before = source, self.done
                with (
                    _opened(source)
                    if isinstance(source, Path)
                    else contextlib.nullcontext((source, source))
                ) as (file, stream):
                    # An event may have such a list too, so this counts only if all are refused.
                    if isinstance(stream, io.BufferedReader) and re.match(
                        _NESTED_LIST, stream.peek()
                    ):
                        self._document = _name(cast(Path, source))
                    for chunk in read_log(stream):
                        self.lines += len(chunk.batch)
                        self.done = before + file.tell() if self.size else 0
                        yield chunk
                        show(self.done)

    def origin(self, line_number: int) -> tuple[str, int]:
        """The file and the line, or the table and the row, of a line of the last chunk."""
        if isinstance(self._source, Path):
            return _name(self._source), line_number
        return self._source.origin(line_number)

    def refuse(self, dead_letters: Iterable[DeadLetter]) -> None:
        for line_number, _, reason, detail in dead_letters:
            name, line = self.origin(line_number)
            self.note(reason, f"{name}:{line}: {detail}")

    def note(self, reason: str, where_and_why: str, count: int = 1) -> None:
        self.refused[reason] += count
        self._firsts.setdefault(reason, where_and_why)

    def report(self) -> None:
        """Say how many lines were refused, and the first for each reason. Fail if all were."""
        names, refused = ", ".join(map(_name, self.paths)), self.refused.total()
        if not self.lines:
            raise HullwatchError(f"there are no events in {names}")
        if refused == self.lines:
            if self._document:
                raise HullwatchError(f"{self._document} {_UNPACK_IT}")
            first = next(iter(self._firsts.values()))
            raise HullwatchError(f"no line was usable ({refused:,} refused); {first}")
        if refused:
            say(f"refused {refused:,} of {counted(self.lines, 'line')}:")
        for reason, first in self._firsts.items():
            say(f"  {self.refused[reason]:,} {reason}, first at {first}")


def _name(path: Path) -> str:
    return "<stdin>" if path == STANDARD else str(path)


def _check(path: Path) -> int | None:
    """Return the size of a file, or None for a stream, which cannot be looked at in advance."""
    if path == STANDARD:
        return None
    try:
        status = path.stat()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if stat.S_ISDIR(status.st_mode):
        raise UsageError(f"cannot read {path}: it is a directory")
    if not stat.S_ISREG(status.st_mode):
        return None
    if not os.access(path, os.R_OK):
        raise UsageError(f"cannot read {path}: Permission denied")
    with _opened(path) as (_, stream):
        if re.fullmatch(rb"[^{]*[,;\t][^{]*[\r\n][^{]*", stream.read1(1024)):
            raise HullwatchError(f"{path} looks like a table; {_IMPORT_IT}")
    return status.st_size


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[BinaryIO, Stream]]:
    """The file, and its text as bytes. An error in reading either becomes one line."""
    try:
        # Not sys.stdin, whose lock a thread still waiting for input would hold at exit.
        raw = io.FileIO(0, closefd=False) if path == STANDARD else io.FileIO(path)
        with io.BufferedReader(raw, _HEAD_BYTES) as file:
            text: io.BufferedReader[Any] = file
            if path.suffix.lower() == ".gz" or file.peek().startswith(_GZIP):
                text = io.BufferedReader(gzip.GzipFile(fileobj=file), _HEAD_BYTES)
            head = text.peek().removeprefix(codecs.BOM_UTF8)
            for start, cause in _MISFITS.items():
                if re.match(start, head):
                    raise HullwatchError(f"{_name(path)} {cause}")
            yield file, text
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise HullwatchError(f"{_name(path)} is not a whole gzip file: {error}") from None
    except OSError as error:
        raise HullwatchError(f"cannot read {_name(path)}: {error.strerror}") from None
