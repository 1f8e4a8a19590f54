"""On numeric questions, groups and pools too, the engine gives what the plain reference gives."""

import random

import msgspec
import numpy as np
import pytest

from hullwatch.engine import Engine
from hullwatch.engine.state.sorted_crowd import WORTH_AN_INDEX
from hullwatch.rules import Rules
from tests.core.driving import feed, forecast, withdraw
from tests.core.test_engine_agrees import (
    SEEDS,
    check_replay,
    check_restarts,
)
from tests.numeric import plain
from tests.numeric.reference import NumericReference, inward, outward
from tests.numeric.streams import with_numbers
from tests.streams import SHAPES, Shape, rules_for, some_rules, stream

NEWEST = f"{__name__}:newest"


def newest(forecasts, weights):
    """A user's own pool, which depends on the order that it is given the crowd in."""
    return forecasts[-1] if weights[-1] > 1e-3 else None


def built_in(name):
    def pool(crowd, weights, axis):
        if axis is None:
            return plain.extra_pool(name, crowd, weights, False, False).tolist()
        pooled = plain.extra_pool(name, inward(axis, crowd), weights, True, axis["scale"] == "log")
        return None if np.isnan(pooled[0]) else outward(axis, pooled)

    return pool


POOLS = {name: built_in(name) for name in ("median", "trimmed", "geometric")}
POOLS[NEWEST] = lambda crowd, weights, axis: np.array(newest(crowd, weights)).tolist()


def numeric_stream(seed, shape):
    events, received = zip(*stream(seed, shape), strict=True)
    return list(zip(with_numbers(events, seed), received, strict=True))


def check(events, rules, seed):
    reference, rng = NumericReference(rules, own_pools=POOLS), random.Random(seed)
    verdicts = [reference.apply(event, now) for event, now in events]
    check_replay(events, verdicts, reference, "event", rng)
    check_replay(events, verdicts, reference, "1d", rng)
    check_restarts(events, verdicts, reference, rng)
    return reference, verdicts


@pytest.mark.parametrize(
    "shape", ["mixed", "lifecycle", "revisions", "weighted", "timed", "platform"]
)
@pytest.mark.parametrize("seed", SEEDS[::2])
def test_on_numeric_questions(shape, seed):
    seed = f"numeric {shape} {seed}"
    check(numeric_stream(seed, SHAPES[shape]), rules_for(seed, SHAPES[shape]), seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_with_groups_and_more_pools(seed):
    shape = Shape(200, 3, 14, weighted=0.4, timed=0.1 * (seed % 2))
    rng, events = random.Random(seed), numeric_stream(f"groups {seed}", shape)
    for event, _ in events:
        if "type" not in event:
            event["group"] = rng.choice(["humans", "humans", 'b"ots', 'b"ots', "staff"])
    more = {"publish_groups": ("humans", 'b"ots', "nobody"), "pools": tuple(POOLS)}
    rules = msgspec.structs.replace(some_rules(seed), withhold_below=[3, 0, 2][seed % 3], **more)
    reference, _ = check(events, rules, seed)
    assert any(one["by_group"]["humans"]["average"] for one in reference.aggregates)


def test_thresholds_have_every_kind_of_alert():
    endings = set()
    for seed in range(3):
        shape = Shape(300, 1, 12, administration=0.04, erasures=0.002, disorder=0)
        reference, _ = check(numeric_stream(seed, shape), Rules(min_crowd=3), seed)
        endings |= {(alert["kind"], alert["reason"]) for alert in reference.alerts}
    kinds, reasons = map(set, zip(*endings, strict=True))
    assert kinds == {"escape", "shift", "move"}
    assert reasons >= {None, "returned", "settled", "resolved", "removed"}


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_on_crowds_and_groups_that_are_large_enough_for_an_index(seed):
    rng, standing = np.random.default_rng(seed), {}
    engine = Engine(Rules(publish_groups=("few", "most")))
    for step, size in enumerate([1500, 1, 30, 1, 400, 2, 2000, 1, 60, 1]):
        events = []
        for who in rng.integers(2000, size=size).tolist():
            values = (rng.normal(step, 3) + rng.uniform(0, 4) * plain.Z).round(1)
            group, weight = "most" if rng.random() < 0.8 else "few", rng.choice([1.0, 0.5, 7.0])
            quantiles = dict(zip(plain.LEVELS.tolist(), values.tolist(), strict=True))
            events.append(forecast(who, quantiles=quantiles, group=group, weight=weight))
            standing[who] = values, weight, group
            if rng.random() < 0.1:
                events.append(withdraw(who))
                del standing[who]
        assert feed(engine, *events).refusals == []
        engine.tidy()
        aggregate = engine.aggregate("q")
        for group, got in {"": aggregate.numeric, **aggregate.by_group}.items():
            crowd, weights, _ = zip(
                *(one for one in standing.values() if group in one[2]), strict=True
            )
            expected = plain.pool(crowd, weights)
            for pool in "average", "median", "consensus":
                assert getattr(got, pool) == pytest.approx(expected[pool].tolist()), (step, group)
    assert aggregate.by_group["few"].forecasters < WORTH_AN_INDEX
    assert aggregate.by_group["most"].forecasters > 2 * WORTH_AN_INDEX
