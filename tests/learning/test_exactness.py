"""Lessons count once, come out again exactly, and never reach back in time."""

import json
import os
import random

import pytest

from hullwatch.crowds import interpreted_crowd
from hullwatch.engine import Engine
from hullwatch.rules import Rules, Weights
from tests.core.driving import (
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
from tests.core.test_engine_agrees import batches
from tests.learning.crowds import asked, in_turn, posted, sums
from tests.numeric.streams import with_numbers
from tests.stack import assert_same, plain
from tests.streams import SHAPES, START, Shape, log_lines, some_rules

SEEDS = range(int(os.environ.get("SOAK_SEEDS", 3)))
AWKWARD = {name: SHAPES[name] for name in ("mixed", "lifecycle", "crowded", "weighted", "wide")}
AWKWARD |= {name: SHAPES[name] for name in ("timed", "timed many")}
AWKWARD["hindsight"] = Shape(900, 2, 4, administration=0.04, erasures=0.004, disorder=0.7)
AWKWARD["resolving"] = Shape(900, 25, 7, administration=0.15, erasures=0.01)
AWKWARD |= {f"numeric {name}": AWKWARD[name] for name in ("resolving", "timed many")}
PAST = in_turn(interpreted_crowd(20, 6))
CROWD = [e | {"ts": START} for e in asked("q", [0.6, 0.7, 0.7, 0.8, 0.9, 0.55])]
SOON, LATER = {"ts": START + 100}, {"ts": START + 200}


@pytest.mark.parametrize("shape", AWKWARD)
@pytest.mark.parametrize("seed", SEEDS)
def test_batches_and_restarts_change_nothing_that_is_learned(shape, seed):
    lines, rules, rng = log_lines(seed, AWKWARD[shape]), some_rules(seed), random.Random(seed)
    if "numeric" in shape:
        lines = with_numbers(map(json.loads, lines), seed)
    whole, engine = Engine(rules), Engine(rules)
    feed(whole, *lines)
    board, stored, aggregates, alerts = posted(), {}, {}, []
    for part in batches(lines, rng):
        feed(engine, *lines[part])
        news = engine.take_news()
        aggregates |= {aggregate.question_id: aggregate for aggregate in news.aggregates}
        alerts += news.alerts
        stored |= engine.take_changes()
        posted(engine, board=board)
        if rng.random() < 0.4:  # a restored engine works every lesson out afresh
            engine = Engine.restore(stored, rules)
            assert sums(posted(engine)) == sums(board)
    assert sums(board) == sums(posted(whole))
    news = whole.take_news()
    for final in news.aggregates:
        assert_same(plain(aggregates[final.question_id]), plain(final), ignoring=set())
    order = {"key": lambda alert: alert.question_id}
    assert_same(plain(sorted(alerts, **order)), plain(sorted(news.alerts, **order)), ignoring=set())

    feed(engine, *(erase(question_id=name) for name in engine), received=START * 2)
    assert sums(posted(engine, board=board)) == sums(posted())


@pytest.mark.parametrize(
    ("events", "same_as"),
    [
        ([resolve("no"), resolve("yes")], [resolve("yes")]),
        ([resolve("yes"), resolve("yes", **LATER)], [resolve("yes")]),
        ([resolve("yes"), resolve(None)], []),
        ([resolve(None), resolve("no")], [resolve("no")]),
        ([resolve("yes"), reopen()], []),
        ([resolve("yes"), reopen(), resolve("no")], [resolve("no")]),
        ([resolve("yes"), erase(question_id="q")], []),
        ([resolve("yes"), question(["no", "yes"])], [question(["no", "yes"]), resolve("yes")]),
        (
            [resolve("yes"), erase(question_id="q", forecaster_id="f5")],
            [erase(forecaster_id="f5", question_id="q"), resolve()],
        ),
    ],
)
def test_a_change_of_mind_leaves_the_sums_of_the_final_truth(events, same_as):
    found, expected = (sums(posted(fed(*PAST, *CROWD, *last))) for last in (events, same_as))
    assert found == expected
    assert found != sums(
        posted(fed(*PAST, *CROWD, resolve("no" if resolve() in same_as else "yes")))
    )


def test_a_run_of_erasures_ends_as_one_at_a_time_does():
    events = [erase(forecaster_id=who) for who in ("f5", "f4", "f3")]
    events += [erase(question_id="q3"), *(e | SOON for e in asked("next", [0.6] * 5))]
    together, apart = fed(*PAST, *CROWD), fed(*PAST, *CROWD)
    for engine, parts in (together, [events]), (apart, [[event] for event in events]):
        for part in parts:
            feed(engine, *part)
    assert together.take_news() == apart.take_news()
    assert (
        sums(posted(together)) == sums(posted(apart)) == sums(posted(Engine.restore(apart.dump())))
    )


def test_erasing_a_forecaster_leaves_the_scores_of_a_stream_without_them():
    erased = fed(*PAST, erase(forecaster_id="f2"))
    without = fed(*(event for event in PAST if event.get("forecaster_id") != "f2"))
    assert len(erased.leaderboard()) == 5
    assert (erased.leaderboard(), erased.regime()) == (without.leaderboard(), without.regime())


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("repeats", [1, 30])
def test_hindsight_earns_nothing_and_hides_nothing(repeats, restart):
    engine = fed(*CROWD, resolve("no", **LATER))
    before = sums(board := posted(engine))
    for second in range(repeats):  # enough to push every honest forecast out of the last eight
        backdated = [forecast("f4", 0.0), forecast("new", 0.0), withdraw("f3")]
        assert not feed(engine, *(e | {"ts": START + second} for e in backdated)).refusals
        engine = Engine.restore(engine.dump()) if restart else engine
    feed(engine, resolve("yes"), resolve("no", **SOON))
    assert sums(posted(engine, board=board)) == before
    assert latest(engine).average[0] == pytest.approx(2.55 / 6)  # the average does count them


def test_piling_in_before_a_backdated_resolution_earns_nothing():
    piled = [forecast("f0", 1.0, **LATER), forecast("new", 1.0, **LATER)]
    honest, rolled_back = (fed(*CROWD, *more, resolve(**SOON)) for more in ([], piled))
    assert sums(posted(rolled_back)) == sums(posted(honest))


def test_an_alert_raised_after_the_outcome_was_known_is_not_on_the_record():
    late = [event | LATER for event in CROWD]
    assert fed(*late, resolve(**LATER)).track_record().resolved == 1
    assert fed(*late, resolve(**SOON)).track_record().resolved == 0


@pytest.mark.parametrize("accuracy", [False, True])
def test_changing_a_later_outcome_changes_no_earlier_record(accuracy):
    events, rules = in_turn(interpreted_crowd(30, 6)), Rules(weights=Weights(accuracy=accuracy))
    at = [i for i, event in enumerate(events) if "outcome" in event][20]
    other = events[at] | {"outcome": {"yes": "no", "no": "yes"}[events[at]["outcome"]]}
    one, two = (
        fed(*events[:at], middle, *events[at + 1 :], rules=rules, every="event").take_news()
        for middle in (events[at], other)
    )
    assert one.aggregates[:at] == two.aggregates[:at]
    assert one.aggregates[at].consensus == two.aggregates[at].consensus  # its own resolution
    assert one.aggregates[-1].consensus != two.aggregates[-1].consensus
    earlier = sum(int(alert.question_id[1:]) <= 20 for alert in one.alerts) - 1
    assert earlier > 10
    assert one.alerts[:earlier] == two.alerts[:earlier]


def test_questions_that_resolve_together_teach_each_other_nothing():
    names, said = [f"q{n}" for n in range(30)], [0.6, 0.7, 0.9, 0.65]
    engine = fed(*(event for name in names for event in asked(name, said)))
    before = engine.take_news().aggregates
    for name, aggregate in zip(names, before, strict=True):
        feed(engine, resolve(question_id=name))
        (resolved,) = engine.take_news().aggregates  # and learning republishes no other
        assert resolved.consensus == aggregate.consensus
    feed(engine, *asked("next", said))
    assert latest(engine).consensus[0] > before[0].consensus[0] + 0.1


def test_a_new_exclusion_reaches_what_was_learned():
    rules, engine = Rules(weights=Weights(forecasters={"f2": 0})), fed(*PAST)
    board = posted(engine)
    posted(Engine.restore(engine.dump(), rules), board=board)
    assert board.leaderboard() == fed(*PAST, rules=rules).leaderboard() != engine.leaderboard()
