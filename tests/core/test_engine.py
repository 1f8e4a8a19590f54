"""The rules for events, aggregates and alerts, each on an example small enough to check by hand."""

import math
import random
from datetime import UTC, datetime

import pytest

from hullwatch.engine import Engine
from hullwatch.replays import replay
from hullwatch.rules import Rules, Weights
from tests.core.driving import (
    DAY,
    erase,
    fed,
    feed,
    forecast,
    latest,
    question,
    reopen,
    resolve,
    withdraw,
)
from tests.data import DATA
from tests.streams import START

CROWD = [forecast(f"f{i}", p) for i, p in enumerate([0.55, 0.7, 0.7, 0.7, 0.8])]


def test_a_questions_life_from_declaration_to_resolution():
    engine = Engine(every="event")
    feed(
        engine,
        question(title="Rain by Friday?", ts="2026-03-01T09:00:00Z"),
        forecast("ana", probabilities=[0.7, 0.3], type="forecast", ts="2026-03-01T09:05:00Z"),
        forecast("bo", 0.65),
        withdraw("ana", ts="2026-03-02T08:00:00Z"),
        resolve("yes", ts="2026-03-04T17:00:00Z"),
        received=int(datetime(2026, 3, 1, 10, tzinfo=UTC).timestamp()),
    )
    aggregates = engine.take_news().aggregates
    assert [(a.version, a.status, a.average) for a in aggregates] == [
        (1, "open", None),
        (2, "open", [0.7, 0.3]),
        (3, "open", [0.675, 0.325]),
        (4, "open", [0.65, 0.35]),
        (5, "resolved", [0.65, 0.35]),
    ]
    scores = aggregates[-1].scores
    assert scores.days == 4
    assert scores.average.final.brier == pytest.approx(2 * 0.35**2)
    assert scores.average.daily.brier == pytest.approx((2 * 0.325**2 + 3 * 2 * 0.35**2) / 4)


def test_a_fifth_forecaster_opens_an_alert_that_the_resolution_closes():
    engine = fed(question(), *CROWD, forecast("f5", 0.63))
    _, [aggregate], [alert] = engine.take_news()
    assert (alert.alert_id, alert.outcome, alert.forecasters) == ("q:6", "yes", 5)
    assert (alert.distance, alert.lead, alert.average) == (0.2, 0.2, [0.69, 0.31])
    assert (aggregate.average, aggregate.vote, aggregate.alert_id) == ([0.68, 0.32], [1, 0], "q:6")
    assert (aggregate.hull.low, aggregate.hull.high) == ([0.55, 0.2], [0.8, 0.45])
    assert aggregate.entropy_gap == pytest.approx(-0.904, abs=5e-4)
    feed(engine, resolve("no"))
    [closed] = engine.take_news().alerts
    assert (closed.alert_id, closed.reason, closed.right) == ("q:6", "resolved", False)


def test_between_zero_and_the_margin_an_alert_neither_opens_nor_closes():
    engine, states = fed(*CROWD[:4]), []
    for boldest in 0.98, 0.97, 0.99, 1, 0.99:
        feed(engine, forecast("bold", boldest))
        states.append([alert.reason or alert.state for alert in engine.take_news().alerts])
    assert states == [[], ["opened"], [], ["returned"], []]


@pytest.mark.parametrize(
    "ts",
    [
        "2025-06-15T15:06:40.25Z",
        "2025-06-15T15:06:40.250",
        "2025-06-15 17:06:40.25+02:00",
        START + 0.25,
        START * 1000 + 250,
    ],
)
def test_every_spelling_of_a_time_means_the_same(ts):
    expected = datetime(2025, 6, 15, 15, 6, 40, 250_000, UTC)
    assert latest(fed(forecast("ana", 1, ts=ts))).ts == expected


def test_an_integer_id_is_its_digits():
    engine = fed(forecast(7, 0.1, question_id=1), forecast("7", 0.9, question_id="1"))
    assert [one.probabilities["yes"] for one in engine.standing("1")] == [0.9]


def test_a_declaration_takes_over_without_changing_what_a_forecast_means():
    listed = forecast("ana", probabilities=[0.9, 0.1])
    engine = fed(listed, question(["Yes", "No"]), forecast("bo", 0.8))
    assert [one.probabilities["Yes"] for one in engine.standing("q")] == [0.9, 0.8]
    engine = fed(forecast("ana", 0.8), forecast("bo", 0.9), question(["no", "yes", "x"]))
    assert latest(engine).average == [0.15, 0.85, 0]


@pytest.mark.parametrize(("later", "average"), [(7, [0.25, 0.75]), (8, [0.5, 0.5])])
def test_a_backdated_resolution_reaches_back_eight_rows_then_to_the_first(later, average):
    piling_in = [forecast("ana", 1, ts=START + 10 + i) for i in range(later)]
    engine = fed(forecast("ana", 0.5), forecast("ana", 0.25), *piling_in, resolve(ts=START + 5))
    assert latest(engine).average == average
    feed(engine, reopen())
    assert latest(engine).average == [1, 0]


def test_a_small_crowd_gives_nothing_away():
    rules = Rules(min_crowd=1, withhold_below=5)
    engine = fed(*CROWD[:4], resolve(ts=START + DAY), rules=rules)
    _, [aggregate], alerts = engine.take_news()
    assert (aggregate.withheld, aggregate.forecasters, alerts) == (True, 4, [])
    assert aggregate.scores is None
    for shown in aggregate, *engine.history("q"):
        assert shown.average is shown.vote is shown.borda is shown.hull is shown.entropy_gap is None


def test_an_excluded_forecaster_does_not_stretch_the_hull():
    rules = Rules(weights=Weights(groups={"bots": 0}))
    aggregate = latest(fed(*CROWD, forecast("bot", 1, group="bots"), rules=rules))
    assert (aggregate.forecasters, aggregate.hull.distance) == (5, 0.2)


def test_history_keeps_the_last_4096_sealed_days_across_restarts():
    def daily(days):
        return [forecast("ana", day % 100 / 100, ts=day * DAY) for day in days]

    engine = fed(*daily(range(4097)))
    assert [day.version for day in engine.history("q")] == list(range(1, 4098))
    stored = engine.take_changes()
    feed(engine, *daily(range(4097, 4200)))
    engine = Engine.restore(stored | engine.take_changes())
    feed(engine, resolve(ts=4200 * DAY))
    *sealed, _ = engine.history("q")
    assert [day.average[0] for day in sealed] == [day % 100 / 100 for day in range(104, 4200)]
    assert latest(engine).scores.days == 4097


def test_running_sums_do_not_drift():
    rng, engine = random.Random(0), Engine()
    light = [forecast(i, p, weight=1e-6) for i, p in enumerate([0.1, 0.3, 0.8])]
    churn = [
        forecast(f"heavy{i % 7}", rng.random(), weight=10 ** rng.uniform(-6, 6))
        for i in range(50_000)
    ]
    feed(engine, *light, *churn, *(withdraw(f"heavy{i}") for i in range(7)))
    aggregate = latest(engine)
    assert aggregate.average == [0.4, 0.6]
    assert math.isclose(aggregate.vote[0], 1 / 3, abs_tol=1e-12)


@pytest.mark.parametrize("leaving", [withdraw("heavy"), erase(forecaster_id="heavy")])
def test_a_forecaster_who_outweighed_all_others_leaves_nothing_in_the_sums(leaving):
    engine = fed(forecast("light", 0.25, weight=1e-12), forecast("heavy", 1, weight=1e6), leaving)
    aggregate = latest(engine)
    assert (aggregate.forecasters, aggregate.average) == (1, [0.25, 0.75])
    assert [one.forecaster_id for one in engine.standing("q")] == ["light"]


def test_an_erased_question_comes_back_with_later_versions_and_only_for_later_events():
    engine = fed(*CROWD, erase(question_id="q", ts=START + 1))
    erased, aggregates, alerts = engine.take_news()
    assert (erased, aggregates, alerts[-1].reason) == (["q"], [], "erased")
    engine = Engine.restore(engine.take_changes())
    assert feed(engine, *CROWD, received=START + 1).counts == {("forecast", "stale"): 5}
    feed(engine, *CROWD, received=START + 2)
    assert latest(engine).alert_id == "q:11"


def real_alerts(name):
    path = DATA / f"{name}.jsonl.gz"
    if not path.exists():
        pytest.skip(f"the public forecast logs are not at {DATA}")
    return [
        alert for alert in replay(path).alerts if (alert.kind, alert.state) == ("escape", "opened")
    ]


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("predictionbook", 685),
        ("forecastbench", 351),
        ("replication", 29),
        ("general-knowledge", 74),
        ("football", 8787),
        ("flusight", 11_155),
    ],
)
def test_a_real_log_opens_as_many_alerts_as_an_independent_implementation_found(name, count):
    assert len(real_alerts(name)) == count


def test_the_good_judgment_log_opens_its_five_alerts():
    distances = {alert.alert_id: alert.distance for alert in real_alerts("gjp")}
    assert sorted(distances) == ["1001-0:6", "1009-0:10", "1009-0:6", "1015-0:7", "1018-0:6"]
    assert distances["1009-0:6"] == pytest.approx(0.080487, abs=5e-7)
    assert distances["1009-0:10"] == pytest.approx(0.030013, abs=5e-7)
