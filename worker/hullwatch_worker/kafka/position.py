"""The changelog record that says how much input a partition's stored state reflects."""

from typing import NamedTuple

import msgspec

from hullwatch.engine import DamagedStateError

POSITION = b"position"


class Backfill(NamedTuple):
    """When old events began to come, and when the latest came, in microseconds."""

    began: int
    latest: int


class Position(msgspec.Struct):
    """The last record of every commit."""

    lineage: str  # made with the partition's first commit, to tell its copies from another's
    homes: int
    events: int = 0
    forwarded: int = 0
    last_event: tuple[int, int] | None = None  # offset and fingerprint, to know the topic again
    bundled: int = 0  # events that have been applied of the record at `forwarded`
    # The id of the topic that has been given every aggregate; empty while they are on their way.
    aggregates_topic: bytes | None = None
    backfill: Backfill | None = None
    takes_forwarded: bool = False  # some question's events have entered on another partition
    shared_id: str = ""  # a transactional id that may write for the partition, beside its own

    @classmethod
    def parse(cls, value: bytes) -> "Position":
        try:
            return msgspec.msgpack.decode(value, type=cls)
        except msgspec.DecodeError:
            raise DamagedStateError("its position in the input is missing or unreadable") from None
