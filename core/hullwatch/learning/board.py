"""Add up what every partition has learned.

Each partition posts its own sums as they now stand, under these keys:

    <partition>:totals   the stream's totals
    <partition>:<n>      the credits of the nth block of its forecaster numbers, with their ids

A key is overwritten and never deleted. So the latest value of every key is the whole truth,
hearing one twice is harmless, and their number follows the forecasters and not the resolutions.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import repeat

import msgspec
import numpy as np

from hullwatch._native.arrays import Integers
from hullwatch.learning import findings
from hullwatch.learning.sums import (
    ALERTS,
    ANSWERED,
    CATEGORICAL,
    CREDIT,
    RAISED,
    REACHED,
    TOTALS,
    merged,
)
from hullwatch.records import Health, Ranking

FORMAT = 2
BLOCK = 64  # forecasters a record: under 80 KB with the longest ids


class Post(msgspec.Struct, array_like=True, gc=False):
    format: int
    sums: bytes  # little-endian 64-bit integers
    ids: list[str] = []  # one for each credit; "" for a forecaster with no record


_KEY = re.compile(rb"(\d{1,9}):(totals|\d{1,7})")
_decode = msgspec.msgpack.Decoder(Post).decode


def posts(
    partition: int, totals: Integers, ids: Sequence[str], credits: Integers, blocks: Sequence[int]
) -> Iterator[tuple[bytes, bytes]]:
    """The keys and values that tell of a partition's totals, and of these blocks."""
    for block in blocks:
        some = slice(block * BLOCK, (block + 1) * BLOCK)
        answered = credits[some, ANSWERED].tolist()
        named = [name if count else "" for name, count in zip(ids[some], answered, strict=True)]
        yield b"%d:%d" % (partition, block), _encode(credits[some], named)
    yield b"%d:totals" % partition, _encode(totals, [])


def _encode(sums: Integers, ids: list[str]) -> bytes:
    return msgspec.msgpack.encode(Post(FORMAT, sums.astype("<i8").tobytes(), ids))


def _totals_of_format_1(old: Integers) -> Integers:
    """It had the escapes' track record in the middle, and no other."""
    totals = np.zeros(TOTALS, np.int64)
    totals[:42], totals[ALERTS:][:4] = np.delete(old, np.s_[8:13]), old[9:13]
    totals[REACHED], totals[RAISED] = old[8:10]
    return totals


def _credits_of_format_1(old: Integers) -> Integers:
    credits = np.pad(old, [(0, 0), (0, CREDIT - old.shape[1])])
    credits[:, CATEGORICAL] = old[:, ANSWERED]
    return credits


class _Share:
    """What one partition last posted. Its arrays go by that partition's forecaster numbers."""

    def __init__(self) -> None:
        self.totals = np.zeros(TOTALS, np.int64)
        self.rows = np.zeros(0, np.int64)  # on the board
        self.credits = np.zeros((0, CREDIT), np.int64)

    def hold(self, forecasters: int) -> None:
        self.rows, self.credits = _grown(self.rows, forecasters), _grown(self.credits, forecasters)


class Board:
    """The sums over all partitions. An id is kept only while it has a record somewhere."""

    def __init__(self) -> None:
        self.edition = 0  # rises with each post
        self.credits_edition = 0  # and this with each post of credits
        self.totals = np.zeros(TOTALS, np.int64)
        self._shares = defaultdict[int, _Share](_Share)
        self._ids, self._rows = [""], {"": 0}  # row 0 is nobody's, and stays empty
        self._free: list[int] = []
        self._credits = np.zeros((1, CREDIT), np.int64)

    def hear(self, key: bytes, value: bytes) -> None:
        """Take a post in place of its key's last one. ValueError, and no change, if it is none."""
        post = _decode(value)
        if post.format > FORMAT:
            raise ValueError(f"it has format {post.format}, and this release reads up to {FORMAT}")
        if not (named := _KEY.fullmatch(key)):
            raise ValueError("its key is not a partition's")
        sums = np.frombuffer(post.sums, "<i8")
        share = self._shares[int(named[1])]
        if named[2] == b"totals":
            sums = _totals_of_format_1(sums) if post.format == 1 else sums
            self.totals += sums.reshape(TOTALS) - share.totals
            share.totals = sums
        else:
            credits = sums.reshape(len(post.ids), 8 if post.format == 1 else CREDIT)
            credits = _credits_of_format_1(credits) if post.format == 1 else credits
            answered = credits[:, ANSWERED].astype(np.bool_).tolist()
            if len(credits) > BLOCK or answered != list(map(bool, post.ids)):
                raise ValueError("its ids do not go with its credits")
            self._replace(share, int(named[2]) * BLOCK, post.ids, credits)
            self.credits_edition += 1
        self.edition += 1

    def leaderboard(self) -> list[Ranking]:
        return findings.leaderboard(self._ids, self._credits, self.totals)

    def health_counts(self) -> dict[Health, int]:
        return findings.health_counts(self._credits, self.totals)

    def snapshot(self) -> tuple[list[str], Integers]:
        """The ids and their credits, row for row, which later posts leave alone."""
        return self._ids.copy(), self._credits[: len(self._ids)].copy()

    def totals_beside(self, partition: int) -> Integers:
        """The totals of all partitions but one."""
        return self.totals - self._shares[partition].totals

    def credits_beside(self, partition: int, numbers: Integers, ids: list[str]) -> Integers:
        """What all other partitions credit to these, who have these numbers on that one."""
        rows = self._look_up(ids, 0)
        credits, share = self._credits[rows], self._shares[partition]
        known = np.flatnonzero(numbers < len(share.rows))
        known = known[share.rows[numbers[known]] == rows[known]]  # or the number has changed hands
        credits[known] = merged(credits[known], share.credits[numbers[known]], -1)
        return credits

    def _replace(self, share: _Share, first: int, ids: list[str], credits: Integers) -> None:
        rows = self._look_up(ids, -1)
        for i in np.flatnonzero(rows < 0).tolist():
            rows[i] = self._seat(ids[i])
        self._credits = _grown(self._credits, len(self._ids))
        share.hold(first + BLOCK)
        old_rows, old = share.rows[first:][:BLOCK], share.credits[first:][:BLOCK]
        self._credits[old_rows] = merged(self._credits[old_rows], old, -1)
        self._credits[rows] = merged(self._credits[rows], credits, 1)
        for row in old_rows[(old_rows > 0) & (self._credits[old_rows, ANSWERED] == 0)].tolist():
            del self._rows[self._ids[row]]
            self._ids[row] = ""
            self._free.append(row)
        old_rows[:], old[:] = 0, 0
        old_rows[: len(ids)], old[: len(ids)] = rows, credits

    def _seat(self, forecaster_id: str) -> int:
        if not self._free:
            self._free.append(len(self._ids))
            self._ids.append("")
        row = self._rows[forecaster_id] = self._free.pop()
        self._ids[row] = forecaster_id
        return row

    def _look_up(self, ids: list[str], missing: int) -> Integers:
        return np.fromiter(map(self._rows.get, ids, repeat(missing)), np.int64, len(ids))


def _grown(array: Integers, rows: int) -> Integers:
    if rows <= len(array):
        return array
    larger = np.zeros((2 * rows, *array.shape[1:]), np.int64)
    larger[: len(array)] = array
    return larger
