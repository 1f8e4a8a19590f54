"""Kafka, Redis, a worker and the page on loopback, and what the worker says of itself."""

import contextlib
import http.client
import json
import os
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from prometheus_client.parser import text_string_to_metric_families

from hullwatch.rules import Rules
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import PREFIX, Settings
from hullwatch_worker.common.terminal import progress, say
from hullwatch_worker.kafka.bulk import COMPILING
from hullwatch_worker.local import Child, Kafka, Redis, free_port
from hullwatch_worker.local.ports import HOST

PYTHON = [sys.executable, "-P"]  # -P: a file in the current directory cannot pose as a module
READY_SECONDS = 180

# Metrics by name, less the prefix, and then by their `result` or `status` label, or "".
Figures = defaultdict[str, Counter[str]]


@dataclass(frozen=True)
class Servers:
    settings: Settings
    processes: dict[str, Child]

    def check(self) -> None:
        for name, process in self.processes.items():
            if (status := process.poll()) is not None:
                cause = f": {process.complaint()}" if status > 0 else ""
                raise HullwatchError(f"{name} stopped with status {status}{cause}")

    def ask_worker(self, path: str) -> str | None:
        """What the worker serves at that path, if it answers and is well."""
        connection = http.client.HTTPConnection(*self.settings.http_address, timeout=5)
        with (
            contextlib.suppress(OSError, http.client.HTTPException),
            contextlib.closing(connection),
        ):
            connection.request("GET", path)
            if (reply := connection.getresponse()).status == 200:
                return reply.read().decode()
        return None

    def figures(self) -> Figures | None:
        if (metrics := self.ask_worker("/metrics")) is None:
            return None
        figures = Figures(Counter)
        for family in text_string_to_metric_families(metrics):
            for name, labels, value, *_ in family.samples:
                if labels.get("type") == "tick":  # the worker makes its own, which we did not feed
                    continue
                label = labels.get("result") or labels.get("status") or ""
                figures[name.removeprefix("hullwatch_")][label] += int(value)
        return figures


@contextlib.contextmanager
def started(directory: Path, rules: Rules, extra: Mapping[str, Any]) -> Iterator[Servers]:
    """Of the user's settings only the rules count: the rest may be those of a real cluster."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(PREFIX)}
    with contextlib.ExitStack() as stack:

        def start(name: str, *arguments: str | Path) -> Child:
            child = Child([*PYTHON, *arguments], directory / f"{name}.log", environment)
            stack.callback(child.kill)  # nothing here is worth a clean stop
            return child

        config = directory / "hullwatch.toml"
        worker = start("worker", "-m", "hullwatch_worker.demo.worker", config)
        with progress("Starting Kafka and Redis", None):
            redis = stack.enter_context(Redis(directory / "redis", free_port(6379)))
            kafka = stack.enter_context(Kafka(directory / "kafka", port=free_port(9092)))
        chosen = {name: getattr(rules, name) for name in Rules.__struct_fields__} | dict(extra)
        chosen |= {"kafka": kafka.address, "redis": redis.url, "http": f"{HOST}:{free_port(6066)}"}
        chosen["serve_listen"] = f"{HOST}:{free_port(8066)}"
        draft = config.with_suffix(".draft")  # the worker reads the file as soon as it exists
        draft.write_text("\n".join(_toml(msgspec.to_builtins(chosen))), encoding="utf-8")
        draft.rename(config)
        page = start("page", "-m", "hullwatch_worker", "serve", "--config", config)
        assert redis.process
        processes = {"Kafka": kafka.processes[0], "Redis": redis.process, "the worker": worker}
        servers = Servers(Settings(**chosen), processes | {"the page": page})
        _wait_for_compiler(servers)
        _wait_for_worker(servers)
        page.wait_for_output(servers.settings.serve_listen, "the page")
        yield servers


def _wait_for_compiler(servers: Servers) -> None:
    """With no limit, as that depends on the machine. The worker listens once it is over."""
    worker = servers.processes["the worker"]

    def wait(until: Callable[[], bool] = lambda: False) -> bool:
        while not (early := until()) and servers.ask_worker("/metrics") is None:
            servers.check()
            time.sleep(0.05)
        return early

    if wait(until=lambda: COMPILING in worker.output()):
        say(COMPILING)
        with progress("Compiling", None):
            wait()


def _wait_for_worker(servers: Servers) -> None:
    deadline = time.monotonic() + READY_SECONDS
    with progress("Starting the worker", None):
        while servers.ask_worker("/readyz") is None:
            servers.check()
            if time.monotonic() > deadline:
                cause = servers.processes["the worker"].complaint()
                raise HullwatchError(f"the worker was not ready in {READY_SECONDS} s: {cause}")
            time.sleep(0.1)


def _toml(table: dict[str, object], prefix: str = "") -> Iterator[str]:
    """Dotted keys. JSON spells our strings and numbers as TOML does, but for the DEL character."""
    for key, value in table.items():
        name = prefix + json.dumps(key, ensure_ascii=False).replace("\x7f", "\\u007f")
        if isinstance(value, dict):
            yield from _toml(value, f"{name}.")
        elif value is not None:  # TOML has no null: a rule that is off is left out
            yield f"{name} = {json.dumps(value)}"
