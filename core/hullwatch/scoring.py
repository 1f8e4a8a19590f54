"""How good a forecast was. Each function takes one forecast and outcome, or stacks of them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.compiled import hot, inner, kernel
from hullwatch.checks import as_forecasts, unwrapped

BRIER, ACCURACY, RPS = range(3)
SCORES = 3


def brier(forecast: ArrayLike, outcome: ArrayLike) -> Any:
    """Σ (fⱼ − [j happened])², from 0 (best) to 2 (Parunak et al. 2013, Eq. 1).

    >>> round(brier([0.8, 0.2], 0), 6)
    0.08
    """
    return _score(BRIER, forecast, outcome)


def accuracy(forecast: ArrayLike, outcome: ArrayLike) -> Any:
    """The Brier score b on the paper's scale (Eq. 2): 1 perfect, 0.5 uniform, 0 worst.

    With u = (M−1)/M it is (u − b/2) / u where b ≤ u, and (b − 2) / (2u − 4) elsewhere.

    >>> accuracy([[1, 0], [0.5, 0.5], [0, 1]], 0)
    array([1. , 0.5, 0. ])
    """
    return _score(ACCURACY, forecast, outcome)


def ranked_probability_score(forecast: ArrayLike, outcome: ArrayLike) -> Any:
    """Σ (Fⱼ − [j or an earlier one happened])², F cumulative: a near miss costs less.

    For ordered outcomes. From 0 (best) to M − 1.

    >>> round(ranked_probability_score([0.01, 0.32, 0.44, 0.23], 2), 4)
    0.1619
    """
    return _score(RPS, forecast, outcome)


def _score(which: int, forecast: ArrayLike, outcome: ArrayLike) -> Any:
    forecasts, outcomes = as_forecasts(forecast), np.asarray(outcome)
    shape, width = forecasts.shape[:-1], forecasts.shape[-1]
    if outcomes.size and (
        outcomes.dtype.kind not in "iu" or outcomes.min() < 0 or outcomes.max() >= width
    ):
        raise ValueError(f"outcome must be the position of what happened, from 0 to {width - 1}")
    if outcomes.shape not in ((), shape):
        raise ValueError(f"outcome needs the shape {shape}, or one number, not {outcomes.shape}")
    happened = np.broadcast_to(outcomes, shape).astype(np.int64).ravel()
    scores = np.zeros((len(happened), SCORES))
    _score_rows(forecasts.reshape(-1, width), happened, scores)
    return unwrapped(scores[:, which], shape)


@hot
def brier_of(forecast: Floats, outcome: int) -> float:
    b = 0.0
    for j in range(len(forecast)):
        b += (forecast[j] - (j == outcome)) ** 2
    return b


@hot
def accuracy_of(b: float, width: int) -> float:
    u = (width - 1) / width
    return (u - b / 2) / u if b <= u else (2 - b) / (4 - 2 * u)


@inner
def add_scores(forecast: Floats, outcome: int, times: float, scores: Floats) -> None:
    """Add a forecast's three scores to running sums, `times` over."""
    b, ranked, cumulative = brier_of(forecast, outcome), 0.0, 0.0
    for j in range(len(forecast)):
        cumulative += forecast[j]
        ranked += (cumulative - (j >= outcome)) ** 2
    scores[BRIER] += times * b
    scores[ACCURACY] += times * accuracy_of(b, len(forecast))
    scores[RPS] += times * ranked


@kernel
def _score_rows(stack: Floats, outcomes: Integers, scores: Floats) -> None:
    for i in range(len(stack)):
        add_scores(stack[i], outcomes[i], 1.0, scores[i])
