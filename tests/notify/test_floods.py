"""The hourly limit and the digest, on a real Kafka."""

import json

import pytest
from standardwebhooks import Webhook

from tests.notify.notifier import PARTITIONS
from tests.notify.receiver import SECRET, alert
from tests.stack import wait_until

pytestmark = pytest.mark.slow
PAGE = "https://example.com/"


def test_a_flood_is_sixty_messages_and_a_digest_of_the_rest_across_a_restart(notifier, hooks):
    hooks.answers["small"] = lambda body: 413 if len(body) > 12_000 else 200
    receivers = {
        "ops": {"page_url": PAGE},
        "small": {"max_per_hour": 1},
        "chat": {"format": "slack", "max_per_hour": 1},
        "all": {"max_per_hour": 0},
    }
    notifier.probed, notifier.setup = True, "policy.DIGEST_DELAY = 3600"
    copy = notifier.run(**receivers)
    for partition in range(PARTITIONS):
        notifier.publish(*(alert(f"{partition}-{n}") for n in range(50)), partition=partition)
    notifier.wait_for_metric("waiting_messages", 40 + 99 + 99, state="digest")
    notifier.wait_for_metric("messages_total", 60 + 1 + 1 + 100, result="delivered")
    assert copy.stop() == 0

    notifier.setup = "policy.DIGEST_DELAY = 0"
    copy = notifier.start(**receivers)
    notifier.wait_for_metric("messages_total", 40 + 99 + 99, result="digested")
    wanted = sorted(f"{p}-{n}:1 opened" for p in range(PARTITIONS) for n in range(50))
    *singly, digest = hooks.taken("ops")
    assert (len(singly), sorted([*singly, *digest])) == (60, wanted)
    first, *parts = hooks.taken("small")
    assert len(parts) > 1
    assert sorted([first, *(name for part in parts for name in part)]) == wanted
    assert sorted(hooks.taken("all")) == wanted
    assert hooks.taken("chat")[1:] == [
        "Over the hourly limit: 99 more alerts opened, and 0 closed."
    ]
    assert "And 39 more" in hooks.requests["chat"][-1].body.decode()
    request = hooks.requests["ops"][-1]
    data = Webhook(SECRET).verify(request.body, request.headers)["data"]
    assert (data["opened"], data["closed"]) == (40, 0)
    assert all(one["url"] == f"{PAGE}#question={one['question_id']}" for one in data["alerts"])

    # The limit and the time of the last digest have survived, and what was listed is forgotten.
    assert copy.stop() == 0
    notifier.start(ops=receivers["ops"])
    notifier.publish(alert("0-0", state="closed"))
    notifier.wait_for_metric("waiting_messages", 1, state="digest")
    assert len(hooks.requests["ops"]) == 61


def test_a_refused_digest_holds_up_only_the_questions_in_it_and_is_tried_again(notifier, hooks):
    hooks.answers["ops"] = lambda body: 400 if json.loads(body)["type"] == "digest" else 200
    notifier.probed, notifier.setup = True, "policy.DIGEST_DELAY = 0"
    copy = notifier.run(ops={"max_per_hour": 1})
    notifier.publish(alert("a"), alert("b"))
    notifier.wait_for_log(copy, "(a digest of 1 message); it is set aside")
    assert copy.stop() == 0

    copy = notifier.start(ops={"max_per_hour": 10})
    notifier.publish(alert("b", state="closed"), alert("c"))
    notifier.expect("ops", "a:1 opened", "c:1 opened")
    assert copy.metric("notify_failing_seconds") > 0
    hooks.answers = {}
    wait_until(lambda: not copy.metric("notify_waiting_messages"), "the digest")
    listed = [name for digest in hooks.taken("ops")[2:] for name in digest]
    assert listed == ["b:1 opened", "b:1 closed"]
