"""`hullwatch.Engine`, and results as DataFrames."""

import contextlib
import pickle
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hullwatch as hw
from tests.api.events import CROWD, DAY, NUMBERS, START, TOURNAMENT, event, forecast


def test_one_at_a_time_or_all_at_once_it_ends_as_a_replay_does():
    single, bulk, receipts = hw.Engine(), hw.Engine(), []
    for one in TOURNAMENT:
        with contextlib.suppress(hw.RefusalError):
            receipts.append(single.submit(one))
        assert single.aggregates == [single.aggregate(name) for name in single]  # alters nothing
    given = bulk.submit_all(pd.DataFrame(TOURNAMENT))
    assert [receipt for receipt in given if receipt.result != "refused"] == receipts
    expected = hw.replay(TOURNAMENT)
    for engine in single, bulk:
        assert (engine.aggregates, engine.alerts) == (expected.aggregates, expected.alerts)
        assert engine.history("cup") == expected.history("cup")
        assert engine.standing("cup") == expected.standing("cup")


def test_each_event_has_a_receipt():
    late, bad = forecast(0, -1, probability=0.1), forecast(9, probability="x", event_id="e")
    receipts = hw.Engine().submit_all([*CROWD * 60, late, bad])
    assert repr(receipts) == "<Receipts: 300 accepted, 1 stale, 1 refused>"
    assert [(r.question_id, r.result, r.version) for r in receipts[-3:]] == [
        ("rain", "accepted", 300),
        ("rain", "stale", 300),
        ("rain", "refused", None),
    ]
    assert (receipts[-1].event_id, receipts[-1].reason) == ("e", "invalid_field")
    assert [dead.line_number for dead in receipts.dead_letters] == [302]
    assert receipts.to_polars()["version"].to_list() == [receipt.version for receipt in receipts]


def test_a_mistake_is_named():
    engine = hw.Engine()
    with pytest.raises(hw.RefusalError, match="it looks like a percentage") as refusal:
        engine.submit(forecast("ana", probability=70))
    assert refusal.value.reason == "invalid_estimate"
    with pytest.raises(TypeError, match="`submit_all` takes many"):
        engine.submit(CROWD)
    with pytest.raises(KeyError, match="there is no question 'rain'"):
        engine.history("rain")
    with pytest.raises(TypeError, match=r"hullwatch.Rules\(...\), not dict"):
        hw.Engine({"min_crowd": 3})


def test_time_moves_on_only_when_asked():
    engine, tomorrow = hw.Engine(), datetime.now(UTC) + timedelta(1)
    engine.submit({"type": "question", "question_id": 1, "outcomes": [0, 1], "closes_at": tomorrow})
    undated = {"question_id": 1, "forecaster_id": "ana", "choice": 1}
    engine.advance(tomorrow - timedelta(2))
    engine.submit(undated)
    assert engine.standing(1)[0].ts > tomorrow - timedelta(1)
    engine.advance(tomorrow + timedelta(1))
    assert engine.aggregate(1).closed
    with pytest.raises(hw.RefusalError, match="the question closed"):
        engine.submit(undated)


def test_advancing_to_no_time_reaches_the_latest_event():
    engine = hw.Engine(hw.Rules(retire_after="1d"))
    engine.submit_all([*CROWD, event("resolve", question_id="rain", outcome="no")])
    engine.submit(forecast("ana", 5, "snow", probability=0.5))
    assert list(engine) == ["rain", "snow"]
    engine.advance()
    assert [aggregate.question_id for aggregate in engine.aggregates] == ["snow"]


def test_alerts_are_kept_until_they_are_taken():
    engine = hw.Engine()
    engine.submit_all(CROWD)
    assert [alert.state for alert in engine.alerts] == ["opened"]
    assert (len(engine.take_alerts()), engine.alerts) == (1, [])


@pytest.fixture(params=["to_pandas", "to_polars"])
def table(request):
    def convert(records):
        frame = getattr(records, request.param)()
        if request.param == "to_pandas":
            assert list(frame.index) == list(range(len(frame)))
            return pl.from_pandas(frame)
        return frame

    return convert


def test_aggregates_have_a_row_for_each_outcome(table):
    result = hw.replay(TOURNAMENT)
    frame = table(result.aggregates)
    assert frame["question_id"].to_list() == ["rain"] * 2 + ["cup"] * 3 + ["void"] * 2
    rows = frame.select("outcome", "average", "vote", "low", "resolution", "tags").rows()
    assert rows[:2] == [("yes", 0.7, 1, 0.6, "yes", ["sky"]), ("no", 0.3, 0, 0.2, "yes", ["sky"])]
    assert frame["scores.average.final.brier"].to_list()[1:3] == [pytest.approx(0.18), None]
    assert frame["ts"][0] == datetime.fromtimestamp(START + 4 * DAY, UTC)


def test_the_other_results_are_tables_too(table):
    result = hw.replay(TOURNAMENT)
    alert = table(result.alerts).select("alert_id", "state", "outcome", "average", "right")
    assert alert.rows() == [
        ("rain:6", "opened", "yes", 0.7, None),
        ("rain:6", "closed", "yes", 0.7, True),
    ]
    assert table(result.dead_letters).select("line_number", "reason").rows() == [
        (9, "invalid_estimate")
    ]
    history = table(result.history("rain")).select("question_id", "outcome", "average")
    assert history.rows() == [("rain", "yes", 0.7), ("rain", "no", 0.3)] * 2
    standing = table(result.standing("cup")).filter(forecaster_id="0")
    assert standing.select("outcome", "probability", "weight").rows() == [
        ("a", 0.25, 2),
        ("b", 0.75, 2),
        ("c", 0, 2),
    ]


def test_an_empty_result_still_has_its_columns(table):
    empty, full = hw.replay([]), hw.replay(TOURNAMENT)
    for name in "aggregates", "alerts", "dead_letters":
        frame = table(getattr(empty, name))
        assert len(frame) == 0
        assert set(frame.columns) >= set(table(getattr(full, name)).columns)


def test_records_can_be_sent_to_another_process():
    history = hw.replay(TOURNAMENT).history("cup")
    assert pickle.loads(pickle.dumps(history)).to_polars().equals(history.to_polars())


def test_scores_and_the_leaderboard_are_tables(table):
    result = hw.replay(TOURNAMENT)
    scores = table(result.scores("rain")).sort("forecaster_id")
    assert scores["brier"].to_list() == pytest.approx([0.32, 0.32, 0.18, 0.08, 0.08])
    board = table(result.leaderboard("sky")).select("forecaster_id", "rank")
    assert board.rows() == [("3", 1), ("4", 1), ("2", 3), ("0", 4), ("1", 4)]
    assert result.forecaster(2).ranking == result.leaderboard()[2]
    assert (result.forecaster("nobody"), result.leaderboard("sea")) == (None, [])


def test_a_numeric_question_has_a_row_for_each_level(table):
    rules = hw.Rules(pools=("median",), publish_groups=("bots",))
    result = hw.replay(TOURNAMENT, NUMBERS, rules=rules)
    beds = result.aggregate("beds")
    frame = table(result.aggregates).filter(question_id="beds")
    assert frame["level"].to_list() == beds.numeric.levels
    for column in "average", "median", "consensus", "low":
        assert frame[column].to_list() == getattr(beds.numeric, column)
    assert frame["by_group.bots.median"].to_list() == [420] * 23
    assert frame.select("outcome", "unit", "value").unique().rows() == [(None, "beds", 455)]
    assert table(result.history("beds"))["median"].to_list()[-23:] == beds.numeric.median
    standing = table(result.standing("beds")).filter(level=0.5)
    assert np.sort(standing["quantile"]) == pytest.approx([400, 410, 420, 420, 430, 450])
    thresholds = table(result.thresholds()).select("question_id", "at", "average")
    assert thresholds.rows() == [("beds", 500, beds.numeric.thresholds[0].average)]
