import itertools
import random

import numpy as np

from hullwatch._native.background import WORTH_IT
from hullwatch.engine import Engine
from hullwatch.ingest.batches import decode
from hullwatch.rules import Rules
from hullwatch_worker.kafka.position import POSITION
from hullwatch_worker.kafka.topics import Cluster, Topics
from hullwatch_worker.service import forwarding
from hullwatch_worker.service.shard import TIDY_EVERY, Shard
from tests.faults.rig import endless_lines
from tests.formats.samples import reading

LINE = b'{"question_id":1,"forecaster_id":%d,"probability":0.6,"ts":%d}'
TOPICS = Topics.of("ns")
CLUSTER = Cluster(TOPICS, 1, {TOPICS.dead_letters: 1}, {TOPICS.dead_letters: 1 << 20})


def take_all(shard, topic, rest):
    while rest := shard.take(topic, rest):
        shard.finish_batch()
    shard.finish_batch()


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
            take_all(shard, TOPICS.events, reading(lines[start : start + size], start))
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


def test_a_commit_may_fall_within_a_bundle_and_a_successor_goes_on_from_there():
    lines = [LINE % (number, number + 1) for number in range(10_000)]
    bundles = list(forwarding.wrap(1, reading(lines).records, np.arange(10_000) * 10**6))
    assert len(bundles) > 2
    everything, changelog, applied = reading(bundles), {}, []
    while sum(applied) < len(lines):
        shard = Shard(CLUSTER, 0, Rules(), dict(changelog))
        shard.commit_bytes, first = 500_000, shard.position.forwarded
        unread = everything._replace(records=everything.records.select(slice(first, None)))
        rest = shard.take(TOPICS.forwarded, unread)
        changelog |= (commit := shard.take_commit()).stored
        applied.append(commit.stats.events["forecast", "accepted"])
    assert len(applied) > 2 * len(bundles)
    assert (rest, shard.position.forwarded, shard.position.bundled) == (None, len(bundles), 0)
    assert sum(applied) == len(shard.engine.standing("1")) == len(lines)
