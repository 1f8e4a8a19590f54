"""A local Redis."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from hullwatch_worker.local.fetch import program
from hullwatch_worker.local.ports import HOST, free_port, require_free
from hullwatch_worker.local.processes import Child


class Redis:
    """A Redis on loopback, up inside a `with` block. `arguments` are redis-server's, and win.

    It saves nothing by itself, so it restarts with what the last SAVE left in `directory`.
    """

    ready_text = "Ready to accept connections"

    def __init__(
        self, directory: Path, port: int | None = None, arguments: Sequence[str] = ()
    ) -> None:
        self.directory = Path(directory).absolute()
        self.port = port or free_port()
        self.url = f"redis://{HOST}:{self.port}/0"
        self.arguments = list(arguments)
        self.process: Child | None = None

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def command(self) -> list[str | Path]:
        """The program, and any arguments that must come first."""
        return [shutil.which("redis-server") or program("redis-server", "redis-server>=7")]

    def start(self) -> None:
        """Start it unless it is running, and wait until it serves."""
        if self.running:
            return
        require_free(self.port, "Redis")
        self.directory.mkdir(parents=True, exist_ok=True)
        options = ["--bind", HOST, "--port", str(self.port), "--save", ""]
        self.process = Child(
            [*self.command(), *options, "--dir", self.directory, *self.arguments],
            self.directory / "redis.log",
        )
        self.process.wait_for_output(self.ready_text, "Redis")

    def kill(self) -> None:
        """SIGKILL."""
        if self.process:
            self.process.kill()
