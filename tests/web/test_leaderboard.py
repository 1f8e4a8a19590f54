"""The leaderboard's pages are the board's own ranking, and making them holds up nobody."""

import asyncio

import numpy as np
import pytest

from hullwatch.learning import findings, sums
from hullwatch.learning.board import BLOCK, Board, posts
from hullwatch_worker.web import leaderboard
from hullwatch_worker.web.leaderboard import Standings

CROWD, STEP = 300, 16


@pytest.fixture(autouse=True)
def _short_steps(monkeypatch):
    monkeypatch.setattr(leaderboard, "STEP", STEP)


def taught():
    """A board with many ties, under ids in no order. About a third of them have no record."""
    board, rng = Board(), np.random.default_rng(0)
    credits = np.zeros((CROWD, sums.CREDIT), np.int64)
    credits[:, sums.ANSWERED] = rng.integers(3, size=CROWD) * sums.ONE
    credits[:, sums.D_R] = rng.integers(-2, 3, CROWD) * credits[:, sums.ANSWERED] // 16
    hear(board, [f"f{n}" for n in rng.permutation(CROWD)], credits)
    return board


def hear(board, ids, credits):
    blocks = range(-(-len(ids) // BLOCK))
    for key, value in posts(0, np.zeros(sums.TOTALS, np.int64), ids, credits, blocks):
        board.hear(key, value)


def erase_a_block(board):
    hear(board, [""] * BLOCK, np.zeros((BLOCK, sums.CREDIT), np.int64))


def test_every_page_is_a_slice_of_the_boards_ranking_as_it_now_stands():
    async def check(board):
        ranked = board.leaderboard()
        for offset in 0, 90, 7, max(len(ranked) - 3, 0), 2**31:
            page = await standings.page(board, offset, 10)
            assert (page.total, page.forecasters) == (len(ranked), ranked[offset:][:10])

    board, standings = taught(), Standings()
    asyncio.run(check(Board()))
    asyncio.run(check(board))
    erase_a_block(board)
    asyncio.run(check(board))


def test_requests_share_one_ranking_of_one_edition_made_a_step_a_turn(monkeypatch):
    board, standings, turns = taught(), Standings(), [0]
    expected, rank = board.leaderboard(), findings.leaderboard

    def counting(ids, credits, totals):
        turns[-1] += len(ids)
        return rank(ids, credits, totals)

    async def ask():
        pages = asyncio.gather(*(standings.page(board, 0, CROWD) for _ in range(3)))
        while not pages.done():
            await asyncio.sleep(0)
            turns.append(0)
            erase_a_block(board)
        return [page.forecasters for page in pages.result()]

    monkeypatch.setattr(findings, "leaderboard", counting)
    assert asyncio.run(ask()) == [expected] * 3
    assert (max(turns), sum(turns)) == (STEP, len(board.snapshot()[0]))


def test_a_request_that_is_dropped_leaves_no_half_made_ranking():
    async def ask():
        dropped = asyncio.create_task(standings.page(board, 0, 10))
        for _ in range(3):
            await asyncio.sleep(0)
        assert dropped.cancel()
        return await standings.page(board, 0, CROWD)

    board, standings = taught(), Standings()
    assert asyncio.run(ask()).forecasters == board.leaderboard()
