"""Processes and directories that do not outlive this process, even when it is killed."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

from hullwatch_worker.common.errors import HullwatchError

GUARD = [sys.executable, "-I", "-S", str(Path(__file__).with_name("guard.py"))]
COMPLAINT = re.compile(r"Exception|\bError\b|ERROR|FATAL|Failed|Can't|Bad directive|^>>>")

# For each scratch directory, the pipe whose closing removes it. The guard of a child that logs
# there holds it open too, so the directory goes only when nothing can write to it any more.
_leases: dict[Path, int] = {}


class Child:
    """A running command, with its output appended to `log_path`.

    `env` is its whole environment, or None for ours. It has its own session, so Ctrl-C reaches
    only us and we choose the order of stopping. Leaving a `with` block stops it.
    """

    def __init__(
        self,
        command: Sequence[str | Path],
        log_path: Path,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.log_path = log_path
        self._status: int | None = None
        self._lock = threading.Lock()
        with log_path.open("ab") as log:
            self._log_start = log.tell()
            self._guard = subprocess.Popen(
                [*GUARD, "run", *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=env,
                bufsize=0,
                start_new_session=True,
                pass_fds=[fd for path, fd in _leases.items() if path in log_path.parents],
            )
        assert self._guard.stdout
        answer = self._guard.stdout.readline().decode().strip()
        if not answer.isdigit():
            self._guard.communicate()
            raise HullwatchError(f"cannot run {command[0]}: {answer or self.complaint()}")
        self.pid = int(answer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def poll(self) -> int | None:
        """The exit status (minus the signal's number after a signal), or None while it runs."""
        return None if self._guard.poll() is None else self.wait()

    def wait(self, timeout: float | None = None) -> int:
        """The exit status. Raises subprocess.TimeoutExpired if it is still running by then."""
        self._guard.wait(timeout)
        with self._lock:
            if self._status is None:
                self._status = self._read_status()
            return self._status

    def _read_status(self) -> int:
        if report := self._guard.communicate()[0]:
            return int(report)
        # The guard itself was killed, so its work falls to us.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        return -signal.SIGKILL.value

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def stop(self, timeout: float = 10) -> int:
        """SIGTERM, then SIGKILL after `timeout` seconds. Returns the exit status."""
        self.send_signal(signal.SIGTERM)
        self.send_signal(signal.SIGCONT)  # a frozen process handles no signal
        try:
            return self.wait(timeout)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self) -> int:
        """SIGKILL. Returns the exit status once it is gone."""
        self.send_signal(signal.SIGKILL)
        return self.wait()

    def output(self) -> str:
        """What this run has written so far."""
        with self.log_path.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    def complaint(self) -> str:
        """The line of its output most likely to say why it failed."""
        lines = [line.strip() for line in self.output().splitlines() if line[:1].strip()]
        causes = [line for line in lines if COMPLAINT.search(line)] or lines
        return causes[-1][:300] if causes else "it printed nothing"

    def wait_for_output(self, text: str, name: str, timeout: float = 120) -> None:
        """Wait for the server called `name` to print `text`, which says that it is up.

        A port that answers would prove less: someone else may be listening on it.
        """
        deadline = time.monotonic() + timeout
        while text not in self.output():
            if self.poll() is not None:
                raise HullwatchError(f"{name} stopped while starting: {self.complaint()}")
            if time.monotonic() > deadline:
                self.kill()
                raise HullwatchError(f"{name} did not start in {timeout:g} s: {self.complaint()}")
            time.sleep(0.05)


@contextlib.contextmanager
def scratch_directory() -> Iterator[Path]:
    """A private temporary directory."""
    path = Path(tempfile.mkdtemp(prefix="hullwatch-"))
    with subprocess.Popen(
        [*GUARD, "remove", path],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as guard:
        assert guard.stdin
        _leases[path] = guard.stdin.fileno()
        try:
            yield path
        finally:
            del _leases[path]
            shutil.rmtree(path, ignore_errors=True)
            guard.kill()


@contextlib.contextmanager
def exit_on_signals() -> Iterator[None]:
    """Turn Ctrl-C, SIGTERM and a closed terminal into an exit with status 0 that unwinds."""
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    before = {number: signal.getsignal(number) for number in numbers}
    for number, handler in before.items():
        if handler != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: sys.exit(0))
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
