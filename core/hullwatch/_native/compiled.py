"""How functions become machine code, and where that code is cached.

Compiled code here never allocates: callers hand in every array. That lets Numba drop its
reference counting, which would otherwise cost more than the arithmetic. Under NUMBA_DISABLE_JIT=1
the same functions run as plain Python.
"""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from types import CodeType
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs

from hullwatch._native import numba_hooks
from hullwatch._native.numba_hooks import LinkedCompiler, ScalarCompiler, VectorCompiler

F = TypeVar("F", bound=Callable[..., Any])

# Numba hands `forceinline` down to callees, unless they set it themselves.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "forceinline": False}

# Numba compiles a function again for each Python literal that it is passed, but not for these.
whole = cast(Callable[[int], int], np.int64)


def codes(start: int, stop: int) -> list[int]:
    return [whole(code) for code in range(start, stop)]


def _cache_directory() -> str:
    # Numba checks only a kernel's own file for changes, not those of the functions and constants
    # that it uses, nor whether bounds are checked. So each state of these gets its own directory.
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    name = hashlib.blake2b(source, digest_size=8).hexdigest()
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("hullwatch")
    return str(Path(root, "kernels", f"{name}-checked" if numba.config.BOUNDSCHECK else name))


CACHE = _cache_directory()
KERNELS: set[CodeType] = set()
_INTERPRETED = bool(numba.config.DISABLE_JIT)


def _compile(function: F, **options: Any) -> Any:
    return numba.njit(function, **{"pipeline_class": ScalarCompiler} | _OPTIONS | options)


def kernel(function: F) -> F:
    """Compile a function that Python calls."""
    KERNELS.add(function.__code__)
    if _INTERPRETED:  # machine code lets hashes overflow, and divides by 0, without a word
        return np.errstate(all="ignore")(function)
    compiled = _compile(function, nogil=True)
    numba_hooks.cache(compiled, CACHE)
    return cast(F, compiled)


def inner(function: F) -> F:
    """Compile a function that only compiled code calls."""
    return cast(F, _compile(function, no_cpython_wrapper=True, pipeline_class=LinkedCompiler))


def hot(function: F) -> F:
    """Like `inner`, but merged into its callers: for the way every forecast takes."""
    options = {"pipeline_class": LinkedCompiler, "forceinline": True}
    return cast(F, _compile(function, no_cpython_wrapper=True, **options))


def wide(function: F) -> F:
    """Like `inner`, for a long loop: it uses vector instructions, and so may reorder a sum."""
    options = {"pipeline_class": VectorCompiler, "fastmath": {"reassoc"}}
    return cast(F, _compile(function, no_cpython_wrapper=True, **options))


def view(function: F) -> F:
    """Paste a function that returns a slice into its callers, which uncounted arrays require."""
    return cast(F, _compile(function, inline="always"))


def uncompiled(function: F) -> F:
    """The Python behind a compiled function, for working out a size at import."""
    return cast(F, getattr(function, "py_func", function))


# Have the processor fetch the nth 64 bytes from array[index] on. Any index is harmless.
prefetch: Callable[[Any, int, int], None] = (
    (lambda array, index, line: None)
    if _INTERPRETED
    else numba.extending.intrinsic(numba_hooks.emit_prefetch)
)
