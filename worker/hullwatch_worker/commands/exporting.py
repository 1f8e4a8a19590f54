"""Turn Kafka records into JSON Lines, one line a record whatever it holds."""

import msgspec
import numpy as np

from hullwatch import times
from hullwatch.events import RECEIVED_FIELD, Resolve, Unusable
from hullwatch.ingest.batches import Batch, decode
from hullwatch_worker.kafka.outgoing import RETIRED_HEADER
from hullwatch_worker.kafka.records import Record
from hullwatch_worker.kafka.routing import TIME_HEADER, carried_time, give_times

# A tab is to JSON what a line end is: a space between values, and an error within a string.
_ONE_LINE = bytes.maketrans(b"\r\n", b"\t\t")
_encode = msgspec.json.Encoder().encode


class DeadRecord(msgspec.Struct, gc=False):
    reason: str | None
    detail: str | None
    source: str | None
    ts: str | None
    truncated: bool
    key: str | None
    event: str | None


def text(raw: bytes | None) -> str | None:
    return None if raw is None else raw.decode(errors="backslashreplace")


def dead_record(record: Record) -> DeadRecord:
    headers = dict(record.headers)
    reason, detail, source, ts = (
        text(headers.get(name)) for name in ("reason", "detail", "source", TIME_HEADER)
    )
    cut = "truncated" in headers
    return DeadRecord(reason, detail, source, ts, cut, text(record.key), text(record.value))


def dead_letter_lines(records: list[Record]) -> list[bytes]:
    return [_encode(dead_record(record)) for record in records]


def published_lines(records: list[Record]) -> list[bytes]:
    """Aggregates or alerts as they are, and a tombstone as `erased` or `retired`."""
    return [
        record.value.translate(_ONE_LINE)
        if record.value
        else _encode({"question_id": text(record.key), _fate(record): True})
        for record in records
    ]


def _fate(tombstone: Record) -> str:
    return "retired" if RETIRED_HEADER in dict(tombstone.headers) else "erased"


class EventLines:
    """Writes a log whose replay does what the worker did with the same records."""

    def __init__(self) -> None:
        self._maybe_resolved = set[bytes]()

    def __call__(self, records: list[Record]) -> list[bytes]:
        values = [record.value or b"" for record in records]
        batch = decode(values)
        only_live = _refused_only_live(batch, records)
        lines = [value.translate(_ONE_LINE) for value in values]
        for i in sorted({*batch.others, *np.flatnonzero(batch.undated).tolist()}):
            event = batch[i]
            if isinstance(event, Unusable):
                # As a string, it is still JSON, and a replay refuses it whatever the time is then.
                if i in only_live or event.reason in ("malformed", "too_large"):
                    lines[i] = _encode(text(values[i]))
                continue
            field = "ts"
            if isinstance(event, Resolve):
                # With a `ts`, a correction would move the time of the resolution that it corrects.
                if batch.question_ids[i] in self._maybe_resolved:
                    field = RECEIVED_FIELD
                self._maybe_resolved.add(batch.question_ids[i])
            if event.ts is None:
                stamp = times.as_text(int(batch.times[i]))
                lines[i] = lines[i].rstrip()[:-1] + f',"{field}":"{stamp}"}}'.encode()
        return lines


def _refused_only_live(batch: Batch, records: list[Record]) -> set[int]:
    """Fill in the missing times. Return the events refused for their header or their timestamp."""
    refused_before = batch.unusable().keys()
    timestamps = np.array([record.timestamp for record in records], np.int64)
    has_headers = np.array([bool(record.headers) for record in records])
    give_times(batch, timestamps, has_headers, lambda i: carried_time(records[i].headers))
    return batch.unusable().keys() - refused_before
