"""The released worker stores state on real servers, and today's goes on from it."""

import io
import json
import random
import subprocess
import tarfile
from pathlib import Path

import pytest
from redis import Redis

from hullwatch.rules import Rules
from tests.formats.test_samples import as_then
from tests.stack import HULLWATCH, assert_same, replayed, wait_until
from tests.streams import START

RELEASE = "7b3ff68"  # 0.1.0, which stores format 1
PACKAGES = "core", "worker"
QUESTIONS, FORECASTERS, EVENTS = 30, 12, 1600


@pytest.fixture(scope="module")
def released_worker(request):
    """Its command. The source keeps one path, so that it is compiled only once on a machine."""
    archive = ["git", "-C", Path(__file__).parents[2], "archive", RELEASE, *PACKAGES]
    try:
        source = subprocess.run(archive, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"needs a git clone that has the commit {RELEASE}")
    root = request.config.cache.mkdir(f"hullwatch-{RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(source)) as files:
        files.extractall(root, filter="data")
    path = ":".join(str(root / package) for package in PACKAGES)
    return "env", f"PYTHONPATH={path}", "NUMBA_DISABLE_JIT=0", *HULLWATCH, "worker"


def event(rng):
    """Of the kinds that both versions treat alike."""
    number, who = rng.randrange(QUESTIONS), {"forecaster_id": f"f{rng.randrange(FORECASTERS)}"}
    first = rng.randint(52, 75) / 100 if rng.random() < 0.9 else rng.random()
    three = {"probabilities": {"yes": first, "no": (1 - first) / 2, "maybe": (1 - first) / 2}}
    estimate = three if number % 3 == 0 else {"probability": first}
    choices = [
        (85, who | estimate | {"weight": rng.choice([1, 1, 2])}),
        (6, who | {"type": "withdraw"}),
        (3, {"type": "resolve", "outcome": rng.choice(["yes", "yes", "no", None])}),
        (5, {"type": "reopen"}),
        (1, who | {"type": "erase"}),
    ]
    weights, events = zip(*choices, strict=True)
    return {"question_id": f"q{number}"} | rng.choices(events, weights)[0]


def log():
    """Over several days, so that there is history. Some events come late."""
    rng = random.Random(1)
    times = (START + 300 * n - rng.choice([0, 0, 0, 0, 20_000]) for n in range(EVENTS))
    return [json.dumps(event(rng) | {"ts": ts}).encode() for ts in times]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["redis", "changelog"])
def test_an_upgrade_gives_what_a_replay_gives(stack, released_worker, source):
    lines = log()
    old = stack.worker(released_worker).wait_ready()
    stack.send(lines[: EVENTS // 2])
    stack.wait_drained()
    with Redis.from_url(stack.redis.url) as client:
        copies = [f"{stack.namespace}:forecasts:{p.partition}" for p in stack.partitions("events")]
        wait_until(lambda: client.exists(*copies) == len(copies), "the copies in Redis")
        assert old.stop() == 0
        if source == "changelog":
            client.delete(*copies)
    before = stack.aggregates()
    assert not any("embargoed" in aggregate for aggregate in before.values())  # it was 0.1.0
    open_then = {aggregate["alert_id"] for aggregate in before.values()} - {None}

    stack.send(lines[EVENTS // 2 : -200])  # these wait through the upgrade
    new = stack.worker(alert_kinds="escape").wait_ready()
    stack.wait_drained()
    assert bool(new.metric("recovery_records_total", source="redis")) == (source == "redis")
    assert "not using the copy" not in new.output()
    assert new.stop() == 0
    stack.worker(alert_kinds="escape").wait_ready()  # from what the conversion stored
    stack.send(lines[-200:])
    stack.wait_drained()

    rules = Rules(alert_kinds=("escape",))
    aggregates, alerts, dead_letters = replayed(lines, rules)
    for question, then in before.items():
        if (now := aggregates[question])["version"] == then["version"]:  # not published again
            aggregates[question] = as_then([now], [then])[0] | {"settings": then["settings"]}
    assert_same(stack.aggregates(), aggregates)
    published = stack.alerts()
    assert published.keys() == alerts.keys()
    for question, records in published.items():
        assert_same(records, as_then(alerts[question], records), question)
    closed = {a["alert_id"] for some in published.values() for a in some if a["state"] == "closed"}
    assert len(open_then & closed) >= 3
    refused = sorted((line, headers["reason"].decode()) for line, headers in stack.dead_letters())
    assert refused == dead_letters
    stack.assert_versions_rise()
    stack.assert_learned(lines, rules)
