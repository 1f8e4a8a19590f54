"""What is remembered of the erased and of the retired: a hash of the ids, and a time."""

import numpy as np

from hullwatch._native.arrays import Flags, Integers
from hullwatch._native.spans import Spans
from hullwatch.engine.state.catalog import digest
from hullwatch.engine.state.id_cache import hashes
from hullwatch.times import NO_TIME

MOST_REMEMBERED = 32_768  # of each, once questions are retired
FORGOTTEN_AT_ONCE = MOST_REMEMBERED // 16
_HORIZON = b""  # in place of a digest, in block 0
# More that stand in place of digests: see `Erasures`.
_UNMARKED, _MARK_BYTES, _MARKS = b"\0", 3, 1 << 18


class Tombstones:
    """They are held in blocks, each a stored record."""

    def __init__(self, blocks: dict[int, dict[bytes, int]] | None = None) -> None:
        self.blocks = blocks or {}
        self.latest = max(
            (t for block in self.blocks.values() for t in block.values()), default=NO_TIME
        )
        self.unsaved: set[int] = set()
        self._count = sum(map(len, self.blocks.values()))
        self.horizon = self._get(_HORIZON)  # the latest time among those that have been forgotten

    def add(self, question_id: str, forecaster_id: str, ts: int) -> None:
        self._put(digest(question_id, forecaster_id), ts)

    def time_of(self, question_id: str, forecaster_id: str = "") -> int:
        """NO_TIME if there is none."""
        return self._get(digest(question_id, forecaster_id)) if self.blocks else NO_TIME

    def covers(self, question_id: str, forecaster_id: str, ts: int) -> bool:
        """Whether one for the question, the forecaster or both is at or after this time."""
        if ts > self.latest:
            return False
        scopes = [(question_id, "")]
        if forecaster_id:
            scopes += [("", forecaster_id), (question_id, forecaster_id)]
        return any(ts <= self.time_of(*scope) for scope in scopes)

    def forget_oldest(self) -> list[bytes]:
        """If there are too many. Return their digests."""
        if self._count <= MOST_REMEMBERED:
            return []
        entries = sorted((ts, d) for block in self.blocks.values() for d, ts in block.items() if d)
        oldest = entries[: len(entries) - MOST_REMEMBERED + FORGOTTEN_AT_ONCE]
        for _, hashed in oldest:
            del self.blocks[block_of(hashed)][hashed]
            self.unsaved.add(block_of(hashed))
        self._count -= len(oldest)
        self._put(_HORIZON, oldest[-1][0])
        self.horizon = self._get(_HORIZON)
        return [hashed for _, hashed in oldest]

    def _get(self, hashed: bytes) -> int:
        return self.blocks.get(block_of(hashed), {}).get(hashed, NO_TIME)

    def _put(self, hashed: bytes, ts: int) -> None:
        block = self.blocks.setdefault(block_of(hashed), {})
        self._count += hashed not in block
        block[hashed], self.latest = max(block.get(hashed, ts), ts), max(self.latest, ts)
        self.unsaved.add(block_of(hashed))


class Erasures(Tombstones):
    """Each also leaves a *mark*: a short, quick hash of its forecaster's id, or else question's.

    An old event neither of whose ids has a mark needs no digests, which would treble its cost.
    """

    def __init__(self, blocks: dict[int, dict[bytes, int]] | None = None) -> None:
        super().__init__(blocks)
        marks = (key for block in self.blocks.values() for key in block if len(key) == _MARK_BYTES)
        self._marked = np.zeros(_MARKS, np.bool_)
        self._marked[[int.from_bytes(mark, "little") for mark in marks]] = True

    def add(self, question_id: str, forecaster_id: str, ts: int) -> None:
        super().add(question_id, forecaster_id, ts)
        mark = _marks(Spans.of([(forecaster_id or question_id).encode()])).item()
        self._put(mark.to_bytes(_MARK_BYTES, "little"), ts)
        self._marked[mark] = True

    def note_unmarked(self) -> None:
        """For those of format 1, which left no marks."""
        if self.blocks:
            self._put(_UNMARKED, self.latest)

    def may_bar(self, question_ids: Spans, forecaster_ids: Spans, stamps: Integers) -> Flags:
        """False for each event that no erasure covers, whether remembered or forgotten."""
        marked = self._marked[_marks(question_ids)] | self._marked[_marks(forecaster_ids)]
        unknown = stamps <= max(self.horizon, self._get(_UNMARKED))
        return unknown | (marked & (stamps <= self.latest))


def _marks(ids: Spans) -> Integers:
    return hashes(ids) & _MARKS - 1


def block_of(hashed: bytes) -> int:
    return int.from_bytes(hashed[:2]) >> 4
