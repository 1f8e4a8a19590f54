"""Add up what every partition has learned.

Each partition posts its own sums as they now stand, under these keys:

    <partition>:totals       the stream's totals
    <partition>:<n>          the credits of the nth block of its forecaster numbers, with their ids
    <partition>:<table>:<n>  the nth block of one of `ranking.Tables`, with its labels and ids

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
from hullwatch.learning import findings, ranking
from hullwatch.learning.pairs import Pairs, PairSums
from hullwatch.learning.ranking import Standings, Tables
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
from hullwatch.standings import Profile

FORMAT = 2
BLOCK = 64  # forecasters a record: under 80 KB with the longest ids
STANDINGS_KEPT = 8


class Post(msgspec.Struct, array_like=True, gc=False):
    format: int
    sums: bytes  # little-endian 64-bit integers
    ids: list[str] = []  # one for each credit; "" for a forecaster with no record
    labels: list[str] = []  # in a table's block, one for each id


_KEY = re.compile(rb"(\d{1,9}):(totals|\d{1,7}|(scores|calibration):\d{1,8})")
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


def take_table_posts(partition: int, tables: Tables) -> Iterator[tuple[bytes, bytes]]:
    """The same for the blocks of these that have changed."""
    for name, table in tables._asdict().items():
        for block in table.take_changed():
            labels, ids, sums = table.block(block)
            yield f"{partition}:{name}:{block}".encode(), _encode(sums, ids, labels)


def _encode(sums: Integers, ids: Sequence[str], labels: Sequence[str] = ()) -> bytes:
    post = Post(FORMAT, sums.astype("<i8").tobytes(), list(ids), list(labels))
    return msgspec.msgpack.encode(post)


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
    """The sums over all partitions. An id is kept only while it has a record somewhere.

    Without `ranks` it keeps nothing for the leaderboards, which an engine has no use for.
    """

    def __init__(self, *, ranks: bool = True) -> None:
        self.edition = 0  # rises with each post
        self.credits_edition = 0  # and this with each post of credits
        self.totals = np.zeros(TOTALS, np.int64)
        self._shares = defaultdict[int, _Share](_Share)
        self._ids, self._rows = [""], {"": 0}  # row 0 is nobody's, and stays empty
        self._free: list[int] = []
        self._credits = np.zeros((1, CREDIT), np.int64)
        self._ranks, self._tables = ranks, Tables.empty()
        self._blocks: dict[bytes, Pairs] = {}  # as last posted, by key
        self._standings: dict[str | None, Standings] = {}  # the last that were asked for, by tag

    def hear(self, key: bytes, value: bytes) -> None:
        """Take a post in place of its key's last one. ValueError, and no change, if it is none."""
        post = _decode(value)
        if post.format > FORMAT:
            raise ValueError(f"it has format {post.format}, and this release reads up to {FORMAT}")
        if not (named := _KEY.fullmatch(key)):
            raise ValueError("its key is not a partition's")
        sums = np.frombuffer(post.sums, "<i8")
        share = self._shares[int(named[1])]
        if named[3]:
            if not self._ranks:
                return
            table = getattr(self._tables, named[3].decode())
            self._replace_pairs(table, key, post, sums.reshape(len(post.ids), table.width))
        elif named[2] == b"totals":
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

    def standings(self, tag: str | None = None) -> Standings:
        if tag not in self._standings:
            if len(self._standings) == STANDINGS_KEPT:
                del self._standings[next(iter(self._standings))]
            self._standings[tag] = Standings(self._tables, tag, self._healths)
        return self._standings[tag]

    def leaderboard(self, tag: str | None = None) -> list[Ranking]:
        return self.standings(tag).page()

    def forecaster(self, forecaster_id: str, tag: str | None = None) -> Profile | None:
        """None unless they are on that leaderboard."""
        return ranking.profile(self._tables, self.standings(tag), forecaster_id)

    def health_counts(self) -> dict[Health, int]:
        return findings.health_counts(self._credits, self.totals)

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

    def _healths(self, ids: list[str]) -> findings.Healths:
        return findings.healths(self._credits[self._look_up(ids, 0)], self.totals)

    def _replace_pairs(self, table: PairSums, key: bytes, post: Post, sums: Integers) -> None:
        if len(post.labels) != len(post.ids) or not all(post.ids) or (sums[:, 0] <= 0).any():
            raise ValueError("its ids and labels do not go with its sums")
        table.add(new := Pairs(post.labels, post.ids, sums), 1)
        if old := self._blocks.get(key):
            table.add(old, -1)
        self._blocks[key], self._standings = new, {}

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
