"""A replayed log as columns: one row a question, and one a run of days with the same crowd."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from operator import attrgetter
from typing import NamedTuple

import msgspec
import numpy as np

from hullwatch._native.arrays import Flags, Floats, Integers
from hullwatch.events import TOLERANCE
from hullwatch.pools import favourites
from hullwatch.records import PoolScores, Score, Scores, StandingForecast
from hullwatch.times import NEVER
from hullwatch_worker.report.intervals import Estimate, Sample
from hullwatch_worker.report.journal import QuestionDay
from hullwatch_worker.report.replayed import Replayed, last_days

# Whatever the engine scores is reported.
POOLS = [field.name for field in msgspec.structs.fields(Scores) if field.type is PoolScores]


class Study:
    """The days on which a question had a crowd large enough for an alert, and those questions.

    A smaller crowd says nothing: the vote of one forecaster nearly always escapes.
    """

    def __init__(self, log: Replayed) -> None:
        self.log = log
        begun = log.runs.select(log.runs.forecasters > 0)
        self.runs = runs = begun.select(begun.forecasters >= log.rules.alert_crowd)
        self.places, self.question = np.unique(runs.question, return_inverse=True)

        # By question.
        self.finals = finals = [log.finals[place] for place in self.places.tolist()]
        self.position = {final.question_id: at for at, final in enumerate(finals)}
        self.width = np.array([len(final.outcomes) for final in finals], np.int64)
        self.outcome = np.array(
            [-1 if f.outcome is None else f.outcomes.index(f.outcome) for f in finals], np.int64
        )
        self.first_day = begun.day[np.searchsorted(begun.question, self.places)]
        last_day = log.last_days[self.places]
        self.life = last_day - self.first_day + 1
        self.questions = Sample.of_questions(last_day)
        self.alerts = [alert for alert in log.openings if alert.question_id in self.position]
        self.escape_alerts = [alert for alert in self.alerts if alert.kind == "escape"]

        # By run.
        self.day, self.span = runs.day, runs.span.astype(np.float64)
        self.forecasters, self.distance = runs.forecasters, runs.distance
        self.entropy_gap, self.disagree = runs.entropy_gap, runs.disagree
        self.escaped = self.distance > 0
        self.beyond_margin = self.distance > log.rules.margin + TOLERANCE
        self.saturated = np.zeros(len(runs), np.bool_)
        for rows in runs.by_width():
            self.saturated[rows] = runs.stacked("high", rows).min(axis=1) > 1 - TOLERANCE
        self.resolved = self.outcome[self.question] >= 0
        self.days = Sample(self.question, self.questions.batch[self.question], self.span)
        self.vote_right, self.average_right, self.average_said = self._judge()

    @cached_property
    def lower_quartile(self) -> Floats:
        """Of each question's entropy gaps: the least gap that a quarter of its days reach."""
        order = np.lexsort((self.entropy_gap, self.question))
        days = np.bincount(self.question, self.span)
        marks = days.cumsum() - days + days / 4
        rows: Integers = order[np.searchsorted(self.span[order].cumsum(), marks)]
        return self.entropy_gap[rows]

    def mean_lower_quartile(self, chosen: Flags) -> Estimate:
        most = float(np.log2(self.width.max(initial=2)))
        return self.questions.where(chosen).mean(self.lower_quartile, (-most, most))

    @cached_property
    def ranking(self) -> Integers:
        """The scored questions, from the vote's lowest daily accuracy to its highest."""
        accuracy = self.scores("vote", "daily", "accuracy")
        scored = np.flatnonzero(np.isfinite(accuracy))
        # Ties are common, and ids often follow dates: a fixed shuffle keeps them from a pattern.
        shuffled = np.random.default_rng(0).permutation(scored)
        return shuffled[np.argsort(accuracy[shuffled], kind="stable")]

    @cached_property
    def tenth(self) -> Integers:
        """Each question's tenth of the ranking, from 0; -1 with no score, or under ten scored."""
        tenths, scored = np.full(len(self.finals), -1), len(self.ranking)
        if scored >= 10:
            tenths[self.ranking] = np.arange(scored) * 10 // scored
        return tenths

    def scores(self, pool: str, when: str, score: str) -> Floats:
        """One of the engine's scores for each question, and NaN where there is none."""
        return self._scores[f"{pool}.{when}.{score}"]

    @cached_property
    def _scores(self) -> dict[str, Floats]:
        parts = product(POOLS, PoolScores.__struct_fields__, Score.__struct_fields__)
        read = attrgetter(*(names := list(map(".".join, parts))))
        rows = [read(f.scores) if f.scores else [None] * len(names) for f in self.finals]
        return dict(zip(names, np.array(rows, float).reshape(-1, len(names)).T, strict=True))

    def gain(
        self, pool: str, when: str, over: str = "average", chosen: Flags | bool = True
    ) -> Estimate:
        """By how much a pool's Brier score is lower than another's, question by question."""
        gains = self.scores(over, when, "brier") - self.scores(pool, when, "brier")
        return self.questions.where(np.isfinite(gains) & chosen).mean(gains, (-2, 2))

    def standing(self, rows: Sequence[int]) -> dict[int, Floats]:
        """The forecasts of these runs, where they still have the size and hull on record.

        They do not once a member has been erased, or an outcome removed.
        """
        wanted = {row: self._question_day(row) for row in rows}
        versions = {day: self.runs.version.item(row) for row, day in wanted.items()}
        found, crowds = self.log.past.crowds(versions), {}
        for row, question_day in wanted.items():
            if len(found[question_day]) == self.forecasters[row]:
                crowd = self._as_array(row, found[question_day])
                recorded = np.array([self.runs.vector(end, row) for end in ("low", "high")])
                if np.abs([crowd.min(axis=0), crowd.max(axis=0)] - recorded).max() < TOLERANCE:
                    crowds[row] = crowd
        return crowds

    def _as_array(self, row: int, standing: list[StandingForecast]) -> Floats:
        """Under a question's last outcomes, which may since have been named, moved or changed."""
        final, version = self.finals[self.question[row]], self.runs.version.item(row)
        then, outcomes = list(standing[0].probabilities), final.outcomes
        names = self.log.renamings.last_names(final.question_id, version, then, outcomes)
        given = np.array([list(one.probabilities.values()) for one in standing])
        return np.asarray(given @ (np.array(names, object)[:, None] == np.array(outcomes, object)))

    def _question_day(self, row: int) -> QuestionDay:
        question_id = self.finals[self.question[row]].question_id
        return question_id, NEVER if self.runs.is_final[row] else self.day.item(row)

    def _judge(self) -> Floats:
        """Did the vote's favourite happen? The average's? What did the average give the first?

        Favourites that tie share the credit, as if one were picked at random.
        """
        judged = np.zeros((3, len(self.runs)))
        for rows in self.runs.by_width():
            pools = np.stack(
                [self.runs.stacked(name, rows) for name in ("vote", "average")], axis=1
            )
            picks = favourites(pools).astype(np.float64)
            picks /= picks.sum(axis=2, keepdims=True)
            happened = self.outcome[self.question[rows], None, None] == np.arange(pools.shape[2])
            judged[:2, rows] = (picks * happened).sum(axis=2).T
            judged[2, rows] = (picks[:, 0] * pools[:, 1]).sum(axis=1)
        return judged


class NumericStudy:
    """The numeric questions that ended with a crowd large enough for an alert, or that had one."""

    def __init__(self, log: Replayed) -> None:
        self.log = log
        self.alerts = [alert for alert in log.openings if alert.threshold is not None]
        alerted = {alert.question_id for alert in self.alerts}
        self.finals = [
            final
            for final in log.numeric
            if final.forecasters >= log.rules.alert_crowd or final.question_id in alerted
        ]
        self.position = {final.question_id: at for at, final in enumerate(self.finals)}
        self.questions = Sample.of_questions(last_days(self.finals))


class Pair(NamedTuple):
    """What every section is given."""

    real: Study
    twin: Study


SIDES = "This log", "Generated twin"
