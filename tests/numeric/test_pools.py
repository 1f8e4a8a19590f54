"""The compiled pools and lessons, against plain NumPy and against what they promise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hullwatch._native.compiled import kernel
from hullwatch._native.sorting import sort_pairs, spare_size
from hullwatch.learning.sums import ONE
from hullwatch.numeric.pools import CONSENSUS, HIGH, LOW, MEDIAN
from hullwatch.rules import POOLS
from tests.numeric import plain
from tests.numeric.driving import SHAPES, extra_pool, lesson, make_crowd, pool

SIZES = 1, 2, 3, 4, 5, 10, 15, 40, 160, 800


def crowds(shape):
    random = np.random.default_rng(SHAPES.index(shape))
    for size in SIZES:
        for weights in (
            np.ones(size),
            random.lognormal(size=size),
            10 ** random.uniform(-280, 15, size),
        ):
            skills = np.exp(random.integers(-20, 20, size) / 10 * random.integers(2))
            yield make_crowd(shape, size, random), weights, skills, random


@kernel
def _sort(pairs, spare):
    sort_pairs(pairs, spare[: spare_size(len(pairs) // 2)])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("count", [0, 1, 24, 25, 1000, 16384, 16385])
def test_the_sort_is_stable(shape, count):
    values = make_crowd(shape, count // 23 + 1, np.random.default_rng(count)).ravel()[:count]
    pairs = np.column_stack([values, np.arange(count)])
    _sort(pairs.ravel(), np.empty(4 * count + 1024))
    assert_array_equal(pairs[:, 1], np.argsort(values, kind="stable"))
    assert_array_equal(pairs[:, 0], np.sort(values))


@pytest.mark.parametrize("shape", SHAPES)
def test_pools_agree_with_numpy_rise_stay_in_range_and_ignore_order(shape):
    for crowd, weights, skills, random in crowds(shape):
        blend, order = 5 * random.normal(size=6), random.permutation(len(crowd))
        pooled = pool(crowd, weights, skills, blend)
        assert_allclose(pooled, list(plain.pool(crowd, weights, skills, blend).values()), 1e-9)
        assert_array_equal(pooled, pool(crowd[order], weights[order], skills[order], blend))
        assert (np.diff(pooled) >= 0).all()
        assert ((pooled[LOW] <= pooled) & (pooled <= pooled[HIGH])).all()


@pytest.mark.parametrize("shape", SHAPES)
def test_lessons_agree_with_numpy_and_ignore_order(shape):
    for crowd, weights, skills, random in crowds(shape):
        value, order = random.choice([0.5, 7, -1e100]), random.permutation(len(crowd))
        taught = lesson(crowd, value, weights, skills)
        expected = plain.lesson(crowd, weights, skills, None, value)
        assert (taught is None) == (expected is None)
        if taught:
            totals, credits, blend, log_skills = taught
            assert_allclose(totals, expected[0], atol=1)
            assert_allclose(credits, expected[1], atol=1)
            assert max(abs(totals).max(), abs(credits).max()) <= 20 * ONE
            assert_array_equal(blend, plain.fit(totals))
            assert_allclose(log_skills, [plain.log_skill(c) for c in credits], atol=1e-12)
            shuffled = lesson(crowd[order], value, weights[order], skills[order])
            assert_array_equal(shuffled[0], totals)
            assert_array_equal(shuffled[1], credits[order])


@pytest.mark.parametrize("size", [1, 2, 9, 1000])
def test_a_crowd_that_agrees_is_every_pool(size):
    quantiles = 0.1 + plain.Z / 3
    assert_array_equal(pool(np.tile(quantiles, (size, 1))), [quantiles] * 5)


@pytest.mark.parametrize(("size", "wild"), [(3, 1), (4, 1), (5, 2), (10, 1), (40, 15), (999, 400)])
@pytest.mark.parametrize("value", [4e46, -4e46])
def test_a_wild_minority_cannot_spoil_the_consensus(size, wild, value):
    crowd = 100 + np.linspace(-1, 1, size)[:, None] + plain.Z
    crowd[:wild] = value
    pooled = pool(crowd, blend=np.full(6, 1e6))
    assert abs(pooled[[MEDIAN, CONSENSUS]] - 100).max() < 50


@pytest.mark.parametrize("name", POOLS)
@pytest.mark.parametrize("shape", SHAPES)
def test_extra_pools_of_quantiles_agree_with_numpy(name, shape):
    for crowd, weights, _, random in crowds(shape):
        log = random.random() < 0.5
        weights = np.maximum(weights, weights.max() / 1000)  # NumPy's sums lose lighter ones
        expected = plain.extra_pool(name, crowd, weights, True, log)
        pooled = extra_pool(name, crowd, weights, True, log)
        assert_allclose(pooled, expected, 1e-7, 1e-12)
        assert not (np.diff(pooled) < 0).any()


@pytest.mark.parametrize("name", POOLS)
@pytest.mark.parametrize("width", [2, 3, 40])
def test_extra_pools_of_probabilities_agree_with_numpy(name, width):
    random = np.random.default_rng(width)
    for size in SIZES:
        certain = np.eye(width)[random.integers(width, size=size)]
        for crowd in random.dirichlet(np.ones(width), size), certain:
            weights = random.integers(1, 4, size)
            pooled = extra_pool(name, crowd, weights, False)
            assert_allclose(pooled, plain.extra_pool(name, crowd, weights, False), atol=1e-12)
            assert pooled.sum() == pytest.approx(1)
