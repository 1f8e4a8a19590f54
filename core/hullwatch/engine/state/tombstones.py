"""What is remembered of the erased and of the retired: a hash of the ids, and a time."""

from hullwatch.engine.state.catalog import digest
from hullwatch.times import NO_TIME

MOST_REMEMBERED = 32_768  # of each, once questions are retired
FORGOTTEN_AT_ONCE = MOST_REMEMBERED // 16
_HORIZON = b""  # in place of a digest, in block 0
_OPAQUE = digest(None, None)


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
        if question_id and forecaster_id:  # so that `names_forecaster` need not try each question
            self._put(digest(None, forecaster_id), ts)

    def names_forecaster(self, forecaster_id: str) -> bool:
        """On one question or on all. It knows only of those after `opaque_until`."""
        return any(self._get(digest(scope, forecaster_id)) != NO_TIME for scope in ("", None))

    @property
    def opaque_until(self) -> int:
        return max(self.horizon, self._get(_OPAQUE))

    def mark_opaque(self) -> None:
        """For those of format 1, which hashed a question and a forecaster only together."""
        if self.blocks:
            self._put(_OPAQUE, self.latest)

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


def block_of(hashed: bytes) -> int:
    return int.from_bytes(hashed[:2]) >> 4
