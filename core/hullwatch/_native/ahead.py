"""Fill the cache with every kernel that some work calls, on several cores.

Numba compiles a kernel when it is first called, one at a time. Here the work is run as plain
Python to learn the calls' types. Each kernel is then translated, and a forked process optimises and
stores it while the next is translated.
"""

import fcntl
import importlib
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import numba

from hullwatch._native import compiled, numba_hooks
from hullwatch._native.references import Reference

MOST_FORKS = 3  # at a time, since each comes to need its own few hundred megabytes


class Call(NamedTuple):
    module: str
    kernel: str
    types: tuple[Any, ...]


class _Forked(BaseException):
    """Another process finishes this kernel. Numba lets only a BaseException through unchanged."""


def calls_of(work: Callable[[], None]) -> list[Call]:
    """The calls that Python makes to kernels. Only under NUMBA_DISABLE_JIT=1."""
    calls: dict[Call, None] = {}

    def note(frame: FrameType, *_: object) -> None:
        if (code := frame.f_code) in compiled.KERNELS and not _is_in_kernel(frame.f_back):
            given = inspect.getargvalues(frame)
            types = tuple(numba.typeof(given.locals[name]) for name in given.args)
            calls[Call(frame.f_globals["__name__"], code.co_name, types)] = None

    sys.settrace(note)
    try:
        work()
    finally:
        sys.settrace(None)
    return list(calls)


def compile_all(calls: list[Call]) -> None:
    """For a process with nothing else to do, and no threads."""
    Path(compiled.CACHE).mkdir(parents=True, exist_ok=True)
    with Path(compiled.CACHE, "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # whoever comes second finds the work done
        # Kernels that take the engine's state share most of their parts, and the others few.
        others = [call for call in calls if not any(type(t) is Reference for t in call.types)]
        if not (helper := os.fork()):
            _compile_each(others)
            os._exit(0)
        _compile_each([call for call in calls if call not in others])
        os.waitpid(helper, 0)


def _compile_each(calls: list[Call]) -> None:
    forks: dict[Any, int] = {}
    for call in calls:
        kernel = getattr(importlib.import_module(call.module), call.kernel)
        # If two versions of one kernel were stored at once, one could be lost.
        while kernel in forks or len(forks) >= MOST_FORKS:
            os.waitpid(forks.pop(next(iter(forks))), 0)
        if fork := _compile_in_fork(kernel, call.types):
            forks[kernel] = fork
    for fork in forks.values():
        os.waitpid(fork, 0)


def _compile_in_fork(kernel: Any, types: tuple[Any, ...]) -> int | None:
    """Return the fork's id, or None if the kernel was already compiled."""
    parent = os.getpid()

    def hand_over(function: Callable[..., Any]) -> None:
        if function is kernel.py_func and (fork := os.fork()):
            raise _Forked(fork)

    numba_hooks.before_optimising = hand_over
    try:
        kernel.compile(types)
    except _Forked as forked:
        return int(forked.args[0])
    finally:
        if os.getpid() != parent:
            os._exit(0)
    return None


def _is_in_kernel(frame: FrameType | None) -> bool:
    while frame and frame.f_code not in compiled.KERNELS:
        frame = frame.f_back
    return frame is not None
