"""Whether things happened as often as the pools said."""

from itertools import chain

import msgspec
import numpy as np
from matplotlib.axes import Axes

from hullwatch_worker.report import coverage
from hullwatch_worker.report.blocks import Absent, Figure, Panel, Section
from hullwatch_worker.report.drawing import REAL, chart, frame_calibration, plot_calibration
from hullwatch_worker.report.intervals import Estimate, Sample
from hullwatch_worker.report.study import Pair, Study

POOLS = "average", "consensus"
BINS = 10


class Bin(msgspec.Struct):
    said: float  # the mean probability given
    happened: Estimate
    outcomes: int


def calibration(study: Study, pool: str) -> list[Bin]:
    """Every outcome of every resolved question, by the tenth that its final probability is in."""
    scored = np.flatnonzero([final.scores is not None for final in study.finals])
    given = [getattr(study.finals[question], pool) for question in scored.tolist()]
    said = np.fromiter(chain.from_iterable(given), np.float64)
    question = np.repeat(scored, study.width[scored])
    positions = np.fromiter(chain.from_iterable(range(len(g)) for g in given), np.int64)
    happened = positions == study.outcome[question]
    sample = Sample(question, study.questions.batch[question], np.ones(len(said)))
    tenth = np.minimum((said * BINS).astype(np.int64), BINS - 1)
    return [
        Bin(float(said[inside].mean()), sample.where(inside).share(happened), int(inside.sum()))
        for inside in (tenth == i for i in np.unique(tenth))
    ]


def section(pair: Pair) -> Section:
    data = {pool: calibration(pair.real, pool) for pool in POOLS}
    if not data["average"]:
        return Section(
            "calibration", "Calibration", [Absent(coverage.none_scored(pair.real))], data
        )
    figure = Figure(
        "What was said, and what happened",
        "Each outcome’s final probability, in tenths, against how often such outcomes happened. "
        "A calibrated pool lies on the diagonal. A steeper line is too timid, and a flatter one "
        "too sure. The consensus had learned only from earlier resolutions.",
        [Panel(f"The {pool}", chart(_draw, bins, height=3.4)) for pool, bins in data.items()],
    )
    return Section("calibration", "Calibration", [figure], data, coverage.scored(pair.real))


def _draw(axes: Axes, bins: list[Bin]) -> None:
    plot_calibration(axes, [one.said for one in bins], [one.happened for one in bins], REAL)
    frame_calibration(axes, "Probability given", "Share that happened")
