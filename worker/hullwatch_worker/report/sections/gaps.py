"""The entropy gap by question: the paper's Figures 2 to 6."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from hullwatch._native.arrays import Flags, Integers
from hullwatch_worker.common.terminal import counted
from hullwatch_worker.report import coverage
from hullwatch_worker.report.blocks import (
    Absent,
    Block,
    Cell,
    Figure,
    Key,
    Panel,
    Section,
    Table,
    Text,
    cell,
    signed,
)
from hullwatch_worker.report.drawing import (
    INK,
    NEITHER,
    REAL,
    RIGHT,
    TWIN,
    WRONG,
    chart,
)
from hullwatch_worker.report.intervals import Estimate
from hullwatch_worker.report.study import SIDES, Pair, Study

TITLE = "The entropy gap"
MOST_MARKS = 12_000  # more would only paint over each other
LAYERS = 6
FEWEST_FOR_BANDS = 50  # five questions a tenth
KEYS = [
    Key("The vote’s favourite happened", RIGHT),
    Key("It did not", WRONG, "square"),
    Key("It tied, or is not resolved", NEITHER, "diamond"),
]
MARKERS = "osD"
BANDS = {"least_accurate_tenth": (0, 0), "middle": (1, 8), "most_accurate_tenth": (9, 9)}


def section(pair: Pair) -> Section:
    data = {side: _by_band(study) for side, study in pair._asdict().items()}
    if not pair.real.runs:
        return Section("entropy_gap", TITLE, [Absent(coverage.none_counted(pair.real))], data)
    gaps = np.concatenate([[0], *(study.entropy_gap for study in pair)])
    pad = max(np.ptp(gaps) * 0.04, 0.02)
    limits = gaps.min() - pad, gaps.max() + pad
    order = (
        "Questions run from the vote’s least accurate, on the left, to its most accurate."
        if len(pair.real.ranking)
        else "None of these has a score, so they are ordered by their gap, not by accuracy."
    )
    blocks: list[Block] = [
        Text(
            "The entropy gap is the vote’s entropy less the average’s. Below zero, the vote is the "
            f"more extreme. Each column is a question, and each mark a day with events. {order}"
        ),
        _marks_figure(pair, "escaped", "Escapes from the hull", "2 and 5", limits),
        _marks_figure(
            pair, "disagree", "Disagreements between vote and average", "4 and 6", limits
        ),
    ]
    if len(pair.real.ranking):
        blocks.append(_quartile_figure(pair, limits))
    if len(pair.real.ranking) >= FEWEST_FOR_BANDS:
        labels = "Least accurate tenth", "The middle", "Most accurate tenth"
        rows = [
            [Cell(side), *(cell(estimate, signed) for estimate in bands.values())]
            for side, bands in zip(SIDES, data.values(), strict=True)
        ]
        blocks.append(Table(["Mean lower quartile, bits", *labels], rows))
    covers = coverage.scored if len(pair.real.ranking) else coverage.all_counted
    return Section("entropy_gap", TITLE, blocks, data, covers(pair.real))


def _by_band(study: Study) -> dict[str, Estimate]:
    return {
        band: study.mean_lower_quartile((study.tenth >= low) & (study.tenth <= high))
        for band, (low, high) in BANDS.items()
    }


def _columns(study: Study) -> Integers:
    """The questions to draw, from left to right."""
    return study.ranking if len(study.ranking) else np.argsort(study.lower_quartile, kind="stable")


def _marks_figure(
    pair: Pair, flag: str, title: str, figures: str, limits: tuple[float, float]
) -> Figure:
    panels = []
    for side, study in zip(SIDES, pair, strict=True):
        marked: Flags = getattr(study, flag)
        rows = np.flatnonzero(np.isin(study.question, _columns(study)))
        shown = np.random.default_rng(0).permutation(rows)[:MOST_MARKS]
        detail = f"{counted(int(marked[rows].sum()), 'strong mark')} among {len(rows):,}"
        if len(shown) < len(rows):
            # A rare thing is what the reader looks for, so none of it is left out.
            rare = marked[rows].sum() <= MOST_MARKS // 20
            if rare:
                shown = np.concatenate([shown[~marked[shown]], rows[marked[rows]]])
            detail += f"; {'the pale' if rare else 'all'} are thinned at random"
        panels.append(Panel(side, chart(_draw_marks, study, shown, marked, limits), detail))
    caption = (
        f"These have strong marks, and other days pale ones. As in the paper’s Figures {figures}."
    )
    return Figure(title, caption, panels, KEYS)


def _draw_marks(
    axes: Axes, study: Study, rows: Integers, marked: Flags, limits: tuple[float, float]
) -> None:
    columns = _columns(study)
    place = np.zeros(len(study.finals))
    place[columns] = np.arange(1, len(columns) + 1)
    right = study.vote_right
    kinds = np.select([right == 1, (right == 0) & study.resolved], [0, 1], 2)
    for strong in False, True:
        chosen = rows[marked[rows] == strong]
        crowding = max(len(chosen), 1) ** 0.25
        size = np.clip(16 / crowding, 1.6, 7) if strong else np.clip(12 / crowding, 1.5, 4)
        depth = 1 if strong else np.clip(1.8 / crowding, 0.3, 0.55)
        # The kinds take turns, so that none hides another just by being drawn last.
        for layer in np.array_split(chosen, LAYERS):
            for kind, (key, marker) in enumerate(zip(KEYS, MARKERS, strict=True)):
                if len(some := layer[kinds[layer] == kind]):
                    tint = 1 - (1 - np.array(to_rgb(key.colour))) * depth
                    axes.plot(
                        place[study.question[some]],
                        study.entropy_gap[some],
                        marker,
                        color=tuple(tint),
                        markersize=size * (1 if marker == "o" else 0.85),
                        markeredgewidth=0,
                        rasterized=True,
                    )
    _frame(axes, study, limits, "Entropy gap, bits")


def _quartile_figure(pair: Pair, limits: tuple[float, float]) -> Figure:
    questions = len(pair.real.ranking)
    window = min(max(5, questions // 25), questions)
    panels = [
        Panel(side, chart(_draw_quartile, study, window, colour, limits))
        for side, study, colour in zip(SIDES, pair, (REAL, TWIN), strict=True)
    ]
    caption = (
        f"The lower quartile of each question’s gaps, and its moving average over "
        f"{counted(window, 'question')}. The paper’s Figure 3 dips at both ends. It reads the dip "
        "on the left, where the vote was sure and wrong, as a sign of an interpreted crowd, "
        "because its twin had none. Compare with the twin before you do the same."
    )
    return Figure("The lower quartile, smoothed", caption, panels)


def _draw_quartile(
    axes: Axes, study: Study, window: int, colour: str, limits: tuple[float, float]
) -> None:
    quartiles = study.lower_quartile[study.ranking]
    places = np.arange(1, len(quartiles) + 1)
    if len(quartiles):
        size = np.clip(11 / len(places) ** 0.25, 1, 4)
        axes.plot(places, quartiles, "o", color="#b4bbc5", ms=size, mew=0, rasterized=True)
        window = min(window, len(quartiles))
        sums = np.concatenate([[0], quartiles.cumsum()])
        smoothed = (sums[window:] - sums[:-window]) / window
        middles = places[: len(smoothed)] + (window - 1) / 2
        axes.plot(middles, smoothed, "-" if len(smoothed) > 1 else "_", color=colour, linewidth=2)
    _frame(axes, study, limits, "Lower quartile of the gap, bits")


def _frame(axes: Axes, study: Study, limits: tuple[float, float], label: str) -> None:
    count = max(len(_columns(study)), 1)
    pad = max(0.6, count * 0.015)
    axes.axhline(0, color=INK, linewidth=0.7)
    axes.set(xlim=(1 - pad, count + pad), ylim=limits, ylabel=label)
    ranked_by = "the vote’s accuracy" if len(study.ranking) else "their gap"
    axes.set_xlabel(f"Questions, ranked by {ranked_by}")
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5], min_n_ticks=1))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5]))  # more decimals would not fit
