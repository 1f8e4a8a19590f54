"""Drawings of a three-outcome crowd in its triangle: the paper's Figures 1 and 7."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull

from hullwatch._native.arrays import Floats
from hullwatch.geometry import delta_geodesic
from hullwatch_worker.report.blocks import Key
from hullwatch_worker.report.drawing import INK, MUTED, REAL, RIGHT, WRONG

CORNERS = np.array([[0, 0], [0.5, 3**0.5 / 2], [1, 0]])
DELTA_COLOURS = {0.5: "#c2367f", 1.0: REAL, 2.0: "#5b4bc4"}
FORECAST = Key("A forecast", INK)
CROWD_KEYS = [
    FORECAST,
    Key("Their hull", REAL, "line"),
    Key("The average", RIGHT, "square"),
    Key("The vote", WRONG, "diamond"),
]
DELTA_KEYS = [FORECAST, *(Key(f"δ = {d:g}", colour, "line") for d, colour in DELTA_COLOURS.items())]

LETTERS = "ABC"  # the outcomes' names go in the page, which can wrap any length and script
_STEPS = (1 - np.cos(np.linspace(0, np.pi, 48))) / 2  # closer near the ends, where lines bend most


def outline(crowd: Floats, delta: float) -> Floats:
    """The edge of the δ-hull, as points in the plane. It is a polygon among the δth powers."""
    distinct = np.unique(crowd, axis=0)
    if len(distinct) > 3:
        powers = distinct**delta
        flat = powers / powers.sum(axis=1, keepdims=True) @ CORNERS
        distinct = distinct[ConvexHull(flat, qhull_options="QJ").vertices]  # QJ: it may be a line
    edges = zip(distinct, np.roll(distinct, -1, axis=0), strict=True)
    points = np.concatenate([delta_geodesic(p, q, _STEPS, delta) for p, q in edges])
    return np.asarray(points @ CORNERS)


def area(points: Floats) -> float:
    (x, y), (next_x, next_y) = points.T, np.roll(points, -1, axis=0).T
    return float(abs(x @ next_y - y @ next_x) / 2)


def draw_crowd(axes: Axes, crowd: Floats, average: ArrayLike, vote: ArrayLike) -> None:
    _triangle(axes)
    _hull(axes, crowd, 1.0)
    _forecasts(axes, crowd)
    for pool, marker, colour in (average, "s", RIGHT), (vote, "D", WRONG):
        x, y = np.asarray(pool) @ CORNERS
        # Open marks, since a tight crowd lies right under its average.
        axes.plot(x, y, marker, markersize=9, markerfacecolor="none", color=colour, mew=1.8)


def draw_delta_hulls(axes: Axes, crowd: Floats) -> None:
    _triangle(axes)
    for delta in DELTA_COLOURS:
        _hull(axes, crowd, delta, alpha=0.06)
    _forecasts(axes, crowd)


def _triangle(axes: Axes) -> None:
    axes.set_position((0, 0, 1, 1))
    axes.set(xlim=(-0.1, 1.1), ylim=(-0.05, 0.97), aspect="equal")
    axes.axis("off")
    axes.fill(*CORNERS.T, facecolor="#f7f9fa", edgecolor=MUTED, linewidth=0.7)
    for middle in (CORNERS + np.roll(CORNERS, 1, axis=0)) / 2:  # where the favourite changes
        axes.plot(*np.array([middle, CORNERS.mean(axis=0)]).T, ":", color=MUTED, linewidth=0.6)
    outside = CORNERS + (CORNERS - CORNERS.mean(axis=0)) * 0.09
    for (x, y), letter in zip(outside, LETTERS, strict=True):
        axes.text(x, y, letter, ha="center", va="center", weight="bold")


def _hull(axes: Axes, crowd: Floats, delta: float, alpha: float = 0.14) -> None:
    x, y = outline(crowd, delta).T
    axes.fill(x, y, color=DELTA_COLOURS[delta], alpha=alpha, linewidth=0)
    axes.plot(x, y, color=DELTA_COLOURS[delta], linewidth=1.3)


def _forecasts(axes: Axes, crowd: Floats) -> None:
    x, y = (np.unique(crowd.round(3), axis=0) @ CORNERS).T
    size = 3.5 if len(x) < 60 else 2
    axes.plot(x, y, "o", color=INK, markersize=size, mew=0, alpha=0.8, rasterized=len(x) > 500)
