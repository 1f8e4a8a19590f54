"""Forecasts of a number, on arrays. `docs/numeric.md` gives the method.

A forecast is its values at the 23 LEVELS, which the `from_` functions give. A crowd has one a row.

>>> crowd = [from_quantiles([0.1, 0.9], [80, 120]), from_point(95), from_samples([90, 100, 140])]
>>> pooled = median(crowd)
>>> float(pooled[LEVELS == 0.5][0].round(6)), round(probability_above(pooled, 120), 3)
(100.0, 0.1)
"""

from hullwatch.numeric.levels import LEVELS
from hullwatch.numeric.library import (
    average,
    consensus,
    covered,
    from_bins,
    from_cdf,
    from_point,
    from_quantiles,
    from_samples,
    geometric,
    median,
    probability_above,
    scaled_wis,
    trimmed,
    wis,
)

__all__ = [
    "LEVELS",
    "average",
    "consensus",
    "covered",
    "from_bins",
    "from_cdf",
    "from_point",
    "from_quantiles",
    "from_samples",
    "geometric",
    "median",
    "probability_above",
    "scaled_wis",
    "trimmed",
    "wis",
]
