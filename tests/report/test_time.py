"""The report under expiry, ticks, closing rules, embargoes and retirement."""

import json
from dataclasses import replace

import msgspec
import pytest

from hullwatch import average
from hullwatch_worker.report.study import Study
from hullwatch_worker.report.twin import replayed_twin, twin_lines
from tests.report.logs import at, crowd, declare, event, report_on, resolve, run
from tests.streams import SHAPES, log_lines, timed_rules

PLAIN = [*crowd("q", 0, 0.6, 0.7, 0.8), *crowd("q", 2, 0.1, 0.9, first=3), *resolve("q", 9, "0")]


def crowds_by_day(events, **rules):
    study = Study(run(events, min_crowd=1, **rules))
    found = study.standing(range(len(study.runs)))
    return [(span, sorted(found[row][:, 0])) for row, span in enumerate(study.span)]


@pytest.mark.parametrize(
    "later", [resolve("q", 9, "0"), [{"type": "tick", "ts": at(9)}], crowd("r", 9, 0.5)]
)
def test_a_forecast_is_gone_by_the_end_of_the_day_on_which_it_expires(later):
    ends = {0.1: 0.9, 0.2: 3.5, 0.3: 5.5, 0.4: 99}
    events = [
        forecast
        for i, (chance, end) in enumerate(ends.items())
        for forecast in crowd("q", 0, chance, first=i, expires_at=at(end))
    ]
    found = crowds_by_day(events + later)[:3]
    assert [forecasts for _, forecasts in found] == [[0.2, 0.3, 0.4], [0.3, 0.4], [0.4]]
    assert [span for span, _ in found[:2]] == [3, 2]


@pytest.mark.parametrize("idle", [[event("tick", "q", 2)], crowd("q", 2, [0.9, 0.9])])
def test_a_tick_or_a_refused_event_does_not_seal_a_day(idle):
    events = [*crowd("q", 0, 0.6), *idle, *crowd("q", 0.5, 0.1, first=1), *crowd("q", 3, 0.7)]
    assert crowds_by_day(events) == [(3, [0.1, 0.6]), (1, [0.1, 0.7])]


@pytest.mark.parametrize(("name", "seed"), [("timed", 1), ("timed", 2), ("timed revisions", 3)])
def test_random_timed_streams_get_the_engines_crowds_and_a_twin(name, seed):
    rules = msgspec.structs.asdict(timed_rules(seed)) | {"min_crowd": 1}
    log = run(log_lines(seed, replace(SHAPES[name], events=200, erasures=0)), **rules)
    for study in Study(log), Study(replayed_twin(log, 0)):
        assert len(study.standing(range(len(study.runs)))) == len(study.runs) > 0


def test_the_twin_has_those_whose_forecasts_expired_and_they_stay():
    events = [*crowd("q", 0, 0.2, 0.3, expires_at=at(1)), *crowd("q", 3, 0.4, first=2)]
    log = run([*events, *crowd("q", 6, 0.5, first=2), *resolve("q", 7, "0")], expire_after="2d")
    assert log.finals[0].forecasters == 1
    assert replayed_twin(log, 0).finals[0].forecasters == 3


@pytest.mark.parametrize("rule", [{"close_at_crowd": 3}, {"close_after": "1d"}])
def test_a_closing_rule_closes_the_twin_with_its_log(rule):
    log = run(PLAIN, min_crowd=3, **rule)
    for study in Study(log), Study(replayed_twin(log, 0)):
        assert (set(study.forecasters), study.days.total()) == ({3}, 10)
    assert average(Study(log).standing([0])[0]) == pytest.approx([0.7, 0.3])


def test_retirement_is_ignored():
    events = PLAIN + crowd("later", 50, 0.5)
    assert run(events, retire_after="1d").finals == run(events).finals


def test_a_revealed_question_counts_in_full():
    plain, revealed = (
        run(declare("q", **f) + PLAIN[:-1] + resolve("q", 9, "yes"))
        for f in ({}, {"reveal_at": at(5)})
    )
    assert Study(revealed).days.total() == Study(plain).days.total() == 8
    assert list(twin_lines(revealed)) == list(twin_lines(plain))


def test_a_question_still_under_embargo_is_only_counted():
    hidden = [*declare("secret"), *crowd("secret", 0, *[0.6] * 5), *resolve("secret", 2, "yes")]
    hidden += declare("secret", day=3, reveal_at=at(30))  # after its alert, and its lesson
    report = report_on(hidden)
    found, nothing = json.loads(report.json()), json.loads(report_on([]).json())
    assert found.pop("log")["embargoed_questions"] == 1
    assert found.items() <= nothing.items()
    assert "Left out: 1 question still under embargo." in report.html().decode()
    assert not list(twin_lines(run(hidden)))
