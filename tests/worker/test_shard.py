import itertools
import random

from hullwatch._native.background import WORTH_IT
from hullwatch.engine import Engine
from hullwatch.ingest.batches import decode
from hullwatch.rules import Rules
from hullwatch_worker.kafka.position import POSITION
from hullwatch_worker.kafka.topics import Cluster, Topics
from hullwatch_worker.service.shard import TIDY_EVERY, Shard
from tests.faults.rig import endless_lines
from tests.formats.samples import reading

LINE = b'{"question_id":1,"forecaster_id":%d,"probability":0.6,"ts":%d}'
TOPICS = Topics.of("ns")
CLUSTER = Cluster(TOPICS, 1, {TOPICS.dead_letters: 1}, {TOPICS.dead_letters: 1 << 20})


def test_a_whole_copy_and_the_changelog_can_stand_in_for_each_other():
    """A worker may recover from the copy, and its next owner from the changelog alone."""
    rng, changelog, now = random.Random(0), {}, 0
    shard = Shard(CLUSTER, 0, Rules(), {})
    for _ in range(300):
        revisions = range(now, now := now + rng.randrange(1, 1000))
        crowd = rng.choice([1, 20, 60])  # so that the page being filled is at times mostly dead
        shard.engine.apply(decode([LINE % (rng.randrange(crowd), ts) for ts in revisions]))
        commit = shard.take_commit(whole=True)
        changelog |= commit.stored
        restored = Engine.restore({k: v for k, v in changelog.items() if k != POSITION})
        assert restored.standing("1") == shard.engine.standing("1")
        assert {k: len(v) for k, v in commit.whole.items()} == {
            k: len(v) for k, v in changelog.items()
        }
        shard = Shard(CLUSTER, 0, Rules(), commit.whole)


def test_batches_on_the_second_thread_publish_what_small_ones_do():
    lines = list(itertools.islice(endless_lines(0), 3 * TIDY_EVERY // 2))

    def published(size):
        shard = Shard(CLUSTER, 0, Rules(), {})
        for start in range(0, len(lines), size):
            shard.take(TOPICS.events, reading(lines[start : start + size], start))
        commit = shard.take_commit()
        return commit.stats, {
            where.topic: [value for part in parts for value in part.values]
            for where, parts in commit.records.items()
            if where.topic in (TOPICS.aggregates, TOPICS.alerts, TOPICS.dead_letters)
        }

    (stats, records), expected = published(3 * WORTH_IT), published(WORTH_IT - 1)
    assert (stats, records) == expected
    assert len(records) == 3
    assert all(records.values())
