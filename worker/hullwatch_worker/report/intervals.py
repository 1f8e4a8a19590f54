"""Means and shares with 95% intervals that do not take dependent rows for independent ones.

A question's days mostly repeat each other, and questions that resolve together often share their
luck. So the variance is cluster-robust, once by question and once by day of resolution, and the
wider interval is the one given.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtri, stdtrit

from hullwatch._native.arrays import Flags, Floats, Integers
from hullwatch.learning.findings import FEWEST_FOR_VERDICT

TAIL = 0.025
FEWEST_CLUSTERS = 5  # fewer questions, or days of resolution, say too little of how they vary
NO_VARIANCE = 1e-18


class Estimate(msgspec.Struct, frozen=True):
    """The value is null with nothing to measure, and the interval with too little to go on."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    questions: int = 0

    @property
    def sign(self) -> int:
        """1 or -1 where the whole interval is on one side of zero, and 0 for no verdict."""
        if self.low is None or self.high is None or self.questions < FEWEST_FOR_VERDICT:
            return 0
        return (self.low > 0) - (self.high < 0)

    def less(self, amount: float) -> "Estimate":
        value, low, high = (
            None if x is None else x - amount for x in (self.value, self.low, self.high)
        )
        return Estimate(value, low, high, self.questions)


@dataclass(frozen=True)
class Sample:
    """Rows to average over. A row of weight 0 is left out, whatever its value."""

    question: Integers
    batch: Integers  # the same for questions that resolved on the same day
    weight: Floats

    @classmethod
    def of_questions(cls, last_days: Integers) -> "Sample":
        """One row a question."""
        batch = np.unique(last_days, return_inverse=True)[1]
        return cls(np.arange(len(batch)), batch, np.ones(len(batch)))

    def select(self, rows: Integers) -> "Sample":
        return Sample(self.question[rows], self.batch[rows], self.weight[rows])

    def where(self, keep: Flags | Floats) -> "Sample":
        """Just the marked rows, or that fraction of each."""
        return Sample(self.question, self.batch, self.weight * keep)

    def total(self, values: ArrayLike = 1) -> float:
        return float(self._weighted(values).sum())

    def mean(self, values: ArrayLike, within: tuple[float, float] | None = None) -> Estimate:
        """The weighted mean, with Student's interval cut to the range the values can take.

        Questions that all happen to give the same value get no interval, as it would have no width.
        """
        least, most = within or (-math.inf, math.inf)
        if not self.weight.any():
            return Estimate()
        value = self.total(values) / self.total()
        reaches = [
            float(stdtrit(len(sizes) - 1, 1 - TAIL)) * math.sqrt(variance)
            for variance, sizes in self._variances(values, value, FEWEST_CLUSTERS)
            if variance > NO_VARIANCE
        ]
        return self._widest(value, [(max(value - r, least), min(value + r, most)) for r in reaches])

    def saving(self, losses: Floats, base: Floats) -> Estimate:
        """The share of the summed `base` that `losses` saves, with the delta method's interval."""
        if not (total := self.total(base)):
            return Estimate()
        saved = 1 - self.total(losses) / total
        influence = ((1 - saved) * base - losses) * self.total() / total
        return self.mean(saved + influence, (-math.inf, 1))

    def share(self, values: ArrayLike) -> Estimate:
        """The weighted mean of values from 0 to 1, with Korn and Graubard's interval.

        That is Clopper and Pearson's, for as many independent trials as would vary this much.
        Unlike Student's, it does not collapse when every row, or none, is a hit.
        """
        if not self.weight.any():
            return Estimate()
        if len(rows := np.flatnonzero(self.weight)) < len(self.weight):  # only for speed
            return self.select(rows).share(np.asarray(values)[rows])
        value = min(self.total(values) / self.total(), 1.0)
        intervals = []
        for variance, sizes in self._variances(values, value, 2):
            if variance > NO_VARIANCE:
                few = float(ndtri(TAIL) / stdtrit(len(sizes) - 1, TAIL)) ** 2
                trials = min(few * value * (1 - value) / variance, self.total())
            else:
                trials = sizes.sum() ** 2 / (sizes**2).sum()
            hits, misses = trials * value, trials * (1 - value)
            low = float(betaincinv(hits, misses + 1, TAIL)) if hits > 1e-9 else 0.0
            high = float(betaincinv(hits + 1, misses, 1 - TAIL)) if misses > 1e-9 else 1.0
            intervals.append((low, high))
        return self._widest(value, intervals)

    def _weighted(self, values: ArrayLike) -> Floats:
        return np.where(self.weight > 0, values, 0) * self.weight

    def _variances(
        self, values: ArrayLike, mean: float, fewest_questions: int
    ) -> Iterator[tuple[float, Floats]]:
        """The mean's variance and the clusters' weights, for each usable way of clustering."""
        residuals = self._weighted(values) - mean * self.weight
        for clusters, fewest in (self.question, fewest_questions), (self.batch, FEWEST_CLUSTERS):
            sizes = np.bincount(clusters, self.weight).astype(np.float64)
            if (count := np.count_nonzero(sizes)) >= fewest:
                squares = (np.bincount(clusters, residuals) ** 2).sum()
                yield float(count / (count - 1) * squares / sizes.sum() ** 2), sizes[sizes > 0]

    def _widest(self, value: float, intervals: list[tuple[float, float]]) -> Estimate:
        questions = int(np.count_nonzero(np.bincount(self.question, self.weight)))
        if not intervals:
            return Estimate(value, questions=questions)
        lows, highs = zip(*intervals, strict=True)
        return Estimate(value, min(lows), max(highs), questions)
