"""Deadlines, erasures and lone forecasts in the engine, at one size and at ten times it."""

import io
import time

import psutil

from hullwatch._native.allocator import release_freed_memory
from hullwatch.engine import Engine
from hullwatch.ingest.logs import read_log
from hullwatch.times import SECOND
from tests.benchmarks.tables import heading, row
from tests.streams import START

FORECAST = b'{"question_id":%d,"forecaster_id":%d,"probability":0.%d,"ts":%d}'
QUESTION = b'{"type":"question","question_id":%d,"outcomes":["yes","no"],"closes_at":%d,"ts":%d}'
RESOLVE = b'{"type":"resolve","question_id":%d,"outcome":"yes","ts":%d}'
ERASE = b'{"type":"erase","forecaster_id":%d,"ts":%d}'


def apply(engine, lines):
    """Return the seconds that it took, with a commit after each batch."""
    stream, began = io.BytesIO(b"\n".join(lines)), time.perf_counter()
    for chunk in read_log(stream):
        assert not engine.apply(chunk.batch).refusals
        engine.take_texts(), engine.take_changes()
    return time.perf_counter() - began


def resident():
    release_freed_memory()
    return psutil.Process().memory_info().rss


def lone_forecasts(questions):
    lines = [FORECAST % (10**9 + q, q % 100, 7, START) for q in range(questions)]
    before, engine = resident(), Engine()
    apply(engine, lines)
    return f"{(resident() - before) / questions:,.0f} bytes"


def pending_deadlines(questions):
    apply(engine := Engine(), (QUESTION % (q, START + 10**6 + q, START) for q in range(questions)))
    began = time.perf_counter()
    for second in range(1000):
        assert not engine.due((START + second) * SECOND, 1)
    return f"{(time.perf_counter() - began) * 1000:.1f} µs"


def erasures(questions):
    apply(
        engine := Engine(),
        (FORECAST % (q, f, f % 97, START) for q in range(questions) for f in range(2000)),
    )
    apply(engine, (RESOLVE % (q, START) for q in range(questions)))
    pairs = ((ERASE % (f, START + 1), FORECAST % (-1, 5000 + f, 5, START + 1)) for f in range(270))
    return f"{apply(engine, (line for pair in pairs for line in pair)) / 270 * 1000:.1f} ms"


def moving_deadlines(crowd):
    apply(engine := Engine(), (FORECAST % (0, f, f % 97, START + f) for f in range(crowd)))
    apply(engine, [QUESTION % (0, START + crowd // 2, START)])
    moves = (QUESTION % (0, START + crowd // 2 + n % 7, START) for n in range(5000))
    return f"{apply(engine, moves) / 5000 * 1e6:.0f} µs"


def main():
    heading("lifecycle", "size", "cost", "at ten times")
    for name, measure, size in [
        ("a question with one forecast, by questions", lone_forecasts, 50_000),
        ("asking what is due when nothing is, by deadlines", pending_deadlines, 100_000),
        ("an erasure between forecasts, by resolved crowds of 2,000", erasures, 50),
        ("moving closes_at past a few forecasts, by crowd", moving_deadlines, 50_000),
    ]:
        row(name, f"{size:,}", measure(size), measure(10 * size))
