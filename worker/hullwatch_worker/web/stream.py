"""Server-sent events. Nothing is queued for a reader: it has a revision, and asks what is newer.

So a slow reader costs no memory and holds up nobody, gets only the latest aggregate of each
question, and gets nothing of a question that was erased meanwhile.
"""

import asyncio
import heapq
import time
from collections.abc import Awaitable, Callable, Iterator
from itertools import islice

import msgspec
import numpy as np

from hullwatch._native.arrays import Flags, Integers
from hullwatch_worker.web.shapes import Erased, ServerStatus
from hullwatch_worker.web.table import page_of
from hullwatch_worker.web.view import View

TICK_SECONDS = 0.2
HEARTBEAT_SECONDS = 5
STALLED_SECONDS = 60  # a reader that takes nothing for so long is dropped
MOST_EVENTS, MOST_BYTES = 1000, 1 << 19  # in one write

Event = tuple[int, bytes, bytes]  # revision, name, data


class Subscription:
    def __init__(
        self, view: View, only: str | None, last_event_id: str | None, tag: str | None = None
    ) -> None:
        self._view, self._only, self._tag, self._seen = view, only, tag, view.revision
        if last_event_id:
            run, _, revision = last_event_id.partition("-")
            known = run == view.run and revision.isdecimal() and len(revision) < 20
            self._seen = int(revision) if known else -1

    async def run(
        self, write: Callable[[bytes], Awaitable[None]], status: Callable[[], ServerStatus]
    ) -> None:
        """Until a write fails, or TimeoutError."""
        said, heartbeat = None, 0.0
        while True:
            text = self.news()
            backlog = self._seen < self._view.revision
            if (now := status()) != said or time.monotonic() > heartbeat:
                said, heartbeat = now, time.monotonic() + HEARTBEAT_SECONDS
                text += self._frame(b"status", msgspec.json.encode(now))
            if text:
                async with asyncio.timeout(STALLED_SECONDS):
                    await write(text)
            await asyncio.sleep(0.005 if backlog else TICK_SECONDS)

    def news(self) -> bytes:
        """The next events."""
        view, frames, size = self._view, [], 0
        if self._only != "status" and not view.remembers_since(self._seen):
            self._seen = view.revision
            return self._frame(b"reset", b"{}")
        sources: list[Iterator[Event]] = []
        if self._seen < view.revision:
            if self._only in (None, "aggregates"):
                sources.append(self._aggregates())
            if self._only in (None, "alerts"):
                sources += self._alerts("opened"), self._alerts("closed")
            if self._only != "status":
                sources.append(self._removals())
        events = list(islice(heapq.merge(*sources), MOST_EVENTS))
        for self._seen, name, data in events:
            frames.append(self._frame(name, data))
            if (size := size + len(data)) > MOST_BYTES:
                return b"".join(frames)
        if len(events) < MOST_EVENTS:
            self._seen = view.revision
        return b"".join(frames)

    def _frame(self, name: bytes, data: bytes) -> bytes:
        run = self._view.run.encode()
        return b"id: %b-%d\nevent: %b\ndata: %b\n\n" % (run, self._seen, name, data)

    def _newer(
        self, revisions: Integers, tagged: Callable[[Integers, str], Flags]
    ) -> Iterator[tuple[int, int]]:
        rows = np.flatnonzero(revisions > self._seen)
        if self._tag is not None and len(rows):
            rows = rows[tagged(rows, self._tag)]
        first = page_of(rows, revisions[rows], 0, MOST_EVENTS)
        return zip(revisions[first].tolist(), first, strict=True)

    def _aggregates(self) -> Iterator[Event]:
        questions = self._view.questions
        for revision, row in self._newer(questions.columns["revision"], questions.tagged):
            yield revision, b"aggregate", questions.records[row]

    def _alerts(self, state: str) -> Iterator[Event]:
        episodes = self._view.episodes
        records = episodes.openings if state == "opened" else episodes.closings
        hidden = self._view.embargoed_alerts()
        if state == "closed":
            hidden &= ~episodes.columns["withheld"]
        for revision, row in self._newer(episodes.columns[state] * ~hidden, self._tagged_alerts):
            yield revision, b"alert", records[row]

    def _tagged_alerts(self, rows: Integers, tag: str) -> Flags:
        """An alert can come before its question, and must be seen to close if the tag has gone."""
        return self._view.episodes.opened_with(rows, tag) | self._view.tagged_alerts(rows, tag)

    def _removals(self) -> Iterator[Event]:
        """Whatever their tags, which are forgotten with them."""
        for removal in self._view.removals.since(self._seen):
            name = b"retired" if removal.retired else b"erased"
            yield removal.revision, name, msgspec.json.encode(Erased(removal.question_id))
