"""The journal's formats. The entries in FORMAT_1 are as hullwatch 0.1.0 wrote them."""

import time

import pytest

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.notify.journal import FORMAT, OWN_KEY, PROGRESS_READERS, read_entry
from hullwatch_worker.notify.policy import key_of
from tests.notify.receiver import alert
from tests.notify.test_policy import NOON, after
from tests.stack import wait_until

TOLD = b'{"format":1,"position":1,"case":{"told":true,"last_opening":1800000000.0}}'
FORMAT_1 = {
    "a8cb88967c346866cd5f2bf36a44ed41": TOLD,
    "57575e8f26a9875a4550412c6d316a43": (
        b'{"format":1,"position":4,"case":{"held":3,"last_opening":1700000000.0}}'
    ),
    "19c38ca2a30d7c157fd883684d40d4d7": (
        b'{"format":1,"position":6,"case":{"last_opening":1700000000.0,"outbox":[4,5],'
        b'"failing_since":1700000000.0,"retry_at":1700000001.0}}'
    ),
    "": b'{"format":1,"position":6}',
}


def test_in_format_1_the_open_alert_and_the_cooldown_are_an_escapes():
    question = read_entry(TOLD, PROGRESS_READERS, "topic").question
    assert question.last_opening == {"escape": NOON}
    records = [(1, 1, "closed", "move"), (1, 1, "closed", "escape"), (2, 2, "opened", "escape")]
    assert after(records, question).outbox == [1]
    assert len(question.held) == 1


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        (b'{"format":%d,"new":[]}' % (FORMAT + 1), "a newer hullwatch wrote topic"),
        *[(v, "topic is damaged") for v in (b"\xff", b'{"format":0}', b'{"format":1}', b"[]")],
    ],
)
def test_a_newer_journal_is_told_from_a_damaged_one(value, complaint):
    with pytest.raises(HullwatchError, match=complaint):
        read_entry(value, PROGRESS_READERS, "topic")


@pytest.mark.slow
def test_it_goes_on_from_the_journal_of_0_1_0(notifier, stack):
    stack.create("notified", 1, cleanup_policy="compact")
    for key, value in FORMAT_1.items():
        notifier.producer.produce(stack.topic("notified"), value, f"ops/0/{key}")
    notifier.publish(alert("told"), alert("held"), alert("held", 1, "closed"), alert("held", 2))
    notifier.publish(alert("refused"), alert("refused", 1, "closed"), alert("told", 1, "closed"))
    copy = notifier.run(ops={})
    owed = ["told:1 closed", "refused:1 opened", "refused:1 closed", "held:2 opened"]
    notifier.expect("ops", *owed)
    assert copy.stop() == 0
    notifier.publish(alert("held", 2, "closed"))
    notifier.start(ops={})
    notifier.expect("ops", *owed, "held:2 closed")


@pytest.mark.slow
def test_finished_questions_are_forgotten_even_if_the_topic_is_never_read_to_its_end(
    notifier, stack
):
    notifier.setup = (
        "from hullwatch_worker.notify import dispatcher\n"
        "async def far(self): return 1 << 60\n"
        "dispatcher.Dispatcher._end, dispatcher.SWEEP_INTERVAL = far, 0"
    )
    notifier.run(ops={"max_per_hour": 0})
    earlier = {"timestamp": int(time.time() - 7200) * 1000}
    for reason in "retired", "resolved", "withheld":
        notifier.publish(alert(reason), alert(reason, 1, "closed", reason=reason), **earlier)
    notifier.publish(alert("open"))

    def remembered():
        latest = {record.key().decode(): record.value() for record in stack.read("notified")}
        return {key.rpartition("/")[2] for key, value in latest.items() if value} - {OWN_KEY}

    wait_until(lambda: remembered() == {key_of("open")}, "all but one question to be forgotten")
    assert len(notifier.hooks.taken("ops")) == 7
