"""Crowds drawn in the simplex, and how the count of escapes varies with δ."""

from collections.abc import Callable

import msgspec
import numpy as np
from matplotlib.axes import Axes

from hullwatch._native.arrays import Floats
from hullwatch.geometry import in_delta_hull
from hullwatch.times import DAY, as_datetime
from hullwatch_worker.common.terminal import counted, safe, shortened
from hullwatch_worker.common.wording import fine_percent
from hullwatch_worker.report import coverage, simplex
from hullwatch_worker.report.blocks import (
    Absent,
    Block,
    Cell,
    Figure,
    Panel,
    Section,
    Table,
    Text,
    decimal,
    isolated,
)
from hullwatch_worker.report.drawing import chart
from hullwatch_worker.report.study import SIDES, Pair, Study

TITLE = "The shape of the hull"
DELTAS = [0.25, 0.5, 1.0, 2.0, 4.0]
MOST_TESTED = 3000  # crowds a side; each takes a least-squares fit for each δ
MOST_FORECASTS = 50_000  # in those
MOST_CANDIDATES = 60
LONGEST_TITLE = 140


class Escapes(msgspec.Struct):
    """Of `days` question-days with three outcomes or more, how many were tested, and escaped."""

    days: int
    tested_days: int
    by_delta: dict[str, int]


def escapes(study: Study, crowds: dict[int, Floats]) -> Escapes:
    found = dict.fromkeys(DELTAS, 0.0)
    for row, crowd in crowds.items():
        if not study.saturated[row]:
            vote = study.runs.vector("vote", row)
            for delta in DELTAS:
                found[delta] += study.span[row] * (not in_delta_hull(vote, crowd, delta))
    days = study.days.total(study.width[study.question] > 2)
    by_delta = {f"{delta:g}": int(count) for delta, count in found.items()}
    return Escapes(round(days), int(study.span[list(crowds)].sum()), by_delta)


def section(pair: Pair) -> Section:
    crowds = [_crowds(study) for study in pair]
    data = dict(zip(pair._fields, map(escapes, pair, crowds), strict=True))
    if not pair.real.runs:
        return Section("geometry", TITLE, [Absent(coverage.none_counted(pair.real))], data)
    if not data["real"].days:
        why = (
            "Each of these has two outcomes. Its hull is then just the range from the lowest "
            "forecast to the highest, the same in each of the paper’s δ-geometries."
        )
        if wider := sum(len(final.outcomes) > 2 for final in pair.real.log.finals):
            why += f" Left out for too small a crowd: {counted(wider, 'question')} with more."
        return Section("geometry", TITLE, [Absent(why)], data, coverage.all_counted(pair.real))
    blocks: list[Block] = [
        Text(
            "With three outcomes or more, a hull depends on which lines count as straight. The "
            "paper numbers these geometries by δ. Alerts, and the rest of this page, use δ = 1."
        ),
        _table(data),
        *_figures(pair, {row: crowd for row, crowd in crowds[0].items() if crowd.shape[1] == 3}),
    ]
    wider = int((pair.real.width > 2).sum())
    covers = f"{coverage.with_crowd(pair.real, wider)} and had three outcomes or more"
    return Section("geometry", TITLE, blocks, data, covers)


def _crowds(study: Study) -> dict[int, Floats]:
    """The forecasts of runs with three outcomes or more: all, or a fixed random sample."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(study.runs.width > 2))
    affordable = int(np.searchsorted(study.forecasters[rows].cumsum(), MOST_FORECASTS, "right"))
    return study.standing(rows[: min(max(affordable, 1), MOST_TESTED)].tolist())


def _table(data: dict[str, Escapes]) -> Table:
    rows = []
    for side, found in zip(SIDES, data.values(), strict=True):
        tested = counted(found.tested_days, "question-day")
        if found.tested_days < found.days:
            tested = f"a sample of {found.tested_days:,} of {found.days:,} question-days"
        counts = [
            Cell(f"{count:,}", fine_percent(count / found.tested_days) if found.tested_days else "")
            for count in found.by_delta.values()
        ]
        rows.append([Cell(side, tested), *counts])
    return Table(["Days escaped", *(f"δ = {delta:g}" for delta in DELTAS)], rows)


def _figures(pair: Pair, crowds: dict[int, Floats]) -> list[Block]:
    if not crowds:
        return [Absent("Only three outcomes can be drawn, and no day tested had just three.")]
    real = pair.real
    example = max(crowds, key=lambda row: (real.distance[row], -real.forecasters[row]))
    if real.escaped[example]:  # the farthest is a freak, so show the middle one
        escaped = sorted(
            (row for row in crowds if real.escaped[row]), key=real.distance.__getitem__
        )
        example = escaped[len(escaped) // 2]
    which = (
        "An escape of middling distance"
        if real.escaped[example]
        else "No three-outcome day tested had an escape, so this is the smallest crowd"
    )
    # δ bends only those edges that do not lie along the triangle's own.
    widest = sorted(
        crowds, key=lambda row: (real.saturated[row], -np.ptp(crowds[row], axis=0).min())
    )
    bent = max(widest[:MOST_CANDIDATES], key=lambda row: _bending(crowds[row]))
    tight = "Even here the three hulls nearly coincide. " if _bending(crowds[bent]) < 0.002 else ""
    return [
        Figure(
            "A crowd and its hull",
            f"{which}: {_describe(real, example)} A corner is certainty of one outcome, and dotted "
            "lines part the favourites. As in the paper’s Figure 1.",
            _panels(pair, example, _draw_crowd),
            simplex.CROWD_KEYS,
            _corners(real, example),
        ),
        Figure(
            "One crowd, three geometries",
            f"One of the widest crowds: {_describe(real, bent)} {tight}As in the paper’s Figure 7.",
            _panels(pair, bent, _draw_deltas),
            simplex.DELTA_KEYS,
            _corners(real, bent),
        ),
    ]


def _bending(crowd: Floats) -> float:
    return abs(simplex.area(simplex.outline(crowd, 2)) - simplex.area(simplex.outline(crowd, 0.5)))


def _describe(study: Study, row: int) -> str:
    final = study.finals[study.question[row]]
    title = isolated(shortened(final.title or final.question_id, LONGEST_TITLE))
    ending = f" The outcome was “{isolated(final.outcome)}”." if final.outcome else ""
    return f"“{title}” as it stood on {as_datetime(int(study.day[row]) * DAY).date()}.{ending}"


def _corners(study: Study, row: int) -> list[tuple[str, str]]:
    outcomes = study.finals[study.question[row]].outcomes
    return list(zip(simplex.LETTERS, map(safe, outcomes), strict=False))


def _panels(pair: Pair, row: int, draw: Callable[[Axes, Study, int, Floats], None]) -> list[Panel]:
    """A run of the log, and the same question on the same day in the twin."""
    real, twin = pair
    question_id = real.finals[real.question[row]].question_id
    same = twin.question == twin.position.get(question_id, -1)
    twins = np.flatnonzero(same & (twin.day <= real.day[row]))[-1:].tolist()
    panels = []
    for side, study, at in zip(SIDES, pair, [row, *twins], strict=False):
        if (crowd := study.standing([at]).get(at)) is not None:
            distance = study.distance[at]
            where = f"{decimal(distance)} outside" if distance else "inside"
            detail = f"{counted(len(crowd), 'forecaster')}; the vote is {where} the ordinary hull"
            panels.append(Panel(side, chart(draw, study, at, crowd, height=3.5), detail))
    return panels


def _draw_crowd(axes: Axes, study: Study, row: int, crowd: Floats) -> None:
    average, vote = (study.runs.vector(pool, row) for pool in ("average", "vote"))
    simplex.draw_crowd(axes, crowd, average, vote)


def _draw_deltas(axes: Axes, study: Study, row: int, crowd: Floats) -> None:
    simplex.draw_delta_hulls(axes, crowd)
