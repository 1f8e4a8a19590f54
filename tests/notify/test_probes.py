"""What an operator sees of `notify`, also while Kafka is away."""

import re

import pytest
from prometheus_client import generate_latest

from hullwatch_worker.local import Kafka
from hullwatch_worker.notify.metrics import NotifyMetrics
from tests.notify.notifier import Notifier
from tests.notify.receiver import alert
from tests.notify.test_messages import PAGE
from tests.stack import Stack, wait_until


def test_the_manual_lists_every_metric():
    exposed = generate_latest(NotifyMetrics().registry).decode()
    names = set(re.findall(r"# TYPE (hullwatch_notify_\w+)", exposed))
    assert names == set(re.findall(r"`(hullwatch_notify_\w+)", PAGE.read_text(encoding="utf-8")))


@pytest.mark.slow
def test_metrics_show_what_is_held_set_aside_stuck_and_dropped(notifier, hooks):
    hooks.answers = {"fussy": lambda body: 400 if b'"a:1"' in body else 200, "down": lambda _: 503}
    notifier.probed = True
    copy = notifier.run(fussy={}, down={}).wait_ready()
    notifier.publish(alert("a"), alert("old", age=10**6), b"not an alert")
    notifier.publish(alert("b"), alert("b", 1, "closed"), alert("b", 2))
    for state in "held", "set_aside":
        notifier.wait_for_metric("waiting_messages", 1, receiver="fussy", state=state)
    for result, count in {"delivered": 2, "old": 1, "dropped": 1}.items():
        notifier.wait_for_metric("messages_total", count, result=result)
    notifier.wait_for_metric("lag_records", 5, receiver="down")
    assert all(copy.metric("notify_failing_seconds", receiver=name) > 0 for name in hooks.answers)
    assert copy.get("/healthz")[0] == copy.get("/readyz")[0] == 200

    hooks.answers = {}
    notifier.wait_for_metric("messages_total", 6, result="delivered")
    for name in "failing_seconds", "lag_records":
        notifier.wait_for_metric(name, 0)


@pytest.mark.long
def test_it_waits_for_kafka_at_the_start_and_later(redis, namespace, hooks, tmp_path):
    def wait_unready():
        wait_until(lambda: copy.get("/readyz")[0] == 503, "it to be unready")
        assert copy.get("/healthz")[0] == 200
        assert copy.metric("notify_kafka_up") == 0

    kafka = Kafka(tmp_path / "kafka")
    stack = Stack(kafka, redis, namespace, tmp_path, partitions=0)
    notifier = Notifier(stack, hooks)
    notifier.probed, notifier.setup = True, "member.SILENCE = 3"
    with notifier.start(ops={}) as copy:
        notifier.wait_for_log(copy, "cannot reach Kafka")
        wait_unready()
        with kafka:
            stack.create("alerts", 1)
            notifier.wait_for_log(copy, "following partition")
            copy.wait_ready()
            kafka.kill()
            wait_unready()
            kafka.start()
            notifier.publish(alert("a"))
            notifier.expect("ops", "a:1 opened")
            copy.wait_ready()
            assert copy.stop() == 0
        assert "Traceback" not in copy.output()
