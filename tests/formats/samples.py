"""Make the sample of today's stored format: `python -m tests.formats.samples`.

Run it once, when a format is released. A sample, and what its own version made of it, are never
made again: they stand for users' stored data.
"""

import gzip
import json
from pathlib import Path

import msgspec
import numpy as np
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from hullwatch.engine.store.format import FORMAT
from hullwatch.ingest.batches import decode
from hullwatch.rules import Rules
from hullwatch_worker.kafka import batches
from hullwatch_worker.kafka.reading import Reading
from hullwatch_worker.kafka.records import parse
from hullwatch_worker.kafka.topics import Cluster, Topics
from hullwatch_worker.service import forwarding
from hullwatch_worker.service.shard import Shard
from tests.numeric.streams import with_numbers
from tests.streams import Shape, log_lines

HERE = Path(__file__).parent
TOPICS = Topics.of("sample")
RECEIVED = 4_000_000_000_000  # later than any event
# So that every kind of row and record is stored.
RULES = Rules(retire_after="12d", late_after="30d", publish_scores=True, publish_groups=("bots",))
SHAPE = Shape(2600, 40, 10, erasures=0.004, disorder=0.1, timed=0.1, factors=0.004)


class Sample(msgspec.Struct):
    before: list[bytes]  # the events that were applied
    stored: dict[bytes, bytes]  # the changelog, compacted; the copy in Redis has the same records
    lessons: dict[bytes, bytes]
    after: list[bytes]  # the events that were still on their way, in these:
    parcels: list[bytes]
    rules: Rules = Rules()


def shard(stored, rules):
    names = vars(TOPICS).values()
    return Shard(
        Cluster(TOPICS, 1, dict.fromkeys(names, 1), dict.fromkeys(names, 1 << 20)),
        0,
        rules,
        stored,
    )


def reading(values, position=0):
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 24)
    for offset, value in enumerate(values):
        builder.append(offset, RECEIVED, None, value, [])
    [batch] = batches.split(bytes(builder.build()), "the sample")
    [records] = parse([batch.unpack()], 0, len(values))
    return Reading(records, position + len(values), position + len(values))


def plain(records):
    return json.loads(msgspec.json.encode(records))


def contents(engine):
    return plain({q: [engine.standing(q), engine.history(q)] for q in engine})


def expected_of(sample):
    opened = shard(dict(sample.stored), sample.rules)
    engine = opened.engine
    expected = {
        "contents": contents(engine),
        "leaderboard": engine.leaderboard(),
        "track_record": engine.track_record(),
    }
    opened.take(TOPICS.forwarded, reading(sample.parcels))
    opened.finish_batch()
    return expected | {"news": engine.take_news()._asdict()}


def make():
    events = with_numbers(map(json.loads, log_lines(FORMAT, SHAPE)), FORMAT, share=0.4)
    lines = list(map(msgspec.json.encode, events))
    before, after = lines[:-300], lines[-300:]
    writer, stored, lessons = shard({}, RULES), {}, {}
    for start in range(0, len(before), 100):
        writer.take(TOPICS.events, reading(before[start : start + 100], start))
        commit = writer.take_commit()
        stored |= commit.stored
        for posts in commit.records.get((TOPICS.lessons, 0), ()):
            lessons.update(zip(posts.keys, posts.values, strict=True))
    batch = decode(after)
    usable = np.flatnonzero([i not in batch.unusable() for i in range(len(after))])
    parcels = forwarding.wrap(1, reading(after).records.select(usable), batch.times[usable])
    return Sample(before, stored, lessons, [after[i] for i in usable], list(parcels), RULES)


if __name__ == "__main__":
    made = make()
    files = {
        "msgpack": msgspec.msgpack.encode(made),
        "expected.json": msgspec.json.encode(expected_of(made)),
    }
    for suffix, content in files.items():
        with (HERE / f"version-{FORMAT}.{suffix}.gz").open("xb") as file:
            file.write(gzip.compress(content, mtime=0))
