import re
import signal
import socket
import subprocess
import sys

import psutil
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from redis import Redis as RedisClient

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.local import Kafka, Redis, free_port
from tests.local.processes import gone

LOCAL = [sys.executable, "-m", "hullwatch_worker", "local"]


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


@pytest.mark.slow
def test_a_killed_broker_comes_back_with_its_committed_records(tmp_path):
    with Kafka(tmp_path / "a b é", listeners={"OTHER": "PLAINTEXT"}) as kafka:
        client = {"bootstrap.servers": kafka.address, "log_level": 0}
        admin = AdminClient(client | {"bootstrap.servers": kafka.addresses["OTHER"]})
        admin.create_topics([NewTopic("kept", 1)])["kept"].result()
        producer = Producer(client | {"transactional.id": "test"})
        producer.init_transactions()
        producer.begin_transaction()
        producer.produce("kept", b"value")
        producer.commit_transaction()
        del admin, producer

        def first_value():
            with Consumer(client | {"group.id": "test"}) as consumer:
                consumer.assign([TopicPartition("kept", 0, 0)])
                return consumer.poll(60).value()

        assert first_value() == b"value"  # a broker killed any sooner can lose the commit's marker
        kafka.kill()
        assert not kafka.running
        kafka.start()
        assert first_value() == b"value"
    assert not kafka.running


def test_a_killed_redis_comes_back_with_its_last_snapshot(tmp_path):
    with Redis(tmp_path, arguments=["--requirepass", "word"]) as redis:
        with RedisClient.from_url(redis.url, password="word") as client:
            client.set("saved", 1)
            client.save()
            client.set("unsaved", 1)
        redis.kill()
        redis.start()
        with RedisClient.from_url(redis.url, password="word") as client:
            assert client.keys() == [b"saved"]


@pytest.mark.parametrize("server", [Kafka, Redis])
def test_a_taken_port_is_named(server, taken_port, tmp_path):
    message = f"{server.__name__} cannot listen on 127.0.0.1:{taken_port}: address already in use"
    with pytest.raises(HullwatchError, match=message), server(tmp_path, port=taken_port):
        pass


def test_a_taken_default_port_gives_way_to_a_free_one(taken_port):
    other = free_port(taken_port)
    assert other != taken_port
    assert free_port(other) == other


def test_a_redis_that_cannot_start_says_why(tmp_path):
    with (
        pytest.raises(HullwatchError, match=r"^Redis stopped while starting: .*maxmemory.*$"),
        Redis(tmp_path, arguments=["--maxmemory", "plenty"]),
    ):
        pass


def test_a_kafka_that_cannot_start_says_why(tmp_path):
    with (
        pytest.raises(HullwatchError, match=r"^Kafka stopped while .*num\.io\.threads.*$"),
        Kafka(tmp_path, properties={"num.io.threads": "plenty"}),
    ):
        pass


def test_the_command_serves_on_loopback_alone_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    ports = [f"--kafka-port={free_port()}", f"--redis-port={free_port()}"]
    with subprocess.Popen([*LOCAL, *ports], stdout=subprocess.PIPE, text=True) as command:
        try:
            printed = command.stdout.readline() + command.stdout.readline()
            settings = dict(re.findall(r"^export HULLWATCH_(\w+)=(\S+)$", printed, re.MULTILINE))
            assert RedisClient.from_url(settings["REDIS"]).ping()
            admin = AdminClient({"bootstrap.servers": settings["KAFKA"], "log_level": 0})
            assert len(admin.list_topics(timeout=30).brokers) == 1
            family = psutil.Process(command.pid).children(recursive=True)
            listening = [
                connection.laddr.ip
                for process in family
                for connection in process.net_connections()
                if connection.status == psutil.CONN_LISTEN
            ]
            assert listening == ["127.0.0.1"] * 3  # broker, controller, Redis
        finally:
            command.send_signal(signal.SIGTERM)
    assert command.returncode == 0
    assert all(map(gone, family))
    assert not list(tmp_path.iterdir())
