"""Questions' sealed days, read from a stream of stored records without restoring an engine.

Of all that `format` lists, this keeps the DAY_ROWs, each question's number and outcomes, and the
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

from hullwatch.engine.publish.days import as_records
from hullwatch.engine.state import stored_layout
from hullwatch.engine.state.catalog import Description, Questions, digest, index
from hullwatch.engine.state.layout import NONE
from hullwatch.engine.state.stored_layout import DAY_ROW, DEAD, HEADER, PAGE_WORDS, Row
from hullwatch.engine.store import format, page_reader
from hullwatch.engine.store.checksums import content_of
from hullwatch.engine.store.format import DamagedStateError, Manifest
from hullwatch.learning.skill import MARK_BITS
from hullwatch.records import Day
from hullwatch.times import EPOCH, NO_TIME

# A day's entry in the index is one integer, which sorts by date: date * _PLACES + where its row is.
_PLACES = 1 << 40


class _Question(NamedTuple):
    number: int
    outcomes: tuple[str, ...]


class Erasure(NamedTuple):
    """What is gone: all up to a version, or up to a time. Format 1 has only the time."""

    version: int = 0
    ts: int = NO_TIME


class Histories:
    """One engine's. A commit's changes show together, when its manifest comes."""

    def __init__(self) -> None:
        self.manifest: Manifest | None = None
        self._pages: dict[int, bytes] = {}  # each page's DAY rows, end to end
        self._entries = defaultdict[int, "array[int]"](lambda: array("q"))  # by question number
        self._questions: dict[bytes, _Question] = {}  # by digest
        self._digests: dict[int, bytes] = {}  # by number
        self._new_pages: dict[int, bytes] = {}
        self._new_questions: dict[int, Description] = {}

    def take(self, key: bytes, value: bytes) -> dict[bytes, Erasure]:
        """Take the next record. Return the erasures in it, by `catalog.digest`."""
        described: dict[int, Description] = {}
        try:
            if key == format.MANIFEST:
                self.manifest = Manifest.parse(value)
            elif not value:  # a conversion has emptied it
                if (parsed := format.StoredKey.parse(key)) and parsed[:2] == (
                    format.FORMAT,
                    format.PAGE,
                ):
                    self._new_pages[parsed.number] = b""
            elif (parsed := format.StoredKey.parse(key)) and parsed.format <= format.FORMAT:
                _, kind, number = parsed
                content = content_of(key, value)
                if kind == format.ERASURES:
                    return {
                        d: Erasure(ts=ts) for d, ts in format.read_tombstones(content).items() if d
                    }
                if kind == format.PAGE:
                    self._new_pages[number] = _days_in(content)
                elif kind == format.DESCRIPTION:
                    described[number] = format.read_description(content)
                elif kind == format.DESCRIPTIONS:
                    for i, text in enumerate(format.read_descriptions(content)):
                        described[number * Questions.BLOCK + i] = text
        except (KeyError, TypeError, ValueError, msgspec.DecodeError) as error:
            raise DamagedStateError(f"a stored record is unreadable: {error}") from None
        self._new_questions |= described
        if key == format.MANIFEST or not self.manifest:  # a compacted log is one long commit
            self._commit()
        return {
            text.erased or digest(text.question_id, ""): Erasure(text.erased_version)
            for text in described.values()
            if text.erased_version
        }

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
        entries = self._entries.get(question.number, array("q"))[-stored_layout.MAX_DAYS :]
        for entry in entries[: bisect_left(entries, (before - EPOCH.date()).days * _PLACES)][::-1]:
            day, place = divmod(entry, _PLACES)
            page, row = divmod(place, PAGE_WORDS)
            header = np.frombuffer(self._pages[page], Row.DTYPE, 1, 8 * row)[0]
            size, start = header.size - HEADER, 8 * (row + HEADER)
            figures = np.frombuffer(self._pages[page], np.float64, size, start)
            version, fewest = header.stamp >> MARK_BITS, max(withhold_below, 1)
            yield from as_records([day], [version], figures[None], fewest, numeric=not names)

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
        for number in self._new_questions.keys() & self._digests.keys():  # which may be reused
            if self._questions.get(was_of := self._digests.pop(number), (NONE,))[0] == number:
                del self._questions[was_of]
        for number, text in self._new_questions.items():
            if text.question_id:
                self._digests[number] = digest(text.question_id, "")
                self._questions[self._digests[number]] = _Question(
                    number, index(text.outcomes).outcomes
                )
        self._new_pages, self._new_questions = {}, {}


def _days_in(content: memoryview) -> bytes:
    """A DAY_ROW is the same in every format."""
    page = page_reader.read(content)
    return page.rows((page.headers["kind"] == DAY_ROW) & (page.headers["place"] != DEAD)).tobytes()


def _entries_of(page: int, rows: bytes) -> set[tuple[int, int]]:
    _, starts, headers = page_reader.read(rows)
    entries = headers["ts"] * _PLACES + page * PAGE_WORDS + starts
    return set(zip(headers["question"].tolist(), entries.tolist(), strict=True))
