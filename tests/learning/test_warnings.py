"""What shifts, moves and health are for, on simulated crowds and on a real one."""

import msgspec
import numpy as np
import pytest

from hullwatch.crowds import generated_crowd
from hullwatch.engine import Engine
from hullwatch.replays import replay
from hullwatch.rules import Rules
from tests.core.driving import DAY, erase, fed, feed, forecast, resolve, withdraw
from tests.data import DATA, needs_data
from tests.learning.crowds import asked, posted
from tests.streams import START


def opened(engine, kind):
    return [a for a in engine.take_news().alerts if a.kind == kind and a.state == "opened"]


def over_four_weeks(rng, said, extra=lambda i: []):
    """`said` has a row for each question, and in it each newcomer's forecast."""
    engine = Engine()
    for number, row in enumerate(said.clip(0, 1).tolist()):
        stamps = START + np.sort(rng.integers(28 * DAY, size=len(row)))
        events = [
            msgspec.json.encode(event | {"question_id": number, "ts": ts})
            for i, (p, ts) in enumerate(zip(row, stamps.tolist(), strict=True))
            for event in (forecast(i, p), *extra(i))
        ]
        assert not feed(engine, *events).refusals
    return opened(engine, "shift")


@pytest.mark.parametrize(("size", "questions"), [(20, 400), (150, 200), (2000, 40)])
@pytest.mark.parametrize("spread", [0.1, 0.2])
def test_a_calm_crowd_seldom_shifts(size, questions, spread):
    rng = np.random.default_rng(size)
    said = rng.normal(rng.uniform(0.2, 0.8, (questions, 1)), spread, (questions, size))
    assert len({alert.question_id for alert in over_four_weeks(rng, said)}) <= 0.1 * questions


@pytest.mark.parametrize("spread", [0.1, 0.2])
def test_news_is_caught_within_25_forecasts(spread):
    rng = np.random.default_rng(1)
    said = rng.normal(0.35, spread, (200, 150)) + 0.3 * (np.arange(150) >= 110)
    alerts = over_four_weeks(rng, said)
    assert (
        len({a.question_id for a in alerts if 110 < a.version <= 135 and a.outcome == "yes"}) >= 180
    )


@pytest.mark.parametrize("before", [[], [withdraw("troll")], [forecast("troll", 0)]])
def test_one_account_cannot_raise_a_shift_whatever_its_weight(before):
    rng = np.random.default_rng(2)
    said, loud = rng.normal(0.3, 0.03, (20, 60)), forecast("troll", 1, weight=1e6)
    assert over_four_weeks(rng, said, lambda i: [*before, loud] * (i > 5)) == []
    quiet = [forecast(i, 0.3, ts=START) for i in range(6)]
    alone = [e | {"ts": START + day * DAY} for day in range(30, 90) for e in (*before, loud)]
    assert opened(fed(*quiet, *alone), "shift") == []


@needs_data
def test_shifts_come_true_more_often_than_the_average_said():
    result = replay(DATA / "predictionbook.jsonl.gz")
    crowds = {a.question_id: a for a in result.aggregates if a.outcome and a.forecasters >= 5}
    firsts = {
        alert.question_id: alert
        for alert in reversed(result.alerts)
        if (alert.kind, alert.state) == ("shift", "opened") and alert.question_id in crowds
        if alert.ts <= crowds[alert.question_id].resolved_at
    }
    lifts = [
        (a.outcome == crowds[name].outcome) - a.average[a.outcomes.index(a.outcome)]
        for name, a in firsts.items()
    ]
    print(f"share {len(firsts) / len(crowds):.3f} of {len(crowds)}, lift {np.mean(lifts):.3f}")
    assert len(firsts) >= 0.15 * len(crowds)
    assert np.mean(lifts) >= 0.22


def test_one_piece_of_news_is_one_move_and_a_wobble_is_none():
    engine = fed(*(forecast(i, 0.14) for i in range(10)))
    feed(engine, *(forecast(i, 0.86, ts=START + 100 + 6 * i) for i in range(10)))
    [move] = opened(engine, "move")
    assert (move.alert_id, move.outcome, move.start) == ("q:13:move", "yes", 0.14)
    assert move.since.timestamp() == START
    wobble = (
        forecast(i % 2, [0.1, 0.86][i // 2 % 2], ts=START + DAY + 3600 * i) for i in range(99)
    )
    feed(engine, *wobble)
    assert opened(engine, "move") == []


def test_a_kind_that_is_turned_off_closes_at_the_restart():
    engine = fed(*(forecast(i, 0.1) for i in range(5)), *(forecast(i, 0.9) for i in range(3)))
    assert engine.census().open_by_kind["move"] == 1
    restored = Engine.restore(engine.dump(), Rules(alert_kinds=("escape",)))
    assert [(a.kind, a.reason) for a in restored.take_news().alerts] == [("move", "disabled")]


def test_a_commonplace_kind_turns_routine_before_any_resolution():
    engine = fed(*(event for n in range(200) for event in asked(f"q{n}", [0.7] * 12)))
    assert [alert.level for alert in opened(engine, "escape")] == ["warning"] * 20 + [
        "routine"
    ] * 180
    engine = Engine.restore(engine.dump())
    feed(engine, *asked("next", [0.7] * 12))
    assert [alert.level for alert in opened(engine, "escape")] == ["routine"]


def run(engine, crowd, first, stop, best):
    """Return the consensus's mean Brier score. `best` makes the best member's forecast."""
    events = []
    for n in range(first, stop):
        said = {f"f{i}": p for i, p in enumerate(crowd.forecasts[n, :, 0])}
        if best:
            said["best"] = best(crowd.best[n, 0])
        events += asked(f"q{n}", said, ["yes", "no"][crowd.happened[n]])
    feed(engine, *map(msgspec.json.encode, events))
    return np.mean([a.scores.consensus.final.brier for a in engine.take_news().aggregates])


@pytest.mark.parametrize("fault", [lambda p: 0.5, lambda p: 1 - p], ids=["stuck", "inverted"])
def test_a_member_who_goes_bad_is_marked_left_out_and_taken_back(fault):
    crowd, engine, without = generated_crowd(6400, 11, seed=3), Engine(), Engine()
    run(engine, crowd, 0, 4000, float)
    run(without, crowd, 0, 5000, None)
    assert {row.health for row in engine.leaderboard()} == {"fine"}
    feed(engine, *(erase(question_id=f"q{n}") for n in range(600)))  # which turns no clock back
    run(engine, crowd, 4000, 4300, fault)
    assert [row.forecaster_id for row in engine.leaderboard() if row.health != "fine"] == ["best"]
    engine = Engine.restore(engine.dump())
    assert posted(engine).health_counts() == {"fine": 11, "degraded": 1, "silent": 0}

    run(engine, crowd, 4300, 5000, fault)
    assert run(engine, crowd, 5000, 5800, fault) < run(without, crowd, 5000, 5800, None) + 0.002
    run(engine, crowd, 5800, 6100, float)
    assert {row.health for row in engine.leaderboard()} == {"fine"}
    run(engine, crowd, 6100, 6400, None)
    assert {r.forecaster_id: r.health for r in engine.leaderboard()}["best"] == "silent"


def test_whoever_alone_keeps_many_votes_inside_the_hull_is_named():
    rng, engine = np.random.default_rng(4), Engine()
    for n in range(60):
        said = {f"f{i}": p for i, p in enumerate(rng.uniform(0.55, 0.85, 8))}
        feed(engine, *asked(n, said | {"troll": 1}), resolve(question_id=n))
    assert [row.forecaster_id for row in engine.leaderboard() if row.holds_hull] == ["troll"]
