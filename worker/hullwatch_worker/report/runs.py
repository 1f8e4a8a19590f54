"""The days of every question with outcomes, as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain
from typing import Self

import numpy as np

from hullwatch._native.arrays import Flags, Floats, Integers
from hullwatch.engine import ColumnReader
from hullwatch.evaluation import cutoff
from hullwatch.records import Aggregate
from hullwatch.times import DAY, NO_TIME


@dataclass(frozen=True, eq=False)
class Runs:
    """A *run* is a day with events, and the quiet days after it. They are by question, then day.

    These are the days that the engine scores: from the cutoff's day on, the final numbers stand.
    The numbers mean nothing where the crowd is empty or withheld.
    """

    question: Integers
    day: Integers
    span: Integers
    is_final: Flags
    version: Integers
    forecasters: Integers
    entropy_gap: Floats
    disagree: Flags
    distance: Floats
    variance: Floats  # of the forecasts, summed over the outcomes
    width: Integers
    start: Integers  # of its numbers in each of the vectors
    vectors: dict[str, Floats]  # average, vote, low and high

    def __len__(self) -> int:
        return len(self.day)

    def select(self, chosen: Flags | Integers) -> Self:
        names = [field.name for field in fields(self) if field.name != "vectors"]
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})

    def vector(self, name: str, row: int) -> Floats:
        return self.vectors[name][self.start[row] :][: self.width[row]]

    def stacked(self, name: str, rows: Integers) -> Floats:
        """One row for each of some runs of the same width."""
        return self.vectors[name][self.start[rows, None] + np.arange(self.width[rows[0]])]

    def by_width(self) -> list[Integers]:
        return [np.flatnonzero(self.width == width) for width in np.unique(self.width)]


def read_runs(
    reader: ColumnReader, numbers: Integers, finals: Sequence[Aggregate], last_days: Integers
) -> Runs:
    """`numbers` are the engine's for these questions."""
    open_days, sealed = reader.open_days(numbers), reader.sealed_days(numbers)
    cutoffs = np.array([cutoff(final) for final in finals], np.int64)
    settled = np.minimum(np.minimum(open_days, cutoffs // DAY), last_days)
    ends = settled[sealed.question]
    followed = np.flatnonzero(sealed.question[1:] == sealed.question[:-1])
    ends[followed] = np.minimum(ends[followed], sealed.day[followed + 1])

    # Every sealed day, and then every question's final numbers.
    def joined(name: str, given: list[float]) -> Floats:
        return np.concatenate([sealed.scalars[name], given])

    widths = np.array([len(final.outcomes) for final in finals], np.int64)
    question = np.concatenate([sealed.question, np.arange(len(finals))])
    width, hulls = widths[question], [final.hull for final in finals]
    vectors: dict[str, list[list[float] | None]] = {
        "average": [final.average for final in finals],
        "vote": [final.vote for final in finals],
        "low": [hull.low if hull else None for hull in hulls],
        "high": [hull.high if hull else None for hull in hulls],
    }
    runs = Runs(
        question=question,
        day=np.concatenate([sealed.day, settled]),
        span=np.concatenate([ends - sealed.day, last_days - settled + 1]),
        is_final=np.arange(len(question)) >= len(sealed.day),
        version=np.concatenate([sealed.version, np.array([f.version for f in finals], np.int64)]),
        forecasters=joined("forecasters", [f.forecasters for f in finals]).astype(np.int64),
        entropy_gap=joined("entropy_gap", [f.entropy_gap or 0 for f in finals]),
        disagree=joined("disagree", [f.disagree for f in finals]) > 0,
        distance=joined("distance", [hull.distance if hull else 0 for hull in hulls]),
        variance=joined("variance", [sum([s * s for s in f.spread or ()]) for f in finals]),
        width=width,
        start=width.cumsum() - width,
        vectors={
            name: np.concatenate([sealed.vectors[name], _end_to_end(given, widths)])
            for name, given in vectors.items()
        },
    )
    kept = np.flatnonzero((runs.span > 0) & (open_days != NO_TIME)[question])
    return runs.select(kept[np.argsort(question[kept], kind="stable")])


def _end_to_end(vectors: list[list[float] | None], widths: Integers) -> Floats:
    pairs = zip(vectors, widths.tolist(), strict=True)
    return np.fromiter(chain.from_iterable(v or [0.0] * width for v, width in pairs), np.float64)
