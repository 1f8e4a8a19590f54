"""What the report says is true of the questions that it covers."""

import numpy as np
import pytest

from hullwatch.crowds import event_lines, generated_crowd, interpreted_crowd
from hullwatch_worker.report.blocks import Figure
from hullwatch_worker.report.sections import (
    alerts,
    gaps,
    geometry,
    leaderboard,
    life,
    overview,
    regime,
    scores,
)
from hullwatch_worker.report.study import Pair, Study
from hullwatch_worker.report.twin import replayed_twin
from tests.report.logs import crowd, declare, resolve, run

ESCAPING, SPLIT = [0.6] * 5, [0.0, 0.4, 0.6, 0.7, 1.0]


def pair_of(events, **rules):
    log = run(events, **rules)
    return Pair(Study(log), Study(replayed_twin(log, 0)))


def questions(name, count, forecasts, outcome, days=1):
    def one(question):
        ending = resolve(question, days, outcome) if outcome else []
        return declare(question) + crowd(question, 0, *forecasts) + ending

    return [event for number in range(count) for event in one(f"{name}{number}")]


def words(section):
    return " ".join([section.covers, *(getattr(block, "text", "") for block in section.blocks)])


def short(section):
    return section.answer.short.replace("\u2068", "").replace("\u2069", "")


@pytest.mark.parametrize(("count", "outcome"), [(1, "no"), (19, "no"), (19, "yes")])
def test_a_few_questions_earn_no_verdict_anywhere(count, outcome):
    events = [
        event
        for n in range(count)
        for event in questions(f"q{n}-", 1, np.linspace(0.55, 0.6 + n / 100, 5).tolist(), outcome)
    ]
    pair = pair_of(events)
    assert "too few for a verdict" in words(regime.section(pair))
    assert "too few questions to judge by" in words(overview.section(pair))
    assert "too few to show whether the vote or the average" in words(scores.section(pair))
    assert short(scores.section(pair)) == "Too few questions to say."
    assert short(alerts.section(pair)) == "Escapes are too few to judge by."
    assert "too few to tell skill from luck" in leaderboard.section(pair).answer.reason
    assert "clearly" not in words(leaderboard.section(pair))


def test_ranks_are_numbered_by_merit_and_equals_share_one():
    found = leaderboard.section(pair_of(questions("q", 1, [0.02, 0.2, 0.4, 0.9, 0.9], "yes")))
    rows = [(rank.text, name.text[-1]) for rank, name, *_ in found.blocks[1].rows]
    assert rows == [("1", "3"), ("1", "4"), ("3", "2"), ("4", "1"), ("5", "0")]
    assert short(found) == "person-3 and person-4 rank first of 5."


@pytest.mark.parametrize(
    ("runner_up", "lead"), [(0.5, "clearly ahead of everyone"), (0.94, "could be luck")]
)
def test_the_winners_lead_is_called_clear_only_when_it_is(runner_up, lead):
    found = leaderboard.section(pair_of(questions("q", 60, [0.4, 0.5, runner_up, 0.95], "yes")))
    assert short(found) == "person-3 ranks first of 4."
    assert "they clearly beat" in found.answer.reason
    assert lead in found.answer.reason


@pytest.mark.parametrize(
    ("right", "wrong", "verdict"),
    [
        (28, 2, "Escapes are worth heeding"),
        (18, 12, "Escapes are not shown"),
        (6, 24, "Escapes came true less"),
    ],
)
def test_alerts_are_judged_against_what_the_average_said(right, wrong, verdict):
    events = questions("a", right, ESCAPING, "yes") + questions("b", wrong, ESCAPING, "no")
    found = alerts.section(pair_of(events))
    assert short(found).startswith(verdict)
    assert f"first escape came true on {right} of 30," in found.answer.reason
    assert "where the average had said 60%. There is no shift to judge." in found.answer.reason


def test_an_alert_raised_with_hindsight_earns_no_trust():
    events = crowd("q", 0, *SPLIT) + crowd("q", 3, *[0.9] * 5) + resolve("q", 2, "0")
    found = alerts.section(pair_of(events))
    assert (found.data["warning"].opened, found.data["first"].opened) == (1, 0)


@pytest.mark.parametrize(
    ("model", "pools", "twin_is_explained"),
    [
        (interpreted_crowd, {"The vote.", "The consensus."}, True),
        (generated_crowd, {"The average will do."}, False),
    ],
)
def test_the_advice_on_model_crowds(model, pools, twin_is_explained):
    pair = pair_of(list(event_lines(model(200))))
    assert short(scores.section(pair)) in pools
    assert ("The twin is judged interpreted" in words(regime.section(pair))) == twin_is_explained


def test_questions_with_small_crowds_are_not_said_not_to_exist():
    small = questions("small", 11, [0.3, 0.6, 0.8], "yes") + crowd("three", 0, [0.2, 0.3, 0.5])
    pair = pair_of(small + questions("open", 2, SPLIT, None))
    assert "11 questions resolved, but to count here" in scores.section(pair).answer.reason
    assert "the days when they had at least 3" in words(leaderboard.section(pair))
    shape = words(geometry.section(pair))
    assert "the 2 questions that ended a day with at least 5 forecasters" in shape
    assert "too small a crowd: 1 question with more" in shape
    assert "has resolved" not in words(gaps.section(pair))


def test_escapes_on_short_questions_are_not_denied_by_the_figure_of_long_ones():
    pair = pair_of(questions("s", 6, ESCAPING, "yes") + questions("l", 3, SPLIT * 4, "no", days=9))
    pair = Pair(pair.real, pair.real)
    assert "on 12 of 42 question-days" in words(overview.section(pair))
    by_stage, by_crowd = (b for b in life.section(pair).blocks if isinstance(b, Figure))
    assert "only the 3 questions that lasted 3 days or more" in by_stage.panels[0].detail
    assert "leaves out 6 shorter ones" in by_stage.caption
    assert by_crowd.panels[0].image
