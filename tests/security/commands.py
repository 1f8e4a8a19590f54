"""Run the commands that connect, each as its own user."""

import json
import os
import sys
from unittest import mock

from hullwatch_worker import cli
from hullwatch_worker.local import Child
from tests.notify.receiver import SECRET, TOKEN
from tests.security.servers import TELLTALE
from tests.stack import HULLWATCH, Worker

# The worker, but trimming forwarded events without waiting half a minute.
HASTY = """
from hullwatch_worker import cli
from hullwatch_worker.service import owner
assert owner.PURGE_INTERVAL
owner.PURGE_INTERVAL = 0.2
cli.main()
"""
WRITE_TOKEN = f"to-write-{TOKEN}"
FORECASTS = "".join(
    json.dumps({"question_id": "q", "forecaster_id": f"f{n}", "probability": 0.6 + n / 50}) + "\n"
    for n in range(5)
)


def assert_no_secret(text):
    for secret in TELLTALE, TOKEN, SECRET[6:30], "PRIVATE KEY":
        assert secret not in text


class Commands:
    """Leaving it checks every log for secrets."""

    def __init__(self, servers, namespace, directory, capture, kafka_way, redis_way, log_level):
        self.servers, self.namespace, self.directory = servers, namespace, directory
        self.capture, self.ways, self.log_level = capture, (kafka_way, redis_way), log_level
        self.children = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for child in self.children:
            child.kill()
            print(child.output()[-3000:])
        for child in self.children:
            assert_no_secret(child.output())

    def variables(self, user, **more):
        settings = {"namespace": self.namespace, "partitions": "1", "log_level": self.log_level}
        settings |= self.servers.kafka_settings(self.ways[0], user)
        settings |= self.servers.redis_settings(self.ways[1], user) | more
        return {f"HULLWATCH_{name.upper()}": value for name, value in settings.items()}

    def run(self, command, *arguments):
        """In this process, which saves a second of imports. Its failure is raised."""
        self.capture.readouterr()
        with mock.patch.dict(os.environ, self._inherited() | self.variables(command), clear=True):
            assert not cli.build()([command, *arguments], standalone_mode=False)
        out, err = self.capture.readouterr()
        assert_no_secret(out + err)
        return out

    def start(self, command, *arguments, **settings):
        env = self._inherited() | self.variables(command, **settings)
        log = self.directory / f"{command}-{len(self.children)}.log"
        if command == "worker":
            self.children.append(Worker(log, env, [sys.executable, "-c", HASTY, "worker"]))
        else:
            self.children.append(Child([*HULLWATCH, command, *arguments], log, env))
        return self.children[-1]

    def _inherited(self):
        return {name: value for name, value in os.environ.items() if "HULLWATCH_" not in name}
