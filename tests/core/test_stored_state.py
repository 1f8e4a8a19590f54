"""Stored records: what erasure leaves in them, how large they get, and what damage does."""

import random
import struct

import msgspec
import pytest

from hullwatch.engine import Engine
from hullwatch.engine.state.stored_layout import STATE_ROW
from hullwatch.engine.store import page_reader
from hullwatch.engine.store.format import DamagedStateError, NewerFormatError
from hullwatch.engine.store.histories import Histories
from hullwatch.rules import Rules, Weights
from tests.core.driving import DAY, erase, fed, feed, forecast, latest, question
from tests.streams import SHAPES, START, log_lines

# Each of these and its complement sum to exactly 1, so they are stored as they are.
SECRETS = [(2 * i + 400_001) / 2**20 for i in range(30)]
CROWD = [forecast(f"f{i}", p) for i, p in enumerate([0.6, 0.7, 0.7, 0.7, 0.8])]


def traces(records, *texts):
    needles = [struct.pack("<d", number) for p in SECRETS for number in (p, 1 - p, p * 1000)]
    needles += [text.encode() for text in texts]
    return [key for key, value in records.items() if any(n in key + value for n in needles)]


def secretive(restart, days):
    """An engine whose secrets lie in many pages, in rows live, superseded and rewritten."""
    engine, stored = fed(question(question_id="secret-q", title="secret-title")), {}
    for i, p in enumerate(SECRETS):
        others = [forecast(f"{i}-{n}", 0.5, question_id="other") for n in range(200)]
        mine = forecast("secret-f", question_id="secret-q", weight=p * 1000, group="secret-g")
        mine["probabilities"] = {"yes": p, "no": 1 - p}
        feed(engine, mine, *others, received=START + i * days * DAY)
        if i == 20:
            feed(engine, question(["yes", "no", "secret-o"], question_id="secret-q"))
        stored |= engine.take_changes()
        if restart:
            engine = Engine.restore(stored)
    return engine, stored


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    ("ids", "days", "gone"),
    [
        ({"question_id": "secret-q"}, 1, "secret"),
        ({"forecaster_id": "secret-f"}, 0, "secret-f"),
        ({"question_id": "secret-q", "forecaster_id": "secret-f"}, 0, "secret-f"),
    ],
)
def test_erasure_leaves_no_trace_in_any_stored_record(ids, days, gone, restart):
    engine, stored = secretive(restart, days)
    assert len(traces(stored, gone)) > 10
    feed(engine, erase(**ids), received=START + 30 * days * DAY)
    assert traces(stored | engine.take_changes(), gone) == []
    assert traces(engine.dump(), gone) == []
    assert len(engine.standing("other")) == 6000


def test_erasing_a_forecaster_leaves_the_sealed_days_which_name_nobody():
    engine, stored = secretive(restart=False, days=1)
    days = engine.history("secret-q")
    feed(engine, erase(forecaster_id="secret-f"), received=START + 30 * DAY)
    *sealed, today = engine.history("secret-q")
    assert (sealed, today.forecasters) == (days, 0)
    assert not any(b"secret-f" in value for value in (stored | engine.take_changes()).values())


def restarted(rules):
    engine = fed(*CROWD, question(question_id="empty"))
    engine.take_news()
    stored = engine.take_changes()
    engine = Engine.restore(stored, rules)
    news = engine.take_news()
    assert Engine.restore(stored | engine.take_changes(), rules).take_news() == ([], [], [])
    return news


@pytest.mark.parametrize("rules", [Rules(), Rules(margin=0.1), Rules(min_crowd=4)])
def test_a_restart_is_no_news_where_the_rules_change_nothing(rules):
    assert restarted(rules) == ([], [], [])


@pytest.mark.parametrize(
    "rules",
    [Rules(min_crowd=6), Rules(withhold_below=6), Rules(weights=Weights(forecasters={"f0": 0}))],
)
def test_new_rules_close_an_alert_once_under_a_new_version(rules):
    _, [aggregate], [alert] = restarted(rules)
    assert (alert.alert_id, alert.reason, alert.version) == ("q:5", "crowd", 6)
    assert (aggregate.version, aggregate.settings) == (6, rules.fingerprint)


@pytest.mark.parametrize("seed", range(3))
def test_new_weights_on_restore_give_the_numbers_of_a_replay_under_them(seed):
    weights = Weights(certainty=True, recency=True, groups={"bots": 0}, forecasters={"f1": 0.5})
    before, after = Rules(weights=Weights(forecasters={"f2": 0})), Rules(weights=weights)
    old, replayed = Engine(before), Engine(after)
    for engine in old, replayed:
        feed(engine, *log_lines(seed, SHAPES["many"]))
    got = {a.question_id: a for a in Engine.restore(old.dump(), after).take_news().aggregates}
    crowds = [a for a in replayed.take_news().aggregates if a.forecasters]
    assert len(crowds) > 30
    for expected in crowds:
        aggregate = got[expected.question_id]
        assert aggregate.version == expected.version + 1
        assert aggregate.average + aggregate.vote == pytest.approx(expected.average + expected.vote)


@pytest.fixture(scope="module")
def past_and_present():
    """Every value that a key ever had, and the latest."""
    engine, lines, past, stored = Engine(), log_lines("damage", SHAPES["revisions"]), [], {}
    lines += log_lines("damage", SHAPES["many"])
    for start in range(0, len(lines), 50):
        feed(engine, *lines[start : start + 50])
        changes = engine.take_changes()
        past += changes.items()
        stored |= changes
    assert {key[:2] for key in stored} == {b"2p", b"2d", b"2f", b"2e", b"2s", b"2t", b"fo"}
    return past, stored


def test_any_missing_record_is_noticed(past_and_present):
    _, stored = past_and_present
    for missing in stored:
        with pytest.raises(DamagedStateError):
            Engine.restore({key: value for key, value in stored.items() if key != missing})


def test_any_altered_record_is_noticed(past_and_present):
    (_, stored), rng = past_and_present, random.Random(0)
    for key, value in stored.items():
        damaged = [b"", value[:-1], value[:-8], value + bytes(8), rng.randbytes(len(value))]
        damaged.append(stored[rng.choice([other for other in stored if other != key])])
        # The manifest's first bytes hold the format, and a higher one is not damage.
        for at in rng.choices(range(9 * (key == b"format"), len(value)), k=10):
            damaged.append(
                value[:at] + bytes([value[at] ^ 1 << rng.randrange(8)]) + value[at + 1 :]
            )
        for wrong in damaged:
            with pytest.raises(DamagedStateError):
                Engine.restore(stored | {key: wrong})


def test_any_outdated_record_is_noticed(past_and_present):
    past, stored = past_and_present
    outdated = [(key, value) for key, value in past if value != stored[key]]
    assert len(outdated) > 50
    for key, value in outdated:
        with pytest.raises(DamagedStateError):
            Engine.restore(stored | {key: value})


@pytest.mark.parametrize("key", [b"", b"x", b"2p-1", b"2p999", b"2z0", b"2p00"])
def test_a_stray_record_is_noticed(past_and_present, key):
    _, stored = past_and_present
    with pytest.raises(DamagedStateError):
        Engine.restore(stored | {key: stored[b"2p0"]})


def test_a_dump_and_the_accumulated_changes_can_both_be_carried_on():
    engine, lines, changelog, copy = Engine(), log_lines(1, SHAPES["revisions"]), {}, {}
    for start in range(0, len(lines), 50):
        feed(engine, *lines[start : start + 50], *(forecast(start + i, 1) for i in range(50)))
        changes = engine.take_changes()
        changelog |= changes
        copy = engine.dump() if start % 150 == 0 else copy | changes
        for records in changelog, copy:
            assert Engine.restore(records).standing("q") == engine.standing("q")


def test_a_newer_format_is_refused_as_such():
    records = {b"format": msgspec.msgpack.encode({"format": 3, "else": []}), b"new": b"?"}
    with pytest.raises(NewerFormatError, match=r"has format 3.*upgrade hullwatch"):
        Engine.restore(records)


def test_state_follows_the_standing_forecasts_and_not_the_traffic():
    rng, engine, stored, sizes = random.Random(0), Engine(), {}, []
    lines = [
        msgspec.json.encode(forecast(i % 50, probabilities=[0.5, 0.5], question_id=i // 50))
        for i in range(1000)
    ]
    for _ in range(300):
        feed(engine, *rng.choices(lines, k=1000))
        stored |= engine.take_changes()
        sizes.append((engine.census().size, sum(map(len, stored.values())), len(stored)))
    for early, late in zip(sizes[29], sizes[299], strict=True):
        assert late < 1.2 * early
    assert latest(engine).forecasters == 50


@pytest.mark.parametrize("dump_first", [False, True])
def test_long_descriptions_get_records_of_their_own_and_still_leave_when_erased(dump_first):
    engine, stored, histories = Engine(), {}, Histories()

    def declare(numbers, title):
        base = {"type": "question", "outcomes": ["yes", "no"], "title": title}
        commit(base | {"question_id": f"q{number}"} for number in numbers)

    def commit(events):
        assert feed(engine, *events).refusals == []
        whole = engine.dump() if dump_first else stored
        stored.update(changes := engine.take_changes())
        assert list(Engine.restore(whole | changes)) == list(engine)
        for key, value in changes.items():
            histories.take(key, value)
        assert max(map(len, stored.values())) < 140_000
        assert Engine.restore(stored).dump().keys() == engine.dump().keys() == stored.keys()
        assert list(Engine.restore(stored)) == list(engine)

    declare(range(100), "short")
    declare(range(70, 90), "😀" * 4096)
    declare(range(100, 140), "short")
    assert b"2q127" in stored
    assert b"2q128" not in stored
    declare(range(70, 90), "short again")
    declare([3, 80], "a secret")
    commit({"type": "erase", "question_id": name} for name in ("q3", "q80"))
    assert not any(b"secret" in value or "😀".encode() in value for value in stored.values())

    for name in "q5", "q65", "q139":
        day = {"question_id": name, "forecaster_id": "f", "probability": 1}
        commit(day | {"ts": START + 86_400 * n} for n in (1, 2))
        assert len(list(histories.days(name, ("yes", "no"), withhold_below=0))) == 1


def test_a_questions_state_is_never_stored_twice_under_one_version():
    stored = fed(*CROWD[:3]).take_changes()
    engine = Engine.restore(stored, Rules(min_crowd=3, margin=0.9))  # it can now have an alert
    stored |= engine.take_changes()
    headers = page_reader.read(stored[b"2p0"][:-8]).headers
    assert (headers["kind"] == STATE_ROW).sum() == 1
