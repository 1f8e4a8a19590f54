"""Forecasters' own scores, as they go out. docs/learning.md defines each figure."""

from datetime import datetime

import msgspec

from hullwatch.records import Ranking


class ForecasterScore(msgspec.Struct, gc=False, omit_defaults=True):
    """One forecaster on one resolved question. Each score is a mean over the days they stood."""

    question_id: str
    forecaster_id: str
    resolved_at: datetime
    days: int
    coverage: float  # those days' share of the question's
    difference: float | None  # the crowd's score less theirs: higher is better. Null with no crowd
    brier: float | None = None  # these two are for a question with outcomes: lower is better
    log_score: float | None = None
    wis: float | None = None  # and these for a numeric one
    scaled_wis: float | None = None
    outcome: str | None = None
    value: float | None = None
    tags: tuple[str, ...] = ()


class Calibration(msgspec.Struct, gc=False):
    """Some questions on which a forecaster was about equally sure, and how they turned out."""

    questions: int
    stated: float  # the mean probability that they gave
    happened: float  # the share that came true


class Profile(msgspec.Struct, gc=False):
    """One forecaster's whole record."""

    ranking: Ranking
    ranked: int  # how many are on the leaderboard
    calibration: list[Calibration]  # of their favourite outcomes, by tenths of probability
    intervals: list[Calibration]  # of their central 50% and 90% intervals on numeric questions


def score_key(question_id: str, forecaster_id: str) -> bytes:
    """A JSON array, since an id may hold any separator."""
    return msgspec.json.encode((question_id, forecaster_id))
