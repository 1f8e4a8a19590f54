"""From forecasters' scores on each question to the leaderboards, and to each one's profile."""

import math
from collections.abc import Callable, Sequence
from itertools import chain, compress, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.compiled import codes
from hullwatch.learning import findings
from hullwatch.learning.findings import DECIMALS
from hullwatch.learning.pairs import Pairs, PairSums
from hullwatch.learning.sums import ONE
from hullwatch.records import Ranking
from hullwatch.standings import Calibration, Profile

# One forecaster's *figures* on one question. COMPARED is their share of the days that had a crowd
# to compare with, and LOSS is the Brier score or the scaled WIS. On a numeric question three of
# them have other meanings.
FIGURES = 8
DAYS, COVERAGE, COMPARED, DIFFERENCE, LOSS, LOG_SCORE, STATED, HAPPENED = codes(0, FIGURES)
WIS, IN_50, IN_90 = LOG_SCORE, STATED, HAPPENED

WHOLE = ""  # in place of a tag
TENTHS = [f"{tenth / 10}" for tenth in range(10)]
INTERVALS = {"50%": (0.5, IN_50), "90%": (0.9, IN_90)}
DOUBT = 20.0  # imagined questions on which each forecaster was typical
IMAGINED_SQUARES = 1.0  # added to a forecaster's own: a short record can be lucky and steady
ERRORS = 1.96

# The sums of a tag and a forecaster, in their stored order. A gain is DIFFERENCE × COMPARED.
_SUMS = 9
_QUESTIONS, _NUMERIC, _COVERAGE, _COMPARED, _GAIN, _SQUARES, _BRIER, _LOG, _SCALED = range(_SUMS)


class Answers(NamedTuple):
    """One question's part in the leaderboards."""

    tags: tuple[str, ...]
    numeric: bool
    ids: list[str]
    figures: NDArray[np.float32]  # a row for each id


class Tables(NamedTuple):
    """All that the leaderboards and profiles are read from."""

    scores: PairSums  # labelled with a tag, or WHOLE
    calibration: PairSums  # with one of TENTHS or INTERVALS: questions, stated and happened

    @classmethod
    def empty(cls) -> "Tables":
        return cls(PairSums(_SUMS), PairSums(3))

    def add(self, questions: Sequence[Answers], sign: int) -> None:
        """The same answers always give the same whole numbers, so they come out exactly."""
        if not questions:
            return
        sizes = [len(answers.ids) for answers in questions]
        figures = np.concatenate([answers.figures for answers in questions])
        ranked = figures[:, COMPARED] > 0
        ids = list(compress(chain.from_iterable(a.ids for a in questions), ranked.tolist()))
        origins = np.arange(len(questions)).repeat(sizes)[ranked]
        numeric = np.array([answers.numeric for answers in questions])[origins]
        columns = figures[ranked].T.astype(np.float64)
        terms = _score_terms(columns, numeric)
        self.scores.add(Pairs([WHOLE] * len(ids), ids, terms), sign)
        self.scores.add(_by_tag([a.tags for a in questions], origins, ids, terms), sign)
        self.calibration.add(_calibration_terms(columns, numeric, ids), sign)


def _fixed(*columns: Any) -> Integers:
    terms: Floats = np.column_stack(np.broadcast_arrays(*columns))
    return np.rint(terms * ONE).astype(np.int64)


def _score_terms(columns: Floats, numeric: NDArray[np.bool_]) -> Integers:
    gain, loss = columns[DIFFERENCE] * columns[COMPARED], columns[LOSS]
    return _fixed(
        1.0,
        numeric,
        columns[COVERAGE],
        columns[COMPARED],
        gain,
        gain**2,
        np.where(numeric, 0, loss),
        np.where(numeric, 0, columns[LOG_SCORE]),
        np.where(numeric, loss, 0),
    )


def _by_tag(
    tags: list[tuple[str, ...]], origins: Integers, ids: list[str], terms: Integers
) -> Pairs:
    """`origins` says which question each row is from, and rises."""
    bounds = origins.searchsorted(np.arange(len(tags) + 1)).tolist()
    labels, rows = list[str](), list[int]()
    for own, first, stop in zip(tags, bounds, bounds[1:], strict=False):
        for tag in own:
            labels += repeat(tag, stop - first)
            rows += range(first, stop)
    return Pairs(labels, [ids[row] for row in rows], terms[rows])


def _calibration_terms(columns: Floats, numeric: NDArray[np.bool_], ids: list[str]) -> Pairs:
    stated, happened = columns[STATED, ~numeric], columns[HAPPENED, ~numeric]
    tenths = (10 * stated + 1e-5).astype(np.int64).clip(max=9)  # 0.7 is stored as a little less
    labels = list(map(TENTHS.__getitem__, tenths.tolist()))
    named, terms = list(compress(ids, (~numeric).tolist())), [_fixed(1.0, stated, happened)]
    if others := list(compress(ids, numeric.tolist())):
        for label, (level, held) in INTERVALS.items():
            labels += repeat(label, len(others))
            named += others
            terms.append(_fixed(1.0, level, columns[held, numeric]))
    return Pairs(labels, named, np.concatenate(terms))


class Standings:
    """One leaderboard as it stood. Records are made only for the part that is read.

    `read_health` gives the fields of `findings.healths` for some ids, as they are by then.
    """

    def __init__(
        self, tables: Tables, tag: str | None, read_health: Callable[[list[str]], findings.Healths]
    ) -> None:
        slots = tables.scores.slots_of(tag or WHOLE)
        self._ids, self._read_health = list(slots), read_health
        self._sums = tables.scores.sums[np.fromiter(slots.values(), np.int64, len(slots))].T / ONE
        self._scores = _shrunk(self._sums).round(DECIMALS) + 0.0
        self._order = np.argsort(-self._scores)
        self._rising = -self._scores[self._order]

    def __len__(self) -> int:
        return len(self._ids)

    def page(self, offset: int = 0, limit: int | None = None) -> list[Ranking]:
        """The best first, and equals by id."""
        if not len(shown := self._rising[offset:][:limit]):
            return []
        first, stop = (
            self._rising.searchsorted(shown[0]),
            self._rising.searchsorted(shown[-1], "right"),
        )
        rows = self._order[first:stop].tolist()
        ids = map(self._ids.__getitem__, rows)
        ordered = sorted(zip(self._rising[first:stop].tolist(), ids, rows, strict=True))
        return self._rankings([row for _, _, row in ordered[offset - first :][: len(shown)]])

    def find(self, forecaster_id: str) -> Ranking | None:
        if forecaster_id not in self._ids:
            return None
        return self._rankings([self._ids.index(forecaster_id)])[0]

    def _rankings(self, rows: list[int]) -> list[Ranking]:
        ids, sums, score = [self._ids[row] for row in rows], self._sums[:, rows], self._scores[rows]
        questions, numeric = sums[_QUESTIONS], sums[_NUMERIC]
        squares = sums[_SQUARES] - sums[_GAIN] ** 2 / questions
        reach = ERRORS * np.sqrt(squares + IMAGINED_SQUARES) / (questions + DOUBT)
        return list(
            map(
                Ranking,
                ids,
                questions.astype(np.int64).tolist(),
                score.tolist(),
                findings.rounded(score - reach),
                findings.rounded(score + reach),
                *self._read_health(ids),
                (self._rising.searchsorted(-score) + 1).tolist(),
                _means(sums[_GAIN], sums[_COMPARED]),
                _means(sums[_COVERAGE], questions),
                _means(sums[_BRIER], questions - numeric),
                _means(sums[_LOG], questions - numeric),
                _means(sums[_SCALED], numeric),
            )
        )


def _shrunk(sums: Floats) -> Floats:
    """The mean difference, if each had been typical on the days they missed and on DOUBT more.

    The typical difference is the mean of these scores, so that a busy account counts only once.
    """
    gains, shares = sums[[_GAIN, _COMPARED]] / (sums[_QUESTIONS] + DOUBT)
    typical = math.fsum(gains.tolist()) / math.fsum(shares.tolist()) if len(gains) else 0.0
    scores: Floats = gains + (1 - shares) * typical
    return scores


def _means(totals: Floats, counts: Floats) -> list[Any]:
    return findings.rounded(totals / np.where(counts > 0, counts, np.nan))


def profile(tables: Tables, standings: Standings, forecaster_id: str) -> Profile | None:
    if (ranking := standings.find(forecaster_id)) is None:
        return None
    labels, _, sums = tables.calibration.of_forecaster(forecaster_id)
    found = {
        label: Calibration(count // ONE, *(round(total / count, DECIMALS) for total in totals))
        for label, (count, *totals) in zip(labels, sums.tolist(), strict=True)
    }
    tenths, intervals = ([found[k] for k in some if k in found] for some in (TENTHS, INTERVALS))
    return Profile(ranking, len(standings), tenths, intervals)
