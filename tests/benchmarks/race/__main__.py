import argparse
import functools
import gc
import os
import re
import statistics
import sys

from hullwatch_worker.kafka.bulk import compile_ahead
from hullwatch_worker.local import Kafka, Redis, exit_on_signals, scratch_directory
from tests.benchmarks.race import measure, workloads
from tests.benchmarks.race.contenders import NAMES, RaceError, enter
from tests.benchmarks.tables import heading, row
from tests.data import DATA

RACES = [*workloads.SYNTHETIC, "flusight", "500/s", "10000/s"]
FLUSIGHT = DATA / "flusight.jsonl.gz"
DRAIN_COLUMNS = {
    "events_per_s": ("events/s", ",.0f"),
    "cpu_us_per_event": ("CPU µs/event", ",.1f"),
    "peak_rss_mb": ("peak MB", ",.0f"),
}
LATENCY_COLUMNS = {
    "p50_ms": ("p50 ms", ",.1f"),
    "p99_ms": ("p99 ms", ",.1f"),
    "cpu_us_per_event": ("CPU µs/event", ",.0f"),
    "peak_rss_mb": ("peak MB", ",.0f"),
}


def rate_of(race):
    found = re.fullmatch(r"([1-9]\d*)/s", race)
    return int(found[1]) if found else None


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.race")
    add = parser.add_argument
    add("races", nargs="*", default=RACES, metavar="RACE", help=f"default: {' '.join(RACES)}")
    add("--only", default=",".join(NAMES), metavar="A,B", help="default: %(default)s")
    add("--events", type=int, default=2_000_000, help="in a backlog; default: %(default)s")
    add("--seed", type=int, default=1)
    add("--runs", type=int, default=3, help="of which the median is given; default: %(default)s")
    args = parser.parse_args()
    args.only = list(dict.fromkeys(args.only.split(",")))
    if unknown := set(args.only) - set(NAMES):
        parser.error(f"no contender {min(unknown)!r}; choose from {', '.join(NAMES)}")
    if unknown := [race for race in args.races if race not in RACES and not rate_of(race)]:
        parser.error(f"no race {unknown[0]!r}; choose from {', '.join(RACES)}")
    if min(args.events, args.runs) < 1:
        parser.error("--events and --runs must be at least 1")
    return args


def run(race, args, kafka, redis):
    """Contenders take turns, in an order that is reversed from one run to the next."""
    if rate := rate_of(race):
        events = workloads.generate("tournament", measure.latency_events(rate), args.seed)
        time_one, columns = functools.partial(measure.latency, rate=rate), LATENCY_COLUMNS
    else:
        workload = FLUSIGHT if race == "flusight" else race
        events = workloads.generate(workload, args.events, args.seed)
        time_one = functools.partial(measure.drain, expected=workloads.reference(events))
        columns = DRAIN_COLUMNS
    contenders = [enter(name, redis, paced=bool(rate)) for name in args.only]
    runs = {name: [] for name in args.only}
    for number in range(args.runs):
        for contender in contenders[:: -1 if number % 2 else 1]:
            runs[contender.name].append(time_one(contender, kafka, events))
    heading(race, *(title for title, _ in columns.values()))
    for name, figures in runs.items():
        cells = [spread([f[key] for f in figures], spec) for key, (_, spec) in columns.items()]
        row(name, *cells)


def spread(values, spec):
    extent = f" ({min(values):{spec}} to {max(values):{spec}})" if len(values) > 1 else ""
    return f"{statistics.median(values):{spec}}{extent}"


def main():
    args = parse_arguments()
    compile_ahead()
    gc.disable()  # millions of long-lived events, and a pause would be timed as latency
    print(f"{os.cpu_count()} cores, seed {args.seed}, median of {args.runs}")
    with (
        exit_on_signals(),
        scratch_directory() as directory,
        Kafka(directory) as kafka,
        Redis(directory) as redis,
    ):
        for race in args.races:
            if race == "flusight" and not FLUSIGHT.is_file():
                print(f"\nflusight is skipped: REAL_DATA names no folder with {FLUSIGHT.name}")
                continue
            try:
                run(race, args, kafka.address, redis.url)
            except RaceError as error:
                sys.exit(f"{race} failed: {error}")


main()
