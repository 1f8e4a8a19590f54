"""Score the consensus beside well-known pools that learn nothing."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec
import numpy as np

from hullwatch._native.arrays import Floats
from hullwatch.engine import Engine
from hullwatch.learning.consensus import FEWEST
from hullwatch.records import Aggregate
from hullwatch.rules import Rules
from hullwatch.scoring import brier
from hullwatch.times import NEVER, microseconds

CLIP = 0.01  # keeps one certain forecast from deciding a pool of logarithms
TRIMMED = 0.1  # from each end


def geometric(crowd: Floats, power: float = 1) -> Floats:
    """The geometric mean of the forecasts, one a row, raised to a power."""
    logs = power * np.log(crowd.clip(CLIP, 1 - CLIP)).mean(axis=0)
    return _normalised(np.exp(logs - logs.max()))


def neyman(crowd: Floats) -> Floats:
    """The geometric mean, extremised by Neyman and Roughgarden's factor for the crowd's size."""
    n = len(crowd)
    return geometric(crowd, n * (math.sqrt(3 * n * n - 3 * n + 1) - 2) / (n * n - n - 1))


def median(crowd: Floats) -> Floats:
    return _normalised(np.median(crowd, axis=0))


def trimmed(crowd: Floats) -> Floats:
    cut = int(TRIMMED * len(crowd))
    return _normalised(np.sort(crowd, axis=0)[cut : len(crowd) - cut].mean(axis=0))


FIXED_POOLS: dict[str, Callable[[Floats], Floats]] = {
    "Geometric": geometric,
    "Neyman": neyman,
    "Median": median,
    "Trimmed": trimmed,
}


class Evaluation(NamedTuple):
    """Gains are the share of the average's Brier score that a pool saves."""

    questions: int
    brier: float  # the average's
    gains: dict[str, float]
    error: float  # the standard error of the consensus's gain, taking questions as independent


def whole_log(rules: Rules) -> Rules:
    """The rules for studying a log, at whose end every question has to be there still."""
    return msgspec.structs.replace(rules, retire_after=None)


def cutoff(final: Aggregate) -> int:
    """The time after which forecasts do not count."""
    deadlines = (time for time in (final.closes_at, final.resolved_at) if time)
    return min((microseconds(time, "ts") for time in deadlines), default=NEVER)


def evaluate(engine: Engine, finals: Iterable[Aggregate]) -> Evaluation | None:
    """Over resolved questions with three forecasters or more. None if there is nothing to gain."""
    rows = []
    for final in finals:
        if final.scores and final.outcome is not None and final.forecasters >= FEWEST:
            standing = engine.standing(final.question_id)
            crowd = np.array([list(one.probabilities.values()) for one in standing])
            fixed = [pool(crowd) for pool in FIXED_POOLS.values()]
            pooled = np.array([final.average, final.consensus, final.vote, *fixed])
            rows.append(brier(pooled, final.outcomes.index(final.outcome)))
    scores = np.array(rows)
    if not rows or not (total := scores[:, 0].sum()):
        return None
    saved = scores[:, :1] - scores[:, 1:]
    gains = saved.sum(axis=0) / total
    error = np.sqrt(((saved[:, 0] - gains[0] * scores[:, 0]) ** 2).sum()) / total
    named = dict(zip(["Consensus", "Vote", *FIXED_POOLS], gains.tolist(), strict=True))
    return Evaluation(len(rows), float(total) / len(rows), named, float(error))


def _normalised(shares: Floats) -> Floats:
    """A median or trimmed mean can be 0 for every outcome, which then says nothing."""
    return shares / shares.sum() if shares.any() else np.full(len(shares), 1 / len(shares))
