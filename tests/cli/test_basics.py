"""What holds for every command."""

import json
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest

from hullwatch_worker.common.terminal import safe
from hullwatch_worker.local import free_port
from tests.cli.running import HOSTILE, HOSTILE_SHOWN, escape, forecast, started


def test_help_imports_nothing_heavy():
    script = "import sys, hullwatch_worker.cli as cli; cli.build(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "numba", "aiokafka", "faust", "redis", "rich", "matplotlib"} & {*loaded}


def test_version(hullwatch):
    assert hullwatch("--version") == (0, f"hullwatch {version('hullwatch')}\n", "")


def test_safe_text_holds_no_control_and_json_keeps_its_meaning():
    assert safe(HOSTILE + "\n\x7f\ud800") == HOSTILE_SHOWN + r"\n\u007f\ud800"
    assert safe("Zoë 预测 שלום 👩‍🔬") == "Zoë 预测 שלום 👩‍🔬"
    assert json.loads(safe(json.dumps(HOSTILE, ensure_ascii=False))) == HOSTILE


@pytest.mark.parametrize("command", ["send", "tail alerts", "redrive", "erase --question q"])
def test_an_unreachable_kafka_is_one_line(command, hullwatch, log):
    address, logs = f"127.0.0.1:{free_port()}", [log(escape())] * (command == "send")
    result = hullwatch(*command.split(), *logs, "--kafka", address)
    result.assert_failed(1, f"cannot reach Kafka at {address}: connection refused")


def test_an_unreachable_redis_is_one_line_without_its_password(hullwatch):
    address = f"127.0.0.1:{free_port()}"
    result = hullwatch("show", "q", "--redis", f"redis://:hunter2@{address}/0")
    result.assert_failed(1, f"cannot use Redis at {address}")
    assert "hunter2" not in result.err


@pytest.mark.parametrize(
    "command", ["tail alerts", "tail events --all", "redrive", "erase --forecaster ana"]
)
def test_a_mistyped_namespace_fails_and_creates_nothing(command, hullwatch, live):
    wrong = f"{live.namespace}-typo"
    hullwatch(*command.split(), "--namespace", wrong).assert_failed(1, f"has no topic {wrong}.")
    assert not [name for name in live.admin.list_topics(timeout=30).topics if wrong in name]


def test_a_closed_pipe_ends_a_command_quietly(log):
    many = log([forecast(f"q{i}", ts=1) for i in range(5000)])
    with started("replay", many, "--aggregates", "-") as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait() == 1
        assert [line for line in process.stderr if b"compiling" not in line] == []


def test_ctrl_c_is_one_line():
    with started("replay", "-", "--alerts", "-") as process:
        process.stdin.write(b"\n".join([*escape(), b""]))
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["alert_id"] == "q:5"  # before the input ends
        process.send_signal(signal.SIGINT)
        assert process.wait() == 1
        said = [line for line in process.stderr if b"compiling" not in line]
        assert said == [b"hullwatch: interrupted\n"]
