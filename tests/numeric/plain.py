"""The mathematics of numeric questions in plain NumPy, sharing no code with the library.

A crowd has a row for each member and a column for each level. Values are inward (logarithms on a
log scale), except for what `convert` is given.
"""

import math
from statistics import NormalDist

import numpy as np

LEVELS = np.array([0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99])
MASSES = np.array([7, 8, 15] + [20] * 17 + [15, 8, 7]) / 400
TIE = 1e-9
ONE = 2**28
CREDIT, TOTALS, BLEND = 4, 8, 6

probit = NormalDist().inv_cdf
Z = np.array([probit(level) for level in LEVELS])


def convert(form, given, low=None, high=None, log=False):
    """`form` is the name of an event's field, and `given` is that field's valid value."""
    inward = np.log if log else np.asarray
    low = max(-np.inf if low is None else low, math.exp(-708) if log else -1e100)
    high = min(np.inf if high is None else high, 1e100)
    if form == "quantiles" and len(given) > 1:
        z = np.array(sorted(probit(float(level)) for level in given))
        u = inward(np.clip(sorted(given.values()), low, high))
        values = np.interp(Z, z, u)
        values += np.minimum(Z - z[0], 0) * (u[1] - u[0]) / (z[1] - z[0])
        values += np.maximum(Z - z[-1], 0) * (u[-1] - u[-2]) / (z[-1] - z[-2])
    elif form == "cdf":
        values = _from_cdf(inward(given["x"]), np.array(given["p"], float))
    elif form == "bins":
        cdf = np.cumsum([0, *given["p"]]) / sum(given["p"])
        edges = np.array(given["edges"], float)
        values = _from_cdf(inward(edges[~np.isnan(edges)]), cdf[~np.isnan(edges)])
    else:
        samples = list(given.values()) if form == "quantiles" else np.atleast_1d(given)
        values = np.quantile(inward(np.clip(samples, low, high)), LEVELS)
    return np.clip(values, inward(low), inward(high))


def _from_cdf(grid, cdf):
    def inside(level):
        i = np.argmax(cdf >= level - TIE)
        if i == 0 or cdf[i] <= level + TIE:
            return grid[i]
        return np.interp(level, cdf[i - 1 : i + 1], grid[i - 1 : i + 1])

    def tail(level, end):
        if cdf[-1] - cdf[0] < 4 * TIE:
            return grid[end]
        middle = (cdf[0] + cdf[-1]) / 2
        along = (probit(level) - probit(middle)) / (probit(cdf[end]) - probit(middle))
        return inside(middle) + along * (grid[end] - inside(middle))

    return np.array(
        [
            tail(p, 0) if p < cdf[0] - TIE else tail(p, -1) if p > cdf[-1] + TIE else inside(p)
            for p in LEVELS
        ],
        float,
    )


def above(quantiles, threshold):
    k = min(max(np.searchsorted(quantiles, threshold, "right"), 1), 22)
    low, high = float(quantiles[k - 1]), float(quantiles[k])
    if low == high:
        return float(threshold < low)
    return NormalDist().cdf(-Z[k - 1] - (Z[k] - Z[k - 1]) * (threshold - low) / (high - low))


def _reaching(values, weights, shares):
    order = np.argsort(values)
    running = np.cumsum(weights[order]) / weights.sum()
    return values[order][np.searchsorted(running, shares)]


def mixture(crowd, weights):
    return _reaching(crowd.ravel(), np.outer(weights, MASSES).ravel(), LEVELS - TIE)


def median(crowd, weights):
    return np.array([_reaching(x, weights, [0.5 - TIE, 0.5 + TIE]).mean() for x in crowd.T])


def _parts(crowd, weights):
    ranked, dropped = np.sort(crowd, axis=0), (len(crowd) + 5) // 10
    middle, mixed = median(crowd, weights), mixture(crowd, weights)
    reach = 4 * (min(mixed[12:21] - mixed[2:11]) + np.ptp(middle))
    fenced = np.clip(mixed, ranked[dropped], ranked[-1 - dropped])
    return middle, np.clip(fenced, middle - reach, middle + reach)


def _sizes(crowd):
    """How far it is a small crowd, and how far a large one."""
    large = np.clip(math.log(len(crowd) / 50, 5), 0, 1)
    return np.array([1 - large, large])


def pool(crowd, weights=None, skills=None, blend=(0,) * BLEND):
    """By name, in the order of `records.Quantiles`."""
    crowd = np.array(crowd, float)
    weights = np.ones(len(crowd)) if weights is None else np.array(weights, float)
    middle, fenced = _parts(crowd, weights if skills is None else weights * skills)
    share = _sizes(crowd) @ (1 + np.tanh(np.add(blend[:2], [2, -6]) / 2)) / 2
    return {
        "average": mixture(crowd, weights),
        "median": median(crowd, weights),
        "consensus": middle + share * (fenced - middle),
        "low": crowd.min(axis=0),
        "high": crowd.max(axis=0),
    }


def extra_pool(name, crowd, weights, is_numeric, log=False):
    """`median`, `trimmed` or `geometric`, of probabilities or of inward quantiles."""
    crowd, weights = np.array(crowd, float), np.array(weights, float) / sum(weights)
    if name == "median":
        pooled = median(crowd, weights)
    elif name == "trimmed":
        pooled = np.array([_trimmed(x, weights, len(x) // 10 / len(x)) for x in crowd.T])
    elif is_numeric:
        positive = np.where(crowd > 0, crowd, np.nan)
        pooled = weights @ crowd if log else np.exp(weights @ np.log(positive))
    else:
        pooled = np.minimum(np.exp(weights @ np.log(np.maximum(crowd, 1e-6))), crowd.max(axis=0))
    if is_numeric:
        return pooled
    return pooled / pooled.sum() if pooled.any() else weights @ crowd


def _trimmed(values, weights, cut):
    if cut == 0:
        return weights @ values
    order = np.argsort(values)
    edges = np.cumsum([0, *weights[order]])
    inside = (edges[1:] >= cut + TIE) & (edges[:-1] <= 1 - cut - TIE)
    return np.average(values[order], weights=np.diff(np.clip(edges, cut, 1 - cut)) * inside)


def ruler(crowd):
    centre = np.median(np.array(crowd)[:, 11])
    gaps = np.abs(np.array(crowd) - centre)
    return centre, 3 * (np.median(gaps) or gaps.mean())


def wis(quantiles, value):
    return 2 * np.mean(((value < quantiles) - LEVELS) * (quantiles - value), axis=-1)


def scaled_wis(quantiles, value, centre, scale):
    if scale == 0:
        return math.nan
    return wis(np.arcsinh((quantiles - centre) / scale), np.arcsinh((value - centre) / scale))


def log_skill(credit):
    merit = credit[0] / (credit[1] + 2 * ONE) + credit[2] / (credit[3] + 8 * ONE)
    return float(np.clip(3 * merit, -math.log(8), math.log(8)))


def fit(totals):
    return np.array([totals[0] / ONE, totals[1] / ONE, 0, 0, 0, 0])


def lesson(crowd, weights, skills, blend, value):
    """What to add to the totals and to each member's credit, or None."""
    crowd = np.array(crowd, float)
    if len(crowd) < 3 or (on := ruler(crowd))[1] == 0:
        return None
    totals, credits = np.zeros(TOTALS), np.zeros((len(crowd), CREDIT))
    losses = scaled_wis(crowd, value, *on)
    par = np.median(losses)
    credits[:, 0], credits[:, 1] = np.maximum(par - losses, -par), par
    credits *= 20 / max(par, 20)
    gaps = losses - losses[:, None]
    credits[:, 2], credits[:, 3] = ((gaps > TIE).sum(1) - (gaps < -TIE).sum(1)) / len(crowd), 1
    middle, fenced = _parts(crowd, np.array(weights, float) * skills)
    lead = scaled_wis(middle, value, *on) - scaled_wis(fenced, value, *on)
    totals[:2] = _sizes(crowd) * np.clip(lead, -20, 20)
    return np.rint(totals * ONE).astype(np.int64), np.rint(credits * ONE).astype(np.int64)
