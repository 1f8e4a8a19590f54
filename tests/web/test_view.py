"""The view and its streams, given an engine's records in orders that Kafka would rarely give."""

import gc
import io
import itertools
import json
import re
import time
import types

import msgspec
import numpy as np
import pytest

from hullwatch.engine import Engine
from hullwatch.rules import Rules
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.web import episodes, removals, stream, trails
from hullwatch_worker.web.shapes import AlertsQuery, QuestionsQuery
from hullwatch_worker.web.stream import Subscription
from hullwatch_worker.web.table import page_of
from hullwatch_worker.web.view import View
from tests.core.driving import DAY, erase, feed, forecast, question, resolve
from tests.stack import plain
from tests.web.serving import escape, events_of

TOPICS = "aggregate", "alert", "stored"


def commit(engine, *events):
    """What a worker would write to each topic."""
    assert feed(engine, *events).refusals == []
    erased, aggregates, alerts = engine.take_news()

    retired = [(name.encode(), b"") for name in engine.take_retired()]

    def keyed(records):
        return [(record.question_id.encode(), msgspec.json.encode(record)) for record in records]

    return {
        "aggregate": [(name.encode(), b"") for name in erased] + keyed(aggregates) + retired,
        "alert": keyed(alerts),
        "stored": list(engine.take_changes().items()),
    }


def deliver(view, *commits, order=TOPICS):
    for topic, records in itertools.product(order, commits):
        for key, value in records[topic]:
            getattr(view, f"take_{topic}")(0, key, value)
    return view


def viewing(*events):
    return deliver(View(Settings()), commit(Engine(), *events))


def found(view, **query):
    page = plain(view.question_page(QuestionsQuery(**query)))
    return [aggregate["question_id"] for aggregate in page["questions"]]


def history(view, question_id="q", before=None):
    return view.history(view.questions.find(question_id), before)


def texts_within(root):
    """All the text that an object keeps alive."""
    seen, waiting = {}, [root]
    while waiting:
        if id(one := waiting.pop()) in seen or isinstance(one, type | types.FunctionType):
            continue
        seen[id(one)] = one
        if isinstance(one, str | bytes | bytearray):
            yield one.encode() if isinstance(one, str) else bytes(one)
        waiting += [*one, *one.values()] if isinstance(one, dict) else gc.get_referents(one)


def news(subscription):
    return list(events_of(io.BytesIO(subscription.news())))


@pytest.mark.parametrize("distinct", [1, 2, 7, 1000])
def test_every_page_is_a_slice_of_one_stable_order(distinct):
    keys, rows = np.random.default_rng(0).integers(distinct, size=100), np.arange(100) * 3
    order = rows[np.argsort(keys, kind="stable")].tolist()
    for offset, limit in itertools.product(range(0, 105, 3), (1, 10, 200)):
        assert page_of(rows, keys, offset, limit) == order[offset : offset + limit]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, "cba"),
        ({"reverse": True}, "abc"),
        ({"sort": "forecasters"}, "bac"),
        ({"sort": "distance", "outside": True}, "ab"),
        ({"sort": "closes"}, "cab"),
        ({"status": "resolved"}, "a"),
        ({"alert": True}, "b"),
        ({"alert": False, "outside": False}, "c"),
        ({"search": "STRASSE"}, "a"),
        ({"search": "cafe\u0301"}, "b"),
        ({"search": "CAFE"}, "b"),
        ({"search": "ópen will"}, "ba"),
        ({"search": " open  will "}, "ba"),
        ({"search": "will the café open"}, "b"),
        ({"search": ".*"}, ""),
        ({"offset": 1, "limit": 1}, "b"),
    ],
)
def test_questions_are_searched_filtered_and_sorted(query, expected, monkeypatch):
    monkeypatch.setattr("hullwatch_worker.web.questions.SEARCH_BLOCK", 2)
    view = viewing(
        *escape("a", "Will the Straße open?", ts=1),
        resolve(question_id="a", ts=2),
        *escape("b", "Will the café open?", ts=3, crowd=6),
        question(question_id="c", ts=4, closes_at=9),
    )
    assert found(view, **query) == list(expected)


@pytest.mark.parametrize(
    ("title", "search", "matches"),
    [("Łódź", "lodz", True), ("Tromsø’s", "tromso's", True), ("バス", "ハス", False)],
)
def test_a_search_overlooks_accents_but_not_other_scripts_marks(title, search, matches):
    assert bool(found(viewing(question(title=title)), search=search)) == matches


def test_the_pages_orders_lead_with_the_questions_that_matter_now():
    soon = int(time.time()) + DAY
    view = viewing(
        forecast("ana", 0.51, question_id="alone"),
        question(question_id="alone", closes_at=soon),
        *escape("crowded", ts=1),
        question(question_id="crowded", closes_at=soon),
        *escape("ended", ts=1),
        question(question_id="ended", closes_at=DAY),
        resolve(question_id="ended", ts=2),
        question(question_id="endless"),
        question(question_id="later", closes_at=soon + 1),
    )
    assert found(view, sort="distance")[0] == "alone"
    assert found(view, sort="escape")[:3] == ["crowded", "ended", "alone"]
    assert found(view, sort="deadline") == ["crowded", "alone", "later", "ended", "endless"]


def test_alerts_open_together_on_one_question_each_close_by_their_id():
    engine = Engine()
    first, last = commit(engine, *escape("q", ts=1)), commit(engine, resolve(ts=2))
    ((key, opening),) = first["alert"]
    first["alert"] += (key, opening.replace(b'"q:6"', b'"q:6:other"')), (key, opening)

    def open_ids():
        return [a["alert_id"] for a in plain(view.question_page(QuestionsQuery()))["alerts"]]

    view = deliver(View(Settings()), first)
    assert open_ids() == ["q:6", "q:6:other"]
    deliver(view, last)
    assert open_ids() == ["q:6:other"]


@pytest.mark.parametrize("order", list(itertools.permutations(TOPICS)), ids="-".join)
def test_an_erased_id_leaves_memory(order, monkeypatch):
    def holds_it():
        return b"secret" in b" ".join(texts_within(view))

    monkeypatch.setattr(removals, "RECENT_SECONDS", 0)
    engine, view = Engine(), View(Settings())
    commits = commit(engine, *escape("secret", ts=1)), commit(engine, resolve(question_id="secret"))
    deliver(view, *commits, order=order)
    assert holds_it()
    deliver(view, commit(engine, erase(question_id="secret")), order=order)
    assert not holds_it()


@pytest.mark.parametrize("order", list(itertools.permutations(TOPICS)), ids="-".join)
@pytest.mark.parametrize("compacted", [False, True])
@pytest.mark.parametrize("alert_closed", [False, True])
@pytest.mark.parametrize("erased_at", [4 * DAY, 1], ids=["erased now", "erasure backdated"])
def test_nothing_of_an_erased_question_returns_with_its_id(
    order, compacted, alert_closed, erased_at
):
    engine = Engine()
    ending = resolve(ts=3 * DAY) if alert_closed else forecast("ana", 0.7, ts=3 * DAY)
    commits = [
        commit(engine, *escape("q", "secret", ts=DAY)),
        commit(engine, ending),
        commit(engine, erase(question_id="q", ts=erased_at)),
    ]
    gone = deliver(View(Settings()), *commits, order=order)
    assert (
        found(gone) == found(gone, search="secret") == gone.alert_page(AlertsQuery()).alerts == []
    )
    assert gone.questions.find("q") is None

    commits.append(commit(engine, *escape("q", "anew", ts=5 * DAY)))
    for earlier in commits[:-1] if compacted else ():
        earlier["aggregate"] = []
    if compacted:
        for earlier in commits:
            earlier["stored"] = []
        commits[-1]["stored"] = list(engine.dump().items())
    view = deliver(View(Settings()), *commits, order=order)
    (episode,) = plain(view.alert_page(AlertsQuery()))["alerts"]
    assert (episode["opened"]["title"], episode["closed"]) == ("anew", None)
    assert (history(view).days, len(history(view).moments)) == ([], 1)


def tick(ts):
    return {"type": "tick", "ts": ts}


def test_a_closed_question_is_not_listed_as_open():
    view = viewing(question(ts=1, closes_at=5), question(question_id="later", ts=1), tick(6))
    assert (found(view, status="open"), found(view, status="closed")) == (["later"], ["q"])


def test_an_embargo_hides_all_numbers_until_it_ends():
    def served():
        pages = view.question_page(QuestionsQuery()), view.alert_page(AlertsQuery()), history(view)
        return json.dumps([plain(pages), news(Subscription(view, None, f"{view.run}-0"))])

    engine, view = Engine(), View(Settings())
    deliver(view, commit(engine, *escape("q", ts=DAY), forecast("ana", 0.8, ts=2 * DAY)))
    assert "0.8" in served()
    embargo = question(ts=3 * DAY, reveal_at=9 * DAY)
    secret = commit(
        engine, embargo, forecast("bo", 0.987, ts=4 * DAY), forecast("cy", 0.7, ts=5 * DAY)
    )
    deliver(view, secret, order=["stored", "alert"])
    assert "0.987" not in served()
    deliver(view, secret, order=["aggregate"])
    assert not re.search(r"0\.\d", served())
    assert '"reason": "withheld"' in served()
    assert found(view, alert=True) == found(view, outside=True) == []
    deliver(view, commit(engine, tick(10 * DAY)))
    assert [day.hull.high[0] for day in history(view).days][-2:] == [0.987, 0.987]


@pytest.mark.parametrize("order", [TOPICS, TOPICS[::-1]], ids="-".join)
@pytest.mark.parametrize("erasing", [False, True], ids=["retired", "erased"])
def test_memory_stays_flat_as_questions_come_and_go(order, erasing, monkeypatch):
    monkeypatch.setattr(removals, "MOST_RECENT", 4)
    monkeypatch.setattr("hullwatch.engine.state.tombstones.MOST_REMEMBERED", 8)
    monkeypatch.setattr("hullwatch.engine.state.tombstones.FORGOTTEN_AT_ONCE", 2)
    engine, view, held = Engine(Rules(retire_after=DAY)), View(Settings()), []
    for n in range(60):
        name, ts = f"q{n:02}", 4 * n * DAY + 1
        ending = (erase if erasing else resolve)(question_id=name, ts=ts + DAY)
        for events in escape(name, ts=ts), [ending], [tick(ts + 3 * DAY)]:
            deliver(view, commit(engine, *events), order=order)
        view.sweep()
        held.append(len(list(texts_within(view))))
    assert max(held[40:]) <= max(held[20:40])
    assert (found(view), view.episodes.openings, len(view.questions.records)) == ([], {}, 1)


def test_alerts_whose_question_never_comes_are_not_shown_or_kept():
    view = deliver(View(Settings()), commit(Engine(), *escape("gone")), order=["alert"])
    deliver(view, commit(Engine(), *escape("q"))).sweep()
    assert (view.alert_page(AlertsQuery()).total, len(view.episodes.openings)) == (1, 2)
    view.sweep()
    assert (view.alert_page(AlertsQuery()).total, len(view.episodes.openings)) == (1, 1)


def test_a_download_skips_a_row_that_has_passed_to_another_question():
    engine = Engine()
    view = deliver(View(Settings()), commit(engine, question()))
    rows, revision = [view.questions.find("q")], view.revision
    deliver(view, commit(engine, erase(question_id="q"), question(question_id="other")))
    assert (rows, view.aggregates(rows, revision)) == ([view.questions.find("other")], [])


def test_old_days_and_alerts_stay_hidden_while_the_other_topics_lag():
    engine = Engine()
    first = commit(engine, *escape("q", "secret", ts=DAY), resolve(ts=3 * DAY))
    view = deliver(View(Settings()), first)
    assert len(history(view).days) == view.alert_page(AlertsQuery()).total == 1
    second = commit(engine, erase(question_id="q", ts=4 * DAY), question(ts=5 * DAY))
    deliver(view, second, order=["aggregate"])
    assert history(view).days == view.alert_page(AlertsQuery()).alerts == []


@pytest.mark.parametrize(("ours", "shown"), [(3, [3, 4]), (0, [4])])
def test_a_day_that_the_worker_withholds_is_hidden_whatever_our_own_setting(ours, shown):
    events = [forecast(f"f{n}", 0.6, ts=n * DAY) for n in range(1, 5)]
    records = commit(Engine(Rules(withhold_below=3)), *events, forecast("f1", 0.7, ts=9 * DAY))
    days = history(deliver(View(Settings(withhold_below=ours)), records)).days
    assert [day.forecasters for day in days] == [1, 2, 3, 4]
    assert [day.forecasters for day in days if day.average or day.hull] == shown


def test_a_long_history_comes_in_pages_that_join_up():
    engine = Engine()
    events = [forecast("ana", 0.6, ts=n * DAY) for n in range(1500)]
    view = deliver(View(Settings()), commit(engine, *events))
    newer = history(view)
    older = history(view, before=newer.earlier)
    assert (len(newer.days), older.earlier) == (1000, None)
    assert older.days + newer.days == engine.history("q")[:-1]


def test_moments_under_other_outcomes_are_left_out():
    engine = Engine()
    commits = [commit(engine, forecast(name, 0.6)) for name in "abc"]
    view = deliver(View(Settings()), *commits)
    assert [moment.forecasters for moment in history(view).moments] == [1, 2, 3]
    deliver(view, commit(engine, question(("yes", "no", "void"))))
    assert [len(moment.average) for moment in history(view).moments] == [3]


def test_trails_keep_their_start_and_the_busiest_questions_within_their_room():
    kept = trails.Trails(room=3000)
    kept.add(0, b"quiet")
    for n in range(5000):
        kept.add(1, b"%04d" % n)
    assert (kept.of(1)[0], kept.of(1)[-1], kept.of(0)) == (b"0000", b"4999", [b"quiet"])
    assert len(kept.of(1)) <= trails.LONGEST
    kept.add(2, b"x" * 2995)
    assert kept.of(0) == kept.of(1) == []


def test_old_closed_alerts_are_dropped_but_never_an_open_one(monkeypatch):
    monkeypatch.setattr(episodes, "TRIMMED_AT_ONCE", 2)
    view, events = View(Settings()), list(escape("open", ts=1))
    view.episodes = episodes.Episodes(most_closed=3)
    behind = Subscription(view, None, None)
    for n in range(2, 9):
        events += *escape(f"q{n}", ts=n), resolve(question_id=f"q{n}", ts=n)
    alerts = plain(deliver(view, commit(Engine(), *events)).alert_page(AlertsQuery()))["alerts"]
    assert [alert["opened"]["question_id"] for alert in alerts] == ["q8", "q7", "q6", "open"]
    assert [name for _, name, _ in news(behind)] == ["reset"]


def test_a_stream_resumed_after_any_event_gives_exactly_the_rest(monkeypatch):
    monkeypatch.setattr(stream, "MOST_EVENTS", 3)
    engine, view = Engine(), View(Settings())
    for n in range(6):
        deliver(view, commit(engine, *escape(f"q{n}", f"title {n}", ts=1)))
    deliver(view, commit(engine, resolve(question_id="q0"), erase(question_id="q1")))

    def rest(last_id):
        subscription = Subscription(view, None, last_id)
        return [event for part in iter(lambda: news(subscription), []) for event in part]

    whole = rest(f"{view.run}-0")
    assert sorted(name for _, name, _ in whole) == ["aggregate"] * 5 + ["alert"] * 6 + ["erased"]
    assert "title 1" not in json.dumps(whole)
    for i, (last_id, _, _) in enumerate(whole):
        assert rest(last_id) == whole[i + 1 :]
    for unknown in "other-1", f"{view.run}-999", f"{view.run}-x", "-":
        assert [name for _, name, _ in rest(unknown)] == ["reset"]


def test_an_erased_id_is_not_told_for_ever(monkeypatch):
    monkeypatch.setattr(removals, "RECENT_SECONDS", 0)
    engine = Engine()
    commits = commit(engine, question()), commit(engine, erase(question_id="q"))
    view = deliver(View(Settings()), *commits)
    assert [name for _, name, _ in news(Subscription(view, None, f"{view.run}-0"))] == ["reset"]
