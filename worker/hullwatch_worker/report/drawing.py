"""The look of every figure, and its way into the page."""

import base64
import io
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

from hullwatch_worker.report.blocks import Key
from hullwatch_worker.report.intervals import Estimate

INK, MUTED, RULE = "#1c2430", "#5d6775", "#dfe3e8"
RIGHT, WRONG, NEITHER = "#1465b0", "#d1491b", "#6b7480"
REAL, TWIN = "#0b6e63", "#c08a1e"
SIDE_KEYS = Key("This log", REAL, "line"), Key("Generated twin", TWIN, "line")

# In inches. A phone shows a figure about this wide, so its text keeps its size there.
WIDTH, LEFT, RIGHT_MARGIN, BOTTOM, TOP = 4.2, 0.84, 0.24, 0.6, 0.1
_METADATA = "Creator", "Date", "Format", "Type"  # left out
_STYLE: dict[str, Any] = {
    "axes.edgecolor": MUTED,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.labelcolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 10.5,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "hullwatch",  # the same log gives the same bytes
    "text.color": INK,
    "xtick.color": MUTED,
    "xtick.major.pad": 6,
    "ytick.color": MUTED,
}


def chart(draw: Callable[..., None], *arguments: Any, height: float = 3.0) -> str:
    """Call `draw(axes, *arguments)`, and return the result as a data: URL for an <img>."""
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(figsize=(WIDTH, height))
        figure.subplots_adjust(
            LEFT / WIDTH, BOTTOM / height, 1 - RIGHT_MARGIN / WIDTH, 1 - TOP / height
        )
        draw(figure.add_subplot(), *arguments)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", dpi=200, metadata=dict.fromkeys(_METADATA))
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def plot_shares(
    axes: Axes, x: ArrayLike, real: Sequence[Estimate], twin: Sequence[Estimate]
) -> None:
    """A line for the log and one for its twin, a little apart, with intervals as whiskers."""
    places = np.asarray(x)
    offset = (places[1] - places[0] if len(places) > 1 else 1) * 0.07
    for estimates, colour, at in (twin, TWIN, places + offset), (real, REAL, places - offset):
        value, low, high = np.array([(e.value, e.low, e.high) for e in estimates], dtype=float).T
        axes.vlines(at, low, high, color=colour, alpha=0.45, linewidth=1.1)
        axes.plot(at, value, "o-", color=colour, linewidth=1.6, markersize=4, clip_on=False)
    axes.set_ylim(0, min(max(axes.get_ylim()[1], 0.1), 1))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def plot_calibration(
    axes: Axes, said: ArrayLike, happened: Sequence[Estimate], colour: str, *, whiskers: bool = True
) -> None:
    value, low, high = np.array([(e.value, e.low, e.high) for e in happened], dtype=float).T
    if whiskers:
        axes.vlines(said, low, high, color=colour, alpha=0.45, linewidth=1.1)
    size = 4 if len(happened) <= 10 else 3
    axes.plot(said, value, "o-", color=colour, linewidth=1.6, markersize=size, clip_on=False)


def frame_calibration(axes: Axes, xlabel: str, ylabel: str) -> None:
    axes.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8, linestyle="--", zorder=1)
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel=xlabel, ylabel=ylabel)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
