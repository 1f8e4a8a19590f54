import gzip
import json

import msgspec
import pytest

from hullwatch.engine import Engine
from hullwatch.engine.store.storage import FORMAT
from hullwatch.ingest.batches import decode
from hullwatch.learning.board import Board
from tests.formats.samples import HERE, TOPICS, Sample, reading, shard
from tests.stack import assert_same


@pytest.fixture(params=range(1, FORMAT + 1))
def sample(request):
    packed = (HERE / f"version-{request.param}.msgpack.gz").read_bytes()
    return msgspec.msgpack.decode(gzip.decompress(packed), type=Sample)


def plain(records):
    return json.loads(msgspec.json.encode(records))


def contents(engine):
    return plain({q: [engine.standing(q), engine.history(q)] for q in engine})


def test_every_stored_format_opens_whole_and_carries_on(sample):
    opened, fresh = shard(sample.stored), Engine()
    fresh.apply(decode(sample.before))
    fresh.take_news()
    assert opened.position.events == len(sample.before)
    assert fresh.census().standing_forecasts > 20
    assert_same(contents(opened.engine), contents(fresh))

    opened.take(TOPICS.forwarded, reading(sample.parcels))
    fresh.apply(decode(sample.after))
    news = fresh.take_news()
    assert news.aggregates
    assert_same(plain(opened.engine.take_news()), plain(news))


def test_every_stored_format_of_lessons_opens(sample):
    board, fresh = Board(), Engine()
    for key, value in sample.lessons.items():
        board.hear(key, value)
    fresh.apply(decode(sample.before))
    assert board.leaderboard()
    assert board.leaderboard() == fresh.leaderboard()
