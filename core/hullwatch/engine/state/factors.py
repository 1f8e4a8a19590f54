"""The factors that events have given forecasters, each under a hash of the id.

So one holds whether or not its forecaster has a number, and outlasts their erasure: asking to be
forgotten does not lift a ban.
"""

from hullwatch.engine.state.catalog import digest
from hullwatch.engine.state.tombstones import block_of
from hullwatch.times import NO_TIME

Block = dict[bytes, tuple[int, float | None]]  # the event's time, and None if it took one back
_UNSET = NO_TIME, None


class Factors:
    """They are held in blocks, each a stored record."""

    def __init__(self, blocks: dict[int, Block] | None = None) -> None:
        self.blocks = blocks or {}
        self.unsaved: set[int] = set()

    def get(self, forecaster_id: str) -> float | None:
        if not self.blocks:
            return None
        hashed = digest("", forecaster_id)
        return self.blocks.get(block_of(hashed), {}).get(hashed, _UNSET)[1]

    def put(self, forecaster_id: str, factor: float | None, ts: int) -> bool:
        """False if a later one stands."""
        hashed = digest("", forecaster_id)
        block = self.blocks.setdefault(block_of(hashed), {})
        if ts < block.get(hashed, _UNSET)[0]:
            return False
        block[hashed] = ts, factor
        self.unsaved.add(block_of(hashed))
        return True
