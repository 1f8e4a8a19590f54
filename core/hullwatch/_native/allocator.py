"""The C library's allocator, and Python's garbage collector."""

import contextlib
import ctypes
import gc
from collections.abc import Iterator

# Events make no cycles, yet by default every 700 of their objects start a collection.
RARE_COLLECTIONS = 200_000, 20, 100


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


@contextlib.contextmanager
def collector_slowed() -> Iterator[None]:
    """The same where a user's own code runs too, whose cycles must not pile up."""
    before = gc.get_threshold()
    if is_eager := 0 < before[0] < RARE_COLLECTIONS[0]:
        gc.set_threshold(*RARE_COLLECTIONS)
    try:
        yield
    finally:
        if is_eager:
            gc.set_threshold(*before)
