"""`import` of a million rows of plain sheets, and of a hub's quantiles up to ten times that."""

import random
import subprocess
import sys
import tempfile
import time
from datetime import date, datetime, timedelta
from pathlib import Path

from tests.benchmarks.tables import heading, row, short

SIZES = 1_000_000, 10_000_000
LEVELS = [0.01, 0.025, *(step / 20 for step in range(1, 20)), 0.975, 0.99]
HUB = "reference_date,target,horizon,target_end_date,location,output_type,output_type_id,value\n"
MODELS, PLACES, HORIZONS = 40, 53, 4
# Linux starts a child's peak memory at its parent's, so a small process goes between.
PRINT_PEAK_KB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def sheet(path, size, head, cells):
    rng, start = random.Random(1), datetime.fromisoformat("2026-01-01")
    with path.open("w") as file:
        file.write(f"question,forecaster,{head},time\n")
        for i in range(size):
            who = f"q{rng.randrange(size // 500)},f{rng.randrange(5000)}"
            file.write(f"{who},{cells(rng)},{(start + timedelta(seconds=i)).isoformat()}Z\n")


def probabilities(path, size):
    sheet(path, size, "probability", lambda rng: rng.randrange(1, 1000) / 1000)


def outcomes(path, size):
    def cells(rng):
        low, high = sorted(rng.sample(range(100), 2))
        return f"{low},{high - low},{100 - high}"

    sheet(path, size, "home,draw,away", cells)


def ranges(path, size):
    sheet(path, size, "low,best,high", lambda rng: str(sorted(rng.sample(range(9999), 3)))[1:-1])


def submissions(size):
    """Each one's round, model and rows."""
    rng = random.Random(1)
    for n in range(round(size / (PLACES * HORIZONS * len(LEVELS)))):
        day = date(2025, 1, 4) + timedelta(weeks=n // MODELS)
        lines = []
        for place in range(PLACES):
            for horizon in range(HORIZONS):
                task = (
                    f"{day},wk inc flu hosp,{horizon},{day + timedelta(weeks=horizon)},{place:02}"
                )
                middle = rng.uniform(10, 5000)
                lines += [f"{task},quantile,{p},{middle * (0.5 + p)}\n" for p in LEVELS]
        yield day, f"team-m{n % MODELS}", lines


def hub_folder(path, size):
    for day, model, lines in submissions(size):
        (folder := path / "model-output" / model).mkdir(parents=True, exist_ok=True)
        (folder / f"{day}-{model}.csv").write_text(HUB + "".join(lines))


def hub_file(path, size):
    with path.open("w") as file:
        file.write(f"model_id,{HUB}")
        for _, model, lines in submissions(size):
            file.writelines(f"{model},{line}" for line in lines)


TABLES = {
    "probabilities": probabilities,
    "probabilities of 17 digits": lambda path, size: sheet(path, size, "p", random.Random.random),
    "a column an outcome": outcomes,
    "low, best and high": ranges,
    "a hub's quantiles, in its folder": hub_folder,
    "a hub's quantiles, in one file": hub_file,
}


def measured(*arguments):
    began = time.perf_counter()
    command = [sys.executable, "-m", "hullwatch_worker", *map(str, arguments)]
    peak = int(subprocess.check_output([sys.executable, "-c", PRINT_PEAK_KB, *command]))
    return f"{short(time.perf_counter() - began)}, {peak >> 10:,} MB"


def main():
    heading("`import` of", *(f"{size:,} rows" for size in SIZES))
    for name, write in TABLES.items():
        cells = ["", ""]
        for i, size in enumerate(SIZES if write in (hub_folder, hub_file) else SIZES[:1]):
            with tempfile.TemporaryDirectory() as folder:
                write(path := Path(folder, "table"), size)
                cells[i] = measured("import", path)
        row(name, *cells)
