"""Set this process up to handle many events."""

import functools
import gc
import subprocess
import sys
from collections.abc import Callable

from hullwatch._native import numba_hooks
from hullwatch._native.allocator import RARE_COLLECTIONS, release_freed_memory
from hullwatch_worker.common.terminal import say

COMPILING = "compiling the engine for the first time: about a minute"
COMPILER = [sys.executable, "-P", "-m", "hullwatch_worker.kafka.compiling"]
ENGINE = "hullwatch.engine."


def prepare_for_bulk(needs: str = ENGINE) -> None:
    """Call once the heavy imports are done.

    The first kernel under `needs` that is not in the cache then has all of them compiled.
    """

    def compile_if_needed(kernel: Callable[..., object]) -> None:
        if kernel.__module__.startswith(needs):
            _compile_everything()

    spare_the_collector()
    numba_hooks.before_compiling = compile_if_needed
    numba_hooks.on_compile(_note_compiling)


def spare_the_collector() -> None:
    gc.freeze()
    gc.set_threshold(*RARE_COLLECTIONS)


def give_back_memory() -> None:
    """After much has been let go. Tracebacks hold it in cycles, and then glibc keeps it for us."""
    gc.collect()
    release_freed_memory()


def compile_ahead() -> None:
    """Load all that a worker runs, compiling it if need be."""
    prepare_for_bulk(needs="hullwatch.")
    call_every_kernel()
    numba_hooks.before_compiling = lambda kernel: None  # whatever is left is quicker by itself


def call_every_kernel() -> None:
    import numpy as np

    from hullwatch._native.spans import Spans
    from hullwatch.engine import warm_up
    from hullwatch.ingest.batches import decode
    from hullwatch.numeric.pools import workspace_size
    from hullwatch_worker.kafka.outgoing import BatchOrigin, OutgoingRecords, pack
    from hullwatch_worker.kafka.records import Body, parse
    from hullwatch_worker.kafka.routing import give_times, oldest_late, partitions_of

    warm_up()
    workspace_size(1)
    batch, sent = decode([b""]), np.zeros(1, np.int64)
    give_times(batch, sent, np.zeros(1, np.bool_), lambda _: None)
    oldest_late(batch.times, batch.types, sent, 0, 0)
    partitions_of(Spans.of([b""]), 1)
    Spans.of([b""]).joined()
    list(pack(OutgoingRecords.of_items({b"": b""}), lambda: 1, BatchOrigin(0, 0, False, 0), 0))
    list(parse([Body(b"", 0, 0, 0, False)], 0, 1))


@functools.cache
def _compile_everything() -> None:
    """So no later command waits. If this fails, each kernel is compiled here when it is called."""
    _say_once(COMPILING)
    subprocess.run(COMPILER, stdin=subprocess.DEVNULL, capture_output=True)


def _note_compiling(module: str) -> None:
    if module.startswith(ENGINE):
        _say_once(COMPILING)


_say_once = functools.cache(say)
