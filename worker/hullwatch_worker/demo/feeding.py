"""Feed the demo its events, slowly enough to be watched."""

import io
import threading
import time
from collections.abc import Callable, Iterator

import numpy as np

from hullwatch.ingest import columns
from hullwatch.ingest.batches import Batch
from hullwatch.ingest.logs import Chunk, read_log
from hullwatch_worker.commands.logfiles import Logs
from hullwatch_worker.commands.sending import Sender
from hullwatch_worker.common.settings import Settings

Pace = Callable[[float], float]  # how many lines are due after so many seconds

PAUSE_SECONDS = 0.1
TRICKLE_SECONDS = 0.7  # between two lines


def steady(seconds: float) -> float:
    """For the simulated crowd's history, which then takes about ten seconds."""
    return 300 * seconds


def quickening(seconds: float) -> float:
    """For a log of unknown length: a thousand lines take 15 seconds, and a million 45."""
    return float(32 * (2 ** min(seconds / 3, 40) - 1))


def feed(logs: Logs, settings: Settings, pace: Pace | None, stop: threading.Event) -> int:
    """Return how many records were sent, ticks aside."""
    chunks, ticks = logs.chunks(bar=False), 0
    with Sender(settings) as sender:
        for chunk in _paced(chunks, pace) if pace else chunks:
            if stop.is_set():
                break
            logs.refuse(sender.send(chunk))
            ticks += _tick_records(chunk.batch, sender.inlet.partitions)
    return sender.records - ticks


def _tick_records(batch: Batch, partitions: int) -> int:
    """One that names no question goes to every partition."""
    sent = np.delete(batch.types, list(batch.unusable()))
    return int((sent == columns.TICK).sum()) + len(batch.ticks_for_all()) * (partitions - 1)


def trickle(lines: Iterator[bytes], settings: Settings, stop: threading.Event) -> None:
    """Send a line now and then, until stopped."""
    with Sender(settings) as sender:
        while not stop.wait(TRICKLE_SECONDS):
            sender.send(next(read_log(io.BytesIO(next(lines)))))


def _paced(chunks: Iterator[Chunk], pace: Pace) -> Iterator[Chunk]:
    began, sent = time.monotonic(), 0
    for batch, line_numbers, _ in chunks:
        start = 0
        while start < len(batch):
            stop = min(start + int(pace(time.monotonic() - began)) - sent, len(batch))
            if stop <= start:
                time.sleep(PAUSE_SECONDS)
                continue
            yield Chunk(batch.select(np.arange(start, stop)), line_numbers[start:stop])
            sent, start = sent + stop - start, stop
            if start < len(batch):
                time.sleep(PAUSE_SECONDS)
