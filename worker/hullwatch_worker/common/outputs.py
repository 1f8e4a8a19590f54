"""Write JSON Lines to files or to standard output."""

import contextlib
import errno
import gzip
import io
import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

import msgspec

from hullwatch_worker.common.errors import HullwatchError, UsageError
from hullwatch_worker.common.terminal import safe

STANDARD = Path("-")
_encode_lines = msgspec.json.Encoder().encode_lines


class Output:
    """A file, compressed if its name ends in `.gz`. Each write is passed on at once."""

    def __init__(self, path: Path = STANDARD) -> None:
        self.name = "standard output" if path == STANDARD else str(path)
        self._stack = contextlib.ExitStack()
        try:
            raw = io.FileIO(1, "w", closefd=False) if path == STANDARD else io.FileIO(path, "w")
        except OSError as error:
            raise UsageError(f"cannot write {self.name}: {error.strerror}") from None
        self.is_terminal = raw.isatty()
        self._file: io.BufferedIOBase = self._stack.enter_context(io.BufferedWriter(raw))
        if path.suffix.lower() == ".gz":
            self._file = self._stack.enter_context(gzip.GzipFile("", "w", 6, self._file))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._explained():
            self._stack.close()

    def write(self, records: Sequence[object]) -> None:
        self.write_lines(_encode_lines(records))

    def write_lines(self, lines: bytes) -> None:
        if self.is_terminal:
            lines = "\n".join(map(safe, lines.decode(errors="replace").split("\n"))).encode()
        if lines:
            with self._explained():
                self._file.write(lines)
                self._file.flush()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise  # the reader has seen enough, which needs no message
        except OSError as error:
            raise HullwatchError(f"cannot write {self.name}: {error.strerror}") from None


def check_distinct(inputs: Sequence[Path], outputs: Mapping[str, Path]) -> None:
    """Refuse to write over an input, or twice to one file. `outputs` are by their flags."""
    taken = {_identity(path, 0): "is also an input" for path in inputs}
    for flag, path in outputs.items():
        identity = _identity(path, 1)
        if identity is not None and identity in taken:
            raise UsageError(f"{flag} {path} {taken[identity]}")
        if path != STANDARD:
            _check_writable(path)
            taken[identity] = f"is also the file of {flag}"


def _check_writable(path: Path) -> None:
    """Before any output is opened, since opening one empties it."""
    if os.path.isdir(path):  # noqa: PTH112  (pathlib's raises where it may not look)
        cause = errno.EISDIR
    elif not os.path.isdir(path.parent):  # noqa: PTH112
        raise UsageError(f"cannot write {path}: there is no directory {path.parent}")
    elif not os.access(path if os.access(path, os.F_OK) else path.parent, os.W_OK):
        cause = errno.EACCES
    else:
        return
    raise UsageError(f"cannot write {path}: {os.strerror(cause)}")


def _identity(path: Path, standard: int) -> object:
    """The same for every name of one file; None for a pipe or a device, which can be shared."""
    try:
        status = os.fstat(standard) if path == STANDARD else path.stat()
    except OSError:
        return os.path.realpath(path)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
