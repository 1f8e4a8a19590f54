"""Run as a program, this compiles all that any command needs. `bulk` starts it."""

import os
import pickle
import subprocess
import sys

from hullwatch._native import ahead
from hullwatch_worker.kafka.bulk import COMPILER, call_every_kernel, spare_the_collector

if __name__ == "__main__":
    spare_the_collector()
    if sys.argv[1:] == ["list"]:
        pickle.dump(ahead.calls_of(call_every_kernel), sys.stdout.buffer)
    else:
        interpreted = os.environ | {"NUMBA_DISABLE_JIT": "1"}
        listed = subprocess.check_output([*COMPILER, "list"], env=interpreted)
        ahead.compile_all(pickle.loads(listed))
