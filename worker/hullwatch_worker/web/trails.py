"""The aggregates that came before each question's latest, as far as a fixed amount of room goes."""

from collections import OrderedDict

from hullwatch.records import Aggregate

ROOM = 64 << 20  # bytes, for all
LONGEST = 240  # records of one question
LARGEST = 1 << 20  # bytes of one question


class Trails:
    """A long trail is thinned, and the question that has been quiet longest loses its trail."""

    def __init__(self, room: int = ROOM) -> None:
        self._room = room
        self._lines = OrderedDict[int, bytearray]()  # no object a record for the collector to visit

    def add(self, row: int, record: bytes) -> None:
        lines = self._lines.pop(row, None) or bytearray()
        self._room += len(lines)
        if len(lines) > min(LONGEST * len(record), LARGEST):
            lines = bytearray(b"").join(lines.splitlines(keepends=True)[::2])
        lines += record + b"\n"
        self._lines[row] = lines
        self._room -= len(lines)
        while self._room < 0:
            self._room += len(self._lines.popitem(last=False)[1])

    def forget(self, row: int) -> None:
        self._room += len(self._lines.pop(row, b""))

    def of(self, row: int) -> list[bytes]:
        return bytes(self._lines.get(row, b"")).splitlines()


def comparable(trail: list[Aggregate]) -> list[Aggregate]:
    """The end of a trail, from where its numbers have meant what the latest ones do."""
    start = len(trail) - 1
    while start and _follows_on(trail[start - 1], trail[start]):
        start -= 1
    return [then for then in trail[start:] if then.settings == trail[-1].settings]


def _follows_on(old: Aggregate, new: Aggregate) -> bool:
    """Records do not say how outcomes changed. A renaming is new names on the same numbers."""
    if old.outcomes == new.outcomes:
        return True
    arrived = set(new.outcomes) - set(old.outcomes)
    return (
        old.hull is not None
        and (old.average, old.hull) == (new.average, new.hull)
        and all(
            was == name or name in arrived
            for was, name in zip(old.outcomes, new.outcomes, strict=True)
        )
    )
