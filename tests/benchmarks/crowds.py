"""What an aggregate costs after one more forecast, on large crowds and with the optional rules."""

import time

import numpy as np

from hullwatch.engine import Engine
from hullwatch.ingest.batches import decode
from hullwatch.numeric.levels import LEVELS, SCORES
from hullwatch.rules import Rules
from tests.benchmarks.inputs import lines
from tests.benchmarks.tables import heading, row

GROUPS = "humans", "bots"
REVISIONS = 300


def mean(forecasts, weights):
    return np.average(forecasts, axis=0, weights=weights)


CASES = {
    "two outcomes": (None, Rules()),
    "with two groups": (None, Rules(publish_groups=GROUPS)),
    "with the median": (None, Rules(pools=("median",))),
    "with a pool in Python": (None, Rules(pools=(f"{__name__}:mean",))),
    "numeric": (0, Rules()),
    "numeric, with 8 thresholds": (8, Rules()),
    "numeric, with two groups": (0, Rules(publish_groups=GROUPS)),
    "numeric, trimmed": (0, Rules(pools=("trimmed",))),
}


def forecasts(people, numeric, rng):
    keys = list(map(str, LEVELS))
    for who in people.tolist():
        event = {"question_id": "q", "forecaster_id": who, "group": GROUPS[who % 2], "ts": 1}
        if numeric:
            values = (rng.normal(500, 50) + rng.uniform(10, 80) * SCORES).round(2).tolist()
            yield event | {"quantiles": dict(zip(keys, values, strict=True))}
        else:
            yield event | {"probability": round(rng.random(), 3)}


def milliseconds(size, thresholds, rules):
    """The median and the worst, each with its forecast's decoding and its aggregate's JSON."""
    rng, engine, numeric = np.random.default_rng(0), Engine(rules), thresholds is not None
    declaration = {"type": "question", "question_id": "q", "numeric": {}, "ts": 1}
    first = [declaration | {"thresholds": list(range(400, 600, 25))[:thresholds]}] * numeric
    engine.apply(decode(lines([*first, *forecasts(np.arange(size), numeric, rng)])))
    costs = []
    for line in lines(forecasts(rng.integers(size, size=REVISIONS), numeric, rng)):
        began = time.process_time()
        engine.apply(decode([line]))
        engine.take_texts()
        costs.append(1000 * (time.process_time() - began))
    return f"{np.median(costs):.2g}, {max(costs):.3g}"


def main():
    sizes = 100, 10_000, 100_000
    heading("crowds", *(f"median and worst ms, at {size:,}" for size in sizes))
    for name, case in CASES.items():
        row(name, *(milliseconds(size, *case) for size in sizes))
