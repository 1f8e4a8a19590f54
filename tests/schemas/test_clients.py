"""The manual's recipes run against a real worker, and what comes out fits the schemas."""

import contextlib
import json
import os
import re
import subprocess
import sys

from typer.testing import CliRunner

from hullwatch_worker import cli
from hullwatch_worker.local import Child, program
from tests.schemas.validators import DOCS, exhaustive, published, validator
from tests.stack import wait_until


def log():
    """Something for every field of the output."""
    question = {"type": "question", "outcomes": ["a", "b", "c"], "ordered": True, "title": "Hm?"}
    question |= {"kind": "by_date", "closes_at": "2026-04-01T00:00:00Z"}
    events = []
    for name, ending in {
        "won": {"type": "resolve", "outcome": "a"},
        "void": {"type": "resolve", "outcome": None},
        "erased": {"type": "erase"},
        "thin": {"type": "withdraw", "forecaster_id": 0},
        "refused": {"type": "resolve", "outcome": "d"},
    }.items():
        story = [
            question,
            *({"forecaster_id": n, "probabilities": [0.5, 0.3, 0.2]} for n in range(5)),
        ]
        for day, event in enumerate([*story, ending], 1):
            events.append(event | {"question_id": name, "ts": f"2026-03-0{day}T09:00:00.5Z"})
    events.append(question | {"question_id": "empty"})
    story = [
        {"type": "question", "numeric": {"min": 0, "unit": "beds"}, "thresholds": [4], "tags": [1]},
        *({"forecaster_id": n, "quantiles": {"0.1": 1, "0.9": 9 + n}} for n in range(5)),
        {"type": "resolve", "value": 7},
    ]
    for day, event in enumerate(story, 1):
        events.append(event | {"question_id": "number", "ts": f"2026-03-0{day}T09:00:00Z"})
    return [json.dumps(event).encode() for event in events]


def check_output(aggregates, alerts):
    assert {a["status"] for a in aggregates} == {"open", "resolved", "annulled"}
    assert {a.get("reason") for a in alerts} >= {None, "resolved", "annulled", "erased", "crowd"}
    assert any(a.get("numeric", {}).get("scores") for a in aggregates)
    assert any("threshold" in a for a in alerts)
    for name, records in ("aggregate", aggregates), ("alert", alerts):
        schema = exhaustive(name)
        for record in records:
            schema.validate(record)
        assert not schema.is_valid(records[0] | {"ts": "yesterday"})


def test_replays_output_fits_the_schemas(tmp_path):
    (tmp_path / "log").write_bytes(b"\n".join(log()))
    files = {name: tmp_path / name for name in ("aggregates", "alerts")}
    found = {name: [] for name in files}
    for every, withheld in ("event", "0"), ("1d", "0"), ("end", "9"):
        flags = [f"--{name}={path}" for name, path in files.items()]
        command = ["replay", str(tmp_path / "log"), f"--every={every}", *flags]
        env = {"HULLWATCH_WITHHOLD_BELOW": withheld}
        assert CliRunner().invoke(cli.build(), command, None, env, False).exit_code == 0
        for name, path in files.items():
            found[name] += map(json.loads, path.read_text().splitlines())
    check_output(**found)
    assert {"day", "withheld", "scores"} <= set().union(*found["aggregates"])


def recipes(stack):
    """Each client's producer and subscriber as commands, with only the addresses changed."""
    page = (DOCS / "clients.md").read_text(encoding="utf-8")
    page = page.replace("localhost:9092", stack.kafka.address)
    page = page.replace("hullwatch.", f"{stack.namespace}.").replace('"my-', f'"{stack.namespace}-')
    runners = {"python": [sys.executable, "-c"], "sh": ["sh", "-ec"]}
    blocks = re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", page)
    commands = [[*runners[language], code] for language, code in blocks]
    return commands[::2], commands[1::2]


def test_the_recipes_work_and_the_workers_output_fits_the_schemas(stack, tmp_path):
    stack.worker().wait_ready()
    path = f"{program('kcat', 'kafkacat').parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path}
    producers, subscribers = recipes(stack)
    with contextlib.ExitStack() as running:
        with_aiokafka, with_confluent, with_kcat = (
            running.enter_context(Child(command, tmp_path / f"subscriber-{n}.log", env))
            for n, command in enumerate(subscribers)
        )
        others = ({"question_id": "rain", "forecaster_id": n, "probability": 0.7} for n in (1, 2))
        stack.send([json.dumps(event).encode() for event in others])
        for command in producers:
            subprocess.run(command, env=env, check=True, timeout=60)
        with_aiokafka.wait_for_output("rain:5 opened yes", "aiokafka")
        with_kcat.wait_for_output('"alert_id":"rain:5"', "kcat")
        wait_until(lambda: re.search(r"rain \[0\.(7|69999)", with_confluent.output()), "an average")
        assert not stack.read("forwarded")
        stack.send([b'{"type": "erase", "question_id": "rain"}'])
        with_confluent.wait_for_output("rain was erased", "confluent-kafka")

    stack.send(log())
    stack.wait_drained()
    for record in stack.read("events"):
        validator(published("event")).validate(json.loads(record.value()))
    aggregates, alerts = (
        [json.loads(record.value()) for record in stack.read(topic) if record.value()]
        for topic in ("aggregates", "alerts")
    )
    check_output(aggregates, alerts)
    ((_, headers),) = stack.dead_letters()
    message = published("asyncapi")["channels"]["dead-letters"]["messages"]["DeadLetter"]
    schema = validator(message["headers"] | {"additionalProperties": False})
    schema.validate({name: value.decode() for name, value in headers.items()})
