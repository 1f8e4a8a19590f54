"""Workers that die, freeze, lose replies, come and go, while events keep coming."""

import asyncio
import functools
import signal
import statistics
import time

import pytest

from hullwatch_worker.service.committer import SHORTEST_LINGER, Committer
from hullwatch_worker.service.transport import BatchConsumer
from tests.faults.rig import ALONE, MIXED, STEADY
from tests.faults.traps import COMMIT_STEPS, RECOVERY_STEPS, SPRUNG, Trap
from tests.stack import wait_until

STEPS = [*COMMIT_STEPS, *RECOVERY_STEPS]


def trapped(rig, step, action):
    """A new worker, once its trap has sprung. Chance decides under which ids it commits."""
    trap = Trap(step, action, 0 if step in RECOVERY_STEPS else rig.rng.randrange(6))
    worker = rig.worker(trap, {} if step == "ahead" else rig.rng.choice([{}, MIXED, ALONE]))
    while step == "rewriting" and worker.poll() is None and SPRUNG not in worker.output():
        rig.cache.delete(*rig.copy_keys())
        time.sleep(0.2)
    worker.wait_for_output(SPRUNG)
    return worker


def test_sigkill_at_any_moment_loses_and_repeats_nothing(side_by_side, long):
    def play(rig, steps):
        survivor = rig.worker()
        with rig.feeding():
            rig.wait_serving(survivor)
            for number, step in enumerate(steps):
                if number == len(steps) // 2:
                    survivor.stop()  # from here on, each victim recovers what the last one left
                if step:
                    victim = trapped(rig, step, "kill")
                else:
                    victim = rig.worker()
                    victim.wait_for_output("assigned partitions")
                    time.sleep(rig.rng.uniform(0, 0.8))
                    victim.send_signal(signal.SIGKILL)
                assert victim.wait() == -signal.SIGKILL
        last = rig.worker()
        rig.check()
        last.stop()
        rig.cache.flushall()  # the changelog alone must hold the same state
        rig.worker()
        rig.feed(500)
        rig.check()

    side_by_side(play, STEPS * 4 + [None] * 48 if long else STEPS + [None] * 3)


@pytest.mark.slow
def test_a_worker_frozen_until_its_partitions_are_gone_does_no_harm_when_thawed(side_by_side, long):
    def play(rig, steps):
        survivor = rig.worker()
        for step in steps:
            if step == "idle":
                with rig.feeding():
                    rig.wait_serving(survivor, victim := rig.worker())
                rig.wait_drained()
                victim.send_signal(signal.SIGSTOP)
            with rig.feeding():
                if step != "idle":
                    victim = trapped(rig, step, "freeze")
                rig.wait_serving(survivor)
                victim.send_signal(signal.SIGCONT)
                rig.wait_serving(survivor, victim)
                assert victim.stop() == 0
        rig.check()

    side_by_side(play, [*STEPS, "idle"] * 2 if long else [*COMMIT_STEPS, "idle"])


def test_a_request_that_times_out_is_carried_out_once_or_not_at_all(side_by_side):
    """At "committed" the reply to EndTxn is lost, at "sent" the request, at "produced" an ack."""

    def play(rig, steps):
        with rig.feeding():
            for step in steps:
                worker = trapped(rig, step, "time out")
                if step == "committed":  # before that, a shared commit is just written again
                    wait_until(lambda w=worker: w.metric("partition_restarts_total"), "a restart")
                rig.wait_serving(worker)
                assert worker.stop() == 0
        rig.worker()
        rig.check()

    side_by_side(play, ["begun", "half sent", "sent", "committed", "produced", "barrier sent"])


def test_partitions_move_from_one_worker_to_another_and_back(rig):
    with rig.feeding():
        rig.wait_serving(a := rig.worker())
        for _ in range(2):
            rig.wait_serving(a, b := rig.worker())
            assert b.stop() == 0
            rig.wait_serving(a)
        rig.wait_serving(a, b := rig.worker(), c := rig.worker())
        assert a.stop() == 0
        rig.wait_serving(b, c)
    rig.check()


def agent_starved_while(flag):
    getmany = BatchConsumer.getmany

    async def starved(consumer, timeout):
        async for message in getmany(consumer, timeout):
            if not flag.exists():
                yield message

    BatchConsumer.getmany = starved


def test_healthz_fails_while_batches_go_unapplied_but_not_while_idle(rig, tmp_path):
    flag = tmp_path / "starved"
    setup = functools.partial(agent_starved_while, flag)
    worker = rig.worker(setup, STEADY | {"service.owners.STUCK_SECONDS": 2})
    rig.feed(1000)
    rig.check()
    time.sleep(2.5)
    wait_until(lambda: worker.get("/healthz")[0] == 200, "an idle worker to be healthy")
    flag.touch()
    rig.feed(200)

    def unhealthy():
        rig.cache.flushall()  # which causes commits: they must not pass for progress
        return worker.get("/healthz")[0] == 503

    wait_until(unhealthy, "/healthz to fail")
    flag.unlink()
    rig.check()
    wait_until(lambda: worker.get("/healthz")[0] == 200, "/healthz to pass again")


def readers_wake_after_the_commit():
    """As when a slow batch ends, and the committer hears of it before the reader does."""
    wait = Committer._await_slow_batch

    async def late(committer):
        await wait(committer)
        if asyncio.current_task().get_coro().__name__ == "_read":
            await asyncio.sleep(2 * SHORTEST_LINGER)

    Committer._await_slow_batch = late


def test_reading_goes_on_when_a_commit_overtakes_the_reader(rig):
    rig.worker(readers_wake_after_the_commit, STEADY)
    for _ in range(3):
        rig.feed(350)
        rig.wait_drained(timeout=30)
    rig.check()


def loop_blocked_by_the_first_batch():
    from hullwatch_worker.service.shard import Shard

    Shard.take = lambda *_: time.sleep(600)


def test_a_worker_whose_loop_hangs_exits_and_says_where(rig):
    rig.feed(1000)
    hung = rig.worker(loop_blocked_by_the_first_batch, {"service.process.HUNG_SECONDS": 2})
    assert hung.wait() == 1
    assert "most recent call first" in hung.output()
    rig.worker()
    rig.check()


def first_join_refused():
    from aiokafka.consumer.group_coordinator import GroupCoordinator
    from aiokafka.errors import UnknownError

    join = GroupCoordinator.ensure_active_group

    async def refuse(*_):
        GroupCoordinator.ensure_active_group = join
        raise UnknownError("the coordinator had a bad moment")

    GroupCoordinator.ensure_active_group = refuse


def test_an_error_from_the_group_coordinator_does_not_leave_a_worker_out_for_good(rig):
    worker = rig.worker(first_join_refused)
    rig.feed(1000)
    worker.wait_for_output("bad moment")
    rig.check()


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM"])
@pytest.mark.long
def test_partitions_are_served_again(rig, name, record_property):
    """Measures how soon, on workers as they are shipped. The targets are 10 s and 3 s."""
    seconds, survivor = [], rig.worker(base={})
    with rig.feeding():
        for _ in range(3):
            rig.wait_serving(survivor, victim := rig.worker(base={}))
            time.sleep(rig.rng.random())
            began = time.monotonic()
            victim.send_signal(getattr(signal, name))
            rig.wait_serving(survivor)
            seconds.append(time.monotonic() - began)
    rig.check()
    record_property("seconds", f"median {statistics.median(seconds):.1f}, most {max(seconds):.1f}")
