"""The sums, read out for people: the regime, the alerts' record and forecasters' health."""

import math
from typing import Any, get_args

import numpy as np

from hullwatch._native.arrays import Floats, Integers
from hullwatch.learning import health, sums
from hullwatch.learning.sums import ONE
from hullwatch.records import ALERT_KINDS, AlertKind, Health, Regime, TrackRecord, Verdict

POOLS = "average", "vote", "borda", "consensus"
DECIMALS = 6  # the sums hold about eight
FEWEST_FOR_VERDICT = 20  # questions: fewer can miss, or be ruled by, the rare upset
INTERPRETED_ABOVE = 1.5
# A toss-up carries no information about the exponent, and a yes-or-no question at most 0.44.
# Without this floor, one upset among any number of toss-ups would make a crowd "generated".
LEAST_INFORMATION = 2 * ONE
REGIME_ERRORS = 1.645  # so that each verdict is a one-sided test at 5%
HEALTHS: tuple[Health, ...] = get_args(Health)
FEWEST_HELD, SHARE_HELD = 20, 0.04  # of their questions; honest forecasters in real logs reach 0.02

# For some forecasters: `health`, `form`, `usual_form` and `holds_hull`, as in a Ranking.
Healths = tuple[list[Health], list[float | None], list[float | None], list[bool]]


def briers(totals: Integers) -> dict[str, float]:
    """Each pool's mean final Brier score, or nothing before the first lesson."""
    if not totals[sums.QUESTIONS]:
        return {}
    means = totals[sums.BRIERS :][: len(POOLS)] / totals[sums.QUESTIONS]
    return dict(zip(POOLS, means.round(DECIMALS).tolist(), strict=True))


def track_record(resolved: int, right: int, expected: int) -> TrackRecord:
    """From the sums ALERTS, RIGHT and EXPECTED."""
    return TrackRecord(resolved // ONE, right // ONE, _mean(expected, resolved))


def _track(kind: AlertKind, numeric: bool) -> int:
    return ALERT_KINDS.index(kind) + numeric * sums.KINDS


def alerts_record(
    totals: Integers, kind: AlertKind = "escape", numeric: bool = False
) -> TrackRecord:
    own = totals[_track(kind, numeric) * sums.RECORD :]
    return track_record(*own[[sums.ALERTS, sums.RIGHT, sums.EXPECTED]].tolist())


def alert_share(totals: Integers, kind: AlertKind, numeric: bool = False) -> float | None:
    """Of the questions that have had a large enough crowd, those that have had this kind."""
    track = _track(kind, numeric)
    raised = totals[sums.RAISED + track * sums.RECORD]
    return _mean(int(raised), int(totals[sums.REACHED + numeric]))


def health_counts(credits: Integers, totals: Integers) -> dict[Health, int]:
    healths, _ = health.read_all(credits[credits[:, sums.ANSWERED] != 0], totals)
    return dict(zip(HEALTHS, np.bincount(healths, minlength=len(HEALTHS)).tolist(), strict=True))


def regime(totals: Integers) -> Regime:
    total: list[int] = totals.tolist()
    questions, wrong = total[sums.QUESTIONS], total[sums.WRONG]
    verdict: Verdict = "undecided"
    exponent = low = high = None
    information = total[sums.INFORMATION]
    if information and questions >= FEWEST_FOR_VERDICT * ONE:
        best = 1 + total[sums.SLOPE] / information
        reach = REGIME_ERRORS / math.sqrt(information / ONE)
        exponent, low, high = (round(x, DECIMALS) for x in (best, best - reach, best + reach))
        if low > INTERPRETED_ABOVE:
            verdict = "interpreted"
        elif high < INTERPRETED_ABOVE and information >= LEAST_INFORMATION:
            verdict = "generated"
    return Regime(
        verdict=verdict,
        questions=questions // ONE,
        exponent=exponent,
        low=low,
        high=high,
        vote_gain=_mean(total[sums.BRIERS] - total[sums.BRIERS + 1], questions),
        gap_when_wrong=_mean(total[sums.GAP_WRONG], wrong),
        gap_when_right=_mean(total[sums.GAP_RIGHT], questions - wrong),
    )


def healths(credits: Integers, totals: Integers) -> Healths:
    codes, forms = health.read_all(credits, totals)
    held, answered = credits[:, sums.HELD], credits[:, sums.CATEGORICAL] / ONE
    return (
        [HEALTHS[code] for code in codes.tolist()],
        rounded(forms[:, 0]),
        rounded(forms[:, 1]),
        ((held >= FEWEST_HELD) & (held >= SHARE_HELD * answered)).tolist(),
    )


def rounded(figures: Floats) -> list[Any]:
    """With None for NaN, and never -0.0."""
    return [None if math.isnan(x) else x for x in (figures.round(DECIMALS) + 0.0).tolist()]


def _mean(total: int, count: int) -> float | None:
    return round(total / count, DECIMALS) if count else None
