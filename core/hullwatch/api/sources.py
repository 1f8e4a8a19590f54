"""Logs, dicts and DataFrames, read alike as chunks of events."""

import gzip
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from hullwatch._native.spans import Spans
from hullwatch.api import dicts
from hullwatch.ingest.batches import Batch, decode
from hullwatch.ingest.logs import CHUNK_BYTES, Chunk, fill_times, read_log, reading_ahead
from hullwatch.times import NO_TIME

TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".zip"}
IMPORT_IT = "`hullwatch import` turns a table into an event log"
_FIRST_ROWS = 256  # later chunks are sized by how long these turn out to be


class DataFrame(Protocol):
    """Any that narwhals reads, eager or lazy."""

    @property
    def columns(self) -> Any: ...


Event = Mapping[str, Any]
Source = str | PathLike[str] | Event | Iterable[Event | bytes | str] | DataFrame


class Reader:
    """An event with no `ts` takes the last time given, as in a log, but none before `earliest`."""

    def __init__(self, *, strict: bool) -> None:
        self._strict = strict
        self._last = self.earliest = NO_TIME

    def chunks(self, source: Source) -> Iterator[Chunk]:
        """Their events are numbered from 1."""
        if isinstance(source, str | PathLike):
            return _read_file(Path(source))
        return reading_ahead(self._chunks(self._taker(source)))

    def batch(self, texts: Spans) -> Batch:
        batch = decode(texts)
        self._last = fill_times(batch, self._last)
        if self.earliest != NO_TIME:
            batch.times[batch.undated & (batch.times < self.earliest)] = self.earliest
        return batch

    def _taker(self, source: object) -> Callable[[int, int], Spans]:
        """A function of how many events have been taken, and how many more to take."""
        from hullwatch.api import frames  # so that the commands start without narwhals

        if (frame := frames.as_frame(source, strict=self._strict)) is not None:
            return lambda done, n: frames.as_texts(frame[done : min(done + n, len(frame))])
        if isinstance(source, bytes | bytearray) or not isinstance(source, Iterable):
            kinds = "a path, a dict, an iterable of dicts or a DataFrame"
            raise TypeError(f"events must be {kinds}, not {type(source).__name__}")
        events = iter([source] if isinstance(source, Mapping) else source)
        return lambda done, n: dicts.as_texts(list(islice(events, n)))

    def _chunks(self, take: Callable[[int, int], Spans]) -> Iterator[Chunk]:
        done, rows = 0, _FIRST_ROWS
        while texts := take(done, rows):
            yield Chunk(self.batch(texts), np.arange(done, done + len(texts)) + 1)
            done += len(texts)
            fitting = 2 * CHUNK_BYTES * len(texts) // (len(texts.data) + len(texts))
            rows = max(min(fitting, 4 * rows), 1)


def _read_file(path: Path) -> Iterator[Chunk]:
    if {suffix.lower() for suffix in path.suffixes[-2:]} & TABLE_SUFFIXES:
        raise ValueError(f"{path} is not an event log; {IMPORT_IT}")
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        yield from read_log(stream)
