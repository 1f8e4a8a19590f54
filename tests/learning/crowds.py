"""Simple streams of whole questions, and ways to see what an engine has learned from them."""

import numpy as np

from hullwatch.learning.board import Board
from hullwatch.learning.sums import RAISED, REACHED, RECORD, RESOLUTIONS, TRACKS
from tests.core.driving import forecast, resolve


def asked(name, said, outcome=None):
    """One question's events. `said` is each forecaster's chance of yes, as a list or by name."""
    said = said if isinstance(said, dict) else {f"f{i}": p for i, p in enumerate(said)}
    events = [forecast(who, float(p), question_id=name) for who, p in said.items()]
    return events + ([resolve(outcome, question_id=name)] if outcome else [])


def in_turn(crowd, extra=lambda number, average, outcome: {}):
    """A model crowd's questions, one after another. `extra` adds forecasts at the last minute."""
    events = []
    for number, (forecasts, happened) in enumerate(
        zip(crowd.forecasts, crowd.happened, strict=True)
    ):
        said, outcome = {f"f{i}": p for i, p in enumerate(forecasts[:, 0])}, ["yes", "no"][happened]
        said |= extra(number, np.mean(forecasts[:, 0]), outcome)
        events += asked(f"q{number}", said, outcome)
    return events


def posted(*engines, board=None):
    board = board or Board()
    for engine in engines:
        for key, value in engine.take_posts().items():
            board.hear(key, value)
    return board


def sums(board):
    """All that resolutions have taught."""
    counts = REACHED, REACHED + 1, RESOLUTIONS, *(RAISED + RECORD * np.arange(TRACKS))
    return np.delete(board.totals, counts).tolist(), board.leaderboard()
