import argparse
import importlib
import os
import platform
from pathlib import Path

from hullwatch.engine import warm_up
from hullwatch_worker.kafka.bulk import spare_the_collector

GROUPS = sorted(
    path.stem for path in Path(__file__).parent.glob("[!_]*.py") if "def main(" in path.read_text()
)

parser = argparse.ArgumentParser(prog="python -m tests.benchmarks")
parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of: {', '.join(GROUPS)}")
chosen = parser.parse_args().groups or GROUPS
if unknown := set(chosen) - set(GROUPS):
    parser.error(f"no group {min(unknown)}")
warm_up()
spare_the_collector()  # as the commands do
print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for group in chosen:
    importlib.import_module(f"{__package__}.{group}").main()
