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

from hullwatch._native.arrays import Flags, Integers
from hullwatch.engine import digest
from hullwatch.records import Status
from hullwatch_worker.web.shapes import Listing, QuestionFilter, Sort
from hullwatch_worker.web.table import RowPool
from hullwatch_worker.web.tags import Tags
from hullwatch_worker.web.trails import Trails

MOST_WORDS = 3  # each can cost a pass over every title
SEARCH_BLOCK = 512  # texts, which stay in the processor's cache from one word to the next
LATER = 1e12  # seconds: more than lie between any two deadlines
# Accents go, and so do the strokes and ligatures that Unicode does not split from their letters.
PLAIN_LETTERS = dict.fromkeys(range(0x300, 0x370)) | str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe", "’": "'"}
)
STATUSES = {status: code for code, status in enumerate(get_args(Listing), 1)}  # 0: a free row
COLUMNS = [
    ("arrived", "i8"),  # the view's revision at its first aggregate
    ("revision", "i8"),
    ("version", "i8"),
    ("updated", "f8"),
    ("closes", "f8"),
    ("distance", "f8"),
    ("forecasters", "i4"),
    ("tags", "i4"),  # its entry in `Tags`
    ("partition", "i2"),
    ("status", "i1"),
    ("escape", "?"),
    ("embargoed", "?"),
    ("numeric", "?"),
]


class _Hull(msgspec.Struct, gc=False):
    distance: float | None


class _Numeric(msgspec.Struct, gc=False):
    thresholds: list[_Hull]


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
    closed: bool = False
    embargoed: bool = False
    withheld: bool = False
    tags: tuple[str, ...] = ()
    numeric: _Numeric | None = None

    @property
    def distance(self) -> float:
        """Of the vote from the hull. On a numeric question, the greatest at any threshold."""
        if self.numeric:
            return max((one.distance or 0.0 for one in self.numeric.thresholds), default=0.0)
        return (self.hull and self.hull.distance) or 0.0


read_heading = msgspec.json.Decoder(Heading).decode


class Questions:
    """Rows are found by a digest of the id, and are used again once their questions have gone."""

    def __init__(self, alert_crowd: int) -> None:
        self._table, self._trails, self._alert_crowd = RowPool(COLUMNS), Trails(), alert_crowd
        self.rows: dict[bytes, int] = {}
        self.tags = Tags()
        self._texts: list[str] = []
        self.records: list[bytes] = []  # by row; empty if it is free
        self.smallest_shown: dict[str, int] = {}  # crowd that had numbers, by settings

    @property
    def columns(self) -> NDArray[np.void]:
        return self._table.rows

    def find(self, question_id: str) -> int | None:
        return self.rows.get(digest(question_id, ""))

    def put(self, owner: bytes, head: Heading, record: bytes, partition: int, revision: int) -> int:
        if (row := self.rows.get(owner)) is not None:
            self._trails.add(row, self.records[row])
        elif (row := self.rows.setdefault(owner, self._table.add())) == len(self.records):
            self._texts.append("")
            self.records.append(b"")
        self.records[row] = record
        self._texts[row] = _folded(" ".join((head.question_id, head.title or "", *head.tags)))
        closes = head.closes_at.timestamp() if head.closes_at else np.inf
        tags = self.tags.replace(int(self.columns["tags"][row]), head.tags)
        arrived = self.columns["arrived"][row] or revision
        status = STATUSES["closed" if head.closed else head.status]
        self._table.put(
            row,
            (
                *(arrived, revision, head.version, head.ts.timestamp(), closes, head.distance),
                *(head.forecasters, tags, partition, status, head.alert_id is not None),
                *(head.embargoed, head.numeric is not None),
            ),
        )
        smallest = self.smallest_shown.get(head.settings, 2**31)
        if not head.withheld and 0 < head.forecasters < smallest:
            self.smallest_shown[head.settings] = head.forecasters
        return row

    def remove(self, owner: bytes) -> None:
        row = self.rows.pop(owner)
        self._trails.forget(row)
        self.tags.replace(int(self.columns["tags"][row]), ())
        self.records[row], self._texts[row] = b"", ""
        self._table.free(row)

    def trail(self, row: int) -> list[bytes]:
        return [*self._trails.of(row), self.records[row]]

    def tagged(self, rows: Integers, tag: str) -> Flags:
        return self.tags.has(self.columns["tags"][rows], tag)

    def select(self, wanted: QuestionFilter, alerted: Integers) -> tuple[Integers, np.ndarray]:
        """The rows that match, and their sort keys. The `alerted` rows have an open alert."""
        columns = self.columns
        status = columns["status"]
        chosen = status == STATUSES[wanted.status] if wanted.status else status > 0
        if wanted.alert is not None:
            has_alert = columns["escape"].copy()  # whose opening may be gone from the topic
            has_alert[alerted] = True
            chosen &= has_alert == wanted.alert
        if wanted.outside is not None:
            chosen &= (columns["distance"] > 0) == wanted.outside
        if wanted.numeric is not None:
            chosen &= columns["numeric"] == wanted.numeric
        if wanted.tag is not None:
            chosen &= self.tags.has(columns["tags"], wanted.tag)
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
