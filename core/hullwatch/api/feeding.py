"""Apply chunks of events, each on the second thread while the first decodes the next."""

from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from hullwatch._native import background
from hullwatch.engine import Engine, Verdicts
from hullwatch.ingest.logs import Chunk
from hullwatch.rules import Rules

MOST_OUTPUT_BYTES = 64 << 20  # that may come of the events applied at once


def applied(engine: Engine, chunks: Iterable[Chunk]) -> Iterator[tuple[Chunk, Verdicts]]:
    """Take the engine's news after each, which keeps that within MOST_OUTPUT_BYTES."""
    for chunk in chunks:
        for part in _parts(engine, chunk):
            intake = engine.begin(part.batch)
            if part.read_ahead:
                wait = background.start(intake.run)
                try:
                    part.read_ahead()
                finally:  # even if interrupted, so that nothing else meets a running engine
                    wait()
                    verdicts = intake.finish()
            else:
                intake.run()
                verdicts = intake.finish()
            engine.tidy()
            yield part, verdicts


def _parts(engine: Engine, chunk: Chunk) -> Iterator[Chunk]:
    count, size = len(chunk.batch), engine.events_within(MOST_OUTPUT_BYTES, chunk.batch)
    if size >= count:
        yield chunk
        return
    for start in range(0, count, size):
        some = np.arange(start, min(start + size, count))
        read_ahead = None if start else chunk.read_ahead  # once, or chunks would pile up
        yield Chunk(chunk.batch.select(some), chunk.line_numbers[some], read_ahead)


def checked(rules: Rules | None) -> Rules:
    """For an engine that publishes nothing, and so need not hold scores for a topic."""
    if not isinstance(rules, Rules | None):
        raise TypeError(f"rules must be hullwatch.Rules(...), not {type(rules).__name__}")
    return msgspec.structs.replace(rules or Rules(), publish_scores=False)
