"""How long a partition's work has been waiting. The probes and the metrics report it."""

import time
from collections.abc import Sequence

from hullwatch_worker.kafka.reading import Reader


class Health:
    def __init__(self) -> None:
        self.readers: Sequence[Reader] = ()
        self.delivering_since: dict[str, float] = {}  # each topic's batch on its way to the agent
        self.failures = 0  # since the last commit of input
        self._due_since: float | None = time.monotonic()

    def stalled_seconds(self) -> float:
        answers = [reader.answer_due for reader in self.readers]
        dues = [self._due_since, *self.delivering_since.values(), *answers]
        return max([0.0, *(time.monotonic() - due for due in dues if due is not None)])

    def work_arrived(self) -> None:
        self._due_since = self._due_since or time.monotonic()

    def progressed(self, *, more_due: bool) -> None:
        self._due_since, self.failures = time.monotonic() if more_due else None, 0

    def recovery_progressed(self) -> None:
        """A long recovery is progress, but not a recovery repeated after each failure."""
        if not self.failures:
            self._due_since = time.monotonic()

    def failed(self) -> None:
        self._due_since = time.monotonic() - self.stalled_seconds()
        self.readers, self.failures = (), self.failures + 1
        self.delivering_since.clear()
