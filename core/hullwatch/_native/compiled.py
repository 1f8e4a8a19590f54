"""How functions become machine code, and where that code is cached.

Compiled code here never allocates: callers hand in every array. That lets Numba drop its
reference counting, which would otherwise cost more than the arithmetic.
"""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from llvmlite import binding, ir
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

F = TypeVar("F", bound=Callable[..., Any])

# Numba hands `forceinline` down to callees, unless they set it themselves.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "forceinline": False}

# Numba compiles a function again for each Python literal that it is passed, but not for these.
whole = cast(Callable[[int], int], np.int64)


def codes(start: int, stop: int) -> list[int]:
    return [whole(code) for code in range(start, stop)]


def _cache_directory() -> str:
    # Numba checks only a kernel's own file for changes, not those of the functions and constants
    # that it uses, so each state of the package gets a directory of its own.
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("hullwatch")
    return str(Path(root, "kernels", hashlib.blake2b(source, digest_size=8).hexdigest()))


_CACHE = _cache_directory()


@contextlib.contextmanager
def _configured(**settings: Any) -> Iterator[None]:
    """Numba has these only for the whole process, which may be someone else's notebook."""
    theirs = {name: getattr(numba.config, name) for name in settings}
    vars(numba.config).update(settings)
    try:
        yield
    finally:
        vars(numba.config).update(theirs)


class _Scalar(Compiler):  # type: ignore[misc]
    """Most loops here are over two or three outcomes, where vector code is only overhead."""

    vectorise = 0

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        with _configured(LOOP_VECTORIZE=self.vectorise):
            return super().compile_extra(function)


class _Vector(_Scalar):
    vectorise = 1


class _Unfinished(JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into a kernel, and optimised there.

    Numba would optimise each function with all that it calls, and make machine code of the lot,
    at every level of a call chain: half the time to compile. These are its private hooks, which
    is why its version is pinned.
    """

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Linked(_Scalar):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's own first sets up its compiler, for 0.7 s and 50 MB. A kernel needs none of that."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            if loaded := self._load_overload(signature, context):
                # Its source in LLVM's terms is wanted only if another kernel is compiled to call
                # it, and takes far less memory unparsed.
                library = loaded.library
                bitcode, library._shared_module = library._shared_module.as_bitcode(), None
                library._get_module_for_linking = lambda: binding.parse_bitcode(bitcode)
            return loaded


def _compile(function: F, **options: Any) -> Any:
    return numba.njit(function, **{"pipeline_class": _Scalar} | _OPTIONS | options)


def kernel(function: F) -> F:
    """Compile a function that Python calls."""
    compiled = _compile(function, nogil=True)
    # With nowhere to write, it is compiled at each start.
    with _configured(CACHE_DIR=_CACHE), contextlib.suppress(RuntimeError):
        compiled._cache = _Cache(function)
    return cast(F, compiled)


def inner(function: F) -> F:
    """Compile a function that only compiled code calls."""
    return cast(F, _compile(function, no_cpython_wrapper=True, pipeline_class=_Linked))


def hot(function: F) -> F:
    """Like `inner`, but merged into its callers: for the way every forecast takes."""
    options = {"pipeline_class": _Linked, "forceinline": True}
    return cast(F, _compile(function, no_cpython_wrapper=True, **options))


def wide(function: F) -> F:
    """Like `inner`, for a long loop: it uses vector instructions, and so may reorder a sum."""
    options = {"pipeline_class": _Vector, "fastmath": {"reassoc"}}
    return cast(F, _compile(function, no_cpython_wrapper=True, **options))


def view(function: F) -> F:
    """Paste a function that returns a slice into its callers, which uncounted arrays require."""
    return cast(F, _compile(function, inline="always"))


def _prefetch(_: Any, array: Any, index: Any, line: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        struct = context.make_array(array)(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(struct.strides, 0))
        offset = builder.add(offset, builder.mul(arguments[2], offset.type(64)))
        address = cgutils.pointer_add(builder, struct.data, offset, cgutils.voidptr_t)
        parameters = [address.type, *[cgutils.int32_t] * 3]
        hint = builder.module.declare_intrinsic(
            "llvm.prefetch", [address.type], ir.FunctionType(ir.VoidType(), parameters)
        )
        builder.call(hint, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data

    return numba.void(array, numba.int64, numba.int64), emit


# Have the processor fetch the nth 64 bytes from array[index] on. Any index is harmless.
prefetch = cast(Callable[[Any, int, int], None], numba.extending.intrinsic(_prefetch))
