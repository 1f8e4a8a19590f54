"""Clusters that are less friendly than a developer's: each ends in progress, or a reason."""

import functools
import json
import resource
import time

import pytest

from hullwatch_worker.local import Kafka, scratch_directory
from tests.faults.conditions import lowered_limit, open_transaction, silent_address
from tests.faults.rig import ALONE, BROKER, STEADY, TOGETHER
from tests.stack import wait_until

pytestmark = pytest.mark.slow


def refused(number, size):
    return json.dumps({"question_id": f"q{number}", "padding": "x" * size}).encode()


def send(rig, lines):
    rig.sent += lines
    rig.send(lines)


# A shared commit that Kafka refuses is written again in smaller batches, which may be enough.
@pytest.mark.parametrize(
    ("commits", "recoveries"), [(ALONE, {1}), (TOGETHER, {0, 1})], ids=["alone", "together"]
)
def test_a_lowered_size_limit_costs_one_recovery_at_most_and_one_too_low_is_named(
    new_rig, commits, recoveries
):
    rig = new_rig(partitions=1)
    worker = rig.worker(constants=STEADY | commits)
    rig.feed(1000)
    send(rig, [refused(number, 20_000) for number in range(200)])  # batches grow to their largest
    rig.wait_drained()
    with lowered_limit(rig, "dead-letters"):
        send(rig, [refused(number, 20_000) for number in range(400)])
        rig.check()
        assert worker.metric("partition_restarts_total") in recoveries
    with lowered_limit(rig, "dead-letters", 10_000):
        rig.send([refused(0, 20_000)])
        assert worker.wait() == 1
    assert "dead-letters has max.message.bytes=10000" in worker.output().splitlines()[-1]


def test_a_record_that_kafka_will_never_take_stops_the_worker_and_is_named(new_rig):
    rig = new_rig(partitions=1)
    worker = rig.worker(setup=clock_ahead, constants=STEADY).wait_ready()
    rig.configure("aggregates", message_timestamp_after_max_ms=60_000)
    rig.feed(100)
    assert worker.wait() == 1
    assert f"INVALID_TIMESTAMP: {rig.topic('aggregates')}" in worker.output().splitlines()[-1]


def clock_ahead():
    now = time.time_ns
    time.time_ns = lambda: now() + 1800 * 10**9


def test_recoveries_that_lead_nowhere_end_in_an_exit(new_rig):
    rig = new_rig(partitions=1)
    rig.feed(100)
    for segment in rig.kafka.directory.glob(f"*/data/{rig.topic('events')}-0/*.log"):
        with segment.open("r+b") as file:
            file.seek(100)
            file.write(b"\xff\0\xff\0")
    worker = rig.worker(constants=STEADY | {"service.owner.RESTART_PAUSE": 0.05})
    assert worker.wait() == 1
    assert "without getting any further" in (last := worker.output().splitlines()[-1])
    assert "a checksum is wrong" in last


def test_a_silent_bootstrap_address_is_not_waited_for(rig):
    """aiokafka's timeout is so long here that one wait for it would fail the test."""
    patient = STEADY | {
        "kafka.connections.KAFKA_TIMEOUT": 600,
        "service.transport.KAFKA_TIMEOUT": 600,
    }
    with silent_address() as a, silent_address() as b, silent_address() as c:
        rig.worker(constants=patient, kafka=f"{a},{b},{rig.kafka.address},{c}")
        rig.feed(1000)
        rig.check()


def limit_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))


@pytest.mark.long
def test_96_partitions_are_served_with_256_open_files(new_rig):
    rig = new_rig(partitions=96)
    worker = rig.worker(limit_files, base={"kafka.topics.KAFKA_TIMEOUT": 60})  # to make 500 logs
    rig.feed(1000)
    rig.check()
    assert not worker.metric("redis_errors_total")
    assert "open files" not in worker.output()


def test_a_producers_open_transaction_shows_in_the_lag_and_in_a_metric_of_its_own(rig):
    worker = rig.worker(constants=STEADY | {"kafka.reading.FETCH_WAIT_MS": 200}).wait_ready()
    with open_transaction(rig):
        rig.feed(1000)
        wait_until(lambda: worker.metric("consumer_lag_records") == 1004, "the lag to show")
        blocked = functools.partial(worker.metric, "input_blocked_seconds", partition="2")
        wait_until(lambda: blocked() > 1, "the wait to show")
        assert worker.get("/healthz")[0] == 200
    rig.check()
    wait_until(lambda: worker.metric("consumer_lag_records") == blocked() == 0, "both to clear")


@pytest.mark.long
def test_logins_that_expire_and_a_short_transaction_limit_cost_no_recovery(new_rig):
    module = "org.apache.kafka.common.security.plain.PlainLoginModule"
    properties = BROKER | {
        "listener.name.login.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.login.plain.sasl.jaas.config": f'{module} required user_ann="secret";',
        "connections.max.reauth.ms": 2000,
        "transaction.max.timeout.ms": 60_000,
    }
    login = {"kafka_sasl_mechanism": "PLAIN", "kafka_username": "ann", "kafka_password": "secret"}
    listeners = {"LOGIN": "SASL_PLAINTEXT"}
    with (
        scratch_directory() as directory,
        Kafka(directory, properties=properties, listeners=listeners) as kafka,
    ):
        rig = new_rig(kafka)
        worker = rig.worker(constants=STEADY, kafka=kafka.addresses["LOGIN"], **login).wait_ready()
        with rig.feeding():
            time.sleep(7)
        rig.check()
        assert worker.metric("partition_restarts_total") == 0
        assert worker.metric("recovery_duration_seconds_count") == 4
        worker.kill()
