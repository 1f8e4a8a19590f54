"""A broker that comes back without a transaction's markers changes nothing of what was decided."""

import signal

import pytest

from tests.faults.conditions import lose_markers
from tests.faults.rig import STEADY
from tests.faults.traps import SPRUNG, Trap

pytestmark = pytest.mark.slow


def trapped(rig, step, action="kill"):
    worker = rig.worker(Trap(step, action), STEADY)
    worker.wait_for_output(SPRUNG)
    return worker


@pytest.fixture
def rig(new_rig):
    rig = new_rig(partitions=1)
    rig.feed(1500)
    return rig


def test_committed_records_outlast_the_abort_of_whatever_comes_next(rig):
    trapped(rig, "committed")
    assert any(rig.offsets("alerts"))
    lose_markers(rig, "alerts", "aggregates", "changelog")
    rig.feed(500)
    for step in "repairing", "barrier sent", "sent":
        trapped(rig, step)
    rig.worker().wait_ready()
    rig.check()


def test_a_worker_that_outlasts_the_broker_waits_for_the_markers(only_long, rig):
    worker = rig.worker(freeze_then_die, STEADY | {"kafka.transactions.RECOVER_AFTER": 0.5})
    worker.wait_for_output(SPRUNG)
    lose_markers(rig, "alerts", "aggregates")
    worker.send_signal(signal.SIGCONT)
    rig.feed(500)
    worker.wait_for_output("kill at ahead")
    rig.worker().wait_ready()
    rig.check()


def freeze_then_die():
    Trap("committed", "freeze")()
    Trap("ahead", "kill")()


def test_aborted_records_are_not_committed_by_whatever_comes_next(only_long, rig):
    trapped(rig, "sent")
    trapped(rig, "aborted")
    lose_markers(rig, "alerts", "aggregates", "changelog")
    rig.worker().wait_ready()
    rig.check()
