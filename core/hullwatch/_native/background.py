"""A second thread, for compiled code to run on while the first gets the next work ready."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

WORTH_IT = 1000  # events in a batch


class _Background:
    """Both ways return a function that waits for the work's result, or raises what it raised."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "engine")
        self._last: Future[Any] | None = None

    def queue(self, work: Callable[[], T]) -> Callable[[], T]:
        """For a caller that is about to let go of the interpreter's lock."""
        self._last = queued = self._thread.submit(work)
        return queued.result

    def start(self, work: Callable[[], None]) -> Callable[[], None]:
        """For one that will keep the lock, which the work needs in order to begin."""
        begun = threading.Event()

        def run() -> None:
            begun.set()
            work()

        idle = not self._last or self._last.done()
        wait = self.queue(run)
        if idle:
            begun.wait()
        return wait


_background = _Background()
queue, start = _background.queue, _background.start
if hasattr(os, "register_at_fork"):  # a forked process inherits no thread
    os.register_at_fork(after_in_child=lambda: _Background.__init__(_background))
