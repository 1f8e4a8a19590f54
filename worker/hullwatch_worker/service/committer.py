"""Decide when a partition commits, and commit."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Collection

from aiokafka import TopicPartition

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.tasks import wait_for
from hullwatch_worker.kafka.allowance import Allowance
from hullwatch_worker.kafka.client import Offsets
from hullwatch_worker.kafka.position import Position
from hullwatch_worker.kafka.reading import Reading
from hullwatch_worker.kafka.shared_writer import SharedWriter
from hullwatch_worker.kafka.topics import REBUILD
from hullwatch_worker.kafka.writing import Writer
from hullwatch_worker.service.health import Health
from hullwatch_worker.service.metrics import Metrics
from hullwatch_worker.service.mirror import Mirror
from hullwatch_worker.service.redis_client import REDIS_ERRORS
from hullwatch_worker.service.redis_copy import Mark
from hullwatch_worker.service.shard import Commit, Shard
from hullwatch_worker.service.sharing import Sharing

# Under a backlog a commit waits, so that more events share each aggregate; otherwise never.
# It waits longer when aggregates are many, which keeps making them a small share of the work.
SHORTEST_LINGER, LONGEST_LINGER = 0.25, 3.0
LINGER_PER_AGGREGATE = 50e-6
MOST_UNCOMMITTED = 500_000  # events
# A commit is cut short at what gets through in a minute. Smaller ones would waste a slow link, on
# more versions of the same aggregates.
SMALLEST_COMMIT, FIRST_COMMIT, LARGEST_COMMIT = 64 << 10, 2 << 20, 64 << 20
COMMIT_SECONDS = 60.0
# A larger commit gains little by sharing a transaction, and would keep the others waiting.
LARGEST_SHARED = 4  # times the size of a batch, which is fitted to the link
FEW_RECORDS = 500  # of input, which is likely to give a commit within that
IDLE_COMMIT_INTERVAL = 3600.0


def first_commit_bytes() -> Allowance:
    return Allowance(FIRST_COMMIT, SMALLEST_COMMIT, LARGEST_COMMIT, COMMIT_SECONDS)


def _progress(position: Position) -> tuple[int, int, int]:
    return position.events, position.forwarded, position.bundled


class Committer:
    """Lasts from one recovery to the next, as its shard and its writer do."""

    def __init__(
        self,
        shard: Shard,
        writer: Writer,
        sharing: Sharing,
        make_mirror: Callable[[Callable[[], None]], Mirror],
        metrics: Metrics,
        health: Health,
        commit_bytes: Allowance,
    ) -> None:
        self._shard, self._writer, self._metrics, self._health = shard, writer, metrics, health
        self._sharing = sharing
        self._shared: SharedWriter | None = None
        self._bytes, shard.commit_bytes = commit_bytes, commit_bytes.size
        commit_bytes.seconds = min(COMMIT_SECONDS, writer.timeout / 4)
        self.mirror = make_mirror(self.commit_soon)
        self.position = Position("", 0)  # as of the last commit
        self.has_committed = asyncio.Event()  # for whoever reports the position, to clear
        self._changelog_offset = -1
        self._markers_due, self._linger = not shard.is_new, SHORTEST_LINGER
        self._stopping = False
        self._uncommitted, self._urgent = asyncio.Event(), asyncio.Event()
        self._may_read = asyncio.Event()

    async def run(self) -> None:
        """Until `stop` is called."""
        last = time.monotonic()
        while not self._stopping:
            await self._uncommitted.wait()
            await wait_for(self._urgent, last + self._linger - time.monotonic())
            last, before = time.monotonic(), self.position
            await self.commit()
            if _progress(self.position) != _progress(before):
                self._health.succeeded()
            if not self._urgent.is_set():
                self._may_read.set()
            self._health.work_done(more_due=self._uncommitted.is_set())

    def stop(self) -> None:
        self._stopping = True
        self.commit_soon()

    def commit_soon(self) -> None:
        self._uncommitted.set()
        self._urgent.set()

    def input_arrived(self, reading: Reading) -> None:
        """A little input is committed at once, so its transaction can be opened already."""
        if self._shared and len(reading.records) <= FEW_RECORDS and reading.position >= reading.end:
            self._shared.expect(self._shard.usual_outputs)

    async def input_applied(self, *, caught_up: bool) -> None:
        """Returns when more input is wanted."""
        self._health.work_arrived()
        self._uncommitted.set()
        await self._await_slow_batch()
        if caught_up or self._is_full():
            # What arrives meanwhile has to wait for the next commit anyway. One fetch of it
            # all costs less than many, here and on the broker.
            self.commit_soon()  # even if one has taken the input since: only a commit ends the wait
            self._may_read.clear()
            await self._may_read.wait()

    def write_markers(self) -> None:
        """Put a commit's marker on every partition that this one writes to.

        Kafka closes a segment only on a write, and compacts what was erased only after that. And
        when a broker has been away, a commit finds out whether it has lost the last one's markers.
        """
        self._markers_due = True
        self.commit_soon()

    async def keep_writing_markers(self) -> None:
        while True:
            await asyncio.sleep(IDLE_COMMIT_INTERVAL)
            self.write_markers()

    async def convert(self) -> None:
        """Store a state of an earlier format in today's, a part at a time. It may stop anywhere."""
        while part := self._shard.take_conversion():
            await self._write(part)
            with contextlib.suppress(*REDIS_ERRORS):  # or the mirror would hold all the parts
                await self.mirror.save()

    async def commit(self) -> None:
        if not (self._shared and self._shared.is_usable):
            await self._name_shared_id()
        await self._await_slow_batch()
        self._uncommitted.clear()
        self._urgent.clear()
        shard = self._shard
        marked, self._markers_due = shard.outputs if self._markers_due else [], False
        began = time.monotonic()
        await self._write(shard.take_commit(whole=self.mirror.wants_whole), marked)
        self._metrics.commit.observe(time.monotonic() - began)
        if shard.is_republishing:
            self._uncommitted.set()

    def _is_full(self) -> bool:
        shard = self._shard
        return shard.stats.records > MOST_UNCOMMITTED or shard.pending_bytes > self._bytes.size

    async def _name_shared_id(self) -> None:
        """The next commit stores the name, and those after it can use the id."""
        shard = self._shard
        if self._shared:  # or else recovery has fenced the one that was named
            await self._sharing.fence(self._shared.id, shard.cluster)
        self._shared = await self._sharing.writer(shard.cluster)
        shard.position.shared_id = self._shared.id

    async def _send(self, commit: Commit, marked: Collection[TopicPartition]) -> Offsets:
        """In the worker's shared transaction if that can be, and else in the partition's own."""
        shared, records = self._shared, commit.records
        is_small = commit.size <= LARGEST_SHARED * self._writer.brokers.batch_bytes.size
        if shared and shared.id == self.position.shared_id and is_small and not marked:
            listed = {where: list(parts) for where, parts in records.items()}
            if offsets := await shared.commit(listed, commit.size, self._health.work_moved):
                return offsets
            await self._sharing.fence(shared.id, self._shard.cluster)
            records = dict(listed)
        return await self._writer.commit(records, also_mark=marked)

    async def _await_slow_batch(self) -> None:
        while running := self._shard.slow_batch:
            await asyncio.shield(asyncio.wrap_future(running))

    async def _write(self, commit: Commit, marked: Collection[TopicPartition] = ()) -> None:
        changelog, began = self._shard.changelog, time.monotonic()
        try:
            offset = (await self._send(commit, marked))[changelog]
        finally:
            self._bytes.observe(commit.size, time.monotonic() - began)
            self._shard.commit_bytes = self._bytes.size
        if offset - len(commit.stored) < self._changelog_offset:
            raise HullwatchError(f"{changelog.topic} has been truncated or made anew. {REBUILD}")
        self.position, self._changelog_offset = commit.position, offset
        self.mirror.committed(commit.stored, Mark(commit.position.lineage, offset), commit.whole)
        self._metrics.committed(commit.stats)
        wanted = commit.stats.aggregates * LINGER_PER_AGGREGATE
        self._linger = min(max(wanted, SHORTEST_LINGER), LONGEST_LINGER)
        self.has_committed.set()
