"""When in a question's life, and at what size of crowd, votes escape and hulls saturate."""

from collections.abc import Callable
from itertools import pairwise

import msgspec
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from hullwatch._native.arrays import Flags, Floats
from hullwatch.times import since_epoch
from hullwatch_worker.common.terminal import counted
from hullwatch_worker.common.wording import fine_percent
from hullwatch_worker.report import coverage
from hullwatch_worker.report.blocks import (
    NOTHING,
    Absent,
    Block,
    Cell,
    Figure,
    Panel,
    Section,
    Table,
    Text,
    cell,
)
from hullwatch_worker.report.drawing import SIDE_KEYS, chart, plot_shares
from hullwatch_worker.report.intervals import Estimate, Sample
from hullwatch_worker.report.study import SIDES, Pair, Study

TITLE = "When escapes happen"
SHORTEST_LIFE = 3  # days
STAGES = np.linspace(0, 1, 11)
CROWD_BANDS = 7
FLAGS = {"escaped": "The vote is outside the hull", "saturated": "The hull is saturated"}


class Band(msgspec.Struct):
    """The days from `start` up to `stop`, in shares of a life or in forecasters."""

    start: float
    stop: float
    escaped: Estimate
    saturated: Estimate


class Openings(msgspec.Struct):
    """When escape alerts opened. They catch the escapes that are over before the day is."""

    alerts: int
    in_first_tenth: Estimate
    median_stage: float | None
    median_forecasters: float | None


def openings(study: Study) -> Openings:
    alerts = study.escape_alerts
    question = np.array([study.position[alert.question_id] for alert in alerts], np.int64)
    opened = np.array([since_epoch(alert.ts) for alert in alerts], np.int64)
    end = np.array([since_epoch(f.resolved_at or f.ts) for f in study.finals], np.int64)[question]
    start = study.log.past.first_forecasts(study.log.numbers[study.places[question]])
    lived = start < end
    stages = ((opened - start)[lived] / (end - start)[lived]).clip(0, 1)
    sample = Sample(question[lived], study.questions.batch[question[lived]], np.ones(len(stages)))
    return Openings(
        len(alerts),
        sample.share(stages < 0.1),
        float(np.median(stages)) if len(stages) else None,
        float(np.median([alert.forecasters for alert in alerts])) if alerts else None,
    )


def by_stage(study: Study) -> list[Band]:
    life = study.life[study.question]
    start = (study.day - study.first_day[study.question]) / life
    stop = start + study.span / life
    bands = []
    for low, high in pairwise(STAGES.tolist()):
        overlap = (np.minimum(stop, high) - np.maximum(start, low)).round(12).clip(0)
        # Each question's life weighs the same, or a few long ones would be the whole picture.
        bands.append(_band(study, low, high, 10 * overlap / study.span * (life >= SHORTEST_LIFE)))
    return bands


def by_crowd(study: Study, edges: list[int]) -> list[Band]:
    sizes = study.forecasters
    return [
        _band(study, low, high, (sizes >= low) & (sizes < high)) for low, high in pairwise(edges)
    ]


def section(pair: Pair) -> Section:
    edges = _crowd_edges(pair)
    stages, crowds = [by_stage(study) for study in pair], [by_crowd(study, edges) for study in pair]
    opened = [openings(study) for study in pair]
    data = {
        side: {"by_stage": stage, "by_crowd": crowd, "alerts": alerts}
        for side, stage, crowd, alerts in zip(pair._fields, stages, crowds, opened, strict=True)
    }
    if not pair.real.runs:
        return Section("life", TITLE, [Absent(coverage.none_counted(pair.real))], data)
    blocks: list[Block] = [
        Text(
            "Once every outcome has a forecaster who is certain of it, the hull is saturated: it "
            "covers every possible forecast, and nothing can escape. All eight of the paper’s "
            "escapes came early, before that happened. Whiskers are intervals."
        )
    ]
    crowd = coverage.crowd(pair.real)
    if lasting := int((pair.real.life >= SHORTEST_LIFE).sum()):
        which = f"the {counted(lasting, 'question')} that lasted {SHORTEST_LIFE} days or more"
        caption = (
            "A life runs from the first forecast to the resolution, or else the last event. "
            f"This is of {which}, and each weighs the same."
        )
        if shorter := len(pair.real.finals) - lasting:
            caption += f" It leaves out {counted(shorter, 'shorter one')}."
        panels = _panels(_draw_stages, stages, f"{which}, on days with {crowd}")
        blocks.append(Figure("Over a question’s life", caption, panels, SIDE_KEYS))
    else:
        blocks.append(
            Absent(f"None of these lasted {SHORTEST_LIFE} days, so there is no life to draw.")
        )
    panels = _panels(_draw_crowds, crowds, f"days with {crowd}")
    caption = "Of every question, short or long. Each forecaster who joins can only widen the hull."
    blocks.append(Figure("By the size of the crowd", caption, panels, SIDE_KEYS))
    if opened[0].alerts:
        blocks.append(Text("An escape can be over before its day is. Alerts catch those too."))
        blocks.append(_openings_table(opened))
    return Section("life", TITLE, blocks, data, coverage.all_counted(pair.real))


def _openings_table(sides: list[Openings]) -> Table:
    rows = [
        [
            Cell(side),
            Cell(f"{opened.alerts:,}"),
            cell(opened.in_first_tenth),
            Cell(NOTHING if opened.median_stage is None else fine_percent(opened.median_stage)),
            Cell(f"{opened.median_forecasters:g}" if opened.alerts else NOTHING),
        ]
        for side, opened in zip(SIDES, sides, strict=True)
    ]
    columns = "Escape alerts", "In the first tenth of life", "Median life gone by", "Median crowd"
    return Table(["", *columns], rows)


def _band(study: Study, start: float, stop: float, part: Flags | Floats) -> Band:
    days = study.days.where(part)
    return Band(
        round(start, 9), round(stop, 9), days.share(study.escaped), days.share(study.saturated)
    )


def _crowd_edges(pair: Pair) -> list[int]:
    sizes = np.concatenate([study.forecasters for study in pair])
    if not len(sizes):
        return []
    least, most = int(sizes.min()), int(sizes.max())
    if most - least < CROWD_BANDS:
        return list(range(least, most + 2))
    return sorted({round(edge) for edge in np.geomspace(least, most + 1, CROWD_BANDS + 1)})


def _panels(draw: Callable[..., None], sides: list[list[Band]], where: str) -> list[Panel]:
    return [
        Panel(title, chart(draw, sides, flag, height=2.8))
        if any(getattr(band, flag).value for bands in sides for band in bands)
        else Panel(title, None, f"No day ended so in this log or its twin, counting only {where}.")
        for flag, title in FLAGS.items()
    ]


def _draw_stages(axes: Axes, sides: list[list[Band]], flag: str) -> None:
    real, twin = ([getattr(band, flag) for band in bands] for bands in sides)
    plot_shares(axes, (STAGES[:-1] + STAGES[1:]) / 2, real, twin)
    axes.set(
        xlim=(0, 1), xlabel="Share of the question’s life gone by", ylabel="Share of questions"
    )
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _draw_crowds(axes: Axes, sides: list[list[Band]], flag: str) -> None:
    real, twin = ([getattr(band, flag) for band in bands] for bands in sides)
    places = np.arange(len(real))
    plot_shares(axes, places, real, twin)
    crowded = sides[0][-1].start >= 10_000
    axes.set_xticks(places, [f"{b.start:,}" for b in sides[0]], rotation=20 * crowded)
    axes.set(
        xlim=(-0.5, len(real) - 0.5),
        xlabel="Forecasters (each band’s least)",
        ylabel="Share of days",
    )
