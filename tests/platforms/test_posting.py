"""`POST /api/events`."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from hullwatch_worker.common.errors import UsageError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.web.guard import check_settings
from hullwatch_worker.web.submitting import MOST_BODY_BYTES, MOST_EVENTS
from tests.platforms.posting import WRITE_TOKEN, WritingServer, forecast, post, receipts_of
from tests.stack import wait_until
from tests.web.serving import Server


def stored(stack, question):
    return [json.loads(r.value()) for r in stack.read("events") if question.encode() in r.value()]


def test_an_event_gets_its_receipt_and_an_id_if_it_has_none(site, q):
    status, receipt = site.server.post(forecast(q))
    made = receipt.pop("event_id")
    assert (status, receipt) == (200, {"question_id": q, "result": "accepted", "version": 1})
    assert stored(site, q) == [forecast(q, event_id=made)]
    assert site.server.post(forecast(q, event_id=made))[1]["version"] == 1, "that is a retry"
    status, receipt = site.server.post(forecast(q, ts=1, event_id=7))
    assert (status, receipt["event_id"], receipt["result"]) == (200, "7", "stale")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"probability": 60}, "invalid_estimate"),
        ({"probability": "high"}, "invalid_field"),
        ({"type": "guess"}, "unknown_type"),
        ({"ts": "2999-01-01T00:00:00Z"}, "future"),
        ({"note": json.loads("[" * 200 + "]" * 200)}, "too_large"),
    ],
)
def test_a_refusal_is_422_by_itself_and_holds_up_no_other_in_an_array(site, q, fields, reason):
    status, receipt = site.server.post(forecast(q) | fields)
    assert (status, receipt["result"], receipt["reason"]) == (422, "refused", reason)
    status, receipts = site.server.post([forecast(q) | fields, forecast(q)])
    assert (status, [r["result"] for r in receipts]) == (200, ["refused", "accepted"])


def test_an_event_whose_id_no_worker_can_read_is_refused_all_the_same(site):
    status, receipt = site.server.post(b'{"probability": %b}' % (b"9" * 5000))
    assert (status, receipt["result"]) == (422, "refused")


def test_an_array_takes_effect_in_its_order(site, q):
    who = f"{q}-ana"
    events = [
        *(forecast(q, n / 1000, who) for n in range(500)),
        {"type": "erase", "forecaster_id": who},
        forecast(q, 0.9, who),
        {"type": "resolve", "question_id": q, "outcome": "yes"},
        forecast(q, 1, who),
    ]
    status, receipts = site.server.post(events)
    assert (status, [r["result"] for r in receipts]) == (200, ["accepted"] * 503 + ["refused"])
    assert site.aggregates()[q]["average"] == [0.9, 0.1]
    assert len(receipts_of(site, receipts[500]["event_id"])) == 1


def test_requests_with_one_id_each_get_their_own_receipt(site, q):
    events = [forecast(q, 60 if n % 2 else 0.6, n, event_id=q) for n in range(20)]
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(site.server.post, events))
    assert [status for status, _ in answers] == [200, 422] * 10
    assert sorted(receipt["version"] for _, receipt in answers[::2]) == list(range(1, 11))


def test_a_retry_undoes_nothing_that_came_after_its_first_try(site, q):
    first = forecast(q, 0.2, event_id=f"{q}-1")
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(site.server.post, [first] * 8))
    site.server.post(forecast(q, 0.7))
    answers += [site.server.post(first), site.server.post(dict(reversed(first.items())))]
    assert answers == [answers[0]] * 10
    assert site.server.post([first, first])[1] == [answers[0][1]] * 2
    assert (len(stored(site, q)), site.aggregates()[q]["average"]) == (2, [0.7, 0.3])


@pytest.mark.slow
def test_a_202_outlives_its_server_and_every_server_knows_a_retry(stack):
    early, late = forecast("q", 0.2, event_id="early"), forecast("q", 0.7, event_id="late")
    ban = {"type": "forecaster", "forecaster_id": "bo", "factor": 0, "event_id": "ban"}
    worker = stack.worker()
    with WritingServer(stack) as one, WritingServer(stack) as other:
        worker.wait_ready()
        assert worker.stop() == 0
        blocker = stack.producer(transactional_id=stack.namespace, transaction_timeout_ms=600_000)
        blocker.init_transactions(60)
        blocker.begin_transaction()  # which hides all that follows from a committed reader
        for where in stack.partitions("events"):
            blocker.produce(where.topic, b"{}", partition=where.partition)
        assert blocker.flush(60) == 0
        pending = {"event_id": "early", "result": "pending"}
        assert one.wait_ready().post(early, wait=0.01) == (202, pending)
        assert one.post([ban, late], wait=0)[0] == 202
        one.kill()
        assert other.wait_ready().post([early, ban], wait=0)[0] == 202
        blocker.abort_transaction(60)
        stack.worker()
        answer = other.post(early)
    assert (answer[0], answer[1]["version"]) == (200, 1)
    with WritingServer(stack) as successor:
        assert successor.wait_ready().post(early) == answer
    stack.wait_drained()
    assert sorted(r.key() for r in stack.read("receipts")) == [b"ban", b"early", b"late"]
    assert stack.aggregates()["q"]["average"] == [0.7, 0.3]


def test_a_request_that_cannot_be_read_says_why_and_stores_nothing(site, q):
    good = forecast(q)
    bomb = gzip.compress(b" " * (MOST_BODY_BYTES + 1)), {"Content-Encoding": "gzip"}
    for body, headers, status, cause in [
        (b"", {}, 400, "the body cannot be read"),
        (b"7", {}, 400, "Expected `object | array`"),
        (b'{"title": "\xff"}', {}, 400, "not UTF-8"),
        (b"[" * 100_000, {}, 400, "nests too deep"),
        (b'{"value": NaN}', {}, 400, "malformed"),
        ([good, "text"], {}, 400, "the event at index 1"),
        ([good, good | {"event_id": 1.5}], {}, 400, "`event_id` of the event at index 1"),
        (good | {"event_id": "x" * 257}, {}, 400, "256 characters"),
        (good | {"title": "x" * 140_000}, {}, 413, "131,072 bytes"),
        ([good] * (MOST_EVENTS + 1), {}, 413, "10,000 events"),
        (b"", {"Content-Length": MOST_BODY_BYTES + 1}, 413, "4,194,304 bytes"),
        (*bomb, 413, "4,194,304 bytes"),
    ]:
        found, problem = site.server.post(body, headers=headers)
        assert (found, cause in problem["error"]) == (status, True), problem
    assert site.server.post(good, wait=-1)[0] == 400
    assert site.server.post([]) == (200, [])
    assert not stored(site, q)


def test_it_needs_its_own_token_even_on_loopback(site, q):
    for token in None, "not-" + WRITE_TOKEN:
        status, problem = site.server.post(forecast(q), token=token)
        assert (status, "write token" in problem["error"]) == (401, True)
    assert not stored(site, q)
    for tokens in {"serve_token": WRITE_TOKEN}, {"serve_write_token": "short"}:
        with pytest.raises(UsageError, match="serve_write_token must"):
            check_settings(Settings(**{"serve_write_token": WRITE_TOKEN} | tokens))


@pytest.mark.slow
def test_it_is_off_by_default_and_neither_token_does_the_others_work(site, q):
    reader = "a-token-that-only-reads"
    with Server(site) as plain, WritingServer(site, serve_token=reader) as guarded:
        status, problem = post(plain.port, forecast(q))
        assert (status, "serve_write_token" in problem["error"]) == (403, True)
        assert guarded.wait_ready().post(forecast(q), token=reader)[0] == 401
        assert guarded.ask("/api/status", {"Authorization": f"Bearer {WRITE_TOKEN}"})[0] == 401
        assert guarded.post(forecast(q))[0] == 200
    wait_until(lambda: site.server.question(q), "the question")
