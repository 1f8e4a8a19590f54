"""Faults of every kind, in an order that a seed decides, must leave the output of a replay."""

import collections
import contextlib
import math
import queue
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hullwatch_worker.local import Kafka, Redis, scratch_directory
from tests.faults.mixed import DECK, Scene, deal
from tests.faults.rig import BROKER, Rig
from tests.stack import replayed, wait_until

ROUND = 25  # incidents in one namespace, so that a difference has few suspects
LANES = 4  # rounds at once, since a fault is mostly waiting
LONG_COUNT = 1000


def play_round(rig, incidents, played):
    rig.env["HULLWATCH_PUBLISH_SCORES"] = "true"
    rig.feed(1500)  # so that even the first fault has some state to harm
    scene = Scene(rig)
    rig.wait_drained()
    rig.wait_copied()
    rig.cache.save()  # the old snapshot that Redis restarts from
    with rig.feeding(pause=0.25):
        for incident in incidents:
            began = time.monotonic()
            played.append(" + ".join(map(str, incident)))
            scene.play(incident)
            played[-1] += f" ({time.monotonic() - began:.1f} s)"
    if rig.republished:  # which goes on after the input has been drained
        expected = replayed(rig.sent)[0].keys()
        wait_until(lambda: rig.aggregates().keys() == expected, "every aggregate to be back")
    rig.assert_equals_replay(rig.sent)
    assert scene.resident.stop() == 0
    rig.worker().wait_ready()  # what is stored must be as good as what was in memory
    rig.feed(300)
    rig.check()


def run_round(brokers, number, incidents, seed, directory):
    """On servers that it has to itself, and may harm. Returns how many events it sent."""
    kafka, played = brokers.get(), []
    try:
        kafka.start()
        with (
            Redis(directory / f"redis-{number}") as redis,
            Rig(kafka, redis, f"round-{number}", directory, f"{seed} {number}") as rig,
        ):
            rig.show_logs = False
            play_round(rig, incidents, played)
        return len(rig.sent)
    except Exception as error:
        error.add_note(f"in round {number}, after {played[-1:]}; logs are in {directory}")
        played.append(f"FAILED: {error!r:.200}")  # at once, since the other rounds take long
        raise
    finally:
        print(f"round {number}: {', '.join(played)}", flush=True)
        brokers.put(kafka)


@contextlib.contextmanager
def broker_pool(size):
    """Each starts when it is first used."""
    with scratch_directory() as directory, contextlib.ExitStack() as stack:
        brokers = queue.Queue()
        for number in range(size):
            brokers.put(stack.push(Kafka(directory / str(number), properties=BROKER)))
        yield brokers


@pytest.mark.slow
@pytest.mark.timeout(0)  # it depends on the count, and every wait has a limit of its own
def test_mixed_faults_leave_the_output_of_a_replay(request, long, tmp_path, record_property):
    seed, only = request.config.getoption("fault_seed"), request.config.getoption("fault_round")
    count = request.config.getoption("fault_count") or (LONG_COUNT if long else len(DECK))
    incidents = deal(seed, count)
    total = max(math.ceil(len(incidents) / ROUND), min(len(incidents), 2))
    rounds = {n: incidents[n::total] for n in range(total) if only in (None, n)}
    assert rounds, f"there are only {total} rounds"
    with broker_pool(LANES) as brokers, ThreadPoolExecutor(LANES) as pool:
        runs = [
            pool.submit(run_round, brokers, *round_, seed, tmp_path) for round_ in rounds.items()
        ]
    if failures := [run.exception() for run in runs if run.exception()]:
        raise ExceptionGroup(f"{len(failures)} of {len(runs)} rounds failed", failures)
    faults = [fault for played in rounds.values() for incident in played for fault in incident]
    record_property("faults, events", (len(faults), sum(run.result() for run in runs)))
    record_property("kinds", dict(collections.Counter(fault.kind for fault in faults)))


def test_a_seed_deals_the_same_faults_and_the_smallest_run_has_every_kind():
    def names(seed, count):
        return [fault.kind for incident in deal(seed, count) for fault in incident]

    assert len(names(1, 1000)) == 1000
    assert names(1, 1000) == names(1, 1000) != names(2, 1000)
    assert sorted(names(1, len(DECK))) == sorted(variants[0].kind for variants, _ in DECK)
