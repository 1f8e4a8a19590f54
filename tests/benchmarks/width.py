"""What `replay` takes for each kind of event beside plain forecasts, and for quantiles."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from hullwatch.engine import Engine
from hullwatch.ingest.logs import read_log
from hullwatch.numeric.levels import LEVELS, SCORES
from hullwatch.replays import replay_chunks
from tests.benchmarks import inputs
from tests.benchmarks.engine import replay
from tests.benchmarks.servers import stacks
from tests.benchmarks.tables import heading, row, seconds
from tests.benchmarks.worker import drain

SIZE = 100_000
NAMES = ["red", "green", "blue", "other"]
DECLARED, RESOLVED = {"outcomes": ["yes", "no"]}, {"type": "resolve", "outcome": "yes"}
LATER = "2027-01-01T00:00:00Z"


def adding(field, value, size):
    return [event | {field: value(i)} for i, event in enumerate(inputs.forecasts(size))]


def declaration(event, **fields):
    return {"type": "question", "question_id": event["question_id"], "ts": event["ts"]} | fields


def by_name(field, size):
    events = inputs.forecasts(size, len(NAMES))
    firsts = {event["question_id"]: event for event in reversed(events)}
    for event in events:
        named = dict(zip(NAMES, event.pop("probabilities"), strict=True))
        ranking = sorted(named, key=named.get, reverse=True)
        event[field] = {"probabilities": named, "ranking": ranking, "choice": ranking[0]}[field]
    return [declaration(event, outcomes=NAMES) for event in firsts.values()] + events


def after_erasing(ids, size):
    return [{"type": "erase", "ts": LATER} | ids, *inputs.forecasts(size)]


def every_tenth(make, size):
    events = inputs.forecasts(size)
    return [make(i, events[i - 1]) if i % 10 == 9 else event for i, event in enumerate(events)]


def retitling(i, event):
    return declaration(event, outcomes=["yes", "no"], title=f"Title {i}")


def ticking(i, event):
    return declaration(event, type="tick")


def new_questions(size):
    return adding("question_id", "q{}".format, size)


def followed_by(fields, each, size):
    """Each question has so many events. The first is a forecast, and the second is this."""
    events = adding("question_id", lambda i: f"q{i // each}", size)
    for event in events:
        event["probability"] = event.pop("probabilities")[0]
    return [declaration(e, **fields) if i % each == 1 else e for i, e in enumerate(events)]


CASES = {
    "plain": inputs.forecasts,
    "with a `group`": partial(adding, "group", lambda i: f"group {i % 5}"),
    "with an `event_id`": partial(adding, "event_id", "{:032x}".format),
    "with `expires_at`": partial(adding, "expires_at", lambda i: LATER),
    "plain, four outcomes": partial(inputs.forecasts, outcomes=len(NAMES)),
    "four outcomes by name": partial(by_name, "probabilities"),
    "a `choice` of four": partial(by_name, "choice"),
    "a `ranking` of four": partial(by_name, "ranking"),
    "backfill, a forecaster erased": partial(after_erasing, {"forecaster_id": "f1"}),
    "backfill, a question erased": partial(after_erasing, {"question_id": "q1"}),
    "backfill, both": partial(after_erasing, {"question_id": "q1", "forecaster_id": "f1"}),
    "one tenth retitling": partial(every_tenth, retitling),
    "one tenth ticks": partial(every_tenth, ticking),
    "each a new question": new_questions,
    "declared after the first of nine forecasts": partial(followed_by, DECLARED, 10),
    "declared in another order after it": partial(followed_by, {"outcomes": ["no", "yes"]}, 10),
    "declared after its only forecast": partial(followed_by, DECLARED, 2),
    "resolved after its only forecast": partial(followed_by, RESOLVED, 2),
}


def quantiles(size, decimals, crowd=40):
    """As a hub has them: each team sends all of a round's questions in turn."""
    rng, keys, a_round = np.random.default_rng(0), list(map(str, LEVELS.tolist())), 250
    values = rng.normal(500, 50, (size, 1)) + rng.uniform(20, 80, (size, 1)) * SCORES
    rows = zip(values.round(decimals).tolist(), inputs.stamps(size), strict=True)
    return [
        {
            "question_id": f"q{i // (a_round * crowd) * a_round + i % a_round}",
            "forecaster_id": f"team {i // a_round % crowd}",
            "quantiles": dict(zip(keys, given, strict=True)),
            "ts": ts,
        }
        for i, (given, ts) in enumerate(rows)
    ]


def polars_median(path):
    forecasts = pl.read_ndjson(path).select("question_id", "quantiles").unnest("quantiles")
    return forecasts.group_by("question_id").median()


def replay_file(path):
    with path.open("rb") as stream:
        for _ in replay_chunks(Engine(), read_log(stream)):
            pass


def log_of(events):
    return b"\n".join(inputs.lines(events))


def beside_plain():
    heading("width", "µs an event", "at ten times the size", "times plain")
    plain = None
    for name, make in CASES.items():
        sizes = SIZE, 10 * SIZE
        costs = [seconds(partial(replay, log_of(make(size))), 3) / size for size in sizes]
        plain = plain or costs[-1]
        row(name, *(f"{cost * 1e6:.3g}" for cost in costs), f"{costs[-1] / plain:.2f}")


def beside_polars():
    heading("23 quantiles in crowds of 40", "events", "µs an event", "polars's median alone")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.jsonl")
        for name, decimals in ("two decimals", 2), ("full precision", 14):
            for size in SIZE // 2, 5 * SIZE:
                path.write_bytes(log_of(quantiles(size, decimals)))
                costs = [
                    seconds(partial(way, path), 3) / size for way in (replay_file, polars_median)
                ]
                row(name, f"{size:,}", *(f"{cost * 1e6:.3g}" for cost in costs))


def in_a_worker():
    heading("a worker's backlog of 23 quantiles", "events/s")
    with stacks() as fresh:
        for size in SIZE, 10 * SIZE:
            with fresh(4) as stack:
                rate, _ = drain(stack, inputs.lines(quantiles(size, 2)), "murmur2_random")
            row(f"{size:,}", f"{round(rate, -3):,.0f}")


def main():
    beside_plain()
    beside_polars()
    in_a_worker()
