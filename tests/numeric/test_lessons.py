"""What the engine learns from numeric questions, and what it does at their edges."""

from collections import defaultdict

import numpy as np
import pytest

from hullwatch.engine import Engine
from hullwatch.rules import Rules
from tests.core.driving import erase, fed, feed, forecast, latest, reopen
from tests.learning.crowds import posted, sums
from tests.numeric import plain
from tests.streams import START


def declared(**fields):
    return {"type": "question", "question_id": "q", "numeric": {}} | fields


def resolved(value, **fields):
    return {"type": "resolve", "question_id": "q", "value": value} | fields


def normal(who, middle, spread=10, **fields):
    quantiles = zip(plain.LEVELS.tolist(), (middle + spread * plain.Z).tolist(), strict=True)
    return forecast(who, quantiles=dict(quantiles), **fields)


TIMID = [declared(thresholds=[50, 90]), *(normal(who, 52 + who / 2) for who in range(6))]


def test_the_consensus_follows_the_plain_lessons_through_corrections():
    rng, engine = np.random.default_rng(0), Engine()
    credits = defaultdict(lambda: np.zeros(plain.CREDIT, np.int64))
    totals = np.zeros(plain.TOTALS, np.int64)
    for name in range(25):
        people, truth = rng.permutation(12)[: rng.integers(3, 12)].tolist(), rng.normal(50, 20)
        middles = [truth + rng.normal(0, 1 + 3 * who) for who in people]
        events = [normal(*pair, question_id=name) for pair in zip(people, middles, strict=True)]
        feed(engine, declared(question_id=name, thresholds=[50]), *events)

        crowd, weights, blend = (
            np.add.outer(middles, 10 * plain.Z),
            [1] * len(people),
            plain.fit(totals),
        )
        skills = np.exp([round(plain.log_skill(credits[who]), 1) for who in people])
        expected = plain.pool(crowd, weights, skills, blend)["consensus"]
        numeric = latest(engine).numeric
        assert numeric.consensus == pytest.approx(expected.tolist())
        assert numeric.thresholds[0].consensus == pytest.approx(plain.above(expected, 50), abs=1e-9)

        feed(engine, resolved(truth + 30, question_id=name), resolved(truth, question_id=name))
        assert latest(engine).numeric.scores.consensus.wis == pytest.approx(
            plain.wis(expected, truth)
        )
        taught, earned = plain.lesson(crowd, weights, skills, blend, truth)
        totals += taught
        for who, credit in zip(people, earned, strict=True):
            credits[who] += credit
    assert plain.log_skill(credits[0]) > 0.5 > -0.5 > plain.log_skill(credits[11])


@pytest.mark.parametrize(
    ("events", "same_as"),
    [
        ([resolved(10), resolved(60)], [resolved(60)]),
        ([resolved(60), resolved(None)], []),
        ([resolved(60), reopen()], []),
        (
            [resolved(60), declared(numeric={"min": 40})],
            [declared(numeric={"min": 40}), resolved(60)],
        ),
        ([resolved(60), declared(thresholds=[])], [declared(thresholds=[]), resolved(60)]),
        ([resolved(60), erase(forecaster_id=5)], [erase(forecaster_id=5), resolved(60)]),
    ],
)
def test_a_change_of_mind_leaves_the_sums_of_the_final_truth(events, same_as):
    found, expected = (sums(posted(fed(*TIMID, *last))) for last in (events, same_as))
    assert found == expected != sums(posted(fed(*TIMID, resolved(20))))


@pytest.mark.parametrize(("value", "right"), [(50, 0), (50.001, 1)])
def test_thresholds_keep_a_track_record_of_their_own_past_retirement(value, right):
    rules = Rules(retire_after=1)
    engine = fed(*TIMID, resolved(value), {"type": "tick", "ts": START + 9}, rules=rules)
    opened, closed = engine.take_news().alerts
    assert (opened.alert_id, opened.outcome, closed.right) == ("q:6:50", "above", right)
    for one in engine, Engine.restore(engine.dump(), rules):
        record = one.track_record(numeric=True)
        assert (len(one), record.resolved, record.right) == (0, 1, right)
        assert one.track_record().resolved == 0


def test_a_threshold_that_is_declared_late_is_as_one_declared_first():
    early, late = (latest(fed(*events)) for events in (TIMID, [*TIMID[1:], TIMID[0]]))
    for aggregate in early, late:
        assert aggregate.alert_id == aggregate.numeric.thresholds[0].alert_id is not None
        aggregate.numeric.thresholds[0].alert_id = None
    assert early.numeric == late.numeric


def test_a_log_scale_is_refused_while_a_forecast_reaches_below_zero():
    engine = fed(normal("ana", 5))
    (refusal,) = feed(engine, declared(numeric={"scale": "log"})).refusals
    assert "needs a `min` above 0" in refusal.detail
    assert not feed(engine, declared(numeric={"scale": "log", "min": 0.5})).refusals
    assert latest(engine).numeric.median[::11] == [0.5, 5, pytest.approx(28.263479)]


def raises(forecasts, weights):
    raise SystemExit(1)


def spoils(forecasts, weights):
    forecasts[:] = np.nan
    return forecasts[0]


def mean(forecasts, weights):
    return np.average(forecasts, axis=0, weights=weights)


def test_a_users_pool_that_fails_is_null_and_counted_and_stops_nothing():
    names = tuple(f"{__name__}:{name}" for name in ("raises", "spoils", "mean"))
    engine = fed(*TIMID, forecast("ana", 0.3, question_id="rain"), rules=Rules(pools=names))
    numeric, rain = (list(one.pools.values()) for one in engine.take_news().aggregates)
    assert numeric == [None, None, pytest.approx((53.25 + 10 * plain.Z).tolist())]
    assert rain == [None, None, [0.3, 0.7]]
    assert engine.take_pool_failures() == {names[0]: 2, names[1]: 2}
    assert not engine.take_pool_failures()
    with pytest.raises(ValueError, match=r"no\.such:pool cannot be imported"):
        Engine(Rules(pools=("no.such:pool",)))


@pytest.mark.parametrize(
    ("others", "shown"), [(0, [True, True]), (2, [True, False]), (3, [True, True])]
)
def test_a_group_is_withheld_if_subtracting_it_would_reveal_a_few(others, shown):
    groups = ["humans"] * 4 + ["bots"] * 3 + ["staff"] * others
    events = [forecast(who, 0.6, group=group) for who, group in enumerate(groups)]
    rules = Rules(publish_groups=("humans", "bots"), withhold_below=3)
    by_group = latest(fed(*events, rules=rules)).by_group.values()
    assert [group.average is not None for group in by_group] == shown
    assert [not group.withheld for group in by_group] == shown
