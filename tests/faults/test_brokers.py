"""Brokers that die, and a cluster that is not the one Redis remembers."""

import operator

import pytest
from confluent_kafka.admin import ConfigResource

from hullwatch_worker.local import Kafka, scratch_directory
from tests.faults.rig import BROKER, STEADY
from tests.stack import wait_until

TOPICS = (
    "events",
    "aggregates",
    "alerts",
    "dead-letters",
    "changelog",
    "forwarded",
    "layout",
    "lessons",
)


@pytest.mark.long
def test_workers_wait_for_a_broker_that_is_away_and_say_so_but_stay_alive(rig, kafka, long):
    patience = {} if long else {"service.owners.STUCK_SECONDS": 3, "kafka.client.PATIENCE": 2}
    workers = [rig.worker(constants=patience) for _ in range(2)]
    with rig.feeding():
        rig.wait_serving(*workers)
        kafka.kill()
        try:
            workers.append(rig.worker(constants=patience))
            workers[-1].wait_for_output("connection refused; waiting for it")
            stalled = 120 if long else 4
            wait_until(lambda: workers[0].metric("stalled_seconds") > stalled, "a stall", 200)
            for worker in workers:
                assert worker.get("/readyz") == (503, "waiting for Kafka\n")
                assert worker.get("/healthz")[0] == 200
                assert worker.metric("kafka_up") == 0
        finally:
            kafka.start()
        rig.wait_serving(*workers)
    rig.check()
    for worker in workers:
        wait_until(lambda w=worker: w.get("/readyz")[0] == 200, "/readyz to pass again")
        assert worker.metric("kafka_up") == 1


@pytest.mark.slow
def test_markers_that_a_killed_broker_may_have_lost_are_written_again(rig, kafka):
    def ends():
        names = "aggregates", "alerts", "dead-letters", "forwarded", "lessons"
        return [end for name in names for end in rig.offsets(name)]

    def wait_marked(before):
        wait_until(lambda: all(map(operator.gt, ends(), before)), "a marker on every partition")

    worker = rig.worker(constants=STEADY)
    rig.feed(1000)
    rig.check()
    worker.stop()
    before = ends()
    worker = rig.worker(constants=STEADY)
    wait_marked(before)
    rig.wait_drained()

    before = ends()
    kafka.kill()
    kafka.start()
    rig.wait_drained()
    wait_marked(before)
    rig.check()


@pytest.mark.long
def test_a_new_cluster_ignores_an_old_redis_and_can_lose_one_broker_of_three(new_rig, long):
    old = new_rig()
    old.worker()
    old.feed(1000)
    old.check()
    old.workers[0].kill()
    old.cache.save()
    old_offsets = old.offsets("changelog")

    with scratch_directory() as directory, Kafka(directory, 3, properties=BROKER) as cluster:
        rig = new_rig(cluster, old.redis, old.namespace, partitions=0)
        worker = rig.worker(constants=STEADY).wait_ready()  # the copies are ahead of the changelog
        assert_replicated(rig)
        with rig.feeding():
            wait_until(lambda: min(rig.offsets("changelog")) > max(old_offsets), "commits")
        rig.check()
        worker.stop()
        rig.redis.kill()
        rig.redis.start()  # and now they are behind it, as its own might be
        worker = rig.worker(constants=STEADY)
        worker.wait_for_output("it is of another changelog")

        with rig.feeding():
            for broker in range(3) if long else [transaction_coordinator(rig)]:
                rig.wait_serving(worker)
                cluster.kill(broker)
                target = len(rig.sent) + 400
                wait_until(lambda n=target: len(rig.sent) > n, "input to be taken again")
                rig.wait_serving(worker)
                if long:
                    cluster.start(broker)
                    wait_until(lambda: all_in_sync(rig), "the broker to catch up")
        rig.check()
        worker.kill()


def assert_replicated(rig):
    found = rig.admin.list_topics(timeout=30).topics
    for topic in map(rig.topic, TOPICS):
        assert {len(p.replicas) for p in found[topic].partitions.values()} == {3}, topic
        resource = ConfigResource("topic", topic)
        config = rig.admin.describe_configs([resource])[resource].result()
        assert config["min.insync.replicas"].value == "2", topic


def all_in_sync(rig):
    topics = rig.admin.list_topics(timeout=30).topics.values()
    return all(len(p.isrs) == 3 for topic in topics for p in topic.partitions.values())


def transaction_coordinator(rig):
    return rig.admin.list_topics(timeout=30).topics["__transaction_state"].partitions[0].leader
