"""Read an event log: one JSON event a line."""

import codecs
import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import msgspec
import numpy as np

from hullwatch import times
from hullwatch._native.arrays import Integers
from hullwatch._native.compiled import kernel, whole, wide
from hullwatch._native.packing import big_endian, byte_at
from hullwatch._native.spans import Bytes, Spans
from hullwatch.events import MAX_EVENT_BYTES, RECEIVED_FIELD, RefusalError, Resolve, Time
from hullwatch.ingest.batches import Batch, decode
from hullwatch.ingest.parsing import ERRORS

CHUNK_BYTES = 1 << 20
_BOM = int.from_bytes(codecs.BOM_UTF8)
_LF, _CR = b"\n\r"
_STRIDE = 32  # bytes that are searched for a line's end at once
_BLANKS = tuple(b" \t\v\f")


class Stream(Protocol):
    def read1(self, size: int, /) -> bytes: ...


class Chunk(NamedTuple):
    """Some consecutive lines of a log, less the blank ones."""

    batch: Batch
    line_numbers: Integers
    read_ahead: Callable[[], None] | None = None  # decodes the next now, if its text is at hand


def read_log(stream: Stream) -> Iterator[Chunk]:
    """Decode a binary stream as it comes. An event with no `ts` takes the last one, or now."""
    return reading_ahead(_chunks(stream))


def reading_ahead(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """The same chunks, each able to have the next decoded early."""
    ahead: list[Chunk | Exception | None] = []

    def read_ahead() -> None:
        try:
            ahead.append(next(chunks, None))
        except Exception as error:  # which is due only once the chunk in hand is dealt with
            ahead.append(error)

    while chunk := ahead.pop(0) if ahead else next(chunks, None):
        if isinstance(chunk, Exception):
            raise chunk
        # A pipe gives less at a time, and its next lines may be long in coming.
        ample = len(chunk.batch.values.data) > CHUNK_BYTES - MAX_EVENT_BYTES
        yield chunk._replace(read_ahead=read_ahead) if ample else chunk


def _chunks(stream: Stream) -> Iterator[Chunk]:
    last, lines_before = times.NO_TIME, 0
    for text in _whole_lines(stream):
        places = np.empty((3, len(text) // 2 + 1), np.int64)
        kept, lines = _split(np.frombuffer(text, np.uint8), places)
        if kept:
            starts, lengths, numbers = places[:, :kept].copy()
            batch = decode(Spans(text, starts, lengths))
            last = fill_times(batch, last)
            yield Chunk(batch, numbers + lines_before)
        lines_before += lines


def fill_times(batch: Batch, last: int) -> int:
    """Refuse the future, and give each event with no `ts` the last, or now. Return the new last."""
    batch.refuse_future()
    last = _carry_forward(batch.times, last)
    batch.times[batch.times == times.NO_TIME] = times.now()
    _time_corrections(batch)
    return last


class _Received(msgspec.Struct):
    time: Time | None = msgspec.field(default=None, name=RECEIVED_FIELD)


def _time_corrections(batch: Batch) -> None:
    """A resolution with no `ts` may say when it was received."""
    for i, event in batch.others.items():
        if isinstance(event, Resolve) and event.ts is None:
            # A value that is not a time is someone else's field, and is ignored like any other.
            with contextlib.suppress(*ERRORS, RefusalError):
                if (time := msgspec.json.decode(batch.values[i], type=_Received).time) is not None:
                    batch.times[i] = times.microseconds(time, RECEIVED_FIELD)
    batch.refuse_future()


def _whole_lines(stream: Stream) -> Iterator[bytes]:
    unfinished = b""
    while block := stream.read1(CHUNK_BYTES):
        text = unfinished + block
        end = text.rfind(b"\n") + 1
        end = max(end, text.rfind(b"\r", end, -1) + 1)  # a last CR may begin a CRLF
        if end:
            yield text[:end]
        unfinished = text[end:]
        if len(unfinished) > MAX_EVENT_BYTES + 5:  # enough is kept to have it refused
            unfinished = unfinished[: MAX_EVENT_BYTES + 4] + unfinished[-1:]
    if unfinished:
        yield unfinished


@kernel
def _split(text: Bytes, places: Integers) -> tuple[int, int]:
    """Note the start, length and number of each line that is not blank. Count those, and all."""
    at = kept = lines = whole(0)
    while at < len(text):
        if len(text) - at >= 3 and big_endian(text, at, whole(3)) == _BOM:
            at += 3  # joined files have several
        start = at
        while at < len(text) and byte_at(text, at) in _BLANKS:
            at += 1
        blank_until, lines = at, lines + 1
        while len(text) - at >= _STRIDE and _least(text[at:]) > _CR:
            at += _STRIDE
        while at < len(text) and (byte_at(text, at) > _CR or byte_at(text, at) not in (_LF, _CR)):
            at += 1
        if at > blank_until:
            places[0, kept], places[1, kept], places[2, kept] = start, at - start, lines
            kept += 1
        at += 2 if len(text) - at >= 2 and text[at] == _CR and text[at + 1] == _LF else 1
    return kept, lines


@wide
def _least(text: Bytes) -> int:
    """Of its first bytes."""
    least = text[0]
    for at in range(_STRIDE):
        least = min(least, text[at])
    return int(least)


def _carry_forward(stamps: Integers, last: int) -> int:
    """Give each missing time the last one before it, in place; return the last of all."""
    if stamps[0] == times.NO_TIME:
        stamps[0] = last
    sources = np.where(stamps == times.NO_TIME, 0, np.arange(len(stamps)))
    stamps[:] = stamps[np.maximum.accumulate(sources)]
    return int(stamps[-1])
