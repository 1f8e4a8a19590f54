"""Filters by tag, on an engine's own records."""

import random
from collections import Counter

import numpy as np

from hullwatch.engine import Engine
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.web import removals
from hullwatch_worker.web.shapes import AlertsQuery, PageQuery
from hullwatch_worker.web.stream import Subscription
from hullwatch_worker.web.tags import Tags
from hullwatch_worker.web.view import View
from tests.core.driving import erase, question, resolve
from tests.stack import plain
from tests.web.serving import escape
from tests.web.test_view import commit, deliver, found, news, texts_within


def tagged(name, *tags):
    return [question(question_id=name, tags=tags, ts=1), *escape(name, ts=1)]


def test_the_index_agrees_with_plain_lists_through_any_changes():
    rng, tags = random.Random(0), Tags()
    entries, names = np.zeros(12, np.int64), [()] * 12
    for _ in range(500):
        row = rng.randrange(12)
        names[row] = tuple(rng.sample("abcd", rng.randrange(4)))
        entries[row] = tags.replace(int(entries[row]), names[row])
        for tag in "abcde":
            assert tags.has(entries, tag).tolist() == [tag in one for one in names]
            assert tags.has(entries[row : row + 1], tag).tolist() == [tag in names[row]]
        assert dict(tags.commonest(9)) == Counter(tag for one in names for tag in one)


def test_questions_and_alerts_go_by_their_questions_present_tags():
    def alerted(tag):
        page = plain(view.alert_page(AlertsQuery(tag=tag)))
        return sorted(one["opened"]["question_id"] for one in page["alerts"])

    engine, view = Engine(), View(Settings())
    deliver(view, commit(engine, *tagged("a", "flu", "UK"), *tagged("b", "flu"), *tagged("c")))
    assert sorted(found(view, tag="flu")) == alerted("flu") == ["a", "b"]
    assert found(view, tag="uk") == found(view, tag="") == alerted("none") == []
    assert found(view, search="uk") == ["a"]
    assert plain(view.tag_page(PageQuery(limit=1))) == {
        "total": 2,
        "tags": [{"tag": "flu", "questions": 2}],
    }
    deliver(view, commit(engine, question(question_id="b", tags=["UK"])))
    assert (found(view, tag="flu"), alerted("flu"), alerted("UK")) == (["a"], ["a"], ["a", "b"])


def test_a_stream_hears_an_alert_before_its_question_comes_and_after_the_tag_has_gone():
    def heard():
        return [(name, data["question_id"]) for _, name, data in news(subscription)]

    engine, view = Engine(), View(Settings())
    subscription = Subscription(view, None, None, "flu")
    first = commit(engine, *tagged("a", "flu"), *tagged("b", "other"))
    deliver(view, first, order=["alert"])
    assert heard() == [("alert", "a")]
    deliver(view, first, order=["aggregate"])
    assert heard() == [("aggregate", "a")]
    deliver(view, commit(engine, question(question_id="a", tags=[]), resolve(question_id="a")))
    assert heard() == [("alert", "a")]
    deliver(view, commit(engine, erase(question_id="a")))
    assert heard() == [("erased", "a")]


def test_an_erased_questions_tags_leave_memory(monkeypatch):
    monkeypatch.setattr(removals, "RECENT_SECONDS", 0)
    engine, view = Engine(), View(Settings())
    deliver(view, commit(engine, *tagged("a", "secret", "shared"), *tagged("b", "shared")))
    assert b"secret" in set(texts_within(view))
    deliver(view, commit(engine, erase(question_id="a")))
    assert b"secret" not in b" ".join(texts_within(view))
    assert found(view, tag="shared") == ["b"]
