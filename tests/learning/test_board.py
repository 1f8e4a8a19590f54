"""Several engines learn as one, by way of their posts."""

import random

import msgspec
import pytest

from hullwatch.crowds import mixed_crowd
from hullwatch.engine import Engine
from hullwatch.learning.board import Board
from tests.core.driving import erase, fed, feed, latest
from tests.learning.crowds import asked, in_turn, posted, sums

EVENTS = in_turn(mixed_crowd(40, 70))


def partitions(count, board):
    engines = [Engine() for _ in range(count)]
    for partition, engine in enumerate(engines):
        engine.join(board, partition)
    return engines


def test_partitions_that_hear_each_other_at_once_publish_what_one_engine_does():
    board, alone, rng = Board(), Engine(), random.Random(0)
    engines = partitions(3, board)
    for start in range(0, len(EVENTS), 71):
        *forecasts, resolution = EVENTS[start : start + 71]
        engine, events = rng.choice(engines), [*rng.sample(forecasts, 20), resolution]
        feed(engine, *events)
        feed(alone, *events)
        assert engine.take_news() == alone.take_news()
        posted(engine, board=board)
    assert sums(board) == sums(posted(alone))


def test_an_engines_own_lessons_count_once_whether_or_not_it_has_heard_them_back():
    board, alone = Board(), Engine()
    (engine,) = partitions(1, board)
    for start in range(0, len(EVENTS), 50):
        for one in engine, alone:
            feed(one, *EVENTS[start : start + 50])
        assert engine.take_news() == alone.take_news()
        if start % 200 == 0:
            posted(engine, board=board)
    assert board.leaderboard()


def test_hearing_of_others_lessons_republishes_nothing():
    board = Board()
    teacher, pupil = partitions(2, board)
    feed(pupil, *asked("old", [0.6, 0.7, 0.8]))
    old = latest(pupil)
    feed(teacher, *EVENTS)
    posted(teacher, board=board)
    feed(pupil, *asked("new", [0.6, 0.7, 0.8]))
    (new,) = pupil.take_news().aggregates
    assert new.consensus != old.consensus == pupil.history("old")[-1].consensus


def test_the_latest_post_of_each_key_is_the_whole_truth_and_forgets_the_erased():
    engine, followed, topic = Engine(), Board(), {}
    secret = asked("s", {"secret": 0.9, "f0": 0.5, "f1": 0.5}, "yes")
    for events in secret, EVENTS, [erase(forecaster_id="secret")], asked("t", [0.5] * 80, "no"):
        feed(engine, *events)
        for key, value in engine.take_posts().items():
            followed.hear(key, value)
            topic[key] = value
    assert not engine.take_posts()
    assert sum(key.count(b":") == 1 for key in topic) == 3
    assert not any(b"secret" in value for value in topic.values())
    assert "secret" not in repr(vars(followed))
    fresh = Board()
    for key, value in [*reversed(topic.items())] * 2:
        fresh.hear(key, value)
    assert sums(fresh) == sums(followed)
    assert fresh.leaderboard() == engine.leaderboard()


def test_posts_stay_small_with_a_huge_crowd_and_the_longest_ids():
    said = {f"{n:06}".rjust(256 if n < 200 else 0, "🐟"): n % 7 / 7 for n in range(100_000)}
    engine = fed(*asked("q", said, "yes"))
    posts = engine.take_posts()
    assert max(map(len, posts.values())) < 80_000
    board = Board()
    for key, value in posts.items():
        board.hear(key, value)
    assert len(board.leaderboard()) == 100_000


@pytest.mark.parametrize(
    ("key", "value"),
    [
        (b"0:totals", b""),
        (b"0:totals", msgspec.msgpack.encode([1, bytes(16)])),
        (b"0:totals", msgspec.msgpack.encode([2, b""])),
        (b"0:0", msgspec.msgpack.encode([1, bytes(64), ["a", "b"]])),
        (b"0:0", msgspec.msgpack.encode([1, bytes(64), ["a"]])),
        (b"0:0", msgspec.msgpack.encode([1, bytes(64 * 65), [""] * 65])),
        (b"0:-1", msgspec.msgpack.encode([1, b""])),
        (b"0:scores:0", msgspec.msgpack.encode([2, bytes(72), ["a"], [""]])),
        (b"0:scores:0", msgspec.msgpack.encode([2, b"\1" * 72, ["a"], []])),
        (b"0:calibration:0", msgspec.msgpack.encode([2, b"\1" * 72, ["a"], ["0.5"]])),
        (b"other", msgspec.msgpack.encode([1, b""])),
    ],
)
def test_what_is_no_post_is_refused_and_changes_nothing(key, value):
    board = posted(fed(*asked("q", [0.6, 0.7, 0.8], "yes")))
    before = sums(board)
    with pytest.raises(ValueError, match=r"."):
        board.hear(key, value)
    assert sums(board) == before
