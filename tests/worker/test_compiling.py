"""A worker compiles nothing once it has joined its group, where that would hold up partitions."""

import os
import subprocess
import sys

IDLE_KERNELS = """
import sys
from numba.core.dispatcher import Dispatcher
import hullwatch_worker.service.process
from hullwatch_worker.kafka.bulk import compile_ahead

compile_ahead()
for name, module in list(sys.modules.items()):
    for kernel in vars(module).values() if name.startswith("hullwatch") else ():
        if isinstance(kernel, Dispatcher) and kernel.targetoptions.get("nogil"):
            if not kernel.overloads:
                print(kernel.py_func.__module__, kernel.__name__)
"""
# Their other kernels are the library's, or are called only by compiled code.
MATHEMATICS = {f"hullwatch.{name}" for name in ("checks", "pools", "hull", "scoring", "weights")}
MATHEMATICS |= {"hullwatch.numeric.library", "hullwatch.numeric.ranks"}


def test_compiling_ahead_reaches_every_kernel():
    idle = subprocess.check_output([sys.executable, "-c", IDLE_KERNELS], text=True)
    assert [line for line in idle.splitlines() if line.split()[0] not in MATHEMATICS] == []


LIST = """
import pickle, sys
from hullwatch._native import ahead
from hullwatch.pools import borda_share

calls = ahead.calls_of(lambda: [borda_share(1.0, 3), borda_share(2.0, 3), borda_share(1, 3)])
pickle.dump(calls, sys.stdout.buffer)
"""
COMPILE = """
import pickle, sys
from hullwatch._native import ahead
from hullwatch.pools import borda_share

ahead.compile_all(pickle.load(sys.stdin.buffer))
print(borda_share(1.0, 3) == borda_share(1, 3) == borda_share.py_func(1, 3))
print(borda_share.stats.cache_hits.total(), borda_share.stats.cache_misses.total())
"""


def test_kernels_that_forks_compiled_are_found_in_the_cache(tmp_path):
    def run(code, given=None, **variables):
        env = os.environ | variables
        return subprocess.check_output([sys.executable, "-c", code], input=given, env=env)

    calls = run(LIST, NUMBA_DISABLE_JIT="1")
    assert run(COMPILE, calls, NUMBA_CACHE_DIR=str(tmp_path)).split() == [b"True", b"2", b"0"]
