"""Alerts, each with its opening and its closing: all that are open, and the latest closed ones."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from hullwatch._native.arrays import Flags, Integers
from hullwatch.records import ALERT_KINDS, Level
from hullwatch.times import EPOCH, MICROSECOND, NO_TIME
from hullwatch_worker.web.shapes import AlertsQuery, KindRecord
from hullwatch_worker.web.table import RowPool
from hullwatch_worker.web.tags import Tags

MOST_CLOSED = 50_000
TRIMMED_AT_ONCE = 1000
NO_QUESTION = -1  # its aggregate has yet to come, or has gone
KINDS: dict[str, int] = {kind: code for code, kind in enumerate(ALERT_KINDS)}
COLUMNS = [
    ("opened", "i8"),  # the view's revision when the record came; 0 if it has not
    ("closed", "i8"),
    ("version", "i8"),  # this and `ts` are the opening's
    ("ts", "i8"),
    ("question", "i4"),  # its row among the questions
    ("tags", "i4"),  # the opening's, as an entry in `Tags`
    ("warning", "?"),
    ("kind", "i1"),
    ("numeric", "i1"),  # 1 at a threshold
    ("withheld", "?"),  # it closed for that reason, so its closing holds no numbers
]


class AlertHeading(msgspec.Struct, gc=False):
    """What is read of an alert on arrival."""

    alert_id: str
    question_id: str
    state: Literal["opened", "closed"]
    version: int
    ts: Annotated[datetime, msgspec.Meta(tz=True)]
    reason: str | None = None
    level: Level = "warning"
    kind: str = "escape"
    tags: tuple[str, ...] = ()
    threshold: float | None = None

    @property
    def microseconds(self) -> int:
        return (self.ts - EPOCH) // MICROSECOND


read_alert_heading = msgspec.json.Decoder(AlertHeading).decode


class Episodes:
    """A question is named here by its digest, since an erasure may come as no more than that."""

    def __init__(self, most_closed: int = MOST_CLOSED) -> None:
        self._table, self._most_closed = RowPool(COLUMNS), most_closed
        self._rows: dict[bytes, dict[str, int]] = {}  # by question, and then by alert id
        self._keys: dict[int, tuple[bytes, str]] = {}  # by row
        self._tags = Tags()
        self.openings: dict[int, bytes] = {}
        self.closings: dict[int, bytes] = {}
        self.forgotten = 0  # the latest revision that has been trimmed away

    @property
    def columns(self) -> NDArray[np.void]:
        return self._table.rows

    def open(
        self, owner: bytes, head: AlertHeading, record: bytes, question: int, now: int
    ) -> None:
        """A record that is published again changes nothing. Nor does an unknown kind."""
        if head.kind in KINDS and head.alert_id not in self._rows.get(owner, ()):
            row = self._rows.setdefault(owner, {})[head.alert_id] = self._table.add()
            tags, numeric = self._tags.replace(0, head.tags), head.threshold is not None
            traits = tags, head.level == "warning", KINDS[head.kind], numeric, False
            self._table.put(row, (now, 0, head.version, head.microseconds, question, *traits))
            self._keys[row], self.openings[row] = (owner, head.alert_id), record

    def attach(self, owner: bytes, question: int) -> None:
        """Say which row a question now has."""
        if owner in self._rows:
            self.columns["question"][list(self._rows[owner].values())] = question

    def drop_orphans(self, opened_by: int) -> None:
        opened, orphans = self.columns["opened"], self.columns["question"] == NO_QUESTION
        self._drop(np.flatnonzero(orphans & (opened <= opened_by)))

    def close(self, owner: bytes, head: AlertHeading, record: bytes, now: int) -> None:
        """Its opening may be gone from the topic."""
        row = self._rows.get(owner, {}).get(head.alert_id)
        if row is not None and row not in self.closings:
            self.columns["closed"][row], self.closings[row] = now, record
            self.columns["withheld"][row] = head.reason == "withheld"
            if len(self.closings) >= self._most_closed + TRIMMED_AT_ONCE:
                self._trim()

    def erase(self, owner: bytes, *, version: int = 0, ts: int = NO_TIME) -> bool:
        """Drop a question's alerts that opened by that version, or by that time. Were there any?"""
        if owner not in self._rows:
            return False
        rows, columns = np.fromiter(self._rows[owner].values(), np.int64), self.columns
        doomed = rows[(columns["version"][rows] <= version) | (columns["ts"][rows] <= ts)]
        self._drop(doomed)
        return len(doomed) > 0

    def select(self, wanted: AlertsQuery, question: int | None) -> Integers:
        columns = self.columns
        chosen = (columns["opened"] > 0) & (columns["question"] != NO_QUESTION)
        if wanted.kind:
            chosen &= columns["kind"] == KINDS[wanted.kind]
        if wanted.state:
            chosen &= (columns["closed"] > 0) == (wanted.state == "closed")
        if wanted.level:
            chosen &= columns["warning"] == (wanted.level == "warning")
        if question is not None:
            chosen &= columns["question"] == question
        return np.flatnonzero(chosen)

    def opened_with(self, rows: Integers, tag: str) -> Flags:
        return self._tags.has(self.columns["tags"][rows], tag)

    def keys(self, rows: Integers, kinds: Sequence[KindRecord]) -> Integers:
        """Keys that sort them newest first, within these kinds in turn if any are given."""
        ranks, columns = np.zeros((len(KINDS), 2), np.int64), self.columns
        for rank, record in enumerate(kinds):
            ranks[KINDS[record.kind], int(record.numeric)] = rank
        later = ranks[columns["kind"][rows], columns["numeric"][rows]] << 59  # a time takes 58 bits
        return np.asarray(later - columns["ts"][rows])

    def _trim(self) -> None:
        """Those of questions that have gone go first, and then the oldest."""
        closed = np.flatnonzero(self.columns["closed"])
        orphans = self.columns["question"][closed] == NO_QUESTION
        times = np.where(orphans, NO_TIME, self.columns["ts"][closed])
        oldest = closed[np.argpartition(times, TRIMMED_AT_ONCE - 1)[:TRIMMED_AT_ONCE]]
        self.forgotten = max(self.forgotten, int(self.columns["closed"][oldest].max()))
        self._drop(oldest)

    def _drop(self, rows: Integers) -> None:
        for row in rows.tolist():
            owner, alert_id = self._keys.pop(row)
            del self._rows[owner][alert_id], self.openings[row]
            if not self._rows[owner]:
                del self._rows[owner]
            self.closings.pop(row, None)
            self._tags.replace(int(self.columns["tags"][row]), ())
            self._table.free(row)
