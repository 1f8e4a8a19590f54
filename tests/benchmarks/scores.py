"""What forecasters' own scores cost, at one size and at ten times it."""

import io
import time

from hullwatch.engine import Engine
from hullwatch.ingest.logs import read_log
from hullwatch.learning.board import Board
from hullwatch.rules import Rules
from tests.benchmarks.lifecycle import FORECAST, RESOLVE
from tests.benchmarks.tables import heading, row

START, DAY = 10**9, 86_400


def resolved(questions, crowd, days, rules=None):
    """The crowd arrives evenly over the days."""
    lines, engine = [], Engine(rules)
    for q in range(questions):
        lines += (FORECAST % (q, f, f % 97, START + f * days * DAY // crowd) for f in range(crowd))
        lines.append(RESOLVE % (q, START + days * DAY))
    for chunk in read_log(io.BytesIO(b"\n".join(lines))):
        assert not engine.apply(chunk.batch).refusals
    return engine


def seconds(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def each_forecast(questions, crowd, days):
    return (
        f"{seconds(resolved(questions, crowd, days).take_posts) / questions / crowd * 1e6:.2f} µs"
    )


def publishing(questions):
    engine = resolved(questions, 20, 5, Rules(publish_scores=True))
    return f"{seconds(engine.take_scores) / questions / 20 * 1e6:.2f} µs"


def first_page(crowd):
    board = Board()
    for key, value in resolved(1, crowd, 5).take_posts().items():
        board.hear(key, value)
    return f"{seconds(lambda: board.standings().page(0, 50)) * 1000:.1f} ms"


def main():
    heading("scores", "size", "cost", "at ten times")
    for name, measure, size in [
        ("scoring a forecast, by questions of 20", lambda n: each_forecast(n, 20, 5), 2000),
        ("the same, by one question's crowd", lambda n: each_forecast(1, n, 100), 20_000),
        ("the same, by the days of crowds of 2,000", lambda n: each_forecast(50, 2000, n), 300),
        ("scoring and publishing it, by questions of 20", publishing, 2000),
        ("a leaderboard's first page, by forecasters", first_page, 10_000),
    ]:
        row(name, f"{size:,}", measure(size), measure(10 * size))
