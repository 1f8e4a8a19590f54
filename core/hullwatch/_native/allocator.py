"""The C library's allocator."""

import contextlib
import ctypes


def release_freed_memory() -> None:
    """glibc keeps what has been freed, for this process to use again, until it is told not to."""
    with contextlib.suppress(AttributeError, OSError, TypeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)
