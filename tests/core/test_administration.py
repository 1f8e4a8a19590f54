"""Factors, renamed and removed outcomes, `strict`, `late_after`, and what a resolution may say."""

import json
import random

import pytest

from hullwatch.engine import Engine
from hullwatch.engine.state.tombstones import Erasures, Tombstones
from hullwatch.rules import Rules, Weights
from hullwatch.times import NEVER
from tests.core.driving import (
    DAY,
    erase,
    factor,
    fed,
    feed,
    forecast,
    latest,
    question,
    reopen,
    resolve,
)
from tests.streams import START


def restarted(engine, rules=None):
    return Engine.restore(engine.take_changes(), rules)


def reasons(engine, *events):
    return [refusal.reason for refusal in feed(engine, *events).refusals]


def tournament(questions=30):
    rng = random.Random(0)
    for n in range(questions):
        yield question(["a", "b", "c"], question_id=n)
        for who in range(8):
            first = rng.random()
            shares = [first, (1 - first) / 4, 3 * (1 - first) / 4]
            yield forecast(f"f{who}", question_id=n, probabilities=shares)
        yield resolve(rng.choice("abc"), question_id=n)


def test_a_ban_republishes_only_its_forecasters_questions_and_null_takes_it_back():
    engine = fed(forecast("ana", 0.9), forecast("bo", 0.1), forecast("ana", 1, question_id="other"))
    engine.take_news()
    feed(engine, factor("bo", 0))
    [aggregate] = engine.take_news().aggregates
    assert (aggregate.question_id, aggregate.forecasters) == ("q", 1)
    assert aggregate.average == [0.9, 0.1]
    feed(engine, factor("bo", 0), factor("ana", 1), factor("nobody", 0))
    assert engine.take_news().aggregates == []
    feed(engine, factor("bo", None))
    assert latest(engine).average == [0.5, 0.5]


def test_a_factor_overrides_the_settings_and_goes_by_its_time():
    rules = Rules(weights=Weights(forecasters={"bo": 0}))
    engine = fed(
        forecast("ana", 1), forecast("bo", 0), factor("bo", 0.25, ts=START + 2), rules=rules
    )
    assert feed(engine, factor("bo", 1, ts=START + 1)).counts == {("forecaster", "stale"): 1}
    assert latest(engine).average == [0.8, 0.2]
    feed(engine, factor("bo", None, ts=START + 3))
    engine = restarted(engine, rules)
    feed(engine, factor("bo", 1, ts=START + 2))
    assert engine.aggregate("q").average == [1, 0]


def test_a_ban_needs_no_seat_and_outlasts_retirement_erasure_and_restarts():
    rules = Rules(retire_after=10)
    engine = fed(factor("troll", 0), forecast("troll", 1), resolve(), rules=rules)
    feed(engine, {"type": "tick", "ts": START + 20}, erase(forecaster_id="troll", ts=START + 20))
    stored = engine.take_changes()
    assert "q" not in engine
    assert not any(b"troll" in value for value in stored.values())
    engine = Engine.restore(stored, rules)
    feed(engine, forecast("troll", 1, question_id="next"), received=START + 30)
    assert latest(engine).forecasters == 0


def test_a_forecast_that_expired_during_a_ban_does_not_come_back():
    engine = fed(
        forecast("bo", 1, expires_at=START + 5), factor("bo", 0), factor("bo", None, ts=START + 9)
    )
    assert latest(engine).forecasters == 0


def test_a_ban_teaches_what_a_restart_under_that_setting_would():
    engine = fed(*tournament())
    before, stored = (engine.leaderboard(), engine.regime()), engine.dump()
    feed(engine, factor("f0", 0), factor("f1", 0.5))
    by_setting = Engine.restore(stored, Rules(weights=Weights(forecasters={"f0": 0, "f1": 0.5})))
    assert engine.leaderboard() == by_setting.leaderboard() != before[0]
    assert engine.regime() == by_setting.regime() != before[1]
    feed(engine, factor("f0", None), factor("f1", None))
    assert (engine.leaderboard(), engine.regime()) == before


def test_an_heir_takes_a_removed_outcomes_probability_in_forecasts_history_and_resolution():
    engine = fed(
        question(["a", "b", "other"]),
        forecast("x", probabilities=[0.8, 0.1, 0.1]),
        forecast("y", probabilities=[0.2, 0.4, 0.4]),
        question(["a", "b", "other", "c"], ts=START + DAY),
    )
    assert reasons(engine, question(["a", "other", "c"])) == ["outcomes_conflict"]
    change = question(["A", "other", "c"], removes={"b": "other"}, renames={"a": "A"})
    assert reasons(engine, resolve("b", ts=START + DAY), change, change) == []
    engine = restarted(engine)
    aggregate = engine.aggregate("q")
    assert (aggregate.outcomes, aggregate.outcome) == (("A", "other", "c"), "other")
    assert [day.average for day in engine.history("q")] == [[0.5, 0.5, 0]] * 2
    assert engine.standing("q")[1].probabilities == {"A": 0.2, "other": 0.8, "c": 0}
    assert reasons(engine, forecast("z", choice="b")) == ["unknown_outcome"]


def test_an_open_alert_follows_its_outcomes_new_name():
    engine = fed(*(forecast(who, 0.6) for who in range(5)))
    [opened] = engine.take_news().alerts
    feed(engine, question(None, renames={"yes": "aye"}), resolve("aye"))
    [closed] = engine.take_news().alerts
    assert (closed.alert_id, closed.outcome, closed.right) == (opened.alert_id, "aye", True)


@pytest.mark.parametrize(("heir", "counted"), [("a", 0), ("b", 1)])
def test_an_alert_on_an_outcome_that_has_since_merged_has_no_track_record(heir, counted):
    crowd = [forecast(who, probabilities=[0.6, 0.2, 0.2]) for who in range(5)]
    engine = fed(question(list("abc")), *crowd, question(None, removes={"c": heir}), resolve("a"))
    assert engine.track_record().resolved == restarted(engine).track_record().resolved == counted


def test_lessons_are_those_of_the_merged_outcomes():
    engine = fed(
        *tournament(), *(question(None, question_id=n, removes={"c": "a"}) for n in range(30))
    )
    again = restarted(engine)
    assert engine.leaderboard() == again.leaderboard() != fed(*tournament()).leaderboard()
    assert engine.regime() == again.regime()


def test_a_declaration_that_finds_its_question_retired_leaves_its_scores_alone():
    rules, events = (
        Rules(retire_after=10, publish_scores=True),
        [*tournament(1), resolve("c", question_id=0)],
    )
    late = question(None, question_id=0, removes={"a": "b"}, tags=["late"], ts=START + 20)
    engine = Engine(rules)
    assert reasons(engine, *events, late) == ["retired"]
    assert engine.take_scores() == fed(*events, rules=rules).take_scores() != {}


@pytest.mark.parametrize("marks", [True, False], ids=["marked", "as in format 1"])
@pytest.mark.parametrize(
    "ids", [{"forecaster_id": "ana"}, {"forecaster_id": "ana", "question_id": "q"}]
)
def test_an_old_forecast_stays_erased_after_a_restart(ids, marks, monkeypatch):
    if not marks:
        monkeypatch.setattr(Erasures, "add", Tombstones.add)
    engine = fed(question(), erase(ts=START + 1, **ids))
    if not marks:
        engine._context.erasures.note_unmarked()
    events = forecast("ana", 1), forecast("bo", 1), forecast("ana", 1, ts=START + 2)
    assert feed(restarted(engine), *events).results.tolist() == [1, 0, 0]  # stale, then accepted


def test_a_large_crowd_gets_the_room_for_its_new_outcomes():
    names = ["no", "yes", *map(str, range(200))]
    engine = fed(*(forecast(who, 0.75) for who in range(3000)), question(names))
    assert restarted(engine).aggregate("q").average[:3] == [0.25, 0.75, 0]


@pytest.mark.parametrize(
    "outcomes", [["yes", "no"], ["No", "Yes"], ["FALSE", "TRUE"], ["0", "1"], ["1", "no"]]
)
@pytest.mark.parametrize("given", [1, 0, True, False, "1", "false"])
def test_a_yes_or_no_question_is_resolved_by_truth_values(outcomes, given):
    aggregate = latest(fed(question(outcomes), resolve(given)))
    assert (aggregate.outcome.lower() in ("yes", "true", "1")) == (given in (1, "1"))


@pytest.mark.parametrize(
    ("fields", "value"),
    [({"value": 4.5}, 4.5), ({"outcome": "4.5"}, 4.5), ({"outcome": None, "value": 0}, 0)]
    + [({field: None}, None) for field in ("outcome", "value")],
)
def test_a_numeric_question_is_resolved_by_a_number_and_annulled_by_null(fields, value):
    aggregate = latest(fed(forecast(value=3), {"type": "resolve", "question_id": "q"} | fields))
    assert aggregate.numeric.value == value
    assert aggregate.status == ("annulled" if value is None else "resolved")


def test_an_update_keeps_what_it_leaves_out():
    engine = fed(
        question(None, numeric={"min": 0, "unit": "beds"}, thresholds=[9, 2], tags=["flu", 24]),
        question(None, numeric={"max": 50}, title="Beds?"),
    )
    aggregate = latest(engine)
    assert (aggregate.title, aggregate.tags) == ("Beds?", ("flu", "24"))
    assert (aggregate.numeric.min, aggregate.numeric.max, aggregate.numeric.unit) == (0, 50, "beds")
    assert [threshold.at for threshold in aggregate.numeric.thresholds] == [2, 9]
    feed(engine, question(None, numeric={"min": None}, thresholds=None, tags=None))
    aggregate = latest(engine)
    assert (aggregate.numeric.min, aggregate.numeric.thresholds, aggregate.tags) == (None, [], ())


def test_4000_samples_at_full_precision_and_a_201_point_cdf_get_through():
    rng = random.Random(0)
    samples = [-rng.uniform(1, 2) * 1e-100 for _ in range(4000)]
    cdf = {name: sorted(rng.random() for _ in range(201)) for name in "xp"}
    spread_out = json.dumps(forecast("ana", samples=samples), indent=2).encode()
    assert latest(fed(spread_out, forecast("bo", cdf=cdf))).forecasters == 2


@pytest.mark.parametrize(
    ("event", "words"),
    [
        (forecast("ana", 1, question_id="fresh"), "'fresh' is not declared"),
        (forecast("ana", value=1, question_id="fresh"), "'fresh' is not declared"),
        (forecast("ana", 1, wieght=2), "'wieght' is no field of a `forecast` event"),
        (resolve(forecaster_id="ana"), "'forecaster_id' is no field of a `resolve` event"),
        (question(None, question_id="fresh", numeric={"minimum": 0}), "no field of `numeric`"),
        (erase(question_id="q", forcaster_id="ana"), "'forcaster_id' is no field"),
    ],
)
def test_strict_refuses_undeclared_questions_and_unknown_fields(event, words):
    engine = fed(question(), forecast("bo", 1), rules=Rules(strict=True))
    before = engine.dump()
    [refusal] = feed(engine, event).refusals
    assert words in refusal.detail
    assert engine.dump() == before
    assert reasons(engine, resolve(received_at=START)) == reasons(fed(question()), event) == []


def test_late_after_refuses_a_forecast_that_its_question_has_left_too_far_behind():
    engine = fed(forecast("ana", 1), rules=Rules(late_after="1m"))
    late = [forecast(who, 0, ts=START - lag) for who, lag in [("bo", 60), ("cy", 61)]]
    [refusal] = feed(engine, *late).refusals
    assert (refusal.position, refusal.reason) == (1, "too_late")
    assert "`late_after`" in refusal.detail


def test_late_after_keeps_a_backdated_forecast_out_of_a_resolved_question_until_it_reopens():
    rules = Rules(late_after="1m")
    engine = fed(forecast("ana", 0.5), resolve(ts=START + 1), rules=rules)
    assert reasons(engine, {"type": "tick", "ts": START + 60}, forecast("bo", 0.5)) == []
    assert engine.due(NEVER - 1, 9) == [("q", (START + 61) * 10**6)]
    stored = engine.take_changes()
    engine.take_news()
    feed(engine, {"type": "tick", "ts": START + 61})
    assert engine.take_news().aggregates == []
    engine = Engine.restore(stored | engine.take_changes(), rules)
    assert (
        reasons(engine, forecast("cheat", 1), resolve("no"), forecast("cheat", 0))
        == ["too_late"] * 2
    )
    assert reasons(engine, reopen(), forecast("cy", 1)) == []
