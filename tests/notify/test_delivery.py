"""The command, between a real Kafka and a receiver on loopback."""

import itertools
import json
import threading
import time

import pytest
from confluent_kafka import TopicPartition
from standardwebhooks import Webhook

from hullwatch_worker.local import free_port
from tests.notify.notifier import PARTITIONS
from tests.notify.receiver import SECRET, TOKEN, alert
from tests.stack import wait_until


def test_a_real_workers_alert_arrives_signed_and_unchanged(notifier, stack, hooks):
    copy = notifier.start(ops={})
    notifier.wait_for_log(copy, "waiting for")
    stack.worker().wait_ready()
    events = [{"forecaster_id": f"f{n}", "probability": 0.6 + n / 50} for n in range(5)]
    events.append({"type": "resolve", "outcome": "yes"})
    stack.send([json.dumps({"question_id": "größe/1\n"} | event).encode() for event in events])
    notifier.expect("ops", "größe/1\n:5 opened", "größe/1\n:5 closed")
    bodies = [Webhook(SECRET).verify(r.body, r.headers) for r in hooks.requests["ops"]]
    assert [body["type"] for body in bodies] == ["alert.opened", "alert.closed"]
    assert [body["data"] for body in bodies] == stack.alerts()["größe/1\n"]


def test_only_committed_recent_warnings_are_delivered_by_default(notifier, stack):
    notifier.publish(alert("before"))
    notifier.run(ops={}, everything={"level": "routine", "max_age": 1e9, "closings": False})
    aborter = stack.producer(transactional_id=stack.namespace)
    aborter.init_transactions()
    aborter.begin_transaction()
    notifier.publish(alert("aborted"), producer=aborter)
    aborter.abort_transaction()
    notifier.publish(
        alert("before", state="closed"),
        *(alert("backfill", state=state, age=2 * 86_400) for state in ("opened", "closed")),
        *(alert("usual", state=state, level="routine") for state in ("opened", "closed")),
        b"not an alert",
        alert("news"),
        alert("news", state="closed", age=9 * 86_400),  # a backdated resolution
        alert("last"),
    )
    notifier.expect("ops", "news:1 opened", "news:1 closed", "last:1 opened")
    openings = [f"{name}:1 opened" for name in ("backfill", "usual", "news", "last")]
    notifier.expect("everything", *openings)


def test_receivers_that_are_down_hold_up_no_other_and_lose_nothing_in_a_crash(notifier, hooks):
    freed = threading.Event()
    hooks.answers = {
        "busy": lambda _: 503,
        "hung": lambda _: freed.wait() and 503,
        "gone": lambda _: 410,
        "moved": lambda _: (307, {"Location": hooks.url("elsewhere")}),
    }
    receivers = {name: {} for name in ("well", *hooks.answers, "off")}
    copy = notifier.run(**receivers | {"off": {"url": f"http://127.0.0.1:{free_port()}/{TOKEN}"}})
    three_days_ago = int(time.time() - 3 * 86_400) * 1000
    notifier.publish(alert("a", age=3 * 86_400), timestamp=three_days_ago)  # fresh when published
    notifier.publish(alert("b"))
    notifier.expect("well", "a:1 opened", "b:1 opened")
    for text in "gone: HTTP 410", "off: connection refused", "moved: HTTP 307, a redirect":
        notifier.wait_for_log(copy, text)
    notifier.wait_for_log(copy, "busy: HTTP 503", 2)
    assert len(hooks.requests["gone"]) == 1
    assert not hooks.requests["elsewhere"]

    copy.kill()
    hooks.answers = {}
    freed.set()
    notifier.publish(alert("c"))
    notifier.start(**receivers)
    for name in receivers:
        notifier.expect(name, "a:1 opened", "b:1 opened", "c:1 opened")
    assert len({r.headers["webhook-id"] for r in hooks.requests["busy"] if "a:1" in r.what}) == 1
    assert len({r.headers["webhook-id"] for r in hooks.requests["busy"]}) == 3


def test_retry_after_is_obeyed_and_a_refused_message_holds_up_only_its_question(notifier, hooks):
    limits = iter([(429, {"Retry-After": "2"})])
    hooks.answers = {
        "limited": lambda _: next(limits, 200),
        "fussy": lambda body: 400 if b'"a:1"' in body else 200,
        "buggy": lambda body: 500 if b'"a:1"' in body else 200,
    }
    receivers = {name: {} for name in hooks.answers}
    copy = notifier.run(**receivers)
    notifier.publish(alert("a"), alert("a", state="closed"), alert("b"))
    notifier.expect("fussy", "b:1 opened")
    notifier.expect("buggy", "b:1 opened")
    notifier.expect("limited", "a:1 opened", "a:1 closed", "b:1 opened")
    first, second, *_ = hooks.requests["limited"]
    assert second.at - first.at >= 2

    assert copy.stop() == 0
    hooks.answers = {}
    notifier.start(**receivers)
    for name in "fussy", "buggy":
        notifier.expect(name, "b:1 opened", "a:1 opened", "a:1 closed")


def test_the_cooldown_survives_a_restart_and_an_alert_that_outlasts_it_is_told(notifier, stack):
    receivers = {"hourly": {}, "brief": {"cooldown": 4}}
    copy = notifier.run(**receivers)
    now = {"timestamp": int(time.time() * 1000)}
    notifier.publish(alert("q", 1), alert("q", 1, "closed"), **now)
    for name in receivers:
        notifier.expect(name, "q:1 opened", "q:1 closed")
    assert copy.stop() == 0
    groups = [f"{stack.namespace}.notify.{name}" for name in receivers]
    for deletion in stack.admin.delete_consumer_groups(groups).values():
        deletion.result()  # as Kafka does after a week

    notifier.publish(alert("q", 2), alert("q", 2, "closed"), alert("q", 3), **now)
    notifier.start(**receivers)
    notifier.expect("brief", "q:1 opened", "q:1 closed", "q:3 opened")
    assert notifier.hooks.requests["brief"][-1].at >= now["timestamp"] / 1000 + 4
    notifier.publish(alert("other"))
    notifier.expect("hourly", "q:1 opened", "q:1 closed", "other:1 opened")

    with stack._consumer({"group.id": groups[0]}) as watcher:
        where = [TopicPartition(stack.topic("alerts"), 0)]
        wait_until(lambda: watcher.committed(where, 10)[0].offset == 6, "the group to show no lag")


def test_a_second_copy_stands_by_and_repeats_nothing_when_the_first_leaves(notifier, hooks):
    hooks.answers["ops"] = lambda _: time.sleep(0.05) or 200
    copies = [notifier.run(ops={}), notifier.start(ops={})]
    (idle,) = wait_until(lambda: [c for c in copies if "standing by" in c.output()], "a standby")
    (busy,) = [copy for copy in copies if copy is not idle]
    for partition in range(PARTITIONS):
        notifier.publish(*(alert(f"{partition}-{n}") for n in range(20)), partition=partition)
    notifier.wait_for_log(busy, "delivered")
    assert "delivered" not in idle.output()
    assert busy.stop() == 0
    wanted = [f"{partition}-{n}:1 opened" for partition in range(PARTITIONS) for n in range(20)]
    wait_until(lambda: set(hooks.taken("ops")) == set(wanted), "every alert")
    assert len(hooks.taken("ops")) == len(wanted)


@pytest.mark.slow
def test_slack_gets_one_post_a_second_from_all_partitions_and_a_429_is_obeyed(notifier, hooks):
    answers = iter([200, (429, {"Retry-After": "2"})])
    hooks.answers["chat"] = lambda _: next(answers, 200)
    notifier.probed = True
    copy = notifier.run(chat={"format": "slack"})
    for partition in range(PARTITIONS):
        notifier.publish(alert(f"{partition}a"), alert(f"{partition}b"), partition=partition)
    notifier.wait_for_metric("messages_total", 4, result="delivered")
    assert sorted(hooks.taken("chat")) == [f"Warning: {name}" for name in ("0a", "0b", "1a", "1b")]
    gaps = [after.at - before.at for before, after in itertools.pairwise(hooks.requests["chat"])]
    assert min(gaps) >= 1
    assert gaps[1] >= 2
    assert copy.metric("notify_requests_total", result="unavailable") == 1
