"""Numeric questions and changes of outcomes in the view, on an engine's own records."""

import json

import pytest

from hullwatch.engine import Engine
from hullwatch.numeric.levels import LEVELS
from hullwatch.rules import Rules
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.web.shapes import AlertsQuery, KindRecord, QuestionsQuery
from hullwatch_worker.web.stream import Subscription
from hullwatch_worker.web.view import View
from tests.core.driving import DAY, forecast, question
from tests.stack import plain
from tests.web.serving import beds, escape, normal, numeric
from tests.web.test_view import commit, deliver, found, history, news, tick, viewing


def change(**fields):
    return {"type": "question", "question_id": "q"} | fields


def test_history_is_the_engines_days_and_then_the_present():
    engine = Engine()
    view = deliver(View(Settings()), commit(engine, *beds("q", ts=DAY, gap=DAY)))
    served = history(view)
    assert (served.outcomes, served.levels) == ((), pytest.approx(LEVELS))
    assert served.days == engine.history("q")[:-1]
    assert [day.numeric.median[11] for day in served.days] == [510, 510.5, 511, 511.5, 512]
    assert served.moments[-1].numeric.median[11] == 512.5


def test_each_thresholds_escape_is_listed_and_the_farthest_sorts_the_question():
    view = viewing(*beds(), *numeric("plain", [normal(1)]), question())
    page = plain(view.question_page(QuestionsQuery(alert=True)))
    assert [alert["threshold"] for alert in page["alerts"]] == [500, 505]
    assert found(view, outside=True) == found(view, sort="distance")[:1] == ["beds"]
    assert (sorted(found(view, numeric=True)), found(view, numeric=False)) == (
        ["beds", "plain"],
        ["q"],
    )


@pytest.mark.parametrize("first", [False, True])
def test_alerts_at_thresholds_are_ordered_by_their_own_record(first):
    order = [KindRecord("escape", at_threshold, None, None) for at_threshold in (first, not first)]
    page = plain(viewing(*beds(), *escape("q")).alert_page(AlertsQuery(), order))
    assert ("threshold" in page["alerts"][0]["opened"]) == first


def test_an_embargo_hides_every_value_and_alert_until_it_ends():
    def served():
        pages = view.question_page(QuestionsQuery()), view.alert_page(AlertsQuery()), history(view)
        stream = [data for *_, data in news(Subscription(view, None, f"{view.run}-0"))]
        return json.dumps([plain(pages), stream])

    engine, view = Engine(), View(Settings())
    deliver(view, commit(engine, *beds("q", ts=DAY, gap=DAY)))
    shown = served()
    deliver(view, commit(engine, change(reveal_at=20 * DAY, ts=9 * DAY)))
    for clue in "512.5", "511.5", '"opened": {', '"vote": 1':
        assert (clue in shown, clue in served()) == (True, False), clue
    assert found(view, alert=True) == found(view, outside=True) == []
    deliver(view, commit(engine, tick(21 * DAY)))
    assert "511.5" in served()


@pytest.mark.parametrize(("ours", "shown"), [(3, [3, 4, 5]), (0, [])])
def test_a_withheld_day_has_no_values_whatever_our_own_setting(ours, shown):
    records = commit(Engine(Rules(withhold_below=3)), *beds("q", ts=DAY, gap=DAY))
    days = history(deliver(View(Settings(withhold_below=ours)), records)).days
    assert len(days) == 5
    assert [d.forecasters for d in days if d.numeric and any(plain(d.numeric).values())] == shown


def after(*changes):
    """The averages of each day and each moment, by outcome, once these have followed two days."""
    engine, view = Engine(), View(Settings())
    events = [
        question(("a", "b", "c"), ts=DAY),
        forecast("ana", probabilities=[0.5, 0.3, 0.2], ts=DAY),
        forecast("bo", probabilities=[0.1, 0.5, 0.4], ts=2 * DAY),
        *(change(**one, ts=2 * DAY) for one in changes),
    ]
    served = history(deliver(view, *(commit(engine, event) for event in events)))
    return [
        [dict(zip(served.outcomes, one.average, strict=True)) for one in some if one.average]
        for some in (served.days, served.moments)
    ]


def test_a_renamed_outcome_keeps_its_days_and_its_moments():
    first, second = {"A": 0.5, "b": 0.3, "c": 0.2}, {"A": 0.3, "b": 0.4, "c": 0.3}
    assert after({"renames": {"a": "A"}}) == [[first], [first, second, second]]


def test_a_removed_outcomes_days_go_to_its_heir_and_no_moment_brings_it_back():
    assert after({"removes": {"c": "a"}}) == [[{"a": 0.7, "b": 0.3}], [{"a": 0.6, "b": 0.4}]]
    days, moments = after({"removes": {"c": "a"}}, {"outcomes": ["a", "b", "c"]})
    assert (days, moments) == ([{"a": 0.7, "b": 0.3, "c": 0}], [{"a": 0.6, "b": 0.4, "c": 0}])
