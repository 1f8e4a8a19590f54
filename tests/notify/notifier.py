"""Run the command between a real Kafka and a receiver on loopback."""

import json
import sys

import pytest

from hullwatch_worker.local import Child, free_port
from tests.notify.receiver import SECRET, TOKEN
from tests.stack import Probed, wait_until

PARTITIONS = 2
LAUNCH = """
from hullwatch_worker import cli
from hullwatch_worker.notify import member, policy
{}
cli.main()
"""


class Process(Child, Probed):
    def __init__(self, command, log, env, probed):
        self.http = f"127.0.0.1:{free_port()}"
        super().__init__(command, log, env | {"HULLWATCH_NOTIFY_HTTP": self.http * probed})


class Notifier:
    def __init__(self, stack, hooks):
        self.stack, self.hooks, self.copies = stack, hooks, []
        self.producer = stack.producer()
        self.probed, self.setup = False, ""  # Python to run first, to shorten waits

    def start(self, **receivers):
        config = self.stack.directory / "notify.toml"
        with config.open("w") as file:
            for name, options in receivers.items():
                table = {"name": name, "url": self.hooks.url(name), "secret": SECRET} | options
                print("[[receivers]]", file=file)
                for key, value in table.items():
                    print(key, "=", json.dumps(value), file=file)
        env = self.stack.env | {"HULLWATCH_LOG_LEVEL": "debug"}
        log = self.stack.directory / f"notify-{len(self.copies)}.log"
        command = [sys.executable, "-c", LAUNCH.format(self.setup), "notify", "--config", config]
        self.copies.append(Process(command, log, env, self.probed))
        return self.copies[-1]

    def run(self, **receivers):
        copy = self.start(**receivers)
        self.wait_for_log(copy, "following partition", PARTITIONS * len(receivers))
        return copy

    def wait_for_log(self, copy, text, times=1):
        def logged():
            status = copy.poll()
            assert copy.output().count(text) >= times or status is None, copy.output()
            return copy.output().count(text) >= times

        wait_until(logged, f"{text!r} in the log")

    def publish(self, *alerts, partition=0, producer=None, **options):
        producer = self.producer if producer is None else producer
        for one in alerts:
            value = one if isinstance(one, bytes) else json.dumps(one)
            producer.produce(self.stack.topic("alerts"), value, partition=partition, **options)
        assert producer.flush(30) == 0

    def wait_for_metric(self, name, value, **labels):
        def shown():
            return self.copies[-1].metric(f"notify_{name}", **labels) == value

        wait_until(shown, f"{name} {labels} to be {value}")

    def expect(self, name, *wanted):
        wait_until(lambda: len(self.hooks.taken(name)) >= len(wanted), f"{name} to get {wanted}")
        assert self.hooks.taken(name) == list(wanted)


@pytest.fixture
def notifier(stack, hooks, request):
    if "real_worker" not in request.node.name:
        stack.create("alerts", PARTITIONS)
    made = Notifier(stack, hooks)
    yield made
    for copy in made.copies:
        copy.kill()
        print(log := copy.output())
        assert "Traceback" not in log
        assert TOKEN not in log
        assert SECRET[6:30] not in log
