"""Score the consensus beside well-known pools that learn nothing, and score the alerts."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from hullwatch._native.arrays import Floats
from hullwatch.engine import Engine
from hullwatch.learning.consensus import FEWEST
from hullwatch.records import Aggregate, Alert, AlertKind
from hullwatch.rules import Rules
from hullwatch.scoring import brier
from hullwatch.times import DAY, NEVER, microseconds

CLIP = 0.01  # keeps one certain forecast from deciding a pool of logarithms
TRIMMED = 0.1  # from each end


def geometric(crowd: Floats, power: float = 1) -> Floats:
    """The geometric mean of the forecasts, one a row, raised to a power."""
    logs = power * np.log(crowd.clip(CLIP, 1 - CLIP)).mean(axis=0)
    return _normalised(np.exp(logs - logs.max()))


def neyman(crowd: Floats) -> Floats:
    """The geometric mean, extremised by Neyman and Roughgarden's factor for the crowd's size."""
    n = len(crowd)
    return geometric(crowd, n * (math.sqrt(3 * n * n - 3 * n + 1) - 2) / (n * n - n - 1))


def median(crowd: Floats) -> Floats:
    return _normalised(np.median(crowd, axis=0))


def trimmed(crowd: Floats) -> Floats:
    cut = int(TRIMMED * len(crowd))
    return _normalised(np.sort(crowd, axis=0)[cut : len(crowd) - cut].mean(axis=0))


FIXED_POOLS: dict[str, Callable[[Floats], Floats]] = {
    "Geometric": geometric,
    "Neyman": neyman,
    "Median": median,
    "Trimmed": trimmed,
}


class Evaluation(NamedTuple):
    """Gains are the share of the average's Brier score that a pool saves."""

    questions: int
    brier: float  # the average's
    gains: dict[str, float]
    error: float  # the standard error of the consensus's gain, taking questions as independent
    whole_life: float | None  # the consensus's gain by daily scores; those above are by the final


class AlertEvaluation(NamedTuple):
    """Of one kind, by the first alert of each resolved question."""

    questions: int
    share: float  # of the resolved questions that had a crowd
    right: float
    lift: float  # how much more often its outcome came true than the average then said
    error: float  # the lift's standard error, taking questions as independent
    lead_days: float  # the median time from the alert to the resolution


def whole_log(rules: Rules) -> Rules:
    """The rules for studying a log, at whose end every question has to be there still."""
    return msgspec.structs.replace(rules, retire_after=None)


def cutoff(final: Aggregate) -> int:
    """The time after which forecasts do not count."""
    deadlines = (time for time in (final.closes_at, final.resolved_at) if time)
    return min((microseconds(time, "ts") for time in deadlines), default=NEVER)


def evaluate(engine: Engine, finals: Iterable[Aggregate]) -> Evaluation | None:
    """Over resolved questions with three forecasters or more. None if there is nothing to gain."""
    rows = []
    daily_average = daily_consensus = 0.0
    for final in finals:
        if final.scores and final.outcome is not None and final.forecasters >= FEWEST:
            standing = engine.standing(final.question_id)
            crowd = np.array([list(one.probabilities.values()) for one in standing])
            fixed = [pool(crowd) for pool in FIXED_POOLS.values()]
            pooled = np.array([final.average, final.consensus, final.vote, *fixed])
            rows.append(brier(pooled, final.outcomes.index(final.outcome)))
            daily_average += final.scores.average.daily.brier
            daily_consensus += final.scores.consensus.daily.brier
    scores = np.array(rows)
    if not rows or not (total := scores[:, 0].sum()):
        return None
    saved = scores[:, :1] - scores[:, 1:]
    gains = saved.sum(axis=0) / total
    error = np.sqrt(((saved[:, 0] - gains[0] * scores[:, 0]) ** 2).sum()) / total
    named = dict(zip(["Consensus", "Vote", *FIXED_POOLS], gains.tolist(), strict=True))
    whole_life = 1 - daily_consensus / daily_average if daily_average else None
    return Evaluation(len(rows), float(total) / len(rows), named, float(error), whole_life)


def first_alerts(alerts: Sequence[Alert], finals: Iterable[Aggregate]) -> list[Alert]:
    """Each of these questions' first of each kind, unless it came after the cutoff.

    A backdated resolution can show that an alert was raised with hindsight.
    """
    cutoffs = {final.question_id: cutoff(final) for final in finals}
    opened = [a for a in alerts if a.state == "opened" and a.question_id in cutoffs]
    firsts = {(alert.question_id, alert.kind): alert for alert in reversed(opened)}
    return [a for a in firsts.values() if microseconds(a.ts, "ts") <= cutoffs[a.question_id]]


def average_said(alert: Alert) -> float:
    """The chance that the average gave an alert's outcome as it opened."""
    assert alert.average  # only a closing can lack its numbers
    return alert.average[alert.outcomes.index(alert.outcome)]


def lead_days(alert: Alert, final: Aggregate) -> float:
    return (microseconds(final.resolved_at or final.ts, "ts") - microseconds(alert.ts, "ts")) / DAY


def evaluate_alerts(
    engine: Engine, finals: Iterable[Aggregate], alerts: Sequence[Alert], rules: Rules
) -> dict[AlertKind, AlertEvaluation]:
    """Each kind that opened on a question that has since resolved, and is under no embargo."""
    alerted = {alert.question_id for alert in alerts}

    def had_a_crowd(final: Aggregate) -> bool:
        if final.forecasters >= rules.alert_crowd or final.question_id in alerted:
            return True
        days = engine.history(final.question_id)
        return any(day.forecasters >= rules.alert_crowd for day in days)

    resolved = {
        final.question_id: final
        for final in finals
        if final.outcome is not None and not final.embargoed and had_a_crowd(final)
    }
    firsts, found = first_alerts(alerts, resolved.values()), {}
    for kind in rules.alert_kinds:
        if pairs := [(a, resolved[a.question_id]) for a in firsts if a.kind == kind]:
            right = np.array([alert.outcome == final.outcome for alert, final in pairs])
            surprise = right - np.array([average_said(alert) for alert, _ in pairs])
            found[kind] = AlertEvaluation(
                questions=len(pairs),
                share=len(pairs) / len(resolved),
                right=float(right.mean()),
                lift=float(surprise.mean()),
                error=float(surprise.std()) / math.sqrt(max(len(pairs) - 1, 1)),
                lead_days=statistics.median(lead_days(*pair) for pair in pairs),
            )
    return found


def _normalised(shares: Floats) -> Floats:
    """A median or trimmed mean can be 0 for every outcome, which then says nothing."""
    return shares / shares.sum() if shares.any() else np.full(len(shares), 1 / len(shares))
