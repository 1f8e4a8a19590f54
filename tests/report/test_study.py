import json
from dataclasses import replace

import numpy as np
import pytest

from hullwatch import Weights, average, brier
from hullwatch.crowds import event_lines, mixed_crowd
from hullwatch_worker.report.sections import geometry, kinds, life, overview, scores
from hullwatch_worker.report.study import Pair, Study
from hullwatch_worker.report.twin import replayed_twin, twin_lines
from tests.report.logs import at, crowd, declare, event, resolve, run
from tests.streams import SHAPES, log_lines

# "a" escapes, rightly, for 4 of its 10 days. On "b" the vote and the average disagree for all 5,
# and the average is right. "c" never has a crowd. "d" escapes for 2 days and is still open.
WORKED = [
    *declare("a", kind="by_date", closes_at=at(30)),
    *crowd("a", 0, 0.6, 0.6, 0.7, 0.8, 0.8),
    *crowd("a", 4, 1.0, 0.0, first=5),
    *resolve("a", 9, "yes"),
    *declare("b", kind="on_date"),
    *crowd("b", 0, 0.6, 0.6, 0.6, 0.0, 0.1),
    *resolve("b", 4, "no"),
    *crowd("c", 0, 0.9),
    *crowd("d", 0, 0.9),
    *crowd("d", 3, 0.9, 0.9, 0.9, 0.9, first=1),
    *crowd("d", 4, 0.8),
]

# Everything that can happen to a standing forecast.
EVENTFUL = [
    *declare("q"),
    *crowd("q", 0, 0.1, 0.2, 0.3, 0.4),
    *crowd("q", 0.5, 0.99, first=7, group="bots"),
    *crowd("q", 1.5, 0.5),
    *crowd("q", 1.2, 0.9),  # stale
    *crowd("q", 1, [0.9, 0.9], first=1),  # refused
    event("withdraw", "q", 2, forecaster_id="person-2"),
    event("forecast", "q", 3, forecaster_id="person-4", choice="no"),
    event("forecast", "q", 3, forecaster_id="person-5", probability=0.75),
    *(forecast for i in range(12) for forecast in crowd("q", 4 + i, 0.05 * i, first=3)),
    *crowd("q", 18, 1.0, 1.0, 1.0),
    *crowd("q", 19, 1.0, first=6),
    *resolve("q", 16.5, "yes"),  # backdated: the last two days are rolled back
]
# Forecasts of each form, made before the outcomes were reordered and one was added.
RENAMED = [
    event("forecast", "q", 0, forecaster_id="person-0", probability=0.9),
    event("forecast", "q", 0, forecaster_id="person-1", ranking=["yes", "no"]),
    *crowd("q", 0, 0.7, first=2),
    *declare("q", ["tie", "no", "yes"], day=1),
    *crowd("q", 2, [0.5, 0.3, 0.2], first=3),
]
NO_BOTS = {"min_crowd": 1, "weights": Weights(groups={"bots": 0})}


def test_the_headline_figures_of_a_log_worked_by_hand():
    found = overview.measure(Study(run(WORKED)))
    assert (found.questions, found.days, found.escape_days, found.alerts) == (3, 17, 6, 2)
    assert found.escaped.value == pytest.approx(6 / 17)
    assert (found.escape_right.value, found.escape_right.questions) == (1, 1)
    assert found.escape_average_said.value == pytest.approx(0.7)
    assert found.vote_wrong.value == pytest.approx(5 / 15)
    assert found.average_wrong.value == 0
    assert found.disagree.value == pytest.approx(5 / 17)
    assert found.vote_wins_disagreement.value == 0


def test_an_escape_within_the_margin_is_counted_apart():
    found = overview.measure(Study(run(WORKED, margin=0.1)))  # d's vote is just 0.1 outside
    assert (found.escaped.value, found.beyond_margin.value) == pytest.approx((6 / 17, 4 / 17))


def test_a_tied_vote_is_half_wrong():
    study = Study(run([*crowd("q", 0, 0.9, 0.4), *resolve("q", 0, "0")], min_crowd=2))
    found = overview.measure(study)
    assert (found.vote_wrong.value, found.average_wrong.value) == (0.5, 0)


def test_the_lower_quartile_counts_quiet_days_and_questions_rank_by_accuracy():
    study = Study(run(WORKED))
    assert study.lower_quartile[0] == pytest.approx(-0.881291)  # a's first four days of ten
    assert [study.finals[i].question_id for i in study.ranking] == ["b", "a"]
    brief = [*crowd("q", 0, 0.6), *crowd("q", 1, 1.0), *resolve("q", 9, "0")]
    assert Study(run(brief, min_crowd=1)).lower_quartile == [0]


def test_escapes_and_saturation_are_placed_in_a_questions_life():
    study = Study(run(WORKED[:9]))
    stages = life.by_stage(study)
    assert [band.escaped.value for band in stages] == [1] * 4 + [0] * 6
    assert [band.saturated.value for band in stages] == [0] * 4 + [1] * 6
    assert [band.escaped.value for band in life.by_crowd(study, [5, 6, 7, 8])] == [1, None, 0]
    opened = life.openings(Study(run(WORKED)))
    assert (opened.alerts, opened.in_first_tenth.value, opened.median_stage) == (2, 0.5, 0.375)


def test_questions_are_told_apart_by_kind():
    found = kinds.measure(Study(run(WORKED)))
    wrong = {name: kind.vote_wrong.value for name, kind in found.items()}
    assert wrong == {"by_date_early": 0, "on_date": 1, "unstated": None}


def test_the_gain_is_the_averages_brier_score_less_the_pools():
    vote = scores.scored(Study(run(WORKED)), "vote", "final")
    votes, averages = [2 / 49, 2 * 0.6**2], [2 * (2.5 / 7) ** 2, 2 * 0.38**2]
    assert vote.brier.value == pytest.approx(np.mean(votes))
    assert vote.gain.value == pytest.approx(np.mean(averages) - np.mean(votes))
    assert vote.rps.value is None


def test_the_count_of_escapes_follows_delta():
    # The vote, (5/11, 5/11, 1/11), is just beyond a straight edge, and within one that bulges.
    forecasts = [[0.8, 0.1, 0.1]] * 5 + [[0.1, 0.8, 0.1]] * 5 + [[0.1, 0.1, 0.8]]
    study = Study(run([*crowd("q", 0, *forecasts), *resolve("q", 2, "0"), *WORKED]))
    found = geometry.section(Pair(study, study)).data["real"]
    assert (found.days, found.tested_days) == (3, 3)
    assert found.by_delta == {"0.25": 3, "0.5": 3, "1": 3, "2": 0, "4": 0}


@pytest.mark.parametrize(
    "events", [EVENTFUL, RENAMED, WORKED, list(event_lines(mixed_crowd(8, 6)))]
)
def test_the_days_and_crowds_are_those_that_the_engine_scored(events):
    study = Study(run(events, **NO_BOTS))
    crowds = study.standing(range(len(study.runs)))
    for row in range(len(study.runs)):
        assert average(crowds[row]) == pytest.approx(study.runs.vector("average", row))
    for question in study.ranking:
        rows, final = np.flatnonzero(study.question == question), study.finals[question]
        daily = brier(study.runs.stacked("vote", rows), study.outcome[question])
        assert study.span[rows].sum() == final.scores.days
        assert np.average(daily, weights=study.span[rows]) == pytest.approx(
            final.scores.vote.daily.brier
        )


def test_a_late_forecast_is_not_drawn_on_a_day_that_was_sealed_without_it():
    events = [*crowd("q", 0, 0.6), *crowd("q", 2, 0.7), *crowd("q", 0, 0.1, first=1)]
    crowds = Study(run(events, min_crowd=1)).standing([0, 1])
    assert [sorted(crowds[row][:, 0]) for row in (0, 1)] == [[0.6], [0.1, 0.7]]


def test_someone_whom_a_rollback_removes_is_in_neither_the_crowd_nor_the_twin():
    days = [100, 10]  # the second is stale, and the first is rolled back
    rolled_back = [e for day in days for e in crowd("q", day / 1000, 0.9, first=1)]
    log = run([*crowd("q", 0, 0.3), *rolled_back, *resolve("q", 0.05, "0")], min_crowd=1)
    assert log.finals[0].forecasters == 1
    assert Study(log).standing([0])[0].tolist() == [[0.3, 0.7]]
    assert Study(replayed_twin(log, 0)).forecasters.tolist() == [1]


def test_an_erased_forecast_is_not_drawn_on_the_days_when_it_stood():
    erasure = {"type": "erase", "forecaster_id": "person-1", "ts": at(3)}
    study = Study(run([*crowd("q", 0, 0.2, 0.5, 0.8), erasure], min_crowd=1))
    assert {row: len(crowd) for row, crowd in study.standing([0, 1]).items()} == {1: 2}


@pytest.mark.parametrize("name", ["mixed", "revisions", "lifecycle"])
@pytest.mark.parametrize("seed", [5, 24, 31])
def test_random_streams_get_the_engines_crowds_and_a_twin(name, seed):
    study = Study(run(log_lines(seed, replace(SHAPES[name], erasures=0)), min_crowd=1))
    assert len(study.standing(range(len(study.runs)))) == len(study.runs)
    log = run(log_lines(seed, SHAPES[name]), min_crowd=1)
    for study in Study(log), Study(replayed_twin(log, 0)):
        last = np.flatnonzero(study.runs.is_final).tolist()
        assert list(study.standing(last)) == last


def test_an_erasure_takes_what_arrived_before_it_whatever_its_time():
    events = [*crowd("q", 5, [0.2, 0.3, 0.5]), event("erase", "q", 1), *crowd("q", 2, 0.7, first=1)]
    assert Study(run(events, min_crowd=1)).standing([0])[0] == pytest.approx(np.array([[0.7, 0.3]]))


def test_a_withheld_crowd_is_not_counted():
    study = Study(run(WORKED, withhold_below=6))
    assert study.forecasters.min() == 7


def test_the_twin_answers_once_when_each_counted_forecaster_first_did():
    question, *forecasts, resolution = map(json.loads, twin_lines(run(EVENTFUL, **NO_BOTS)))
    assert [event["ts"][:10] for event in forecasts] == ["2024-03-01"] * 4 + ["2024-03-04"] * 2
    assert sorted(event["forecaster_id"] for event in forecasts) == [f"f{i}" for i in range(1, 7)]
    assert question["outcomes"] == ["yes", "no"]
    assert (resolution["outcome"], resolution["ts"]) == ("yes", "2024-03-17T12:00:00Z")


def test_the_twin_has_the_mean_and_variance_of_an_average_day():
    low, high = [0.1, 0.3] * 1500, [0.6, 1.0] * 1500
    events = [*crowd("q", 0, *low), *crowd("q", 3, *high), *resolve("q", 3, "0")]
    _, *forecasts, _ = map(json.loads, twin_lines(run(events), noise=0))
    yes = [event["probabilities"][0] for event in forecasts]
    assert np.mean(yes) == pytest.approx((3 * 0.2 + 0.8) / 4, abs=0.01)
    assert np.var(yes) == pytest.approx((3 * 0.01 + 0.04) / 4, rel=0.1)


def test_the_twin_lives_the_same_days_as_its_log():
    real = run(WORKED)
    assert Study(replayed_twin(real, 0)).days.total() == Study(real).days.total() == 17


def test_what_was_erased_is_in_neither_the_study_nor_the_twin():
    erasures = [
        {"type": "erase", "question_id": "a", "ts": at(20)},
        {"type": "erase", "forecaster_id": "person-0", "ts": at(20)},
    ]
    real = run(WORKED + erasures, min_crowd=1)
    study, twin = Study(real), [json.loads(line) for line in twin_lines(real)]
    assert "a" not in {item.question_id for item in study.finals + study.alerts}
    assert sorted(e["question_id"] for e in twin if e["type"] == "forecast") == [*"bbbbdddd"]
