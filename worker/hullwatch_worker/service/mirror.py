"""Keep a partition's copy in Redis up with its commits. Nothing ever waits for it."""

import asyncio
import logging
import time
from collections.abc import Callable

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.tasks import wait_for
from hullwatch_worker.kafka.bulk import give_back_memory
from hullwatch_worker.service.metrics import Metrics
from hullwatch_worker.service.recovery import Recovered
from hullwatch_worker.service.redis_client import REDIS_ERRORS, redis_failure
from hullwatch_worker.service.redis_copy import Copy, Mark

INTERVAL = 0.5  # seconds between writes
PLENTY = 100  # records, which are written without waiting, to free their memory
IDLE_INTERVAL = 2.0  # between checks that the copy is still there
LONGEST_PAUSE = 10.0  # after failures
MOST_PENDING = 256 << 20  # bytes; past this, writing the copy anew is the smaller job
log = logging.getLogger("hullwatch")


class Mirror:
    def __init__(
        self,
        copy: Copy,
        recovered: Recovered,
        settings: Settings,
        metrics: Metrics,
        ask_for_commit: Callable[[], None],
    ) -> None:
        self._copy, self._settings, self._metrics = copy, settings, metrics
        self._ask_for_commit = ask_for_commit
        # `_pending` is every change from `_base` to `_latest`. With no base, it has no use.
        self._base = self._latest = recovered.mark
        self._pending = recovered.tail
        self._whole: tuple[dict[bytes, bytes], Mark] | None = None
        self._behind_since: float | None = time.monotonic()
        self._due, self._plenty = asyncio.Event(), asyncio.Event()
        self.wants_whole = recovered.mark is None

    def behind_seconds(self) -> float:
        return 0.0 if self._behind_since is None else time.monotonic() - self._behind_since

    def committed(
        self, changes: dict[bytes, bytes], mark: Mark, whole: dict[bytes, bytes] | None
    ) -> None:
        """`whole` is every record as of this commit, if `wants_whole` was set when it was cut."""
        if whole is not None:
            self._whole, self.wants_whole = (whole, mark), False
            self._base, self._pending = mark, {}
        elif self._base:
            self._pending |= changes
        self._latest = mark
        self._behind_since = self._behind_since or time.monotonic()
        self._due.set()
        if len(self._pending) > PLENTY:
            self._plenty.set()

    async def run(self) -> None:
        pause, failing = INTERVAL, False
        while True:
            await wait_for(self._due, IDLE_INTERVAL)
            try:
                await self.save()
            except REDIS_ERRORS as error:
                self._metrics.redis_errors.inc()
                if not failing:
                    log.warning("%s; going on without it", redis_failure(self._settings, error))
                self._behind_since = self._behind_since or time.monotonic()
                if sum(map(len, self._pending.values())) > MOST_PENDING:
                    self._start_over()
                pause, failing = min(2 * pause, LONGEST_PAUSE), True
            else:
                if self._base:
                    pause, failing = INTERVAL, False
            if failing:
                await asyncio.sleep(INTERVAL if self.wants_whole else pause)
            else:
                await wait_for(self._plenty, INTERVAL)

    async def save(self) -> None:
        self._due.clear()
        self._plenty.clear()
        if self._whole:
            (records, mark), self._whole = self._whole, None
            try:
                await self._copy.replace(records, mark)
            except BaseException:
                self._start_over()
                raise
            del records
            give_back_memory()
        if self._base and self._latest:
            latest, changes, began = self._latest, dict(self._pending), time.monotonic()
            if await self._copy.advance(self._base, changes, latest):
                self._pending = {k: v for k, v in self._pending.items() if changes.get(k) is not v}
                self._base = latest
                self._behind_since = None if latest == self._latest else began
                return
            self._start_over()
        if not self.wants_whole:
            # Only a commit shows that the partition is still ours, and the copy ours to replace.
            await self._copy.exists()  # that Redis is there, before we copy everything
            self.wants_whole = True
            self._ask_for_commit()

    def _start_over(self) -> None:
        self._base, self._pending, self._whole = None, {}, None
        self._behind_since = self._behind_since or time.monotonic()
