"""A wrong certificate, password or protocol ends in one line that names it, and no secret."""

import asyncio
import socket

import pytest

from hullwatch_worker.common import settings
from hullwatch_worker.common.errors import HullwatchError, UsageError
from hullwatch_worker.kafka.connections import check_kafka
from hullwatch_worker.local import Redis, free_port
from hullwatch_worker.service.redis_client import (
    REDIS_ERRORS,
    redis_client,
    redis_failure,
)
from hullwatch_worker.web.server import LISTENING
from tests.notify.receiver import SECRET
from tests.security.commands import FORECASTS, assert_no_secret
from tests.security.servers import PASSWORD, TELLTALE

NO_SASL = dict.fromkeys(["kafka_sasl_mechanism", "kafka_username", "kafka_password"])
NO_TLS = dict.fromkeys(["kafka_tls", "kafka_ca_file"])
NO_CLIENT = dict.fromkeys(["kafka_cert_file", "kafka_key_file"])
WRONG = f"{PASSWORD}!"


def complaint(attempt, chosen, kind=HullwatchError):
    with pytest.raises(kind) as caught:
        asyncio.run(attempt(settings.load(**chosen)))
    assert_no_secret(str(caught.value))
    assert "\n" not in str(caught.value)
    return str(caught.value)


async def use_redis(chosen):
    try:
        async with redis_client(chosen) as client:
            await client.exists("key")
    except REDIS_ERRORS as error:
        raise redis_failure(chosen, error) from None


def filled(changes, servers):
    files, listeners = servers.certificates, servers.kafka.addresses
    values = vars(files) | listeners | {"tls_port": listeners["TLS"].split(":")[1]}
    values |= {"plain": servers.redis.port, "secure": servers.redis_tls_port}
    return {
        name: value.format_map(values) if value and "password" not in name else value
        for name, value in changes.items()
    }


@pytest.mark.parametrize(
    ("way", "changes", "words"),
    [
        ("TLS", {"kafka_ca_file": "{other_ca}"}, "certificate is not trusted"),
        ("TLS", {"kafka_ca_file": None}, "see kafka_ca_file"),
        ("TLS", {"kafka": "localhost:{tls_port}"}, "for another host name"),
        ("TLS", NO_TLS, "may want TLS"),
        ("TLS", {"kafka": "{PLAINTEXT}"}, "may not use TLS"),
        ("mutual TLS", NO_CLIENT, "client certificate"),
        ("mutual TLS", NO_CLIENT | {"kafka_cert_file": "{stranger}"}, "client certificate"),
        ("PLAIN", {"kafka_password": WRONG}, "refused kafka_username and kafka_password"),
        ("SCRAM-SHA-256", {"kafka_password": WRONG}, "refused kafka_username and kafka_password"),
        ("SCRAM-SHA-512", {"kafka_username": "nobody"}, "refused kafka_username"),
        ("PLAIN", {"kafka_sasl_mechanism": "SCRAM-SHA-256"}, "does not offer SCRAM-SHA-256"),
        ("PLAIN", NO_SASL, "may want SASL"),
        ("PLAIN", NO_TLS, "may want TLS"),
        ("PLAIN", {"kafka": "{TLS}"}, "does not use SASL"),
    ],
)
def test_kafka_names_what_is_wrong(servers, way, changes, words):
    chosen = servers.kafka_settings(way, "tail") | filled(changes, servers)
    assert words in complaint(check_kafka, chosen)


def test_a_silent_or_dead_bootstrap_server_does_not_hide_a_live_one(servers):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        others = f"127.0.0.1:{silent.getsockname()[1]},127.0.0.1:{free_port()}"
        chosen = servers.kafka_settings("TLS", "tail")
        asyncio.run(check_kafka(settings.load(**chosen | {"kafka": f"{others},{chosen['kafka']}"})))


@pytest.mark.parametrize(
    ("way", "changes", "words"),
    [
        ("password", {"redis_password": WRONG}, "see redis_password"),
        ("password", {"redis_password": None}, "see redis_password"),
        ("password", {"redis": "redis://nobody@127.0.0.1:{plain}"}, "refused the user name"),
        ("password", {"redis": "redis://127.0.0.1:{secure}"}, "want TLS"),
        ("password", {"redis": "rediss://127.0.0.1:{plain}"}, "not use TLS"),
        ("user and TLS", {"redis_ca_file": "{other_ca}"}, "certificate is not trusted"),
        ("user and TLS", {"redis_ca_file": None}, "see redis_ca_file"),
        ("user and TLS", {"redis": "rediss://localhost:{secure}"}, "for another host name"),
        ("user and TLS", {"redis_cert_file": None}, "client certificate"),
    ],
)
def test_redis_names_what_is_wrong(servers, way, changes, words):
    chosen = servers.redis_settings(way, "show") | filled(changes, servers)
    assert words in complaint(use_redis, chosen)


def test_a_redis_that_quotes_the_login_back_does_not_leak_it(tmp_path):
    hidden = [word for name in ("HELLO", "AUTH") for word in ("--rename-command", name, "")]
    with Redis(tmp_path, arguments=hidden) as server:
        chosen = {"redis": server.url, "redis_password": PASSWORD}
        assert "unknown command" in complaint(use_redis, chosen)


def test_a_refused_write_names_its_cause_and_not_the_forecasts(servers):
    async def write(chosen):
        async with redis_client(chosen) as client:
            try:
                await client.pipeline().hset("elsewhere", "page", TELLTALE).execute()
            except REDIS_ERRORS as error:
                raise redis_failure(chosen, error) from None

    servers.grant("ns")
    assert "permissions" in complaint(write, servers.redis_settings("user in URL", "worker"))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"kafka_ca_file": "{directory}/missing"}, "kafka_ca_file: No such file"),
        ({"kafka_ca_file": "{locked_keys[tail]}"}, "PEM form"),
        ({"kafka_key_password": WRONG}, "kafka_key_password"),
        ({"kafka_key_file": "{stranger}"}, "a certificate and its key"),
        ({"kafka_key_password": f"{TELLTALE}\udcff"}, "kafka_key_password is not UTF-8"),
        ({"kafka": f"user:{TELLTALE}@127.0.0.1:1"}, "HOST:PORT"),
        ({"redis_ca_file": "{directory}/missing"}, "redis_ca_file: No such file"),
        ({"redis": f"rediss://127.0.0.1:{{secure}}?pasword={TELLTALE}"}, "not understood"),
        *[
            ({"redis": f"rediss://user:{password}@127.0.0.1:{{secure}}/0"}, "percent-encode")
            for password in (f"{TELLTALE}/x", f"1/{TELLTALE}", f"1#{TELLTALE}", f"[{TELLTALE}")
        ],
    ],
)
def test_a_bad_file_or_url_is_a_wrong_call(servers, changes, words):
    async def connect(chosen):
        await check_kafka(chosen)
        await use_redis(chosen)

    chosen = servers.kafka_settings("mutual TLS", "tail")
    chosen |= servers.redis_settings("user and TLS", "show") | filled(changes, servers)
    assert words in complaint(connect, chosen, UsageError)


def test_each_command_says_in_one_line_that_its_password_is_wrong(
    servers, connect, namespace, tmp_path, hooks
):
    (tmp_path / "log").write_text(FORECASTS)
    calls = [["worker"], ["notify"], ["send", tmp_path / "log"], ["tail", "alerts"], ["redrive"]]
    calls += [["erase", "--question", "q"], ["serve", "--listen", f"127.0.0.1:{free_port()}"]]
    servers.grant(namespace)
    wrong = {"kafka_password": WRONG, "notify_url": hooks.url("ops"), "notify_secret": SECRET}
    with connect("PLAIN", "password", log_level="info") as commands:
        expected = {commands.start(*call, **wrong): "kafka_password" for call in calls}
        for call in ["worker"], ["show", "q"]:
            expected[commands.start(*call, redis_password=WRONG)] = "redis_password"
        for child, setting in expected.items():
            assert child.wait(90) == 1
            (line,) = (line for line in child.output().splitlines() if LISTENING not in line)
            assert setting in line
