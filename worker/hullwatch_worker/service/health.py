"""How long a partition's work has been waiting, and how often it has failed."""

import time
from collections.abc import Sequence

from hullwatch_worker.kafka.reading import Reader


class Health:
    def __init__(self) -> None:
        self.readers: Sequence[Reader] = ()
        self.delivering_since: dict[str, float] = {}  # each topic's batch on its way to the agent
        # Both count from when input was last committed. Waiting for Kafka is not a setback.
        self.failures = self.setbacks = 0
        self._due_since: float | None = time.monotonic()
        self._failing_since: float | None = None

    def waiting_seconds(self) -> float:
        """Since work that is due last moved at all, however slowly."""
        answers = [reader.answer_due for reader in self.readers]
        return _longest_since(self._due_since, *self.delivering_since.values(), *answers)

    def stalled_seconds(self) -> float:
        """The same, except that work which is done again after each failure does not count."""
        return max(self.waiting_seconds(), _longest_since(self._failing_since))

    def work_arrived(self) -> None:
        self._due_since = self._due_since or time.monotonic()

    def work_moved(self) -> None:
        self._due_since = self._due_since and time.monotonic()

    def work_done(self, *, more_due: bool) -> None:
        self._due_since = time.monotonic() if more_due else None

    def failed(self, *, setback: bool) -> None:
        self._due_since = time.monotonic() - self.waiting_seconds()
        self._failing_since = self._failing_since or self._due_since
        self.failures, self.setbacks = self.failures + 1, self.setbacks + setback
        self.readers = ()
        self.delivering_since.clear()

    def succeeded(self) -> None:
        self.failures, self.setbacks, self._failing_since = 0, 0, None


def _longest_since(*moments: float | None) -> float:
    return max([0.0, *(time.monotonic() - moment for moment in moments if moment is not None)])
