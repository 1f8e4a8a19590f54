"""A worker compiles nothing once it has joined its group, where that would hold up partitions."""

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


def test_compiling_ahead_reaches_every_kernel():
    idle = subprocess.check_output([sys.executable, "-c", IDLE_KERNELS], text=True)
    assert [line for line in idle.splitlines() if line.split()[0] not in MATHEMATICS] == []
