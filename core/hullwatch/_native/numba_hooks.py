"""Every use of Numba's private parts, which is why its version is pinned.

`tests/core/test_canaries.py` fails when an upgrade moves one of them.
"""

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Iterator
from graphlib import TopologicalSorter
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.ir import Arg, Assign
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

# Called with a kernel's function: when it is not in the cache, which is then looked at again, and
# when it has been translated but not yet made into machine code.
before_compiling: Callable[[Callable[..., Any]], None] = lambda function: None  # noqa: E731
before_optimising: Callable[[Callable[..., Any]], None] = lambda function: None  # noqa: E731


@contextlib.contextmanager
def _configured(**settings: Any) -> Iterator[None]:
    """Numba has these only for the whole process, which may be someone else's notebook."""
    theirs = {name: getattr(numba.config, name) for name in settings}
    vars(numba.config).update(settings)
    try:
        yield
    finally:
        vars(numba.config).update(theirs)


class _Code(JITCodeLibrary):  # type: ignore[misc]
    """A kernel's own code and a private copy of all that it calls, optimised together once."""

    def _optimize_functions(self, module: Any) -> None:
        """Only shrink each function. Numba would optimise it fully, here and in each kernel."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes = binding.create_new_function_pass_manager()
                passes.add_sroa_pass()
                passes.add_instruction_combine_pass()
                passes.add_simplify_cfg_pass()
                passes.run(function, self._codegen._pass_builder())

    def finalize(self) -> None:
        before_optimising(self.function)
        self._own = {f.name for f in self._final_module.functions if not f.is_declaration}
        # The linker takes only what is already called for, so callers go before their callees.
        order = TopologicalSorter(_callees(self, {})).static_order()
        self._linking_libraries = list(order)[::-1][1:]
        super().finalize()

    def _optimize_final_module(self) -> None:
        # Only a private function can shed the arguments that it does not use.
        for function in self._final_module.functions:
            if not function.is_declaration and function.name not in self._own:
                function.linkage = "internal"
        # Unrolling the loops over two or three outcomes would only slow the compile.
        tuning = binding.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization = tuning.loop_unrolling = bool(numba.config.LOOP_VECTORIZE)
        builder = binding.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _Part(_Code):
    """Code that is only ever linked into a kernel.

    Numba would link and optimise each function with all that it calls, and make machine code of
    the lot, at every level of a call chain.
    """

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, environment: None)

    def finalize(self) -> None:
        self._finalized = True


def _callees(library: Any, found: dict[Any, list[Any]]) -> dict[Any, list[Any]]:
    found[library] = library._linking_libraries
    for callee in found[library]:
        if isinstance(callee, _Part) and callee not in found:
            _callees(callee, found)
    return found


class _Builder(ir.IRBuilder):  # type: ignore[misc]
    def extract_value(self, whole: Any, index: Any, name: str = "") -> Any:
        """A member that is seen to have been put in needs no instruction to take it out."""
        found = whole
        while isinstance(found, ir.InsertValue) and len(found.indices) == 1:
            if found.indices == [index]:
                return found.value
            found = found.aggregate if isinstance(index, int) else None
        return super().extract_value(whole, index, name)


class _Lower(Lower):  # type: ignore[misc]
    """Numba would copy each array's seven words through the stack, for LLVM to undo."""

    def setup_function(self, description: Any) -> None:
        super().setup_function(description)
        self.builder.__class__ = _Builder
        assignments = [s for block in self.blocks.values() for s in block.find_insts(Assign)]
        counts = Counter(s.target.name for s in assignments)
        self._arguments = {  # that are never assigned again, and so need no place on the stack
            s.target.name: None
            for s in self.blocks[self.firstblk].find_insts(Assign)
            if isinstance(s.value, Arg) and counts[s.target.name] == 1
        }
        self._singly_assigned_vars |= self._arguments.keys()

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if name in self._arguments:
            self._arguments[name] = value
        else:
            super().storevar(value, name, argidx)

    def loadvar(self, name: str) -> Any:
        return self._arguments[name] if name in self._arguments else super().loadvar(name)

    def delvar(self, name: str) -> None:
        """There are no references to count."""


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):  # type: ignore[misc]
    _name, lowering_class = "hullwatch_lowering", _Lower


class ScalarCompiler(Compiler):  # type: ignore[misc]
    """Most loops here are over two or three outcomes, where vector code is only overhead."""

    vectorise, code = 0, _Code

    def define_pipelines(self) -> list[Any]:
        [steps] = super().define_pipelines()
        steps.passes = [(_Lowering if s is NativeLowering else s, why) for s, why in steps.passes]
        return [steps]

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = self.code(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.function = function
        self.state.library.enable_object_caching()
        with _configured(LOOP_VECTORIZE=self.vectorise):
            return super().compile_extra(function)


class VectorCompiler(ScalarCompiler):
    vectorise = 1


class LinkedCompiler(ScalarCompiler):
    code = _Part


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's own first sets up its compiler, for 0.7 s and 50 MB. A kernel needs none of that."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Or two processes could store different versions of a kernel under one name.
        name = self._cache_file._data_name
        self._cache_file._data_name = lambda number: f"{os.getpid()}-{name(number)}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        if not (loaded := self._load(signature, context)):
            before_compiling(self._py_func)
        return loaded or self._load(signature, context)

    def _load(self, signature: Any, context: Any) -> Any:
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
