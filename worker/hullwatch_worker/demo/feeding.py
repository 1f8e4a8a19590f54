"""Feed the demo its events, slowly enough to be watched."""

import threading
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from hullwatch.crowds import event_lines, interpreted_crowd
from hullwatch.ingest.logs import Chunk
from hullwatch_worker.commands.logfiles import Logs
from hullwatch_worker.commands.sending import Sender
from hullwatch_worker.common.settings import Settings

Pace = Callable[[float], float]  # how many lines are due after so many seconds

QUESTIONS, FORECASTERS, DAYS = 20, 12, 10
TICK = 0.1


def steady(seconds: float) -> float:
    return 8 * seconds


def quickening(seconds: float) -> float:
    """For a log of unknown length: a thousand lines take 15 seconds, and a million 45."""
    return float(32 * (2 ** min(seconds / 3, 40) - 1))


def simulate_into(path: Path) -> Path:
    crowd = interpreted_crowd(QUESTIONS, FORECASTERS, seed=0)
    lines = event_lines(crowd, days=DAYS, end=datetime.now(UTC))
    path.write_bytes(b"\n".join(lines))
    return path


def feed(logs: Logs, settings: Settings, pace: Pace | None, stop: threading.Event) -> int:
    """Return how many records were sent."""
    chunks = logs.chunks(bar=False)
    with Sender(settings) as sender:
        for chunk in _paced(chunks, pace) if pace else chunks:
            if stop.is_set():
                break
            logs.refuse(sender.send(chunk))
    return sender.records


def _paced(chunks: Iterator[Chunk], pace: Pace) -> Iterator[Chunk]:
    began, sent = time.monotonic(), 0
    for batch, line_numbers, _ in chunks:
        start = 0
        while start < len(batch):
            stop = min(start + int(pace(time.monotonic() - began)) - sent, len(batch))
            if stop <= start:
                time.sleep(TICK)
                continue
            yield Chunk(batch.select(np.arange(start, stop)), line_numbers[start:stop])
            sent, start = sent + stop - start, stop
            if start < len(batch):
                time.sleep(TICK)
