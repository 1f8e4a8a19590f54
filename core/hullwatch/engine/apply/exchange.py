"""An engine's dealings with the board: post what it has learned, and hear what others have."""

import numpy as np

from hullwatch._native.arrays import Integers, Rows
from hullwatch.engine.state.catalog import Forecasters
from hullwatch.engine.state.layout import KNOWN, OWN
from hullwatch.engine.state.memory import Memory
from hullwatch.learning import board
from hullwatch.learning.board import Board
from hullwatch.learning.ranking import Tables
from hullwatch.learning.sums import REACHED, merged


class Exchange:
    """An engine's own lessons count at once. Others' count from when the board has them."""

    def __init__(self, shared: Board, partition: int) -> None:
        self._board, self._partition = shared, partition
        self._heard = 0  # the board's edition

    def hear(self, memory: Memory, forecasters: Forecasters, numbers: Rows) -> None:
        """Bring the totals up to date, and the credits of just these forecasters."""
        if self._heard != self._board.edition:
            self._heard, totals = self._board.edition, memory.totals
            known = totals[OWN] + self._board.totals_beside(self._partition)
            memory.control.edition += bool((known != totals[KNOWN])[:REACHED].any())  # the blend's
            totals[KNOWN] = known
        if not (edition := self._board.credits_edition):
            return
        heard = memory.forecasters["heard"]
        if len(behind := np.unique(numbers[heard[numbers] != edition]).astype(np.int64)):
            ids = [forecasters.ids[number] for number in behind.tolist()]
            others = self._board.credits_beside(self._partition, behind, ids)
            memory.credits[behind, KNOWN] = merged(memory.credits[behind, OWN], others, 1)
            heard[behind] = edition

    def start_over(self, memory: Memory) -> None:
        """Make the known sums exactly the engine's own and the board's again."""
        memory.totals[KNOWN] = memory.totals[OWN]
        memory.credits[:, KNOWN] = memory.credits[:, OWN]
        memory.control.edition += 1
        memory.forecasters["heard"][:] = self._heard = 0

    def take_posts(
        self, memory: Memory, forecasters: Forecasters, tables: Tables
    ) -> dict[bytes, bytes]:
        posts = dict(board.take_table_posts(self._partition, tables))
        if not memory.control.unposted:
            return posts
        ids = forecasters.ids
        changed: Integers = np.flatnonzero(memory.forecasters["unposted"])
        memory.forecasters["unposted"][changed] = memory.control.unposted = False
        blocks, credits = np.unique(changed // board.BLOCK), memory.credits[: len(ids), OWN]
        posts.update(
            board.posts(self._partition, memory.totals[OWN], ids, credits, blocks.tolist())
        )
        return posts
