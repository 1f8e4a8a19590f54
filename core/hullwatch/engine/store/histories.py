"""Questions' sealed days, read from a stream of stored records without restoring an engine.

Of all that `storage` writes, this keeps the DAY rows, each question's number and outcomes, and the
erasures. It keeps no forecast and no id.
"""

from array import array
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

import msgspec
import numpy as np

from hullwatch._native.arrays import Records
from hullwatch.engine.publish.rendering import Renderer
from hullwatch.engine.state import layout
from hullwatch.engine.state.catalog import Description, Questions, digest, index
from hullwatch.engine.state.layout import HEADER, PAGE_WORDS, ROW
from hullwatch.engine.store import storage
from hullwatch.engine.store.checksums import Checksums
from hullwatch.engine.store.storage import DamagedStateError, Manifest, NewerFormatError
from hullwatch.learning.skill import MARK_BITS
from hullwatch.records import Day
from hullwatch.rules import Rules
from hullwatch.times import EPOCH

# A day's entry in the index is one integer, which sorts by date: date * _PLACES + where its row is.
_PLACES = 1 << 40
_SIZE_AT = ROW.fields["size"][1] // 2 if ROW.fields else 0  # in a header read as 16-bit numbers
_read_erasures = msgspec.msgpack.Decoder(dict[bytes, int]).decode


class _Question(NamedTuple):
    number: int
    outcomes: tuple[str, ...]


class Histories:
    """One engine's. A commit's changes show together, when its manifest comes."""

    def __init__(self) -> None:
        self.manifest: Manifest | None = None
        self._pages: dict[int, bytes] = {}  # each page's DAY rows, end to end
        self._entries = defaultdict[int, "array[int]"](lambda: array("q"))  # by question number
        self._questions: dict[bytes, _Question] = {}  # by digest
        self._new_pages: dict[int, bytes] = {}
        self._new_questions: dict[bytes, _Question] = {}

    def take(self, key: bytes, value: bytes) -> dict[bytes, int]:
        """Take the next record. Return the erasures in it: their times, by `catalog.digest`."""
        kind, number = key[:1], key[1:]
        try:
            if key == storage.MANIFEST:
                self.manifest = _read_manifest(value)
            elif number.isdigit() and kind in b"pdqe":
                content = Checksums().verify({key: value})[0][key]
                if kind == b"e":
                    return _read_erasures(content)
                if kind == b"p":
                    self._new_pages[int(number)] = _days_in(content)
                elif kind == b"q":
                    self._take_description(int(number), storage.read_description(content))
                else:
                    first = int(number) * Questions.BLOCK
                    for i, text in enumerate(storage.read_descriptions(content)):
                        self._take_description(first + i, text)
        except (KeyError, TypeError, ValueError, msgspec.DecodeError) as error:
            raise DamagedStateError(f"a stored record is unreadable: {error}") from None
        if key == storage.MANIFEST or not self.manifest:  # a compacted log is one long commit
            self._commit()
        return {}

    def days(
        self,
        question_id: str,
        names: tuple[str, ...],
        *,
        withhold_below: int,
        before: date = date.max,
    ) -> Iterator[Day]:
        """Sealed days, newest first; none unless `names` are the question's outcomes as stored."""
        question = self._questions.get(digest(question_id, ""))
        if not question or question.outcomes != names:
            return
        renderer = Renderer(Rules(withhold_below=withhold_below))
        entries = self._entries.get(question.number, array("q"))[-layout.MAX_DAYS :]
        for entry in entries[: bisect_left(entries, (before - EPOCH.date()).days * _PLACES)][::-1]:
            day, place = divmod(entry, _PLACES)
            page, row = divmod(place, PAGE_WORDS)
            header = np.frombuffer(self._pages[page], ROW, 1, 8 * row)[0]
            size, start = int(header["size"]) - HEADER, 8 * (row + HEADER)
            figures = np.frombuffer(self._pages[page], np.float64, size, start)
            yield from renderer.days([day], [int(header["stamp"]) >> MARK_BITS], figures[None])

    def _take_description(self, number: int, text: Description) -> None:
        shared = index(text.outcomes).outcomes
        self._new_questions[text.erased or digest(text.question_id, "")] = _Question(number, shared)

    def _commit(self) -> None:
        for page, rows in self._new_pages.items():
            if rows != (old := self._pages.pop(page, b"")):
                was, now = _entries_of(page, old), _entries_of(page, rows)
                for question, entry in was - now:
                    entries = self._entries[question]
                    del entries[bisect_left(entries, entry)]
                for question, entry in now - was:
                    insort(self._entries[question], entry)
            if rows:
                self._pages[page] = rows
        self._questions |= self._new_questions
        self._new_pages, self._new_questions = {}, {}


def _read_manifest(value: bytes) -> Manifest:
    if (found := msgspec.msgpack.decode(value)["format"]) > storage.FORMAT:
        raise NewerFormatError(f"the stored state has format {found}: upgrade hullwatch")
    return msgspec.msgpack.decode(value, type=Manifest)


def _headers(rows: bytes | memoryview) -> tuple[np.ndarray, Records]:
    """Where each row starts, in words, and its header."""
    halves, words = memoryview(rows).cast("H"), len(rows) // 8
    starts, row = [], 0
    while row + HEADER <= words and (size := halves[4 * row + _SIZE_AT]) >= HEADER:
        starts.append(row)
        row += size
    if row != words:
        raise ValueError("a page is not well formed")
    at_every_word: Records = np.ndarray(max(words - HEADER + 1, 0), ROW, rows, strides=(8,))
    found = np.array(starts, np.int64)
    return found, at_every_word[found]


def _days_in(page: memoryview) -> bytes:
    _, headers = _headers(page)
    wanted = (headers["kind"] == layout.DAY) & (headers["place"] != layout.DEAD)
    return bytes(np.frombuffer(page, np.int64)[wanted.repeat(headers["size"])].data)


def _entries_of(page: int, rows: bytes) -> set[tuple[int, int]]:
    starts, headers = _headers(rows)
    entries = headers["ts"] * _PLACES + page * PAGE_WORDS + starts
    return set(zip(headers["question"].tolist(), entries.tolist(), strict=True))
