"""The report under renames, removals, bans and tags."""

import json
from dataclasses import replace

import numpy as np
import pytest

import hullwatch as hw
from hullwatch.crowds import numeric_crowd, numeric_lines
from hullwatch_worker.commands.evaluating import tables
from hullwatch_worker.commands.logfiles import Logs
from hullwatch_worker.report.sections import alerts, leaderboard, tags
from hullwatch_worker.report.study import Pair, Study
from hullwatch_worker.report.twin import replayed_twin, twin_lines
from tests.report.logs import as_bytes, at, crowd, declare, event, report_on, resolve, run
from tests.report.test_document import TITLE
from tests.streams import SHAPES, log_lines

THREE = [[0.5, 0.3, 0.2], [0.6, 0.1, 0.3], [0.7, 0.2, 0.1], [0.4, 0.3, 0.3], [0.8, 0.1, 0.1]]
BEGUN = declare("q", ["a", "b", "c"]) + crowd("q", 0, *THREE)


def alone(events, **rules):
    study = Study(run(events, **rules))
    return Pair(study, study)


@pytest.mark.parametrize(
    ("events", "outcome", "said"),
    [
        ([*BEGUN, event("question", "q", 2, renames={"a": "A"})], "A", 0.6),
        ([*BEGUN, event("question", "q", 2, removes={"c": "a"})], "a", 0.8),
        ([*BEGUN[1:], *declare("q", ["x", "y", "z"], day=2)], "x", 0.6),
        (
            [
                *BEGUN,
                event("question", "q", 1, renames={"a": "A"}),
                event("question", "q", 2, renames={"b": "a"}),
            ],
            "A",
            0.6,
        ),
    ],
)
def test_an_alert_is_judged_by_what_its_outcome_became(events, outcome, said, tmp_path):
    events = events + resolve("q", 4, outcome)
    found = alerts.section(alone(events)).data
    assert (found["first"].right.value, found["first"].average_said) == (1, pytest.approx(said))
    merged = any("removes" in one for one in events)  # which takes it out of the engine's record
    assert found["track_record"].right == (0 if merged else 1)
    (tmp_path / "log").write_bytes(as_bytes(events))
    assert f"100% | {100 * (1 - said):+.1f} |" in tables([Logs([tmp_path / "log"])], hw.Rules())


def test_an_earlier_days_crowd_is_drawn_under_the_last_names():
    changes = {"renames": {"b": "B"}, "outcomes": ["a", "B", "c", "d"]}
    study = alone([*BEGUN, event("question", "q", 2, **changes)]).real
    assert study.standing([0])[0].tolist() == [[*row, 0] for row in THREE]


def test_a_banned_forecaster_is_in_neither_the_leaderboard_nor_the_twin():
    ban = {"type": "forecaster", "forecaster_id": "person-4", "factor": 0, "ts": at(2)}
    events = [*BEGUN, ban, *resolve("q", 4, "a")]
    pair = alone(events, min_crowd=4)
    assert [len(one) for one in pair.real.standing([0, 1]).values()] == [5, 4]
    rows = leaderboard.section(pair).data
    assert rows == hw.replay(events).leaderboard()
    assert sorted(row.forecaster_id[-1] for row in rows) == [*"0123"]
    assert sum(json.loads(line)["type"] == "forecast" for line in twin_lines(pair.real.log)) == 4


def test_each_tag_has_its_own_leader_and_gain():
    events = []
    for name, outcome, given in ("a", "yes", ["sky", TITLE]), ("b", "no", ["sea"]):
        events += declare(name, tags=given) + crowd(name, 0, 0.1, 0.3, 0.5, 0.7, 0.9)
        events += resolve(name, 2, outcome)
    found = tags.section(alone(events))
    leaders = {tag: one.leaders[0].forecaster_id for tag, one in found.data.items()}
    assert leaders == {"sky": "person-4", TITLE: "person-4", "sea": "person-0"}
    scores = hw.replay(events).aggregate("b").scores
    expected = 1 - scores.consensus.daily.brier / scores.average.daily.brier
    assert found.data["sea"].gain.value == pytest.approx(expected)
    assert "\x1b" not in found.blocks[1].rows[0][0].text


@pytest.mark.parametrize("seed", range(3))
def test_random_streams_of_every_event_get_the_engines_last_crowds_and_leaderboard(seed):
    lines = log_lines(seed, replace(SHAPES["mixed"], factors=0.02, erasures=0))
    log = run(lines, min_crowd=3)
    for study in Study(log), Study(replayed_twin(log, 0)):
        last = np.flatnonzero(study.runs.is_final).tolist()
        assert list(study.standing(last)) == last
    assert leaderboard.section(Pair(Study(log), study)).data == hw.replay(lines).leaderboard()


@pytest.mark.parametrize("seed", range(2))
def test_a_random_mixed_log_with_erasures_gets_a_whole_report(seed):
    lines = [
        *numeric_lines(numeric_crowd(3, 5)),
        *log_lines(seed, replace(SHAPES["mixed"], factors=0.02)),
    ]
    data = json.loads(report_on(lines, min_crowd=3).json())
    assert data["log"]["forecasts"] == hw.replay(lines).counts["forecast", "accepted"]
    assert data["overview"]["twin"]["days"] > 0


@pytest.mark.parametrize("estimate", [{"value": 3}, {"probabilities": [0.5, 0.5]}])
def test_an_erased_questions_alerts_are_not_held_against_the_next_with_its_id(estimate):
    again = [event("forecast", "q", 2, forecaster_id=i, **estimate) for i in range(5)]
    assert len(run(BEGUN).openings) == 1
    assert run([*BEGUN, event("erase", "q", 1), *again]).openings == []
