import itertools
import json
from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from hullwatch import average, brier, hull_distance, vote
from hullwatch.crowds import (
    event_lines,
    generated_best,
    generated_crowd,
    interpreted_crowd,
    interpreted_forecast,
    mixed_crowd,
)
from hullwatch.crowds.models import noisy_draws
from hullwatch.crowds.twin import fitted_concentration

MODELS = [interpreted_crowd, generated_crowd, mixed_crowd]


def mean_brier(pool, crowd):
    return brier([pool(forecasts) for forecasts in crowd.forecasts], crowd.happened).mean()


@pytest.mark.parametrize("seed", range(3))
def test_the_vote_beats_the_average_on_interpreted_crowds_only(seed):
    interpreted, generated = interpreted_crowd(1000, seed=seed), generated_crowd(1000, seed=seed)
    assert mean_brier(vote, interpreted) < mean_brier(average, interpreted)
    assert mean_brier(vote, generated) > mean_brier(average, generated)


def test_the_best_forecast_mostly_leaves_only_the_interpreted_hull():
    def outside(crowd):
        return np.mean(np.array(list(map(hull_distance, crowd.best, crowd.forecasts))) > 0)

    assert outside(interpreted_crowd(300)) > 0.6
    assert outside(generated_crowd(300)) < 0.02


@pytest.mark.parametrize("outcomes", [2, 3])
@pytest.mark.parametrize("model", MODELS)
def test_the_best_forecast_is_calibrated(model, outcomes):
    crowd = model(40_000, 2, outcomes=outcomes)
    assert np.allclose(crowd.forecasts.sum(axis=2), 1)
    for low in 0, 0.25, 0.5, 0.75:
        band = (crowd.best[:, 0] >= low) & (crowd.best[:, 0] <= low + 0.25)
        came_true = np.mean(crowd.happened[band] == 0)
        assert came_true == pytest.approx(crowd.best[band, 0].mean(), abs=0.02)


@pytest.mark.parametrize("bits", [2, 5, 6])
def test_three_outcome_forecasts_are_those_of_counting_every_case(bits):
    cases = np.array(list(itertools.product(range(3), repeat=bits)))
    counts = (cases[..., None] == np.arange(3)).sum(axis=1)
    leaders = counts == counts.max(axis=1, keepdims=True)
    wins = leaders / leaders.sum(axis=1, keepdims=True)
    by_first_two = wins.reshape(9, -1, 3).mean(axis=1)
    said = interpreted_crowd(50, 9, outcomes=3, bits=bits, visible=bits, sees=2).forecasts
    found, exact = (np.unique(x.reshape(-1, 3).round(9), axis=0) for x in (said, by_first_two))
    assert found == pytest.approx(exact)


@pytest.mark.parametrize("outcomes", [2, 3])
def test_each_interpreted_member_is_calibrated_too(outcomes):
    crowd = interpreted_crowd(200_000 if outcomes == 3 else 40_000, 1, outcomes=outcomes)
    for said in np.unique(crowd.forecasts[:, 0, 0]):
        came_true = np.mean(crowd.happened[crowd.forecasts[:, 0, 0] == said] == 0)
        assert came_true == pytest.approx(said, abs=0.02)


def test_members_who_see_everything_give_the_best_forecast():
    crowd = interpreted_crowd(50, 3, bits=9, visible=5, sees=5)
    assert (crowd.forecasts == crowd.best[:, None]).all()


def test_a_generated_member_keeps_one_noise_level_on_every_question():
    crowd = generated_crowd(2000, 40, concentration=1e9, noise=0.3)
    widest = np.abs(crowd.forecasts - crowd.best[:, None])[..., 0].max(axis=0)
    assert widest.min() < 0.05
    assert 0.25 < widest.max() < 0.301


def test_a_mixed_crowd_has_the_stated_share_of_interpreted_members():
    crowd = mixed_crowd(200, 10, interpreted=0.3)
    few_answers = [len(set(member)) <= 4 for member in crowd.forecasts[..., 0].T]
    assert few_answers == [True] * 3 + [False] * 7


@pytest.mark.parametrize(
    ("mean", "variance"),
    [
        ([0.7, 0.3], 0.08),
        ([0.5, 0.3, 0.2, 0], 0.1),
        ([0.9, 0.1], 0.18),
        ([1, 0], 0),
        ([0.6, 0.4], 0),
    ],
)
def test_a_fitted_distribution_has_the_mean_and_variance_it_was_given(mean, variance):
    means = np.tile(np.array(mean, float), (40_000, 1))
    fitted = fitted_concentration(means, np.full(len(means), float(variance)))
    draws = noisy_draws(means, fitted, np.zeros(len(means)), np.random.default_rng(0))
    assert draws.mean(axis=0) == pytest.approx(mean, abs=0.005)
    assert draws.var(axis=0).sum() == pytest.approx(variance, abs=0.006)


@pytest.mark.parametrize("model", MODELS)
def test_a_seed_fixes_the_log(model):
    def log(seed):
        return list(event_lines(model(5, 4, seed=seed), seed=seed))

    assert log(1) == log(1) != log(2)


@pytest.mark.parametrize("days", [1, 90])
def test_a_log_tells_the_crowd_in_time_order_and_ends_in_time(days):
    crowd, end = mixed_crowd(60, 6), datetime.now(UTC)
    events = [json.loads(line) for line in event_lines(crowd, days=days, end=end)]
    times = [datetime.fromisoformat(event["ts"]) for event in events]
    assert times == sorted(times)
    assert end - timedelta(days, seconds=1) <= times[0] < times[-1] <= end
    kinds = Counter()
    for number in range(60):
        question, *forecasts, resolve = (e for e in events if e["question_id"] == f"q{number + 1}")
        said = [e["probabilities"] for e in sorted(forecasts, key=lambda e: e["forecaster_id"])]
        np.testing.assert_allclose(said, crowd.forecasts[number], atol=1e-6)
        assert resolve["outcome"] == question["outcomes"][crowd.happened[number]]
        came_true_by_date = (question["kind"], resolve["outcome"]) == ("by_date", "yes")
        assert (resolve["ts"] < question["closes_at"]) == came_true_by_date
        assert datetime.fromisoformat(question["closes_at"]) <= end
        kinds[question["kind"]] += 1
    assert kinds.keys() == {"by_date", "on_date"}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: interpreted_crowd(0), "questions must be"),
        (lambda: interpreted_crowd(2.5), "questions must be a whole number"),
        (lambda: interpreted_crowd(10**6, 10**6), "questions times forecasters"),
        (lambda: interpreted_crowd(bits=40), "odd"),
        (lambda: interpreted_crowd(bits=5), "visible must be a whole number from 1 to 5"),
        (lambda: interpreted_crowd(sees=36), "sees must be"),
        (lambda: interpreted_crowd(seed=-1), "seed must be"),
        (lambda: generated_crowd(noise=0.6), "noise must be"),
        (lambda: generated_crowd(concentration=np.nan), "concentration must be"),
        (lambda: mixed_crowd(interpreted=50), "interpreted must be"),
        (lambda: interpreted_forecast(3, 2, 5), "ones must be from 0 to seen"),
        (lambda: interpreted_forecast(0.5, 2, 5), "whole numbers"),
        (lambda: generated_best([], abs), "signals must be"),
        (lambda: generated_best([3], abs), "what forecast returns"),
        (lambda: event_lines(mixed_crowd(1), days=0), "days must be"),
        (lambda: event_lines(mixed_crowd(1), end=datetime.now(UTC) + timedelta(1)), "and now"),
    ],
)
def test_a_wrong_parameter_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
