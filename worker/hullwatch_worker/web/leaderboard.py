"""A page of the leaderboard."""

from hullwatch.learning.board import Board
from hullwatch_worker.web.shapes import Leaderboard


class Standings:
    async def page(self, board: Board, offset: int, limit: int) -> Leaderboard:
        standings = board.standings()
        return Leaderboard(len(standings), standings.page(offset, limit))
