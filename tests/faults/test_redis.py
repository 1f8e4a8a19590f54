"""Whatever happens to Redis, the output is the same, and its copy catches up afterwards."""

import contextlib
import signal
import struct
import time

import pytest

from tests.faults.rig import STEADY
from tests.stack import wait_until

QUICK_TO_GIVE_UP = {"service.redis_client.REDIS_TIMEOUT": 1}


@contextlib.contextmanager
def emptied(rig):
    rig.cache.flushall()
    yield


@contextlib.contextmanager
def restored_from_an_old_snapshot(rig):
    rig.redis.kill()
    rig.redis.start()
    assert rig.copied()
    yield


@contextlib.contextmanager
def down(rig):
    rig.redis.kill()
    yield
    rig.redis.start()


@contextlib.contextmanager
def hung(rig):
    rig.redis.process.send_signal(signal.SIGSTOP)
    yield
    rig.redis.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def full(rig):
    rig.cache.config_set("maxmemory-policy", "noeviction", "maxmemory", 1)
    yield
    rig.cache.config_set("maxmemory", 0)


@contextlib.contextmanager
def evicting(rig):
    """With room for about half of the copies, each one written pushes another out."""
    held = sum(rig.cache.memory_usage(key, samples=0) for key in rig.copy_keys())
    room = rig.cache.info()["used_memory"] - held // 2
    before = rig.cache.info()["evicted_keys"]
    rig.cache.config_set("maxmemory-policy", "allkeys-random", "maxmemory", room)
    yield
    wait_until(lambda: rig.cache.info()["evicted_keys"] > before, "an eviction")
    rig.cache.config_set("maxmemory", 0)


@contextlib.contextmanager
def numbers_altered(rig):
    """Every page stays well formed, and only says 0.25 where it said 0.5."""
    half, quarter = struct.pack("<d", 0.5), struct.pack("<d", 0.25)

    def pages_with_a_half():
        return [
            (key, field, page)
            for key in rig.copy_keys()
            for field, page in rig.cache.hscan_iter(key, "*p[0-9]*")
            if half in page
        ]

    for key, field, page in wait_until(pages_with_a_half, "a page that says 0.5"):
        rig.cache.hset(key, field, page.replace(half, quarter))
    yield


@contextlib.contextmanager
def misshapen(rig):
    first, second, third, fourth = rig.copy_keys()
    rig.cache.hdel(first, "2p0")
    rig.cache.set(second, "not a hash")
    rig.cache.hset(third, "mark", b"\xff:junk")
    rig.cache.hset(fourth, "stray", "field")
    yield


OUTAGES = [down, hung, full]
FAULTS = [*OUTAGES, emptied, restored_from_an_old_snapshot, evicting, numbers_altered, misshapen]


@pytest.mark.slow
def test_no_fault_of_redis_changes_the_output_or_outlasts_its_cause(side_by_side, long):
    def play(rig, faults):
        worker = rig.worker(constants=QUICK_TO_GIVE_UP)
        rig.feed(2000)
        rig.check()
        rig.cache.save()
        for fault, stopped in faults:
            if stopped:
                assert worker.stop() == 0
            with rig.feeding(), fault(rig):
                if stopped:
                    worker = rig.worker(constants=QUICK_TO_GIVE_UP)
                errors = worker.metric("redis_errors_total")
                if fault in OUTAGES:
                    wait_until(lambda w=worker, n=errors: w.metric("redis_errors_total") > n, "it")
                    time.sleep(60 if long and fault is down else 0)
                rig.wait_serving(worker)
                if fault in OUTAGES:
                    assert worker.metric("redis_behind_seconds") > 0
                    assert worker.get("/healthz")[0] == 200
            rig.wait_drained()
            rig.wait_copied()
        wait_until(lambda: not worker.metric("redis_behind_seconds"), "the metric to agree")
        assert not any("HSET" in worker.output() for worker in rig.workers)  # nor what it stores
        rig.check()

    side_by_side(play, [(fault, stopped) for fault in FAULTS for stopped in (False, True)])


def test_two_namespaces_with_the_same_questions_share_servers_but_no_state(new_rig):
    one = new_rig()
    other = new_rig(redis=one.redis, namespace=f"{one.namespace}.forecasts")
    for _ in range(2):
        workers = [rig.worker(constants=STEADY) for rig in (one, other)]
        for rig in one, other:
            rig.feed(1500)
        for rig, worker in zip((one, other), workers, strict=True):
            rig.check()
            assert worker.stop() == 0
    assert one.aggregates().keys() == other.aggregates().keys()
