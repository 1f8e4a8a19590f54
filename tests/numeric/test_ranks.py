"""The index of a large crowd gives exactly what sorting the crowd afresh does."""

import numpy as np
import pytest

from tests.numeric.driving import SHAPES, Index, make_crowd, pool


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("size", [1, 7, 300, 2000])
@pytest.mark.parametrize("drift", [0, 50])
def test_it_agrees_with_a_fresh_sort_as_forecasts_come_and_go(shape, size, drift):
    random, total = np.random.default_rng(size), 2 * size + 200
    everyone = make_crowd(shape, total, random)
    everyone[size:] += drift
    weights = random.choice([1.0, 1.0, 0.3, 5.0], total) if size != 300 else np.ones(total)
    skills, blend = np.exp(random.integers(-20, 20, total) / 10), random.normal(size=6)
    standing = np.arange(total) < size

    def of(chosen):
        return everyone[chosen], weights[chosen], skills[chosen]

    index, readings = Index(*of(standing)), 0
    for _ in range(20):
        changed = random.choice(total, 3 + size // 50, replace=False)
        coming, going = changed[~standing[changed]], changed[standing[changed]]
        standing[changed] ^= True
        index.note(*of(coming), 1)
        stale = index.note(*of(going), -1)
        if not standing.any():
            assert stale
            continue
        index = Index(*of(standing)) if stale else index
        index.block = index.block.copy()  # it may be moved
        readings += not stale
        np.testing.assert_array_equal(index.pool(blend), pool(*of(standing), blend))
    assert readings >= 15


@pytest.mark.parametrize(("light", "heavy"), [(1, 1e15), (1e-280, 1)])
def test_it_is_stale_once_a_weight_that_dwarfed_the_rest_has_gone(light, heavy):
    crowd, one = make_crowd("normal", 301, np.random.default_rng(0)), np.ones(1)
    index = Index(crowd[:300], np.full(300, light))
    assert not index.note(crowd[300:], heavy * one, one, 1)
    np.testing.assert_array_equal(index.pool()[1], crowd[300])
    assert index.note(crowd[300:], heavy * one, one, -1)


@pytest.mark.parametrize("drift", [0, 1000])
def test_too_many_changes_make_it_stale_and_write_nothing_past_its_end(drift):
    crowd, ones = make_crowd("normal", 3000, np.random.default_rng(0)), np.ones(3000)
    index = Index(crowd[:300])
    size = len(index.block)
    index.block = np.append(index.block, np.full(100_000, 7.0))
    for row in crowd[300:] + drift:
        if index.note(row[None], ones, ones, 1):
            break
        index.pool()
    assert index.note(crowd + drift, ones, ones, 1)
    assert (index.block[size:] == 7).all()
