"""A worker that has lost its place in the consumer group gets it back at one attempt."""

import itertools

import pytest

from hullwatch_worker.service.transport import BatchConsumer
from tests.faults.rig import STEADY
from tests.stack import wait_until


def membership_forgotten_once():
    """As aiokafka does when told that its generation is over. Kafka then waits out the old id."""
    report, calls = BatchConsumer.report, itertools.count()

    async def forget_and_report(consumer, *arguments):
        if next(calls) == 20:
            forget = consumer._member._coordinator.reset_generation
            consumer._thread.thread_loop.call_soon_threadsafe(forget)
        await report(consumer, *arguments)

    BatchConsumer.report = forget_and_report


@pytest.mark.slow
def test_offsets_reported_during_a_join_do_not_undo_it(rig):
    worker = rig.worker(membership_forgotten_once, STEADY)
    with rig.feeding():
        wait_until(lambda: worker.output().count("assigned partitions") > 1, "the second join")
    rig.check()
    assert worker.output().count("assigned partitions") == 2
