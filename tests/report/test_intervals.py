import numpy as np
import pytest
from scipy import stats

from hullwatch_worker.report.blocks import cell, signed
from hullwatch_worker.report.intervals import Estimate, Sample


def sample(question, batch=None, weight=None):
    question = np.asarray(question)
    batch = np.zeros_like(question) if batch is None else np.asarray(batch)
    return Sample(question, batch, np.ones(len(question)) if weight is None else np.array(weight))


def bounds(estimate):
    return estimate.low, estimate.high


def test_independent_rows_get_students_interval():
    values = np.random.default_rng(0).normal(size=12)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert bounds(sample(range(12)).mean(values)) == pytest.approx(expected)


def test_eight_hits_in_eight_leave_room_for_doubt():
    expected = stats.binomtest(8, 8).proportion_ci()
    assert bounds(sample(range(8)).share(np.ones(8))) == pytest.approx(expected)


@pytest.mark.parametrize("method", [Sample.mean, Sample.share])
@pytest.mark.parametrize("every", [1, 3])
def test_repeating_a_question_for_days_does_not_narrow_the_interval(method, every):
    values = np.arange(30) % every == 0
    once = method(sample(range(30)), values)
    daily = method(sample(np.repeat(range(30), 50)), np.repeat(values, 50))
    assert bounds(daily) == pytest.approx(bounds(once))
    assert daily.questions == 30


@pytest.mark.parametrize("method", [Sample.mean, Sample.share])
def test_intervals_cover_the_truth_when_questions_resolve_in_lucky_batches(method):
    random, covered = np.random.default_rng(1), []
    for _ in range(400):
        luck = random.beta(1.2, 2.8, 25).repeat(20)
        hits = random.random(500) < luck
        rows = sample(range(500), np.repeat(range(25), 20), random.integers(1, 30, 500) * 1.0)
        estimate = method(rows, hits)
        covered.append(estimate.low <= 0.3 <= estimate.high)
    assert 0.92 <= np.mean(covered) <= 0.99


def test_one_question_has_no_interval_and_none_has_no_value():
    rows = sample([0, 0, 1], weight=[1.0, 3.0, 0.0])
    assert rows.share([1, 0, np.nan]) == Estimate(0.25, None, None, 1)
    assert rows.where(np.zeros(3, bool)).mean([1, 2, 3]) == Estimate()


@pytest.mark.parametrize(
    ("values", "detail"),
    [
        ([0.0, 0.0], "2 questions, no interval"),
        ([0.1, 0.2, 0.3, 0.4], "4 questions, no interval"),
        ([0.1] * 30, "all alike, no interval"),
        ([0.0, 0.0001] * 15, "very narrow interval"),
        ([0.1, 0.2, 0.3, 0.4, 0.5], "+0.104 to +0.496"),
    ],
)
def test_no_interval_is_shown_with_no_width(values, detail):
    assert cell(sample(range(len(values))).mean(values), signed).detail == detail


def test_an_interval_gives_a_verdict_only_from_twenty_questions():
    assert [Estimate(0.2, 0.1, 0.3, questions).sign for questions in (19, 20)] == [0, 1]
