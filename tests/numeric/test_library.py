"""Pools and scores on arrays, against values worked out by hand and against other libraries."""

import json
import math

import numpy as np
import pytest
import scoringrules
from numpy.testing import assert_allclose
from scipy import stats

from hullwatch import numeric, pools
from hullwatch.learning.numeric import PAR, PLACES, SAVED
from hullwatch.learning.sums import ONE
from hullwatch.numeric import LEVELS, from_bins, from_point, from_quantiles
from hullwatch.replays import replay
from tests.numeric import plain
from tests.numeric.driving import SHAPES, lesson, make_crowd

POINTS = np.repeat([[8.0], [10], [11], [14], [1000]], 23, axis=1)
ENDS = [2, 11, 20]  # the levels 0.05, 0.5 and 0.95


def test_worked_pools():
    share = 1 / (1 + math.exp(-2))
    assert_allclose(numeric.average(POINTS)[ENDS], [8, 11, 1000])
    assert_allclose(numeric.consensus(POINTS)[ENDS], 11 + share * (np.array([10, 11, 14]) - 11))
    weighted = numeric.consensus(POINTS, [1, 1, 1, 2, 1])[ENDS]
    assert_allclose(weighted, 12.5 + share * (np.array([10, 11, 14]) - 12.5))
    assert_allclose(numeric.median(POINTS, [1, 1, 1, 1, 0]), 10.5)
    assert_allclose(numeric.median(from_point([1, 100]), scale="log"), 10)


def test_worked_lesson():
    credits = lesson(POINTS, 11)[1] / ONE
    assert_allclose(credits[:, SAVED], [0, 0.216566, 0.327450, 0, -0.327450], atol=1e-6)
    assert_allclose(credits[:, PAR], math.asinh(3 / 9), atol=1e-6)
    assert_allclose(credits[:, PLACES], [-0.2, 0.4, 0.8, -0.2, -0.8], atol=1e-6)


def test_worked_probabilities_and_scores():
    three = [0.05, 0.5, 0.95]
    skewed, zeros = from_quantiles(three, [[3, 10, 31], [-2, 0, 8]], min=0)
    assert numeric.probability_above(skewed, 20) == pytest.approx(0.216736, abs=1e-6)
    assert numeric.probability_above(zeros, 0) == 0.5
    assert numeric.probability_above(from_point(7), [6, 7, 8]).tolist() == [1, 0, 0]
    evens = from_bins([[x, x + 100] for x in (10, 15, 20, 20, 35)], [1])
    assert_allclose(numeric.probability_above(evens, 50), [0.6, 0.65, 0.7, 0.7, 0.85])
    assert numeric.wis(from_point(7), 10) == pytest.approx(3)
    assert numeric.wis(from_bins([0, 100], [1]), 80) == pytest.approx(15.291739)


@pytest.mark.parametrize("shape", SHAPES)
def test_scores_agree_with_scoringrules(shape):
    random = np.random.default_rng(0)
    crowd, values = make_crowd(shape, 50, random), random.normal(size=50)

    def theirs(quantiles, observed):
        return scoringrules.crps_quantile(observed, quantiles, LEVELS, backend="numpy")

    assert_allclose(numeric.wis(crowd, values), theirs(crowd, values))
    alphas = 2 * LEVELS[:11]
    intervals = scoringrules.interval_score(
        values, crowd[:, :11], crowd[:, :11:-1], alphas, backend="numpy"
    )
    by_definition = (abs(values - crowd[:, 11]) / 2 + intervals @ (alphas / 2)) / 11.5
    assert_allclose(numeric.wis(crowd, values), by_definition)
    centre, scale = plain.ruler(crowd)
    on_ruler = (np.arcsinh((x - centre) / scale) for x in (crowd, values))
    assert_allclose(numeric.scaled_wis(crowd, values, crowd), theirs(*on_ruler))


def test_a_log_scale_scores_logarithms():
    crowd = make_crowd("normal", 20, np.random.default_rng(0))
    for score in numeric.wis, numeric.probability_above, numeric.covered:
        assert_allclose(score(np.exp(crowd), math.e, scale="log"), score(crowd, 1))
    assert numeric.covered(from_point(10, scale="log"), 10, scale="log") is True


def test_a_normal_forecast_has_the_normal_probabilities_and_coverage():
    normal = stats.norm(10, 3)
    forecast, values = normal.ppf(LEVELS), normal.ppf((np.arange(1000) + 0.5) / 1000)
    assert_allclose(numeric.probability_above(forecast, values), normal.sf(values))
    for interval in 0.1, 0.5, 0.9, 0.95, 0.98:
        assert numeric.covered(forecast, values, interval).mean() == interval


@pytest.mark.parametrize("size", [1, 9, 10, 25, 100])
def test_extra_pools_agree_with_scipy(size):
    random = np.random.default_rng(size)
    quantiles = np.sort(random.lognormal(size=(size, 23)))
    probabilities = random.dirichlet([2, 2, 2], size)
    for name, theirs in {
        "median": lambda x: np.median(x, axis=0),
        "trimmed": lambda x: stats.trim_mean(x, 0.1),
        "geometric": stats.gmean,
    }.items():
        assert_allclose(getattr(numeric, name)(quantiles), theirs(quantiles))
        expected = theirs(probabilities)
        assert_allclose(getattr(pools, name)(probabilities), expected / expected.sum())


def test_extra_pools_of_zeros():
    assert_allclose(pools.median(np.eye(4)[:3]), [1 / 3, 1 / 3, 1 / 3, 0])
    assert_allclose(pools.trimmed(np.eye(10)), 0.1)
    assert_allclose(pools.geometric([[1, 0, 0], [0, 1, 0]]), [0.5, 0.5, 0])
    assert pools.geometric([[0, 1]] + 99 * [[0.9, 0.1]])[0] > 0.85
    assert np.isnan(numeric.geometric([plain.Z])).tolist() == [True] * 12 + [False] * 11


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: numeric.median([[1, 2, 3]]), r"at 23 levels, not \(1, 3\); `from_quantiles`"),
        (lambda: numeric.median(LEVELS), "one row a forecaster"),
        (lambda: numeric.average([LEVELS[::-1]]), "never fall"),
        (lambda: numeric.consensus(POINTS, [1, 2]), "weights needs 5 numbers"),
        (lambda: numeric.consensus([plain.Z], scale="log"), "above 0 on a log scale"),
        (lambda: numeric.wis(POINTS, math.nan), "value must be from -1e100 to 1e100, not nan"),
        (lambda: numeric.wis(POINTS, [1, 2]), "shapes do not match"),
        (lambda: numeric.covered(POINTS, 1, 90), "interval must be one of 0.1, .* 0.98, not 90"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_worked_escape(tmp_path):
    events = [{"type": "question", "numeric": {}, "thresholds": [50]}] + [
        {"forecaster_id": i, "bins": {"edges": [low, low + 100], "p": [1]}}
        for i, low in enumerate([10, 15, 20, 20, 35])
    ]
    log = tmp_path / "log.jsonl"
    log.write_text("".join(json.dumps(e | {"question_id": "q", "ts": 1}) + "\n" for e in events))
    result = replay(log)
    (at,) = result.aggregates[0].numeric.thresholds
    assert_allclose([at.low, at.high, at.average, at.vote, at.distance], [0.6, 0.85, 0.7, 1, 0.15])
    assert [(alert.threshold, alert.outcome) for alert in result.alerts] == [(50, "above")]
