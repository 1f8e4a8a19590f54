import argparse
import gc
import importlib
import os
import platform

from hullwatch.engine import warm_up

GROUPS = ["library", "engine", "lifecycle", "commands", "api", "worker", "capacity", "retiring"]

parser = argparse.ArgumentParser(prog="python -m tests.benchmarks")
parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of: {', '.join(GROUPS)}")
chosen = parser.parse_args().groups or GROUPS
if unknown := set(chosen) - set(GROUPS):
    parser.error(f"no group {min(unknown)}")
warm_up()
gc.disable()
print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for group in chosen:
    importlib.import_module(f"{__package__}.{group}").main()
