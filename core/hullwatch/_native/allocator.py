"""The C library's allocator, and Python's garbage collector."""

import contextlib
import ctypes
import gc
from collections.abc import Iterator


def release_freed_memory() -> None:
    """glibc keeps what has been freed, for this process to use again, until it is told not to."""
    with contextlib.suppress(AttributeError, OSError, TypeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """For making millions of objects with no cycles, which each collection would walk again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
