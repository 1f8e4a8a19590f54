"""A replayed log as columns: one row a question, and one a run of days with the same crowd."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hullwatch._native.arrays import Flags, Floats, Integers
from hullwatch.events import TOLERANCE
from hullwatch.pools import favourites
from hullwatch.records import StandingForecast
from hullwatch.times import NEVER
from hullwatch_worker.report.intervals import Estimate, Sample
from hullwatch_worker.report.journal import QuestionDay
from hullwatch_worker.report.replayed import Course, Replayed, Run


class Study:
    """The days on which a question had a crowd large enough for an alert, and those questions.

    A smaller crowd says nothing: the vote of one forecaster nearly always escapes.
    """

    def __init__(self, log: Replayed) -> None:
        self.log = log
        self.courses: list[Course] = []
        self.runs: list[Run] = []
        sizes, first_days = [], []
        for course in log.courses:
            runs = [run for run in course.runs if run.numbers.forecasters]
            if counted := [run for run in runs if run.numbers.forecasters >= log.rules.alert_crowd]:
                self.courses.append(course)
                self.runs += counted
                sizes.append(len(counted))
                first_days.append(runs[0].day)

        # By question.
        self.finals = finals = [course.final for course in self.courses]
        self.width = np.array([len(final.outcomes) for final in finals], np.int64)
        self.outcome = np.array(
            [-1 if f.outcome is None else f.outcomes.index(f.outcome) for f in finals], np.int64
        )
        self.first_day = np.array(first_days, np.int64)
        last_day = np.array([course.last_day for course in self.courses], np.int64)
        self.life = last_day - self.first_day + 1
        batch = np.unique(last_day, return_inverse=True)[1]
        self.questions = Sample(np.arange(len(finals)), batch, np.ones(len(finals)))
        names = {final.question_id for final in finals}
        self.alerts = [a for a in log.alerts if a.state == "opened" and a.question_id in names]
        self.escape_alerts = [alert for alert in self.alerts if alert.kind == "escape"]

        # By run.
        numbers = [run.numbers for run in self.runs]
        hulls = [number.hull for number in numbers if number.hull]
        self.question = np.repeat(np.arange(len(finals)), np.array(sizes, np.int64))
        self.day = np.array([run.day for run in self.runs], np.int64)
        self.span = np.array([run.span for run in self.runs], np.float64)
        self.forecasters = np.array([number.forecasters for number in numbers], np.int64)
        self.entropy_gap = np.array([number.entropy_gap for number in numbers], np.float64)
        self.disagree = np.array([number.disagree for number in numbers], np.bool_)
        self.distance = np.array([hull.distance for hull in hulls], np.float64)
        self.escaped = self.distance > 0
        self.beyond_margin = self.distance > log.rules.margin + TOLERANCE
        self.saturated = np.array([min(hull.high) > 1 - TOLERANCE for hull in hulls], np.bool_)
        self.resolved = self.outcome[self.question] >= 0
        self.days = Sample(self.question, batch[self.question], self.span)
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
        found = [
            f.scores and getattr(getattr(getattr(f.scores, pool), when), score) for f in self.finals
        ]
        return np.array(found, np.float64)

    def gain(
        self, pool: str, when: str, over: str = "average", chosen: Flags | bool = True
    ) -> Estimate:
        """By how much a pool's Brier score is lower than another's, question by question."""
        gains = self.scores(over, when, "brier") - self.scores(pool, when, "brier")
        return self.questions.where(np.isfinite(gains) & chosen).mean(gains, (-2, 2))

    def standing(self, rows: Sequence[int]) -> dict[int, Floats]:
        """The forecasts of these runs, where they still have the size and hull on record.

        They do not once a member has been erased.
        """
        wanted = {row: self._question_day(row) for row in rows}
        versions = {day: self.runs[row].numbers.version for row, day in wanted.items()}
        found, crowds = self.log.journal.crowds(versions), {}
        for row, question_day in wanted.items():
            numbers, standing = self.runs[row].numbers, found[question_day]
            if numbers.hull and len(standing) == numbers.forecasters:
                crowd = _as_array(standing, self.finals[self.question[row]].outcomes)
                recorded = np.array([numbers.hull.low, numbers.hull.high])
                if np.abs([crowd.min(axis=0), crowd.max(axis=0)] - recorded).max() < TOLERANCE:
                    crowds[row] = crowd
        return crowds

    def _question_day(self, row: int) -> QuestionDay:
        final, run = self.finals[self.question[row]], self.runs[row]
        return final.question_id, NEVER if run.numbers is final else run.day

    def _judge(self) -> Floats:
        """Did the vote's favourite happen? The average's? What did the average give the first?

        Favourites that tie share the credit, as if one were picked at random.
        """
        by_width = defaultdict(list)
        for row, run in enumerate(self.runs):
            by_width[len(run.numbers.vote or ())].append(row)
        judged = np.zeros((3, len(self.runs)))
        for width, rows in by_width.items():
            pools = np.array([(n.vote, n.average) for n in (self.runs[r].numbers for r in rows)])
            picks = favourites(pools).astype(np.float64)
            picks /= picks.sum(axis=2, keepdims=True)
            happened = self.outcome[self.question[rows], None, None] == np.arange(width)
            judged[:2, rows] = (picks * happened).sum(axis=2).T
            judged[2, rows] = (picks[:, 0] * pools[:, 1]).sum(axis=1)
        return judged


class Pair(NamedTuple):
    """What every section is given."""

    real: Study
    twin: Study


SIDES = "This log", "Generated twin"


def _as_array(standing: list[StandingForecast], outcomes: Sequence[str]) -> Floats:
    """Under a question's last outcomes, which may since have been named, moved or added to."""
    given = np.array([list(one.probabilities.values()) for one in standing])
    names = standing[0].probabilities
    named = names.keys() <= set(outcomes)
    crowd = np.zeros((len(standing), len(outcomes)))
    crowd[:, [outcomes.index(name) if named else at for at, name in enumerate(names)]] = given
    return crowd
