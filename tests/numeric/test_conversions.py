"""Each form of forecast, against values worked out by hand and against plain NumPy."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from hullwatch import numeric
from hullwatch.numeric import (
    LEVELS,
    conversions,
    from_bins,
    from_cdf,
    from_point,
    from_quantiles,
    from_samples,
)
from hullwatch.numeric.library import _convert_rows
from tests.numeric import plain

THREE = [0.05, 0.5, 0.95]
NAN = math.nan


@pytest.mark.parametrize(
    ("convert", "expected"),
    [
        (
            lambda: from_quantiles(THREE, [3, 31, 10], min=0),
            {0.01: 0.099766, 0.25: 7.129575, 0.5: 10, 0.75: 18.611274, 0.99: 39.700701},
        ),
        (
            lambda: from_quantiles(THREE, [1, 10, 100], min=0, scale="log"),
            {0.25: 3.889908, 0.99: 259.608605},
        ),
        (lambda: from_quantiles(THREE, [-2, 0, 8], min=0), {0.01: 0, 0.5: 0, 0.75: 3.280485}),
        (lambda: from_quantiles([0.5], [4]), {0.01: 4, 0.99: 4}),
        (
            lambda: from_bins([None, 0, 2, 4], [0.2, 0.4, 0.4]),
            {0.05: -1.467134, 0.2: 0, 0.5: 1.5, 0.9: 3.5},
        ),
        (lambda: from_cdf([0, 2, 4], [0.2, 0.6, 1]), {0.05: -1.467134, 0.2: 0, 0.5: 1.5, 0.9: 3.5}),
        (lambda: from_cdf([1, 2], [0.5, 0.5]), {0.01: 1, 0.5: 1, 0.55: 2}),
        (lambda: from_samples([4, 1, 11, 2, 3]), {0.1: 1.4, 0.5: 3, 0.9: 8.2}),
        (lambda: from_point(7, max=5), {0.01: 5, 0.99: 5}),
    ],
)
def test_worked_examples(convert, expected):
    values = dict(zip(LEVELS, convert(), strict=True))
    assert {level: values[level] for level in expected} == pytest.approx(expected, abs=1e-6)


def random_forecasts(random, log):
    def values(count):
        drawn = np.round(3 * random.normal(size=count), random.choice([0, 6]))
        return np.exp(drawn) if log else drawn

    count = random.choice([2, 3, 5, 23, 201])
    levels = random.permutation(LEVELS)[:count] if random.random() < 0.5 else random.random(count)
    for at, given in (levels, values(len(levels))), (LEVELS, np.sort(values(23))):
        yield "quantiles", dict(zip(at, given, strict=True)), (at, given)
    grid, cdf = np.sort(values(count)), np.sort(random.random(count)).round(random.choice([1, 9]))
    yield "cdf", {"x": grid, "p": cdf}, (grid, cdf)
    edges = [None] * random.integers(2) + list(grid) + [None] * random.integers(2)
    masses = random.integers(0, 4, len(edges) - 1)
    masses[random.integers(len(masses))] += 1
    yield "bins", {"edges": edges, "p": masses}, (edges, masses)
    samples = values(random.choice([1, 2, 21, 4000]))
    yield "samples", samples, (samples,)
    yield "value", samples[0], (samples[0],)


@pytest.mark.parametrize("scale", ["linear", "log"])
@pytest.mark.parametrize(("low", "high"), [(None, None), (0, None), (0.5, 4)])
def test_conversions_agree_with_numpy(scale, low, high):
    random, log = np.random.default_rng(0), scale == "log"
    for _ in range(40):
        for form, field, arguments in random_forecasts(random, log):
            convert = from_point if form == "value" else getattr(numeric, f"from_{form}")
            values = convert(*arguments, min=low, max=high, scale=scale)
            expected = plain.convert(form, field, low, high, log)
            assert_allclose(np.log(values) if log else values, expected, 1e-8, 1e-8)
            assert (np.diff(values) >= 0).all()


@pytest.mark.parametrize("levels", [[0.1, 0.9], [1e-9, 0.3, 0.999], [0.45, 0.55]])
def test_any_quantiles_of_a_normal_give_that_normal(levels):
    normal = stats.norm(10, 3)
    assert_allclose(from_quantiles(levels, normal.ppf(levels)), normal.ppf(LEVELS), 1e-12)


def test_given_levels_keep_their_values_even_when_a_little_off():
    values = np.exp(np.arange(23.0) * 5)
    assert_array_equal(from_quantiles(LEVELS + 1e-16, values), values)
    assert_array_equal(from_quantiles(LEVELS[::-2] - 1e-16, values[::2])[::2], values[::2])


@pytest.mark.parametrize("scale", ["linear", "log"])
def test_steep_tails_stay_within_the_limit(scale):
    for values in (
        from_quantiles([0.5, 0.5 + 1e-11], [5e-324, 1e100], scale=scale),
        from_cdf([5e-324, 1e100], [0.5, 0.5 + 1e-8], scale=scale),
    ):
        assert (abs(values) <= 1e100).all()
        assert math.isfinite(numeric.wis(values, 1, scale=scale))


def test_stacks_are_converted_row_by_row_and_left_alone():
    values = np.random.default_rng(0).normal(size=(2, 4, 3))
    before = values.copy()
    assert_array_equal(from_quantiles(THREE, values)[1, 2], from_quantiles(THREE, values[1, 2]))
    assert_array_equal(from_samples(values)[1, 2], from_samples(values[1, 2]))
    assert_array_equal(values, before)
    assert from_bins([0, 1, math.inf], np.ones((0, 2))).shape == (0, 23)


@pytest.mark.parametrize(
    ("convert", "message"),
    [
        (lambda: from_quantiles([5, 50, 95], [1, 2, 3]), "look like percentages"),
        (lambda: from_quantiles([1, 50], [1, 2]), "look like percentages"),
        (lambda: from_quantiles([0, 0.5], [1, 2]), "above 0 and below 1$"),
        (lambda: from_quantiles([NAN, 0.5], [1, 2]), "above 0 and below 1$"),
        (lambda: from_quantiles([0.5, 0.5], [1, 2]), "must all be different"),
        (lambda: from_quantiles([0.9], [1]), "two levels or more, or 0.5 alone"),
        (lambda: from_quantiles([], []), "needs a level"),
        (lambda: from_quantiles(THREE, [1, 2]), "as many numbers as values, but they have 3 and 2"),
        (lambda: from_quantiles(THREE, [[1, 2, 3], [1, NAN, 3]]), "row 1: .* must not be NaN"),
        (lambda: from_quantiles(LEVELS, [*range(22), NAN]), "must not be NaN"),
        (lambda: from_quantiles(LEVELS, [*range(22), 1e101]), "from -1e100 to 1e100"),
        (lambda: from_quantiles(LEVELS, range(23), scale="log"), "above 0 on a log scale"),
        (lambda: from_cdf([1, 2, 3], [0.2, 0.5, 0.3]), "must never fall"),
        (lambda: from_cdf([1, 2, 3], [0, 50, 100]), "look like percentages"),
        (lambda: from_cdf([1, 2], [-0.1, 1]), "from 0 to 1$"),
        (lambda: from_cdf([2, 1], [0, 1]), "`cdf.x` must be in rising order"),
        (lambda: from_cdf([1], [0.5]), "two points or more"),
        (lambda: from_bins([None, 1, None], [0.5, 0.5]), "two edges or more that are not null"),
        (lambda: from_bins([None, None], [1]), "two edges or more that are not null"),
        (lambda: from_bins([0, None, 2], [0.5, 0.5]), "only the first and the last may be null"),
        (lambda: from_bins([0, 1], [0.5, 0.5]), "one more number than p"),
        (lambda: from_bins([0, 1, 2], [1, -0.5]), "`bins.p` must each be from 0"),
        (lambda: from_bins([0, 1], [0]), "must not all be 0"),
        (lambda: from_samples([]), "one number or more"),
        (lambda: from_samples([1, math.inf]), "from -1e100 to 1e100"),
        (lambda: from_point("many"), "value must be a regular array of numbers"),
        (lambda: from_point(1, min=2, max=1), "min must be below max"),
        (lambda: from_point(1, max=0, scale="log"), "max must be above 0"),
        (lambda: from_point(1, scale="ln"), 'scale must be "linear" or "log"'),
    ],
)
def test_bad_input_is_named(convert, message):
    with pytest.raises(ValueError, match=message):
        convert()


@pytest.mark.parametrize("form", conversions.FORMS[:4])
def test_converting_the_same_numbers_again_gives_the_same(form):
    given = {
        conversions.QUANTILES: [0.9, 1, 0.1, 7, 0.5, 3],
        conversions.CDF: [1, 2, 4, 0.1, 0.5, 0.9],
        conversions.BINS: [NAN, 1, 2, 4, 1, 2, 3],
        conversions.SAMPLES: [5, 1, 30, 2],
    }
    stack, (first, second) = np.array([given[form]], float), np.empty((2, 1, 23))
    for out in first, second:
        assert _convert_rows(form, stack, 1.5, 6.0, True, out) == (0, 0)
    assert_array_equal(first, second)
