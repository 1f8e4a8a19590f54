"""Set this process up to handle many events."""

import functools
import gc

from hullwatch._native.allocator import release_freed_memory
from hullwatch._native.numba_hooks import on_compile
from hullwatch_worker.common.terminal import say

COMPILING = "compiling the engine for the first time: about a minute"


def prepare_for_bulk() -> None:
    """Call once the heavy imports are done. It also says when the engine has to be compiled."""
    spare_the_collector()
    on_compile(_note_compiling)


def spare_the_collector() -> None:
    """Events make no cycles, yet every 700 of their objects would start a collection."""
    gc.freeze()
    gc.set_threshold(200_000, 20, 100)


def give_back_memory() -> None:
    """After much has been let go. Tracebacks hold it in cycles, and then glibc keeps it for us."""
    gc.collect()
    release_freed_memory()


def compile_ahead() -> None:
    """Fill Numba's cache with all that a worker runs."""
    from hullwatch._native.spans import Spans
    from hullwatch.engine import warm_up
    from hullwatch_worker.kafka.outgoing import BatchOrigin, OutgoingRecords, pack
    from hullwatch_worker.kafka.records import Body, parse
    from hullwatch_worker.kafka.routing import partitions_of

    prepare_for_bulk()
    warm_up()
    partitions_of(Spans.of([b""]), 1)
    Spans.of([b""]).joined()
    list(pack(OutgoingRecords.of_items({b"": b""}), lambda: 1, BatchOrigin(0, 0, False, 0), 0))
    list(parse([Body(b"", 0, 0, 0, False)], 0, 1))


def _note_compiling(module: str) -> None:
    if module.startswith("hullwatch.engine"):
        _say_once(COMPILING)


_say_once = functools.cache(say)
