"""Published scores and the leaderboards by tag follow whatever happens to a question."""

import json

import pytest

from hullwatch.engine import Engine
from hullwatch.learning.board import Board
from hullwatch.rules import Rules, Weights
from tests.core.driving import DAY, erase, fed, feed, forecast, question, reopen, resolve
from tests.learning.crowds import asked, posted
from tests.streams import START

ON, RETIRING = Rules(publish_scores=True), Rules(publish_scores=True, retire_after="1d")
SAID = {"ana": 0.9, "bo": 0.6, "cy": 0.3, "secret": 0.5}
TICK = {"type": "tick", "ts": START + 2 * DAY}


class Partition:
    """An engine that is restarted after every commit, with the topics that it has written."""

    def __init__(self, rules=ON):
        self.engine, self.stored, self.topic, self.lessons = Engine(rules), {}, {}, {}
        self.rules, self.board = rules, Board()

    def commit(self, *events, most_bytes=1 << 30):
        assert not feed(self.engine, *events).refusals
        self.topic |= (records := self.engine.take_scores(most_bytes))
        self.stored |= self.engine.take_changes()
        for key, value in self.engine.take_posts().items():
            self.board.hear(key, value)
            self.lessons[key] = value
        self.restart(self.rules)
        return {
            tuple(json.loads(key)): value and json.loads(value) for key, value in records.items()
        }

    def restart(self, rules):
        self.engine, self.rules = Engine.restore(self.stored, rules), rules

    def published(self):
        return sorted(tuple(json.loads(key)) for key, value in self.topic.items() if value)

    def ranked(self, tag=None):
        return {row.forecaster_id: row.questions for row in self.board.leaderboard(tag)}

    def holds(self, text):
        kept = self.stored, self.topic, self.lessons
        return any(text.encode() in (value or b"") for some in kept for value in some.values())


def ban(who, factor=0):
    return {"type": "forecaster", "forecaster_id": who, "factor": factor}


def test_a_resolution_publishes_each_score_once_and_a_correction_rewrites_it():
    partition = Partition()
    assert partition.commit(question(tags=["rain"]), *asked("q", SAID)) == {}
    assert partition.commit(resolve())["q", "ana"] == {
        "question_id": "q",
        "forecaster_id": "ana",
        "resolved_at": "2025-06-15T15:06:40Z",
        "days": 1,
        "coverage": 1,
        "difference": 0.34125,
        "brier": 0.02,
        "log_score": 0.105361,
        "outcome": "yes",
        "tags": ["rain"],
    }
    assert partition.commit() == partition.commit(question(title="Rain?")) == {}
    assert partition.commit(resolve("no"))["q", "ana"]["brier"] == 1.62


@pytest.mark.parametrize(
    ("event", "gone"),
    [
        (resolve(None), SAID),
        (reopen(), SAID),
        (erase(question_id="q"), SAID),
        (question(reveal_at=START + DAY), SAID),
        (erase(forecaster_id="bo"), ["bo"]),
        (erase(forecaster_id="bo", question_id="q"), ["bo"]),
        (ban("bo"), ["bo"]),
    ],
)
def test_a_score_that_no_longer_holds_gets_a_tombstone(event, gone):
    partition = Partition()
    partition.commit(*asked("q", SAID, "yes"))
    assert {who for (_, who), value in partition.commit(event).items() if not value} == set(gone)
    assert partition.ranked().keys() == SAID.keys() - gone


def test_keys_keep_apart_ids_that_hold_separators():
    engine = fed(*asked('a","b', {"c": 1}, "yes"), *asked("a", {'b","c': 1}, "yes"), rules=ON)
    assert [json.loads(key) for key in engine.take_scores()] == [['a","b', "c"], ["a", 'b","c']]


def test_nothing_is_shown_under_embargo_or_of_a_withheld_crowd():
    partition = Partition(Rules(publish_scores=True, withhold_below=4))
    few = asked("few", [0.5, 0.6, 0.7], "yes")
    assert partition.commit(*few, question(reveal_at=START + DAY), *asked("q", SAID, "yes")) == {}
    assert (partition.ranked(), partition.engine.scores()) == ({}, [])
    assert partition.commit(TICK).keys() == {("q", who) for who in SAID}


def test_a_lone_forecaster_has_a_score_but_no_rank():
    engine = fed(*asked("q", {"ana": 0.9}, "yes"))
    (score,) = engine.scores("q")
    assert (score.brier, score.difference, engine.forecaster("ana")) == (0.02, None, None)


def test_turning_the_rule_on_publishes_what_is_there_in_bounded_parts():
    partition = Partition(Rules())
    assert partition.commit(*(e for n in range(30) for e in asked(n, SAID, "yes"))) == {}
    partition.restart(ON)
    assert 0 < len(partition.commit(most_bytes=5000)) < 30
    assert partition.engine.owes_scores  # though it was restarted on the way
    while partition.engine.owes_scores:
        partition.topic |= (records := partition.engine.take_scores(5000))
        assert 0 < len(records) < 30
    assert len(partition.published()) == 120
    assert partition.commit() == partition.commit() == {}


def test_new_rules_rewrite_the_scores_and_leave_no_stale_post():
    partition, many = Partition(), {f"f{n}": 0.5 for n in range(200)}
    partition.commit(*asked("q", SAID | many, "yes"))
    weights = Weights(forecasters=dict.fromkeys([*many, "secret"], 0))
    partition.restart(Rules(publish_scores=True, weights=weights))
    assert partition.commit()["q", "bo"]["difference"] == 0
    assert partition.published() == [("q", who) for who in ("ana", "bo", "cy")]
    assert partition.ranked().keys() == {"ana", "bo", "cy"}


def test_scores_outlast_retirement_and_can_still_be_erased():
    partition, names = Partition(RETIRING), [f"q{n}" for n in range(40)]
    tagged = (question(question_id=name, tags=[name]) for name in names)
    partition.commit(*tagged, *(event for name in names for event in asked(name, SAID, "yes")))
    before = partition.board.forecaster("ana"), partition.board.leaderboard("q7")
    assert partition.commit(TICK) == partition.commit() == {}
    assert len(partition.engine) == 0
    assert (partition.board.forecaster("ana"), partition.board.leaderboard("q7")) == before

    assert partition.holds("secret")
    assert partition.commit(erase(forecaster_id="secret")) == {(q, "secret"): None for q in names}
    assert not partition.holds("secret")
    assert partition.commit(erase(question_id="q1", forecaster_id="bo")) == {("q1", "bo"): None}
    assert partition.commit(erase(question_id="q1")) == {("q1", "ana"): None, ("q1", "cy"): None}
    assert partition.ranked("q7") == {"ana": 1, "bo": 1, "cy": 1}


def test_a_ban_hides_retired_questions_until_it_is_lifted():
    partition = Partition(RETIRING)
    partition.commit(*asked("q", SAID, "yes"), TICK)
    before = partition.board.leaderboard()
    for events in [ban("ana")], []:
        partition.commit(*events)
        assert partition.ranked().keys() == SAID.keys() - {"ana"}
    partition.commit(ban("ana", None) | {"ts": START + 1})
    assert partition.board.leaderboard() == before


def test_an_answer_counts_once_on_the_whole_leaderboard_and_once_on_each_tags():
    partition = Partition(Rules(publish_groups=("people", "bots")))
    grouped = [event | {"group": "people"} for event in asked("q", SAID)]
    partition.commit(
        question(tags=["a", "b"]), *grouped, forecast("ana", 1, group="bots"), resolve()
    )
    partition.commit(question(question_id="r", tags=["b"]), *asked("r", SAID, "no"))
    assert [partition.ranked(tag).get("ana") for tag in (None, "a", "b", "c")] == [2, 1, 2, None]
    of_a = partition.board.leaderboard("a")
    partition.commit(question(tags=["c"]))
    assert [partition.ranked(tag).get("ana") for tag in (None, "a", "b", "c")] == [2, None, 1, 1]
    assert partition.board.leaderboard("c") == of_a


def test_partitions_add_up_to_one_engine_and_pages_to_the_whole():
    def events(n):
        said = {f"f{i * 7 % 90}": (i + n) % 3 / 2 for i in range(40 + n)}
        return question(question_id=n, tags=[f"t{n % 3}"]), *asked(n, said, "yes")

    engines, board = [fed(*events(n), *events(n + 4)) for n in range(4)], Board()
    for partition, engine in enumerate(engines):
        engine.join(board, partition)
    posted(*engines, board=board)
    alone = fed(*(event for n in range(8) for event in events(n)))
    for tag in None, "t0", "t2":
        whole, standings = alone.leaderboard(tag), board.standings(tag)
        assert len({row.rank for row in whole}) < len(whole) == len(standings)
        for offset in 0, 7, len(whole) - 3, 2**31:
            assert standings.page(offset, 10) == whole[offset:][:10]
    assert board.forecaster("f7", "t2") == alone.forecaster("f7", "t2") is not None


def test_records_stay_small_with_the_longest_ids_and_tags():
    def long(n):
        return f"{n:03}".rjust(256, "🐟")

    partition = Partition(RETIRING)
    declared = question(question_id=long(0), tags=[long(n) for n in range(32)])
    partition.commit(declared, *asked(long(0), {long(n): n / 99 for n in range(70)}, "yes"), TICK)
    assert len(partition.ranked(long(31))) == 70
    assert max(map(len, [*partition.lessons.values(), *partition.stored.values()])) < 140_000
