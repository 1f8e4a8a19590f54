"""How much of the median's loss the consensus saves. Run with -s for the figures."""

import gzip
import json
from collections import defaultdict

import numpy as np
import pytest

from hullwatch import numeric
from hullwatch.replays import replay
from tests.data import DATA
from tests.numeric import plain
from tests.numeric.driving import lesson, pool

LOGS = DATA.parent / "numeric"
LEAST_SAVED = {"flusight-2425": 9.0, "respicast": 4.1, "spf": 0.8, "cooke": 14.0}  # per cent

# Guesses of 100, from each member's error and the spread of their own quantiles.
LAY_CROWDS = {
    "points": lambda error, own, random: 100 + 20 * error + 0 * own,
    "narrow intervals": lambda error, own, random: 100 + 20 * error + 2 * own,
    "honest intervals": lambda error, own, random: 100 + 20 * error + 20 * own,
    "lognormal points": lambda error, own, random: 100 * np.exp(2 * error + 0 * own),
    "lognormal intervals": lambda error, own, random: 100 * np.exp(1.5 * error + 0.3 * own),
    "wrong units": lambda error, own, random: (
        np.exp(0.5 * error + 0.15 * own)
        * random.choice([0.1, 100, 1e5], error.shape, p=[0.15, 0.7, 0.15])
    ),
}


def saved(ours, theirs):
    return 100 * (1 - np.sum(ours) / np.sum(theirs))


def lay_crowd(kind, size, shared, random):
    """`shared` is the size of an error that all make, as against that of their own errors."""
    error = shared * random.normal() + random.normal(size=(size, 1))
    return LAY_CROWDS[kind](error, random.lognormal(0, 0.5, (size, 1)) * plain.Z, random)


@pytest.mark.parametrize("kind", LAY_CROWDS)
@pytest.mark.parametrize("shared", [0, 0.5])
def test_a_thousand_lay_people_lose_little_to_the_median_from_cold(kind, shared):
    random, losses = np.random.default_rng(0), []
    for _ in range(40):
        crowd = lay_crowd(kind, 1000, shared, random)
        losses.append(
            numeric.scaled_wis([numeric.consensus(crowd), np.median(crowd, 0)], 100, crowd)
        )
    print(f"\n{kind}, shared error {shared}: {saved(*np.transpose(losses)):+.1f}%")
    assert saved(*np.transpose(losses)) > -5


@pytest.mark.parametrize(("size", "shared", "least"), [(300, 1, 15), (30, 0, -5)])
def test_a_crowd_that_starts_at_the_wrong_end_learns_better(size, shared, least):
    random, blend, losses = np.random.default_rng(0), np.zeros(6), []
    for _ in range(150):
        crowd = lay_crowd("narrow intervals", size, shared, random)
        _, median, consensus, _, _ = pool(crowd, blend=blend)
        losses.append(numeric.scaled_wis([consensus, median], 100, crowd))
        blend += lesson(crowd, 100)[2]
    assert saved(*np.transpose(losses[100:])) > least


def quantiles_in(path):
    """By question and forecaster."""
    forecasts = defaultdict(dict)
    with gzip.open(path) as lines:
        for event in map(json.loads, lines):
            if "quantiles" in event:
                values = sorted(event["quantiles"].values())
                forecasts[event["question_id"]][event["forecaster_id"]] = values
    return forecasts


@pytest.mark.slow
@pytest.mark.skipif(not LOGS.is_dir(), reason="there is no folder `numeric` beside REAL_DATA")
@pytest.mark.parametrize("name", LEAST_SAVED)
def test_real_crowds_from_cold(name):
    result = replay(LOGS / f"{name}.jsonl.gz")
    assert not result.dead_letters
    scored = {
        a.question_id: a.numeric
        for a in result.aggregates
        if a.forecasters >= 3
        and a.numeric.scores
        and a.numeric.scores.median.scaled_wis is not None
    }
    print(f"\n{name}, {len(scored)} questions")
    losses = {}
    for which in "median", "average", "consensus":
        scores = [getattr(question.scores, which) for question in scored.values()]
        losses[which] = [score.scaled_wis for score in scores]
        covered = (f"{np.mean([score.covered[c] for score in scores]):.0%}" for c in ("50", "90"))
        print(f"{which} saves {saved(losses[which], losses['median']):+.1f}%; covers", *covered)
    assert saved(losses["consensus"], losses["median"]) >= LEAST_SAVED[name]

    if (official := LOGS / f"{name}.official.jsonl.gz").exists():
        crowds, pairs = quantiles_in(LOGS / f"{name}.jsonl.gz"), defaultdict(list)
        for question, ensembles in quantiles_in(official).items():
            if ours := scored.get(question):
                crowd = np.maximum(list(crowds[question].values()), ours.min)
                theirs = numeric.scaled_wis(list(ensembles.values()), ours.value, crowd)
                for ensemble, loss in zip(ensembles, theirs, strict=True):
                    pairs[ensemble].append((ours.scores.consensus.scaled_wis, loss))
        assert pairs
        for ensemble, both in pairs.items():
            print(f"against {ensemble}, on {len(both)}: {saved(*np.transpose(both)):+.1f}%")
            assert saved(*np.transpose(both)) > 0
