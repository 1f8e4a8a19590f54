"""What each released version stored opens whole, and gives what that version gave."""

import gzip
import json

import msgspec
import pytest

from hullwatch.engine import Engine, Histories
from hullwatch.learning import findings
from hullwatch.learning.board import Board
from hullwatch_worker.kafka.position import POSITION
from tests.core.driving import feed, forecast
from tests.formats.samples import HERE, TOPICS, Sample, contents, plain, reading, shard
from tests.stack import assert_same


@pytest.fixture(params=sorted(HERE.glob("version-*.msgpack.gz")), ids=lambda path: path.name[:9])
def released(request):
    """A sample, and what the version that stored it made of it."""
    expected = HERE / request.param.name.replace("msgpack", "expected.json")
    sample = msgspec.msgpack.decode(gzip.decompress(request.param.read_bytes()), type=Sample)
    return sample, json.loads(gzip.decompress(expected.read_bytes()))


def state_of(sample):
    return {key: value for key, value in sample.stored.items() if key != POSITION}


def as_then(found, expected):
    """Records without the fields that have been added since."""
    assert len(found) == len(expected)
    return [
        {field: now[field] for field in then} for now, then in zip(found, expected, strict=True)
    ]


def test_every_stored_format_opens_whole(released):
    sample, expected = released
    opened = shard(dict(sample.stored), sample.rules)
    assert opened.position.events == len(sample.before)
    assert opened.engine.census().standing_forecasts > 20
    assert contents(opened.engine) == expected["contents"]
    rows, then = plain(opened.engine.leaderboard()), expected["leaderboard"]
    if "rank" in then[0]:
        assert as_then(rows, then) == then
    else:  # 0.1.0 scored only the last word, so it ranked none who had withdrawn
        answered = {row["forecaster_id"]: row["questions"] for row in rows}
        assert all(answered[row["forecaster_id"]] >= row["questions"] for row in then)
    assert plain(opened.engine.track_record()) == expected["track_record"]
    assert opened.engine.take_news() == ([], [], [])


def test_every_stored_format_carries_on(released):
    sample, expected = released
    opened = shard(dict(sample.stored), sample.rules)
    opened.take(TOPICS.forwarded, reading(sample.parcels))
    opened.finish_batch()
    news, then = plain(opened.engine.take_news()._asdict()), expected["news"]
    # Where a later release adds a version or refuses an event, as for a closing, they differ.
    versions = {a["question_id"]: a["version"] for a in news["aggregates"]}
    same = {
        a["question_id"] for a in then["aggregates"] if versions[a["question_id"]] == a["version"]
    }
    assert len(same) > len(versions) / 2
    kinds = {alert.get("kind", "escape") for alert in then["alerts"]}
    news["alerts"] = [alert for alert in news["alerts"] if alert["kind"] in kinds]
    for name in "aggregates", "alerts":
        found, wanted = ([r for r in n[name] if r["question_id"] in same] for n in (news, then))
        assert wanted
        assert_same(as_then(found, wanted), wanted)


def test_every_stored_format_of_lessons_opens(released):
    (sample, expected), board = released, Board()
    for key, value in sample.lessons.items():
        board.hear(key, value)
    assert sum(board.health_counts().values()) == len(expected["leaderboard"]) > 0
    assert plain(findings.alerts_record(board.totals)) == expected["track_record"]
    engine = Engine.restore(state_of(sample), sample.rules)
    assert findings.regime(board.totals) == engine.regime()
    for key, value in engine.take_posts().items():
        board.hear(key, value)
    assert board.leaderboard() == engine.leaderboard() != []


def test_a_conversion_comes_in_bounded_parts_and_survives_stopping_after_any():
    sample = msgspec.msgpack.decode(
        gzip.decompress((HERE / "version-1.msgpack.gz").read_bytes()), type=Sample
    )
    stored, histories = state_of(sample), Histories()
    expected = contents(Engine.restore(stored))

    def store(records):
        stored.update(records)
        for key, value in records.items():
            histories.take(key, value)

    store(dict(stored))
    # An attempt that got further with a larger state leaves records that the last will not have.
    abandoned = Engine.restore(stored)
    feed(abandoned, *(forecast(f"secret-{n}", 0.5, question_id="new") for n in range(2000)))
    store(abandoned.take_conversion(1 << 30))
    for parts in range(100):
        engine = Engine.restore(stored)
        assert contents(engine) == expected
        for _ in range(parts):
            store(part := engine.take_conversion(10_000))
            assert sum(map(len, part.values())) < 10_000 + 16_384
        if parts and not part:
            break
    assert 5 < parts < 99
    store(last := engine.take_changes())
    assert sum(map(len, last.values())) < 100

    assert {key for key, value in stored.items() if value} == engine.dump().keys()
    assert not any(b"secret" in value for value in stored.values())
    converted = Engine.restore(stored)
    assert converted.take_conversion(10_000) == {}
    assert contents(converted) == expected
    for name in converted:
        outcomes = tuple(converted.outcomes(name))
        days = list(histories.days(name, outcomes, withhold_below=0))
        assert days[::-1] == converted.history(name)[:-1]
