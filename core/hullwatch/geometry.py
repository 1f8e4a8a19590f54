"""The δ-geometries of the simplex (Parunak et al. 2013, §5). δ = 1 is the ordinary one."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import nnls

from hullwatch._native.arrays import Floats
from hullwatch.checks import as_crowd, as_forecasts, as_numbers, unwrapped
from hullwatch.events import TOLERANCE

# Beyond these, double precision can no longer tell inside from outside.
LEAST_DELTA, MOST_DELTA = 0.001, 10.0


def delta_divergence(p: ArrayLike, q: ArrayLike, delta: float) -> Any:
    """(1 − Σ p^δ q^(1−δ)) / (δ(1−δ)), in nats, for two forecasts or stacks of them (Eq. 19).

    At δ = 1 it is the Kullback-Leibler divergence of p from q, and at δ = 0 that of q from p.
    At δ = ½ it is four times the squared Hellinger distance. It may be infinite.

    >>> round(delta_divergence([1, 0], [0.5, 0.5], delta=1), 6)
    0.693147
    """
    p, q = as_forecasts(p, "p"), as_forecasts(q, "q")
    if p.shape[-1] != q.shape[-1] or (p.shape != q.shape and min(p.ndim, q.ndim) > 1):
        raise ValueError(f"p and q need matching shapes, not {p.shape} and {q.shape}")
    if not math.isfinite(delta):
        raise ValueError(f"delta must be finite, not {delta}")
    if delta < 0.5:
        p, q, delta = q, p, 1 - delta
    # As Σ p·(exp((δ−1)·log(p/q)) − 1) / (δ(δ−1)), nothing cancels near the limit.
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        logs = np.log(p) - np.log(q)
        terms = p * (logs if delta == 1 else np.expm1((delta - 1) * logs) / (delta - 1)) / delta
    sums = np.maximum(np.where(p > 0, terms, 0).sum(axis=-1), 0)
    return unwrapped(np.asarray(sums), sums.shape)


def delta_geodesic(p: ArrayLike, q: ArrayLike, share: ArrayLike, delta: float) -> Floats:
    """The point a `share` of the way along the δ-straight line from p to q, or one for each share.

    Its δth power is proportional to (1 − share)·p^δ + share·q^δ.

    >>> delta_geodesic([0.8, 0.1, 0.1], [0.1, 0.8, 0.1], 0.5, delta=0.5).round(3)
    array([0.44, 0.44, 0.12])
    """
    p, q, shares = as_forecasts(p, "p"), as_forecasts(q, "q"), as_numbers(share, "share")[..., None]
    _check_delta(delta)
    if p.ndim != 1 or p.shape != q.shape:
        raise ValueError(f"p and q must be two forecasts alike, not {p.shape} and {q.shape}")
    if not ((shares >= 0) & (shares <= 1)).all():
        raise ValueError("share must be from 0 to 1")
    powers = (1 - shares) * p**delta + shares * q**delta
    points = (powers / powers.max(axis=-1, keepdims=True)) ** (1 / delta)
    return np.asarray(points / points.sum(axis=-1, keepdims=True))


def in_delta_hull(point: ArrayLike, forecasts: ArrayLike, delta: float) -> bool:
    """Whether point^δ is a non-negative combination of the forecasts' δth powers.

    At δ = 1 this is the convex hull. With two outcomes every δ gives the same answer.

    >>> crowd = [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]]
    >>> [in_delta_hull([0.445, 0.445, 0.11], crowd, delta) for delta in (0.5, 1, 2)]
    [False, True, True]
    """
    target, (crowd, _) = as_forecasts(point, "point"), as_crowd(forecasts)
    _check_delta(delta)
    if target.shape != crowd.shape[1:]:
        raise ValueError(f"point needs {crowd.shape[1]} numbers, not the shape {target.shape}")
    # Nothing can cancel a probability that the point lacks, so such a forecast is of no use.
    possible = target >= TOLERANCE
    if not possible.all():
        crowd = crowd[(crowd[:, ~possible] < TOLERANCE).all(axis=1)][:, possible]
        if not len(crowd):
            return False
    # Scaling an axis or a forecast leaves the answer alone. With the point scaled to all ones,
    # a power cannot shrink a real difference to below the tolerance.
    ratios = crowd / target[possible]
    rays = (ratios / ratios.max(axis=1, keepdims=True)) ** delta
    _, residual = nnls(rays.T, np.ones(rays.shape[1]), maxiter=100 * max(rays.shape))
    return bool(residual < TOLERANCE * delta)


def _check_delta(delta: float) -> None:
    if not LEAST_DELTA <= delta <= MOST_DELTA:
        raise ValueError(f"delta must be from {LEAST_DELTA} to {MOST_DELTA:g}, not {delta}")
