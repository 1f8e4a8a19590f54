"""Numeric questions: each pool's scores against the median, its coverage and its calibration."""

import msgspec
import numpy as np
from matplotlib.axes import Axes

from hullwatch._native.arrays import Floats
from hullwatch.evaluation import numeric_scores
from hullwatch.learning.findings import FEWEST_FOR_VERDICT
from hullwatch.numeric.levels import COUNT, LEVELS, MIDDLE
from hullwatch_worker.common.terminal import counted
from hullwatch_worker.report import coverage
from hullwatch_worker.report.blocks import (
    NOTHING,
    Absent,
    Answer,
    Block,
    Cell,
    Figure,
    Key,
    Panel,
    Section,
    Table,
    Text,
    cell,
    decimal,
    gain,
    phrase,
)
from hullwatch_worker.report.drawing import (
    NEITHER,
    RIGHT,
    WRONG,
    chart,
    frame_calibration,
    plot_calibration,
)
from hullwatch_worker.report.intervals import Estimate
from hullwatch_worker.report.sections.scores import WHEN
from hullwatch_worker.report.study import NumericStudy

TITLE = "Numeric questions"
QUESTION = "Which pool should you use for numbers?"
COLOURS = {"median": WRONG, "average": NEITHER, "consensus": RIGHT}  # of each pool
_FIELDS = {"daily": "daily_scaled_wis", "final": "scaled_wis"}
_SLACK = 1e-11  # of a value's size, since quantiles are published to 12 digits


class Scored(msgspec.Struct):
    scaled_wis: Estimate
    gain: Estimate  # the share of the median's that it saves


class Point(msgspec.Struct):
    said: float
    happened: Estimate


class Pool(msgspec.Struct):
    daily: Scored
    final: Scored
    covered: dict[str, Estimate]  # how often its final "50" and "90" per cent intervals held
    quantiles: list[Point]  # how often the value was below each; one equal to it counts half
    intervals: list[Point]  # how often it was within each central interval, ends included


class Scoresheet:
    """The resolved questions with a crowd, as columns."""

    def __init__(self, study: NumericStudy) -> None:
        ends = [
            (at, final.numeric, final.numeric.scores)
            for at, final in enumerate(study.finals)
            if final.numeric and final.numeric.scores
            if final.forecasters >= study.log.rules.alert_crowd
        ]
        self.sample = study.questions.select(np.array([at for at, _, _ in ends], np.int64))
        self._parts, self._scores = [n for _, n, _ in ends], [s for _, _, s in ends]
        self._scaled = np.array([bool(numeric_scores(study.finals[at])) for at, _, _ in ends], bool)

    def __len__(self) -> int:
        return len(self._parts)

    def losses(self, pool: str, when: str) -> Floats:
        return np.array([getattr(getattr(s, pool), _FIELDS[when]) for s in self._scores], float)

    def gain(self, pool: str, when: str, over: str = "median") -> Estimate:
        return self.sample.where(self._scaled).saving(
            self.losses(pool, when), self.losses(over, when)
        )

    def pool(self, pool: str) -> Pool:
        scaled = self.sample.where(self._scaled)
        daily, final = (
            Scored(scaled.mean(self.losses(pool, when), (0, np.inf)), self.gain(pool, when))
            for when in WHEN
        )
        covered = {
            width: self.sample.share([getattr(s, pool).covered[width] for s in self._scores])
            for width in ("50", "90")
        }
        said = np.array([getattr(part, pool) for part in self._parts]).reshape(-1, COUNT)
        values = np.array([part.value for part in self._parts], float)[:, None]
        slack = _SLACK * np.abs(values)
        below, above = values < said - slack, values > said + slack
        quantiles = [
            Point(level, self.sample.share((1 + below[:, k] - above[:, k].astype(float)) / 2))
            for k, level in enumerate(LEVELS.tolist())
        ]
        intervals = [
            Point(
                round(1 - 2 * LEVELS.item(k), 9),
                self.sample.share(~below[:, k] & ~above[:, -1 - k]),
            )
            for k in reversed(range(MIDDLE))
        ]
        return Pool(daily, final, covered, quantiles, intervals)


def section(study: NumericStudy) -> Section:
    sheet = Scoresheet(study)
    data = {pool: sheet.pool(pool) for pool in COLOURS}
    if not sheet:
        why = f"No numeric question{coverage.unless_embargoed(study.log)} has resolved."
        if resolved := study.log.resolved_numeric:
            why = (
                f"{counted(resolved, 'numeric question')} resolved, but to count here one needs "
                f"{coverage.crowd(study)} at the close (see --min-crowd)."
            )
        answer = Answer(QUESTION, "This log cannot say.", why)
        return Section("numeric", TITLE, [Absent(why)], data, answer=answer)
    covers = f"the {counted(len(sheet), 'resolved numeric question')} with {coverage.crowd(study)}"
    note = (
        "The scaled WIS is the weighted interval score, from 0 (best) up, on a scale that each "
        "question’s own crowd sets. It has no unit, and one wild value cannot decide it. A gain is "
        "the share of the median’s score that a pool saves."
    )
    if unscaled := len(sheet) - data["median"].final.scaled_wis.questions:
        note += f" The scores leave out {counted(unscaled, 'question')} where all gave one value."
    rows: list[list[Cell]] = []
    for when, span in WHEN.items():
        rows += [[Cell(span)], *(_row(pool, getattr(found, when)) for pool, found in data.items())]
    held = [[Cell(p.capitalize()), *map(cell, found.covered.values())] for p, found in data.items()]
    figure = Figure(
        "What was said, and what happened",
        "A calibrated pool lies on the diagonal. One whose intervals lie below it is too sure, and "
        "one whose quantiles all lie below it aims too low. Whiskers are for the consensus.",
        [
            Panel("Quantiles", chart(_draw, data, "quantiles", "Level", "below", height=3.4)),
            Panel(
                "Central intervals",
                chart(_draw, data, "intervals", "Interval", "inside", height=3.4),
            ),
        ],
        [Key(f"The {pool}", colour, "line") for pool, colour in COLOURS.items()],
    )
    blocks: list[Block] = [
        Text(note),
        Table(["", "Scaled WIS", "Gain on the median"], rows),
        Text("Coverage is how often a pool’s last interval held the value."),
        Table(["Coverage", "50% interval", "90% interval"], held),
        figure,
    ]
    return Section("numeric", TITLE, blocks, data, covers, _answer(sheet, data, covers))


def _row(pool: str, scored: Scored) -> list[Cell]:
    saved = Cell(NOTHING) if pool == "median" else cell(scored.gain, gain)
    return [Cell(pool.capitalize()), cell(scored.scaled_wis, decimal), saved]


def _answer(sheet: Scoresheet, data: dict[str, Pool], covers: str) -> Answer:
    """Another pool displaces the median only by beating it clearly."""
    if (scored := data["median"].daily.scaled_wis.questions) < FEWEST_FOR_VERDICT:
        reason = f"A verdict takes {FEWEST_FOR_VERDICT}, and the scores cover only {scored:,}."
        return Answer(QUESTION, "Too few questions to say.", reason)
    better = [pool for pool in data if data[pool].daily.gain.sign > 0]
    best = max(better, key=lambda pool: data[pool].daily.gain.value or 0, default="median")
    if better:
        saved = phrase(data[best].daily.gain, gain)
        reason = f"Day by day, its gain on the median was {saved}, on {covers}."
        [other] = data.keys() - {best, "median"}
        if sheet.gain(best, "daily", other).sign <= 0:
            reason += f" It was not clearly ahead of the {other}."
    else:
        reason = f"No other pool clearly beat it, day by day, on {covers}."
    reason += f" Its 90% interval held {cell(data[best].covered['90']).text} of the values."
    return Answer(QUESTION, f"The {best}." if better else "The median will do.", reason)


def _draw(axes: Axes, data: dict[str, Pool], curve: str, label: str, where: str) -> None:
    for pool, colour in COLOURS.items():
        points = getattr(data[pool], curve)
        said, happened = [p.said for p in points], [p.happened for p in points]
        plot_calibration(axes, said, happened, colour, whiskers=pool == "consensus")
    frame_calibration(axes, label, f"Share of values {where} it")
