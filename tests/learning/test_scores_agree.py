"""The leaderboards and the published scores are the plain ones, however the events are taken."""

import json
import os
import random

import msgspec
import pytest

from hullwatch.engine import Engine
from hullwatch.learning.board import Board
from tests.core.driving import feed
from tests.core.test_engine_agrees import batches
from tests.learning import plain_scores
from tests.learning.crowds import posted
from tests.numeric.streams import with_numbers
from tests.streams import SHAPES, Shape, log_lines, some_rules, timed_rules

SEEDS = range(int(os.environ.get("SOAK_SEEDS", 2)))
RESOLVING = {
    "resolving": Shape(600, 14, 7, administration=0.15, erasures=0.01),
    "hindsight": Shape(600, 2, 4, administration=0.04, erasures=0.004, disorder=0.7),
    "timed": Shape(700, 14, 6, administration=0.15, erasures=0.01, timed=0.3),
    "timed revisions": Shape(600, 2, 4, administration=0.06, erasures=0.003, timed=0.4),
    "wide": SHAPES["wide"],
    "platform": Shape(700, 10, 6, (2, 3, 5), administration=0.25, timed=0.1, factors=0.03),
    "numeric": Shape(500, 8, 7, administration=0.15, erasures=0.01, timed=0.2),
}
PUBLISHED = "days", "coverage", "difference", "brier", "log_score", "wis", "scaled_wis"


def assert_ranked(ranker, scores, tag=None):
    """Of an engine or a board."""
    expected, found = plain_scores.leaderboard(scores, tag), ranker.leaderboard(tag)
    assert {row.forecaster_id for row in found} == expected.keys()
    assert found == sorted(found, key=lambda row: (-row.score, row.forecaster_id))
    for row in found:
        wanted = expected[row.forecaster_id]
        assert {field: getattr(row, field) for field in wanted} == pytest.approx(wanted, abs=1e-5)
        assert row.rank == 1 + sum(other.score > row.score for other in found)


def assert_published(topic, scores):
    found = {tuple(json.loads(key)): json.loads(value) for key, value in topic.items() if value}
    assert found.keys() == scores.keys()
    for key, record in found.items():
        assert (record["question_id"], record["forecaster_id"]) == key
        assert record.get("tags", []) == scores[key]["tags"]
        published, wanted = (
            {field: one[field] for field in PUBLISHED if one.get(field) is not None}
            for one in (record, scores[key])
        )
        assert published == pytest.approx(wanted, rel=1e-9, abs=2e-6), key


@pytest.mark.parametrize("shape", RESOLVING)
@pytest.mark.parametrize("seed", SEEDS)
def test_scores_are_the_plain_ones_through_any_batches_and_restarts(shape, seed):
    rules = (timed_rules if RESOLVING[shape].timed else some_rules)(seed)
    rules, rng = msgspec.structs.replace(rules, publish_scores=True), random.Random(seed)
    events = [json.loads(line) for line in log_lines(seed, RESOLVING[shape])]
    events = with_numbers(events, seed) if "numeric" in shape else events
    engine, plain = Engine(rules), plain_scores.Scorer(rules)
    board, stored, topic, parts = Board(), {}, {}, list(batches(events, rng))
    for part in parts:
        feed(engine, *events[part])
        for event in events[part]:
            plain.apply(event, None)
        topic |= engine.take_scores()
        stored |= engine.take_changes()
        posted(engine, board=board)
        if part == parts[-1] or rng.random() < 8 / len(parts):
            assert_published(topic, plain.published | plain.live_scores())
            ranked = plain.ranked_scores()
            for tag in None, "a", "é":
                assert_ranked(board, ranked, tag)
            for who, some in plain_scores.records(ranked).items():
                profile = board.forecaster(who)
                bins = map(msgspec.structs.astuple, profile.calibration + profile.intervals)
                expected = plain_scores.calibration(some)
                assert [x for one in bins for x in one] == pytest.approx(expected, abs=2e-6)
            before, engine = engine.leaderboard(), Engine.restore(stored, rules)
            assert (engine.leaderboard(), engine.take_scores()) == (before, {})
