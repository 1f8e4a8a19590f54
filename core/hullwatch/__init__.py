"""Aggregate forecasts, and see when their vote leaves their convex hull.

Names are imported on first use, so that the `hullwatch` command starts without NumPy or Numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hullwatch import crowds as crowds
    from hullwatch import numeric as numeric
    from hullwatch.api.live import Engine as Engine
    from hullwatch.api.results import Receipts as Receipts
    from hullwatch.api.results import Records as Records
    from hullwatch.events import RefusalError as RefusalError
    from hullwatch.geometry import delta_divergence as delta_divergence
    from hullwatch.geometry import delta_geodesic as delta_geodesic
    from hullwatch.geometry import in_delta_hull as in_delta_hull
    from hullwatch.hull import hull_distance as hull_distance
    from hullwatch.pools import average as average
    from hullwatch.pools import borda as borda
    from hullwatch.pools import disagree as disagree
    from hullwatch.pools import entropy as entropy
    from hullwatch.pools import entropy_gap as entropy_gap
    from hullwatch.pools import favourites as favourites
    from hullwatch.pools import geometric as geometric
    from hullwatch.pools import median as median
    from hullwatch.pools import trimmed as trimmed
    from hullwatch.pools import vote as vote
    from hullwatch.replays import Replay as Replay
    from hullwatch.replays import replay as replay
    from hullwatch.rules import Rules as Rules
    from hullwatch.rules import Weights as Weights
    from hullwatch.scoring import accuracy as accuracy
    from hullwatch.scoring import brier as brier
    from hullwatch.scoring import ranked_probability_score as ranked_probability_score
    from hullwatch.weights import certainty as certainty
    from hullwatch.weights import recency as recency

_EXPORTS = {
    "api.live": ["Engine"],
    "api.results": ["Receipts", "Records"],
    "events": ["RefusalError"],
    "geometry": ["delta_divergence", "delta_geodesic", "in_delta_hull"],
    "hull": ["hull_distance"],
    "pools": [
        *("average", "borda", "geometric", "median", "trimmed", "vote"),
        *("disagree", "entropy", "entropy_gap", "favourites"),
    ],
    "replays": ["Replay", "replay"],
    "rules": ["Rules", "Weights"],
    "scoring": ["accuracy", "brier", "ranked_probability_score"],
    "weights": ["certainty", "recency"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
_PACKAGES = "crowds", "numeric"

if not TYPE_CHECKING:  # or a type checker would let any misspelt name pass
    __all__ = sorted([*_MODULES, *_PACKAGES])

    def __getattr__(name: str) -> Any:
        if name in _PACKAGES:
            return importlib.import_module(f"{__name__}.{name}")
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_MODULES, *_PACKAGES])
