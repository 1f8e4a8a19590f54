"""Score the consensus beside well-known pools that learn nothing, and score the alerts."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

import msgspec
import numpy as np

from hullwatch._native.arrays import Floats
from hullwatch.engine import ColumnReader, Engine
from hullwatch.learning.consensus import FEWEST
from hullwatch.pools import median, trimmed
from hullwatch.records import THRESHOLD_SIDES, Aggregate, Alert, AlertKind, NumericScores
from hullwatch.replays import Renaming
from hullwatch.rules import Rules
from hullwatch.scoring import brier
from hullwatch.times import NEVER, since_epoch

CLIP = 0.01  # keeps one certain forecast from deciding a pool of logarithms


def geometric(crowd: Floats, power: float = 1) -> Floats:
    """The geometric mean of the clipped forecasts, one a row, raised to a power."""
    logs = power * np.log(crowd.clip(CLIP, 1 - CLIP)).mean(axis=0)
    shares = np.exp(logs - logs.max())
    return np.asarray(shares / shares.sum())


def neyman(crowd: Floats) -> Floats:
    """The geometric mean, extremised by Neyman and Roughgarden's factor for the crowd's size."""
    n = len(crowd)
    return geometric(crowd, n * (math.sqrt(3 * n * n - 3 * n + 1) - 2) / (n * n - n - 1))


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


class NumericEvaluation(NamedTuple):
    """Gains are the share of the median's scaled WIS that a pool saves."""

    questions: int
    scaled_wis: float  # the median's
    gains: dict[str, float]
    error: float
    whole_life: float | None
    covered: dict[str, tuple[float, float]]  # how often a pool's 50% and 90% intervals held


class AlertEvaluation(NamedTuple):
    """Of one kind, by the first alert of each resolved question, or of each of its thresholds."""

    questions: int
    share: float  # of the resolved questions that had a crowd
    right: float
    lift: float  # how much more often its outcome came true than the average then said
    error: float  # the lift's standard error, taking questions as independent
    lead_days: float  # the median time from the alert to the resolution


class Renamings:
    """Follows outcomes from an earlier version of their question to its last."""

    def __init__(self) -> None:
        self._by_question = defaultdict[str, list[Renaming]](list)

    def add(self, renamings: Iterable[Renaming]) -> None:
        for renaming in renamings:
            self._by_question[f"{renaming.event.question_id}"].append(renaming)

    def last_names(
        self, question_id: str, version: int, names: Sequence[str], outcomes: Sequence[str]
    ) -> Sequence[str]:
        """Which of the last `outcomes` each of a version's names has become."""
        for since, event in self._by_question.get(question_id, ()):
            if since > version:
                heirs = [f"{(event.removes or {}).get(name, name)}" for name in names]
                names = [f"{(event.renames or {}).get(name, name)}" for name in heirs]
        were_numbered = not set(names) <= set(outcomes) and len(names) <= len(outcomes)
        return outcomes[: len(names)] if were_numbered else names

    def updated(self, alert: Alert, final: Aggregate) -> Alert:
        """Under its question's last names, of which two that were merged have the same."""
        if final.numeric or (
            alert.outcomes == final.outcomes and alert.question_id not in self._by_question
        ):
            return alert
        names = self.last_names(alert.question_id, alert.version, alert.outcomes, final.outcomes)
        outcome = names[alert.outcomes.index(alert.outcome)]
        return msgspec.structs.replace(alert, outcomes=tuple(names), outcome=outcome)


def to_judge(
    alerts: Iterable[Alert],
    finals: Mapping[str, Aggregate],
    renamings: Renamings,
    reader: ColumnReader,
) -> list[Alert]:
    """Those of these questions, under their last names, less any from before an erasure."""
    return [
        renamings.updated(alert, final)
        for alert in alerts
        if (final := finals.get(alert.question_id))
        and alert.version > reader.erased_version(alert.question_id)
    ]


def whole_log(rules: Rules) -> Rules:
    """The rules for studying a log: every question stays to its end, and nothing is published."""
    unused = {"publish_scores": False, "publish_groups": (), "pools": ()}
    return msgspec.structs.replace(rules, retire_after=None, **unused)


def cutoff(final: Aggregate) -> int:
    """The time after which forecasts do not count."""
    closed, resolved = final.closes_at, final.resolved_at
    first = min(closed, resolved) if closed and resolved else closed or resolved
    return since_epoch(first) if first else NEVER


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
    if not (found := _savings(np.array(rows))):
        return None
    loss, gains, error = found
    named = dict(zip(["Consensus", "Vote", *FIXED_POOLS], gains, strict=True))
    whole_life = 1 - daily_consensus / daily_average if daily_average else None
    return Evaluation(len(rows), loss, named, error, whole_life)


def evaluate_numeric(finals: Iterable[Aggregate]) -> NumericEvaluation | None:
    """The same for numeric questions."""
    found = [s for f in finals if f.forecasters >= FEWEST and (s := numeric_scores(f))]
    scores = [(one.median, one.consensus, one.average) for one in found]
    if not (final := _savings(np.array([[s.scaled_wis for s in row] for row in scores]))):
        return None
    loss, gains, error = final
    daily = _savings(np.array([[s.daily_scaled_wis for s in row] for row in scores]))
    covered = np.mean([[(s.covered["50"], s.covered["90"]) for s in row] for row in scores], axis=0)
    return NumericEvaluation(
        questions=len(found),
        scaled_wis=loss,
        gains=dict(zip(["Consensus", "Average"], gains, strict=True)),
        error=error,
        whole_life=daily[1][0] if daily else None,
        covered={"Consensus": tuple(covered[1].tolist()), "Median": tuple(covered[0].tolist())},
    )


def numeric_scores(final: Aggregate) -> NumericScores | None:
    """If it has any that compare with other questions', which a crowd at one point has not."""
    scores = final.numeric.scores if final.numeric else None
    return scores if scores and scores.median.scaled_wis is not None else None


def has_thresholds(final: Aggregate) -> bool:
    return bool(final.numeric and final.numeric.thresholds)


def _savings(losses: Floats) -> tuple[float, list[float], float] | None:
    """The first column's mean, the share of it that each other saves, and the second's error."""
    if not len(losses) or not (total := losses[:, 0].sum()):
        return None
    saved = losses[:, :1] - losses[:, 1:]
    gains = saved.sum(axis=0) / total
    error = np.sqrt(((saved[:, 0] - gains[0] * losses[:, 0]) ** 2).sum()) / total
    return float(total) / len(losses), gains.tolist(), float(error)


def first_alerts(alerts: Sequence[Alert], finals: Iterable[Aggregate]) -> list[Alert]:
    """Each of these questions' first of each kind and threshold, unless it came after the cutoff.

    A backdated resolution can show that an alert was raised with hindsight.
    """
    by_id = {final.question_id: final for final in finals}
    opened = [a for a in alerts if a.state == "opened" and a.question_id in by_id]
    firsts = {(a.question_id, a.kind, a.threshold): a for a in reversed(opened)}
    return [a for a in firsts.values() if since_epoch(a.ts) <= cutoff(by_id[a.question_id])]


def came_true(alert: Alert, final: Aggregate) -> bool:
    """Of an alert on a resolved question."""
    if final.numeric and final.numeric.value is not None and alert.threshold is not None:
        return (final.numeric.value > alert.threshold) == (alert.outcome == THRESHOLD_SIDES[0])
    return alert.outcome == final.outcome


def average_said(alert: Alert) -> float:
    """The chance that the average gave an alert's outcome as it opened."""
    assert alert.average  # only a closing can lack its numbers
    pairs = zip(alert.outcomes, alert.average, strict=True)
    return sum([chance for name, chance in pairs if name == alert.outcome])


def lead_days(alert: Alert, final: Aggregate) -> float:
    return ((final.resolved_at or final.ts) - alert.ts) / timedelta(days=1)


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
        if final.status == "resolved" and not final.embargoed and had_a_crowd(final)
    }
    firsts, found = first_alerts(alerts, resolved.values()), {}
    for kind in rules.alert_kinds:
        if pairs := [(a, resolved[a.question_id]) for a in firsts if a.kind == kind]:
            right = np.array([came_true(*pair) for pair in pairs])
            surprise = right - np.array([average_said(alert) for alert, _ in pairs])
            found[kind] = AlertEvaluation(
                questions=len(pairs),
                share=len({alert.question_id for alert, _ in pairs}) / len(resolved),
                right=float(right.mean()),
                lift=float(surprise.mean()),
                error=float(surprise.std()) / math.sqrt(max(len(pairs) - 1, 1)),
                lead_days=statistics.median(lead_days(*pair) for pair in pairs),
            )
    return found
