"""Rank the forecasters in steps short enough for other requests to be answered between them."""

import asyncio
import heapq
from collections.abc import Iterator
from itertools import islice

from hullwatch.learning import findings
from hullwatch.learning.board import Board
from hullwatch.records import Ranking
from hullwatch_worker.web.shapes import Leaderboard

STEP = 1000  # forecasters ranked, or merged, between two turns of the loop


class Standings:
    """One edition of the board: ranked in parts, which are merged only as far as anyone reads."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._edition = self._total = 0
        self._merged: list[Ranking] = []
        self._rest: Iterator[Ranking] = iter(())

    async def page(self, board: Board, offset: int, limit: int) -> Leaderboard:
        asked_at = board.edition  # requests that wait together share one ranking
        async with self._turn:
            if self._edition < asked_at:
                await self._rank(board)
            while len(self._merged) < min(offset + limit, self._total):
                self._merged += islice(self._rest, STEP)
                await asyncio.sleep(0)
            return Leaderboard(self._total, self._merged[offset : offset + limit])

    async def _rank(self, board: Board) -> None:
        """Nothing changes until the end, since a request that is dropped cancels this."""
        edition, (ids, credits), parts = board.edition, board.snapshot(), []
        totals = board.totals.copy()
        for start in range(0, len(ids), STEP):
            await asyncio.sleep(0)
            some = slice(start, start + STEP)
            parts.append(findings.leaderboard(ids[some], credits[some], totals))
        self._edition, self._total, self._merged = edition, sum(map(len, parts)), []
        self._rest = heapq.merge(*parts, key=findings.rank_order)
