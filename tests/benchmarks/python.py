"""The library's Engine and `replay`, and `hullwatch report`."""

import gc
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
import polars as pl

import hullwatch as hw
from hullwatch_worker.kafka.bulk import spare_the_collector
from tests.benchmarks import inputs
from tests.benchmarks.tables import heading, row, seconds, short
from tests.stack import HULLWATCH

SIZE = 1_000_000
CROWDS = {
    "two outcomes": ["interpreted"],
    "three outcomes": ["interpreted", "--outcomes", 3],
    "numeric": ["numeric"],
}


def sources():
    listed = inputs.forecasts(SIZE)
    yield "dicts", listed
    yield "dicts, five a question", [e | {"question_id": i // 5} for i, e in enumerate(listed)]
    frame = pl.DataFrame(listed).with_columns(pl.col("ts").str.to_datetime(time_zone="UTC"))
    del listed
    lone = frame.with_columns(probability=pl.col("probabilities").list.first())
    for name, one in ("lists", frame), ("`probability`", lone.drop("probabilities")):
        yield f"polars, {name}", one
        yield f"pandas, {name}", pd.DataFrame(one.to_pandas())


def one_by_one(events):
    engine = hw.Engine()
    for event in events:
        engine.submit(event)


def run(*arguments):
    subprocess.run([*HULLWATCH, *map(str, arguments)], check=True, capture_output=True)


def main():
    gc.set_threshold(700, 10, 10)  # as it is in a user's program
    heading(f"library, {SIZE:,} events", "`replay`", "`Engine.submit_all`")
    for name, source in sources():
        calls = partial(hw.replay, source), lambda source=source: hw.Engine().submit_all(source)
        row(name, *(short(seconds(call, 2)) for call in calls))
    events = inputs.forecasts(20_000)
    heading("library, one event", "time")
    row("`Engine.submit`", short(seconds(partial(one_by_one, events)) / len(events)))

    spare_the_collector()
    sizes = SIZE // 10, SIZE
    heading("`report`, crowds of 50", *(f"{size:,} events" for size in sizes))
    with tempfile.TemporaryDirectory() as folder:
        log, page = Path(folder, "log.jsonl"), Path(folder, "report.html")
        for name, model in CROWDS.items():
            times = []
            for size in sizes:
                run(
                    "simulate",
                    *model,
                    "--questions",
                    size // 50,
                    "--forecasters",
                    50,
                    "--output",
                    log,
                )
                times.append(seconds(partial(run, "report", log, "--output", page), 2))
            row(name, *map(short, times))
