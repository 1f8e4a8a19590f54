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
from tests.streams import SHAPES, Shape, log_lines, some_rules, timed_rules

SEEDS = range(int(os.environ.get("SOAK_SEEDS", 2)))
RESOLVING = {
    "resolving": Shape(600, 14, 7, administration=0.15, erasures=0.01),
    "hindsight": Shape(600, 2, 4, administration=0.04, erasures=0.004, disorder=0.7),
    "timed": Shape(700, 14, 6, administration=0.15, erasures=0.01, timed=0.3),
    "timed revisions": Shape(600, 2, 4, administration=0.06, erasures=0.003, timed=0.4),
    "wide": SHAPES["wide"],
}
PUBLISHED = "days", "coverage", "difference", "brier", "log_score"


def assert_ranked(ranker, scores, tag=None):
    """Of an engine or a board."""
    expected, found = plain_scores.leaderboard(scores, tag), ranker.leaderboard(tag)
    assert {row.forecaster_id for row in found} == expected.keys()
    assert found == sorted(found, key=lambda row: (-row.score, row.forecaster_id))
    for row in found:
        wanted = expected[row.forecaster_id]
        assert {field: getattr(row, field) for field in wanted} == pytest.approx(wanted, abs=5e-6)
        assert row.rank == 1 + sum(other.score > row.score for other in found)


def assert_published(topic, scores, fields=PUBLISHED):
    found = {tuple(json.loads(key)): json.loads(value) for key, value in topic.items() if value}
    assert found.keys() == scores.keys()
    for key, record in found.items():
        assert (record["question_id"], record["forecaster_id"]) == key
        wanted = [scores[key][field] for field in fields]
        assert [record.get(field) for field in fields] == pytest.approx(wanted, abs=2e-6), key


@pytest.mark.parametrize("shape", RESOLVING)
@pytest.mark.parametrize("seed", SEEDS)
def test_scores_are_the_plain_ones_through_any_batches_and_restarts(shape, seed):
    rules = (timed_rules if RESOLVING[shape].timed else some_rules)(seed)
    rules, rng = msgspec.structs.replace(rules, publish_scores=True), random.Random(seed)
    lines, engine, plain = (
        log_lines(seed, RESOLVING[shape]),
        Engine(rules),
        plain_scores.Scorer(rules),
    )
    board, stored, topic = Board(), {}, {}
    parts = list(batches(lines, rng))
    for part in parts:
        feed(engine, *lines[part])
        for line in lines[part]:
            plain.apply(json.loads(line), None)
        topic |= engine.take_scores()
        stored |= engine.take_changes()
        for post in engine.take_posts().items():
            board.hear(*post)
        if part == parts[-1] or rng.random() < 12 / len(parts):
            live = plain.live_scores()
            assert_published(topic, plain.published | live)
            assert_ranked(board, plain.ranked | live)
            for who, some in plain_scores.records(plain.ranked | live).items():
                bins = map(msgspec.structs.astuple, board.forecaster(who).calibration)
                expected = plain_scores.calibration(some)
                assert [x for one in bins for x in one] == pytest.approx(expected, abs=2e-6)
            before, engine = engine.leaderboard(), Engine.restore(stored, rules)
            assert (engine.leaderboard(), engine.take_scores()) == (before, {})
