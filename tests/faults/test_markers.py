"""A broker that comes back without a transaction's markers changes nothing of what was decided."""

import signal

import pytest

from tests.faults.conditions import lose_markers
from tests.faults.rig import ALONE, STEADY, TOGETHER
from tests.faults.traps import SPRUNG, Trap

pytestmark = pytest.mark.slow


@pytest.fixture(params=["shared", pytest.param("own", marks=pytest.mark.long)])
def whose(request):
    """The id whose transaction loses them."""
    return request.param


@pytest.fixture
def rig(new_rig, whose):
    rig = new_rig(partitions=1)
    rig.constants = rig.constants | STEADY | (ALONE if whose == "own" else TOGETHER)
    rig.feed(1500)
    return rig


def trapped(rig, step):
    rig.worker(Trap(step, "kill")).wait_for_output(SPRUNG)


def test_committed_records_outlast_the_abort_of_whatever_comes_next(rig, whose):
    trapped(rig, "committed")
    assert any(rig.offsets("alerts"))
    lose_markers(rig, "alerts", "aggregates", "changelog")
    rig.feed(500)
    for step in f"{whose} repairing", "barrier sent", "sent":
        trapped(rig, step)
    rig.worker().wait_ready()
    rig.check()


@pytest.mark.long
def test_a_worker_that_outlasts_the_broker_waits_for_the_markers(rig):
    worker = rig.worker(freeze_then_die, {"kafka.transactions.RECOVER_AFTER": 0.5})
    worker.wait_for_output(SPRUNG)
    lose_markers(rig, "alerts", "aggregates")
    worker.send_signal(signal.SIGCONT)
    rig.feed(500)
    worker.wait_for_output("kill at sent")
    rig.worker().wait_ready()
    rig.check()


def freeze_then_die():
    Trap("committed", "freeze")()
    Trap("sent", "kill", passes=1)()


@pytest.mark.long
def test_aborted_records_are_not_committed_by_whatever_comes_next(rig, whose):
    trapped(rig, "sent")
    trapped(rig, f"{whose} aborted")
    lose_markers(rig, "alerts", "aggregates", "changelog")
    rig.worker().wait_ready()
    rig.check()
