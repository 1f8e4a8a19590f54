"""Let an imported table be read as an event log is, and remember each line's row."""

from array import array
from collections.abc import Sequence
from pathlib import Path

from hullwatch_worker.tables.hints import Hints

_TYPICAL_LINE_BYTES = 128


class TableStream:
    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        from hullwatch_worker.tables.importing import import_tables  # a log does not need it

        log = import_tables(paths, hints)
        self.forecasts = log.forecasts
        self.size = len(log) * _TYPICAL_LINE_BYTES  # with `tell`, only for showing progress
        self._batches = log.batches()
        self._tables: list[str] = []
        self._rows = array("q")

    def read1(self, size: int, /) -> bytes:
        """The next batch of lines, whatever `size` suggests."""
        text, sources = next(self._batches, (b"", ()))
        self._tables += [source.table for source in sources]
        self._rows.extend([source.row for source in sources])
        return text

    def tell(self) -> int:
        return len(self._rows) * _TYPICAL_LINE_BYTES

    def origin(self, line_number: int) -> tuple[str, int]:
        return self._tables[line_number - 1], self._rows[line_number - 1]
