"""Each question's latest aggregate as it was published, and the columns to find it by."""

import time
import unicodedata
from datetime import datetime
from itertools import repeat
from operator import contains
from typing import get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from hullwatch._native.arrays import Integers
from hullwatch.engine import digest
from hullwatch.records import Status
from hullwatch_worker.web.shapes import QuestionFilter, Sort
from hullwatch_worker.web.table import RowPool
from hullwatch_worker.web.trails import Trails

MOST_WORDS = 3  # each can cost a pass over every title
SEARCH_BLOCK = 512  # texts, which stay in the processor's cache from one word to the next
LATER = 1e12  # seconds: more than lie between any two deadlines
# Accents go, and so do the strokes and ligatures that Unicode does not split from their letters.
PLAIN_LETTERS = dict.fromkeys(range(0x300, 0x370)) | str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe", "’": "'"}
)
STATUSES = {status: code for code, status in enumerate(get_args(Status), 1)}  # 0: not here
COLUMNS = [
    ("revision", "i8"),
    ("version", "i8"),
    ("updated", "f8"),
    ("closes", "f8"),
    ("distance", "f8"),
    ("forecasters", "i4"),
    ("partition", "i2"),
    ("status", "i1"),
    ("alert", "?"),
]


class _Hull(msgspec.Struct, gc=False):
    distance: float


class Heading(msgspec.Struct, gc=False):
    """What is read of an aggregate on arrival."""

    question_id: str
    version: int
    ts: datetime
    status: Status
    title: str | None
    forecasters: int
    hull: _Hull | None
    alert_id: str | None
    settings: str
    closes_at: datetime | None = None


read_heading = msgspec.json.Decoder(Heading).decode


class Questions:
    """A question keeps its row for good, under a digest, so that an erasure leaves no id.

    An alert can ask for the row before any aggregate has come.
    """

    def __init__(self, alert_crowd: int) -> None:
        self._table, self._trails, self._alert_crowd = RowPool(COLUMNS), Trails(), alert_crowd
        self._rows: dict[bytes, int] = {}
        self._texts: list[str] = []
        self.records: list[bytes] = []  # by row; empty if the question is not here
        self.smallest_shown: dict[str, int] = {}  # crowd that had numbers, by settings

    @property
    def columns(self) -> NDArray[np.void]:
        return self._table.rows

    def row_for(self, question_id: str) -> int:
        if (row := self._rows.get(key := digest(question_id, ""))) is None:
            row = self._rows[key] = self._table.add()
            self._texts.append("")
            self.records.append(b"")
        return row

    def find(self, question_id: str) -> int | None:
        row = self._rows.get(digest(question_id, ""))
        return row if row is not None and self.records[row] else None

    def put(self, head: Heading, record: bytes, partition: int, revision: int) -> None:
        row = self.row_for(head.question_id)
        if earlier := self.records[row]:
            self._trails.add(row, earlier)
        self.records[row] = record
        self._texts[row] = _folded(f"{head.question_id} {head.title or ''}")
        closes = head.closes_at.timestamp() if head.closes_at else np.inf
        distance = head.hull.distance if head.hull else 0.0
        self._table.put(
            row,
            (
                *(revision, head.version, head.ts.timestamp(), closes, distance, head.forecasters),
                *(partition, STATUSES[head.status], head.alert_id is not None),
            ),
        )
        if head.hull and head.forecasters < self.smallest_shown.get(head.settings, 2**31):
            self.smallest_shown[head.settings] = head.forecasters

    def erase(self, row: int) -> None:
        self._trails.forget(row)
        self.records[row], self._texts[row] = b"", ""
        self.columns[row] = 0

    def trail(self, row: int) -> list[bytes]:
        return [*self._trails.of(row), self.records[row]]

    def select(self, wanted: QuestionFilter) -> tuple[Integers, np.ndarray]:
        """The rows that match, and the keys that put them in order."""
        columns = self.columns
        status = columns["status"]
        chosen = status == STATUSES[wanted.status] if wanted.status else status > 0
        if wanted.alert is not None:
            chosen &= columns["alert"] == wanted.alert
        if wanted.outside is not None:
            chosen &= (columns["distance"] > 0) == wanted.outside
        rows = np.flatnonzero(chosen)
        if terms := _terms(wanted.search):
            rows = self._containing(terms, rows)
        keys = self._keys(wanted.sort, rows)
        return rows, (-keys if wanted.reverse else keys)

    def _keys(self, sort: Sort, rows: Integers) -> np.ndarray:
        """The least comes first."""

        def column(name: str) -> np.ndarray:
            return self.columns[name][rows]

        if sort not in ("escape", "deadline"):
            return column(sort) if sort == "closes" else -column(sort)
        crowd, ended = column("forecasters"), column("status") != STATUSES["open"]
        if sort == "escape":  # a distance is at most 1
            return np.asarray(4 * (crowd < self._alert_crowd) + 2 * ended - column("distance"))
        left = column("closes") - int(time.time())
        waits = np.where(ended | (left < 0), LATER + abs(left), left).clip(max=2 * LATER)
        return np.asarray(waits + 1 / (2 + crowd))

    def _containing(self, terms: list[str], rows: Integers) -> Integers:
        """A block at a time: fetching a text from memory costs more than searching it."""
        found = np.zeros(len(self._texts), np.bool_)
        for start in range(0, len(found), SEARCH_BLOCK):
            texts, block = self._texts[start : start + SEARCH_BLOCK], found[start:][:SEARCH_BLOCK]
            block[:] = True
            for term in terms:
                if block.any():
                    block &= np.frombuffer(bytes(map(contains, texts, repeat(term))), np.bool_)
        return rows[found[rows]]


def _folded(text: str) -> str:
    if not text.isascii():
        plain = unicodedata.normalize("NFKD", text).casefold().translate(PLAIN_LETTERS)
        text = unicodedata.normalize("NFC", plain)
    return " ".join(text.lower().split())


def _terms(search: str) -> list[str]:
    """The longest first, as it is likely to leave the fewest."""
    phrase = _folded(search)
    words = phrase.split()
    return [phrase] if len(words) > MOST_WORDS else sorted(words, key=len, reverse=True)
