"""The transactional id that a worker's partitions share."""

import signal
import time

import pytest

from hullwatch_worker.kafka import batches
from hullwatch_worker.local import Kafka, scratch_directory
from tests.faults.conditions import lose_markers
from tests.faults.rig import ALONE, BROKER, STEADY, TOGETHER
from tests.faults.traps import SPRUNG, Trap
from tests.stack import wait_until

MARKER = 0x20


def last_producers(rig, kind=0):
    """Of the records, or the markers, on each of the changelog's partitions."""
    for segment in rig.kafka.directory.glob(f"*/data/{rig.topic('changelog')}-*/*.log"):
        found = batches.split(segment.read_bytes(), segment.name)
        yield [batch.producer for batch in found if batch.attributes & MARKER == kind][-1]


def test_partitions_share_an_id_and_those_that_stay_outlast_its_fencing(rig):
    first = rig.worker(constants=STEADY)
    with rig.feeding(pause=0.01):
        rig.wait_serving(first)
    rig.wait_drained()
    [shared] = set(last_producers(rig))

    # While no commit is in flight: Kafka may leave the outcome of one that it fences in doubt.
    second = rig.worker(constants=STEADY)
    wait_until(lambda: second.metric("partitions", state="serving") == 2, "the takeover")
    with rig.feeding(pause=0.01):
        rig.wait_serving(first, second)
        rig.wait_serving(first, second)
    rig.check()
    assert len(producers := set(last_producers(rig))) == 2
    assert shared not in producers
    assert first.metric("recovery_duration_seconds_count") == 4


def test_a_transaction_that_was_opened_ahead_is_ended_though_it_gets_no_records(new_rig):
    rig = new_rig(partitions=1)
    worker = rig.worker(constants=STEADY | ALONE).wait_ready()
    wait_until(lambda: worker.metric("redis_behind_seconds") == 0, "the first commits")
    [own] = last_producers(rig)
    rig.feed(1)
    wait_until(lambda: own not in last_producers(rig, MARKER), "the shared id's marker")
    assert list(last_producers(rig)) == [own]


def test_a_frozen_worker_cannot_commit_under_the_shared_id_once_it_is_replaced(rig):
    """Its transaction has not begun, so nothing in Kafka but the changelog points to that id."""
    rig.feed(1000)
    victim = rig.worker(Trap("cut", "freeze"), TOGETHER)
    victim.wait_for_output(SPRUNG)
    successor = rig.worker(constants={"service.recovery.FIRST_LOOK_BACK": 1})
    rig.check()
    assert successor.stop() == 0
    before = rig.aggregates(), rig.alerts()
    victim.send_signal(signal.SIGCONT)
    rig.check()
    assert (rig.aggregates(), rig.alerts()) == before


@pytest.mark.slow
def test_workers_that_fence_one_id_together_restore_its_lost_markers(rig):
    rig.feed(1500)
    rig.worker(Trap("committed", "kill"), STEADY | TOGETHER).wait_for_output(SPRUNG)
    rig.workers[0].wait()
    lose_markers(rig, "alerts", "aggregates", "changelog")
    successors = [rig.worker() for _ in range(3)]
    with rig.feeding():
        rig.wait_serving(*successors)
    rig.check()


@pytest.mark.slow
def test_a_shared_id_that_kafka_has_forgotten_is_replaced(new_rig):
    forgetful = BROKER | {
        "transactional.id.expiration.ms": 2000,
        "transaction.remove.expired.transaction.cleanup.interval.ms": 200,
    }
    with scratch_directory() as directory, Kafka(directory, properties=forgetful) as kafka:
        rig = new_rig(kafka, partitions=1)
        worker = rig.worker(constants=STEADY | TOGETHER)
        with rig.feeding():
            rig.wait_serving(worker)
        rig.wait_drained()
        [forgotten] = last_producers(rig)
        time.sleep(4)
        with rig.feeding():
            rig.wait_serving(worker)
            rig.wait_serving(worker)
        rig.check()
        assert forgotten not in last_producers(rig)
        assert worker.stop() == 0
