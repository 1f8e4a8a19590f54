"""The engine computes what docs/learning.md says, here written out again on whole arrays."""

from collections import defaultdict

import numpy as np
import pytest
from scipy.optimize import lsq_linear

import hullwatch
from hullwatch.engine import Engine
from hullwatch.rules import Rules, Weights
from tests.core.driving import fed, feed, forecast, latest, resolve
from tests.learning.crowds import asked

PRIOR, FIRMNESS = np.array([0.8, 0.2, 0.3, 0, 0]), np.array([4, 4, 4, 8, 16])
BOUNDS = [0, 0, 0, -1, -1], [2, 2, 2, 4, 1]


class Learner:
    """For questions that come one after another, with one forecast from each forecaster."""

    def __init__(self):
        self.records = defaultdict(lambda: np.zeros(6))
        self.rows, self.targets = [np.diag(FIRMNESS**0.5)], [FIRMNESS**0.5 * PRIOR]
        self.earned = self.moved = 1.0

    def skill(self, who):
        answered, dr, dd, ds, sr, ss = self.records[who]
        log = min(3 * (dr - ds * sr / (ss + 0.1)) / (dd + 0.5), np.log(1 + answered / 2))
        return np.exp(np.clip(round(log, 1), -3, 3))

    def consensus(self, names, crowd, weights, outcome):
        n, width = crowd.shape
        m, skills = hullwatch.average(crowd, weights), np.array([self.skill(w) for w in names])

        def pull(pool, factors):
            effective = n * (weights @ factors) ** 2 / weights.sum() / (weights @ factors**2)
            effective = max(effective, 1)
            return effective / (effective + 2) * (pool(crowd, weights * factors) - m)

        sure = skills * (((crowd - 1 / width) ** 2).sum(axis=1) + 0.03)
        arrival = 2 ** np.round(3 * np.log2(np.arange(1, n + 1)))
        pulls = np.column_stack(
            [
                pull(hullwatch.average, sure),
                pull(hullwatch.vote, skills),
                hullwatch.average(crowd, weights * arrival) - m,
                m - 1 / width,
                2 * m[0] * m[1] * np.array([1, -1]) if width == 2 else 0 * m,
            ]
        )
        fit = lsq_linear(np.vstack(self.rows), np.concatenate(self.targets), BOUNDS, "bvls")
        move, r = pulls @ fit.x, np.eye(width)[outcome] - m
        pooled = np.maximum(m + np.clip(self.earned / self.moved, 0, 1) * move, 0.1 * m)

        self.rows.append(pulls)
        self.targets.append(r)
        self.earned, self.moved = self.earned + move @ r, self.moved + move @ move
        s = m**3 / (m**3).sum() - m
        for who, d in zip(names, crowd - m, strict=True):
            self.records[who] += [1, d @ r, d @ d, d @ s, s @ r, s @ s]
        return pooled / pooled.sum()


@pytest.fixture(scope="module")
def story():
    """The engine, and each question's forecasters, forecasts, weights, outcome and aggregate."""
    rng, engine, questions = np.random.default_rng(1), Engine(), []
    for number in range(120):
        width, names = rng.choice([2, 2, 3, 5]), rng.permutation(14)[: rng.integers(3, 12)]
        outcome, weights = int(rng.integers(width)), rng.choice([0.5, 1, 3], len(names))
        crowd = np.array([rng.dirichlet(1 + who / 4 * np.eye(width)[outcome]) for who in names])
        names = [f"f{who}" for who in names]
        events = [
            forecast(who, probabilities=row, weight=weight)
            for who, row, weight in zip(names, crowd.tolist(), weights.tolist(), strict=True)
        ]
        feed(engine, *(e | {"question_id": number} for e in [*events, resolve(outcome)]))
        questions.append((names, crowd, weights, outcome, latest(engine)))
    return engine, questions


def test_the_consensus_is_the_documented_one(story):
    learner = Learner()
    for *question, final in story[1]:
        expected = learner.consensus(*question)
        assert final.consensus == pytest.approx(expected, abs=1e-4)
        brier = hullwatch.brier(final.consensus, question[-1])
        assert final.scores.consensus.final.brier == pytest.approx(brier, abs=1e-9)
    assert learner.skill("f13") > 2 > 0.5 > learner.skill("f0")


def test_the_regime_is_the_documented_one(story):
    slope = information = 0
    gains, gaps = [], {True: [], False: []}
    for *_, outcome, final in story[1]:
        m = 0.98 * np.array(final.average) + 0.02 / len(final.average)
        c = np.log(m) - m @ np.log(m)
        slope, information = slope + c[outcome], information + m @ c**2
        gains.append(final.scores.average.final.brier - final.scores.vote.final.brier)
        gaps[bool(hullwatch.favourites(final.vote)[outcome])].append(final.entropy_gap)
    regime, best = story[0].regime(), 1 + slope / information
    assert (regime.exponent, regime.high) == pytest.approx((best, best + 1.645 / information**0.5))
    signatures = regime.vote_gain, regime.gap_when_wrong, regime.gap_when_right
    expected = np.mean(gains), np.mean(gaps[False]), np.mean(gaps[True])
    assert signatures == pytest.approx(expected, abs=1e-6)


def test_the_accuracy_factor_is_the_record_when_the_forecast_arrived():
    before = asked("q", {"good": 1, "bad": 0})
    past = [e for name in "ab" for e in asked(name, {"good": 1, "bad": 0, "other": 0.5}, "yes")]
    after = asked("later", {"good": 1, "bad": 0})
    for accuracy, expected in (True, 0.75), (False, 0.5):  # (2 + 1) / (2 + 2) beside (0 + 1) / 4
        engine = fed(*before, *past, *after, rules=Rules(weights=Weights(accuracy=accuracy)))
        averages = {a.question_id: a.average[0] for a in engine.take_news().aggregates}
        assert averages["q"] == 0.5
        assert averages["later"] == pytest.approx(expected, abs=0.005)


def test_turning_accuracy_on_needs_no_replay():
    rules = Rules(weights=Weights(accuracy=True))
    events = asked("a", [1, 0, 0.5], "yes") + asked("q", [0.9, 0.2, 0.4])
    restored = latest(Engine.restore(fed(*events).dump(), rules))
    assert restored.average == latest(fed(*events, rules=rules)).average
    assert restored.average != latest(fed(*events)).average


def test_an_excluded_forecaster_changes_nothing_that_is_learned():
    def run(bot):
        said = {"a": 0.6, "b": 0.8} | bot | {"c": 0.3, "d": 0.7}
        events = [e for n in range(5) for e in asked(f"q{n}", said, "yes")]
        engine = fed(*events, rules=Rules(weights=Weights(forecasters={"bot": 0})))
        return latest(engine).consensus, engine.leaderboard(), engine.regime()

    assert run({"bot": 1.0}) == run({})


def test_a_crowd_under_three_has_its_average_and_teaches_nothing():
    engine = fed(*asked("q", [0.9, 0.6], "yes"))
    assert latest(engine).consensus == [0.75, 0.25]
    assert (engine.leaderboard(), engine.regime().questions) == ([], 0)


def test_a_withheld_crowd_shows_no_consensus_and_teaches_nothing():
    engine = fed(*asked("q", [0.9, 0.6, 0.7, 0.8], "yes"), rules=Rules(withhold_below=5))
    assert latest(engine).consensus is engine.history("q")[-1].consensus is None
    assert (engine.leaderboard(), engine.regime().exponent) == ([], None)
