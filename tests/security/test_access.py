"""Every command, through every kind of lock, with only the privileges that the manual lists."""

import asyncio
import contextlib
import fnmatch
import json
import re
import time
import urllib.request

import psutil
import pytest
from confluent_kafka.admin import NewPartitions

from hullwatch_worker import Client
from hullwatch_worker.common import settings
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.kafka import topics
from hullwatch_worker.local import free_port
from hullwatch_worker.service.redis_client import (
    redis_client,
)
from hullwatch_worker.service.redis_copy import Copy
from tests.notify.receiver import SECRET
from tests.security.commands import FORECASTS, WRITE_TOKEN, assert_no_secret
from tests.security.grants import Grant, kafka_grants, redis_rules
from tests.stack import Stack, wait_until

EARLY = '{"type": "withdraw", "question_id": "undeclared", "forecaster_id": "f0"}\n'
RESOLUTION = '{"type": "resolve", "question_id": "q", "outcome": "yes"}'


def use_every_command(commands, hooks, tmp_path):
    def wait(condition, what):
        def holds():
            denied = commands.servers.denials(commands.namespace)
            assert not denied, "the tables in docs/security.md lack these"
            return condition()

        wait_until(holds, what)

    def tailed(topic):
        return [json.loads(line) for line in commands.run("tail", topic, "--all").splitlines()]

    def shown():
        try:
            return len(commands.run("show", "q").splitlines())
        except HullwatchError as error:
            if not re.search("no copy|no question", str(error)):  # the worker has yet to write it
                raise

    def served():
        try:
            with urllib.request.urlopen(f"http://{page}/api/questions/q", timeout=10) as reply:
                return json.load(reply)["forecasters"]
        except OSError:  # until it listens, and has caught up
            assert server.poll() is None

    page = f"127.0.0.1:{free_port()}"
    worker = commands.start("worker")
    server = commands.start("serve", serve_listen=page, serve_write_token=WRITE_TOKEN)
    notify = commands.start("notify", notify_url=hooks.url("ops"), notify_secret=SECRET)
    wait(lambda: worker.poll() is not None or worker.get("/readyz")[0] == 200, "the worker")
    assert worker.poll() is None
    notify.wait_for_output("following partition", "notify")
    (tmp_path / "log").write_text(FORECASTS + EARLY)
    commands.run("send", str(tmp_path / "log"))
    wait(lambda: hooks.taken("ops") == ["q:5 opened"], "the notification")
    wait(lambda: shown() == 5, "the forecasts to show")
    assert len(tailed("events")) == 6
    assert tailed("aggregates")[-1]["forecasters"] == 5
    assert [alert["alert_id"] for alert in tailed("alerts")] == ["q:5"]
    commands.run("redrive")
    wait(lambda: len(tailed("dead-letters")) == 2, "the dead letter to come round again")
    commands.run("erase", "--forecaster", "f0")
    wait(lambda: shown() == 4, "the erasure")
    wait(lambda: served() == 4, "the page's API")
    commands.run("ban", "f1")
    with Client(f"http://{page}", write_token=WRITE_TOKEN, timeout=90) as client:
        assert client.submit(
            {"type": "withdraw", "question_id": "q", "forecaster_id": "f2"}
        ).version
    assert len(tailed("receipts")) == 2
    assert_no_secret(worker.get("/metrics")[1])
    assert notify.stop() == 0
    return worker


@pytest.mark.parametrize(
    "ways",
    [
        ("mutual TLS", "user and TLS"),
        pytest.param(("PLAIN", "user in URL"), marks=pytest.mark.slow),
        pytest.param(("SCRAM-SHA-256", "password"), marks=pytest.mark.slow),
    ],
    ids=", ".join,
)
def test_every_command_works_and_logs_no_secret(servers, connect, namespace, tmp_path, hooks, ways):
    servers.grant(namespace)
    with connect(*ways) as commands:
        worker = use_every_command(commands, hooks, tmp_path)
        sockets = psutil.Process(worker.pid).net_connections()
        assert ["{}:{}".format(*s.laddr) for s in sockets if s.status == "LISTEN"] == [worker.http]
        for faust_view in "/", "/table/", "/table/forecasts/q/", "/router/", "/graph/":
            assert worker.get(faust_view)[0] == 404
        assert worker.stop() == 0


@pytest.mark.slow
def test_the_manuals_privileges_suffice_and_each_is_used(
    servers, connect, namespace, tmp_path, hooks
):
    """If this fails after a change to what a command does, change the tables in security.md."""

    def unused_grants():
        allowed = servers.decisions("Allowed", namespace)
        return {
            grant
            for grant in kafka_grants(namespace)
            if not any(
                used._replace(name=grant.name) == grant and fnmatch.fnmatch(used.name, grant.name)
                for used in allowed
            )
        }

    def unused_rules(user):
        counts = servers.redis_admin.info("commandstats")
        called = {name.replace("cmdstat_", "+") for name in counts if counts[name]["calls"]}
        return {rule for rule in redis_rules(namespace)[user] if rule[0] == "+"} - called

    servers.grant(namespace)
    stack = Stack(servers.kafka, servers.redis, namespace, tmp_path, partitions=0)
    events = stack.topic("events")
    with connect("SCRAM-SHA-512", "user and TLS") as commands:
        (tmp_path / "first").write_text(FORECASTS)
        commands.run("send", str(tmp_path / "first"))  # which creates the topic, as a worker may
        stack.admin.delete_topics([events])[events].result()
        wait_until(lambda: not stack.partitions("events"), "the topic to go")
        assert use_every_command(commands, hooks, tmp_path).stop() == 0

        # What is left: second runs, a grown topic, a resolution that must be forwarded, a tick.
        commands.run("redrive")
        commands.start("notify", notify_url=hooks.url("ops"), notify_secret=SECRET)
        stack.admin.create_partitions([NewPartitions(events, 2)])[events].result()
        wait_until(lambda: len(stack.partitions("events")) == 2, "the new partition")
        producer = stack.producer()
        producer.produce(events, RESOLUTION, partition=1)
        closing = {"type": "question", "question_id": "t", "outcomes": ["no", "yes"]}
        producer.produce(events, json.dumps(closing | {"closes_at": time.time() + 1}), partition=0)
        assert producer.flush(30) == 0
        servers.redis_admin.config_resetstat()  # from here on, only the worker uses Redis
        worker = commands.start("worker", publish_scores="true").wait_ready()
        wait_until(lambda: commands.run("tail", "scores", "--all"), "the resolution's scores")
        with contextlib.suppress(AssertionError):  # the assertions below say more
            wait_until(lambda: not unused_grants() and not unused_rules("worker"), "", timeout=45)
        assert not unused_grants()
        assert not unused_rules("worker")
        assert not worker.metric("redis_errors_total")
        assert worker.stop() == 0

        servers.redis_admin.config_resetstat()
        commands.run("show", "q")
        asyncio.run(read_a_busy_copy(servers, namespace))
        assert not unused_rules("show")
    assert not servers.denials(namespace)


async def read_a_busy_copy(servers, namespace):
    """As `show` does when the copy keeps changing under it."""
    async with redis_client(settings.load(**servers.redis_settings("user and TLS", "show"))) as db:
        assert await Copy(db, namespace, 0).snapshot()


def test_a_missing_acl_stops_a_command_and_is_named(
    servers, connect, namespace, tmp_path, hooks, monkeypatch
):
    missing = {
        "worker": Grant("worker", "GROUP", namespace, "READ"),
        "notify": Grant("notify", "GROUP", f"{namespace}.notify.*", "READ"),
    }
    write = Grant("send", "TOPIC", f"{namespace}.events", "WRITE")
    servers.grant(namespace, without=[*missing.values(), write])
    with connect("PLAIN", "password", log_level="error") as commands:
        notify = {"notify_url": hooks.url("ops"), "notify_secret": SECRET}
        for child in [commands.start(command, **notify) for command in missing]:
            assert child.wait(90) == 1
            (line,) = child.output().splitlines()
            assert f"an ACL is missing for the group {namespace}" in line
        (tmp_path / "log").write_text(FORECASTS)
        monkeypatch.setattr(topics, "KAFKA_TIMEOUT", 0.5)
        with pytest.raises(HullwatchError, match="an ACL to read or write it may be missing"):
            commands.run("send", str(tmp_path / "log"))


def test_a_worker_with_only_the_acls_of_0_1_0_names_the_new_topic_and_changes_no_state(
    servers, connect, namespace, tmp_path
):
    new = [g for g in kafka_grants(namespace) if g.name.endswith((".receipts", ".scores"))]
    servers.grant(namespace, without=new)
    with connect("PLAIN", "password", log_level="error") as commands:
        worker = commands.start("worker")
        assert worker.wait(90) == 1
        (line,) = worker.output().splitlines()
        assert re.search(rf"cannot create {namespace}\.receipts: .*docs/security\.md", line)
    stack = Stack(servers.kafka, servers.redis, namespace, tmp_path, partitions=0)
    assert not any(stack.offsets("changelog"))


def test_a_retention_that_cannot_be_applied_stops_the_worker(servers, namespace, tmp_path):
    servers.grant(namespace)
    Stack(servers.kafka, servers.redis, namespace, tmp_path)
    login = servers.kafka_settings("PLAIN", "worker")
    chosen = settings.load(**login, namespace=namespace, keep_events="1d")
    with pytest.raises(HullwatchError, match=r"cannot apply keep_events .* allow AlterConfigs"):
        asyncio.run(topics.prepare(chosen))
