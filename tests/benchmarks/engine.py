"""The engine as `replay` drives it, from the bytes of a log to its last aggregates."""

import io
import json
from functools import partial

from hullwatch.engine import Engine
from hullwatch.ingest.logs import read_log
from hullwatch.replays import replay_chunks
from tests.benchmarks import inputs
from tests.benchmarks.tables import heading, row, seconds

CASES = {
    "two outcomes": (100_000, inputs.plain),
    "as `probability`": (100_000, inputs.lone_probability),
    "as objects": (100_000, inputs.by_name),
    "one tenth resolutions": (100_000, partial(inputs.one_tenth, "resolutions")),
    "one tenth withdrawals": (100_000, partial(inputs.one_tenth, "withdrawals")),
    "one tenth dead letters": (100_000, partial(inputs.one_tenth, "dead letters")),
    "boldest backing down, 2 outcomes": (200_000, partial(inputs.boldest_backing_down, outcomes=2)),
    "boldest backing down, 3 outcomes": (200_000, partial(inputs.boldest_backing_down, outcomes=3)),
    "50 outcomes": (10_000, partial(inputs.plain, outcomes=50)),
    "256 outcomes": (2000, partial(inputs.plain, outcomes=256)),
}


def replay(log):
    for _ in replay_chunks(Engine(), read_log(io.BytesIO(log))):
        pass


def parse(lines):
    for line in lines:
        json.loads(line)


def main():
    heading("engine", "events", "µs an event", "at ten times the size", "`json.loads` alone")
    for name, (size, make) in CASES.items():
        costs = []
        for lines in make(size), make(10 * size):
            costs.append(seconds(partial(replay, b"\n".join(lines))) / len(lines))
        costs.append(seconds(partial(parse, lines[:size])) / size)
        row(name, f"{size:,}", *(f"{cost * 1e6:.3g}" for cost in costs))
