"""Every use of Numba's private parts, which is why its version is pinned.

`tests/core/test_canaries.py` fails when an upgrade moves one of them.
"""

import contextlib
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


@contextlib.contextmanager
def _configured(**settings: Any) -> Iterator[None]:
    """Numba has these only for the whole process, which may be someone else's notebook."""
    theirs = {name: getattr(numba.config, name) for name in settings}
    vars(numba.config).update(settings)
    try:
        yield
    finally:
        vars(numba.config).update(theirs)


class ScalarCompiler(Compiler):  # type: ignore[misc]
    """Most loops here are over two or three outcomes, where vector code is only overhead."""

    vectorise = 0

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        with _configured(LOOP_VECTORIZE=self.vectorise):
            return super().compile_extra(function)


class VectorCompiler(ScalarCompiler):
    vectorise = 1


class _Unfinished(JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into a kernel, and optimised there.

    Numba would optimise each function with all that it calls, and make machine code of the lot,
    at every level of a call chain: half the time to compile.
    """

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class LinkedCompiler(ScalarCompiler):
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


def cache(dispatcher: Any, directory: str) -> None:
    """With nowhere to write, a function is compiled at each start."""
    with _configured(CACHE_DIR=directory), contextlib.suppress(RuntimeError):
        dispatcher._cache = _Cache(dispatcher.py_func)


class _Listener(event.Listener):  # type: ignore[misc]
    def __init__(self, callback: Callable[[str], None]) -> None:
        self._callback = callback

    def on_start(self, compiling: event.Event) -> None:
        self._callback(compiling.data["dispatcher"].py_func.__module__)

    def on_end(self, compiling: event.Event) -> None:
        pass


def on_compile(callback: Callable[[str], None]) -> None:
    """Call back with the module of each function that was not found in the cache."""
    event.register("numba:compile", _Listener(callback))


def emit_prefetch(_: Any, array: Any, index: Any, line: Any) -> Any:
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
