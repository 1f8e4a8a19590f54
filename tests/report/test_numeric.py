"""Numeric questions in the report and in `evaluate`."""

import gzip
import json
import re

import numpy as np
import pytest

import hullwatch as hw
from hullwatch.crowds import numeric_crowd, numeric_lines
from hullwatch.evaluation import evaluate_numeric
from hullwatch_worker.commands.evaluating import tables
from hullwatch_worker.commands.logfiles import Logs
from hullwatch_worker.report.intervals import Sample
from hullwatch_worker.report.sections import alerts, numeric
from hullwatch_worker.report.study import NumericStudy
from tests.data import DATA
from tests.report.logs import as_bytes, crowd, event, report_on, resolve, run
from tests.report.test_document import Page

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
STARTS = [10, 15, 20, 20, 35]  # of ranges 100 wide, whose vote escapes at 50 and at 55


def question(name, value, starts=STARTS, **fields):
    ranges = [{"edges": [start, start + 100], "p": [1]} for start in starts]
    return [
        event("question", name, 0, numeric={"unit": "beds"}, **fields),
        *(event("forecast", name, 0, forecaster_id=i, bins=one) for i, one in enumerate(ranges)),
        event("resolve", name, 2, value=value),
    ]


def points(name, value, given):
    said = [event("forecast", name, 0, forecaster_id=i, value=x) for i, x in enumerate(given)]
    return [*said, event("resolve", name, 1, value=value)]


def test_coverage_and_calibration_of_a_log_worked_by_hand():
    # The median forecast is uniform from 20 to 120.
    events = [e for value in (0, 30, 70, 95) for e in question(f"q{value}", value)]
    median = numeric.section(NumericStudy(run(events))).data["median"]
    assert {width: share.value for width, share in median.covered.items()} == {
        "50": 0.5,
        "90": 0.75,
    }
    below = {point.said: point.happened.value for point in median.quantiles}
    assert [below[level] for level in (0.05, 0.25, 0.5, 0.75, 0.9)] == [0.25, 0.5, 0.625, 0.875, 1]
    inside = {point.said: point.happened.value for point in median.intervals}
    assert [inside[width] for width in (0.1, 0.5, 0.9)] == [0.25, 0.5, 0.75]


def test_the_gain_is_the_share_of_the_medians_scaled_wis_that_is_saved(tmp_path):
    lines = list(numeric_lines(numeric_crowd(30, 6)))
    finals = hw.replay(lines).aggregates
    ours, median = np.sum(
        [
            (f.numeric.scores.consensus.scaled_wis, f.numeric.scores.median.scaled_wis)
            for f in finals
        ],
        axis=0,
    )
    found = numeric.section(NumericStudy(run(lines))).data["consensus"].final.gain
    assert found.low < found.value == pytest.approx(1 - ours / median)
    assert evaluate_numeric(finals).gains["Consensus"] == pytest.approx(found.value)
    (tmp_path / "log").write_bytes(as_bytes(lines))
    pools, at_thresholds = tables([Logs([tmp_path / "log"])], hw.Rules()).split("\n\n")
    assert f"{found.value:+.1%} ±" in pools
    assert "escape at a threshold" in at_thresholds


def test_a_savings_interval_holds_the_truth_about_as_often_as_it_says():
    random, sample, held = np.random.default_rng(0), Sample.of_questions(np.arange(200)), 0
    for _ in range(300):
        base = random.exponential(size=200)
        found = sample.saving(base * random.uniform(0.6, 1.2, 200), base)
        held += found.low < 0.1 < found.high
    assert 270 < held < 297


def test_each_threshold_is_judged_by_its_own_side():
    events = question("a", 52, thresholds=[50, 55]) + question("b", 50, thresholds=[50])
    events += question("calm", 1, thresholds=[500]) + question("none", 1)
    found = alerts.thresholds_section(NumericStudy(run(events))).data["escape"]
    assert (found.first.resolved, found.first.right.value) == (3, pytest.approx(1 / 3))
    assert (found.track_record.resolved, found.track_record.right) == (3, 1)
    assert found.share == pytest.approx(2 / 3)


def test_an_all_numeric_page_survives_wild_values_and_has_no_empty_sections():
    events = points("wild", 11, [8, 10, 11, 14, 4e46]) + points("wilder", 4e46, [1, 2, 3, 4, 5])
    report = report_on(events + points("agreed", 7, [7] * 5) + question("usual", 60))
    text, data = Page(report).text, json.loads(report.json())
    assert not re.search(r"\b(nan|inf|None)\b|\d{9}|Brier|twin is", text)
    assert "leave out 1 question where all gave one value" in text
    assert data["numeric"]["average"]["final"]["scaled_wis"]["questions"] == 3
    assert data["log"]["counted_questions"] == data["log"]["numeric_questions"] == 4
    assert data.keys() == json.loads(report_on([]).json()).keys()


def test_in_a_mixed_log_each_kind_has_the_figures_that_it_would_have_alone():
    outcomes = [*crowd("q", 0, *[0.6] * 5), *resolve("q", 3, "0")]
    numbers = question("n", 60, thresholds=[50])
    mixed, first, second = (
        json.loads(report_on(e).json()) for e in (outcomes + numbers, outcomes, numbers)
    )
    for key in "scores", "alerts", "overview", "life":
        assert mixed[key] == first[key] != second[key]
    for key in "numeric", "threshold_alerts":
        assert mixed[key] == second[key] != first[key]
    assert len(mixed["leaderboard"]) == 10


def test_on_a_real_log_the_median_is_too_sure_and_the_consensus_beats_it():
    path = DATA.parent / "numeric" / "cooke.jsonl.gz"
    if not path.exists():
        pytest.skip("Cooke's expert studies are not at hand")
    found = numeric.section(
        NumericStudy(run(gzip.decompress(path.read_bytes()).splitlines(), min_crowd=3))
    )
    assert found.data["median"].covered["90"].value == pytest.approx(0.62, abs=0.01)
    assert found.data["consensus"].final.gain.low > 0.05
