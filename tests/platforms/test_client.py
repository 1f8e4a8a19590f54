import asyncio
import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from hullwatch.records import Aggregate, Alert
from hullwatch_worker import AsyncClient, Client
from hullwatch_worker.client import (
    Missed,
    NotFoundError,
    PendingError,
    RefusedError,
    RejectedError,
    Removed,
    UnavailableError,
    asynchronous,
)
from hullwatch_worker.local import free_port
from tests.platforms.posting import WRITE_TOKEN, WritingServer, forecast
from tests.stack import wait_until

WEB_APP = """
import os, sys
from hullwatch_worker import Client

client = Client(sys.argv[1], timeout=90)
client.alerts()
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0
client.alerts()
assert not {"numpy", "numba", "aiokafka", "faust", "redis"} & sys.modules.keys()
if not child:
    os._exit(0)
"""


def test_it_imports_nothing_heavy_outlives_a_fork_and_need_not_be_closed(site):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", WEB_APP, site.server.url]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")


@pytest.mark.parametrize("name", ["a/b ?#%25é+&", ".."])
def test_it_submits_and_reads_what_it_wrote(client, q, name):
    name = name if name == ".." else name + q
    start = datetime(2026, 1, 1, tzinfo=UTC)
    events = [
        forecast(name, np.float32(0.75), f"{name}{n or ''}", ts=start + timedelta(days=n))
        for n in range(5)
    ]
    receipts = client.submit_many(iter(events))
    assert [receipt.version for receipt in receipts] == [1, 2, 3, 4, 5]
    assert client.aggregate(name, version=5).average == [0.75, 0.25]
    wait_until(lambda: len(client.history(name)) == 4, "the sealed days")
    wait_until(lambda: client.alerts(question_id=name, state="open"), "the alert")
    client.submit({"type": "resolve", "question_id": name, "outcome": "yes"})
    wait_until(lambda: name in [row.forecaster_id for row in client.leaderboard()], "the ranks")
    assert client.forecaster(name).ranking.brier == pytest.approx(0.125)
    wait_until(lambda: client.alerts(question_id=name)[0].right, "the alert's closing")


def test_long_lists_go_both_ways_in_parts(client, q, monkeypatch):
    monkeypatch.setattr(asynchronous, "EVENTS_A_REQUEST", 100)
    names = [f"{q}-{n}" for n in range(450)]
    declared = {"type": "question", "outcomes": ["a", "b"], "tags": [q]}
    receipts = client.submit_many(declared | {"question_id": name} for name in names)
    assert [receipt.question_id for receipt in receipts] == names
    wait_until(lambda: len(client.aggregates(tag=q)) == len(names), "the questions")
    assert {aggregate.question_id for aggregate in client.aggregates(tag=q)} == set(names)


def test_threads_may_share_it(client, q):
    with ThreadPoolExecutor(8) as pool:
        receipts = list(pool.map(lambda n: client.submit(forecast(q, who=n)), range(16)))
    assert sorted(receipt.version for receipt in receipts) == list(range(1, 17))


def test_its_errors_name_the_cause(site, client, q):
    with pytest.raises(RefusedError, match=r"invalid_estimate: .*percent") as refusal:
        client.submit(forecast(q, 60))
    assert pickle.loads(pickle.dumps(refusal.value)).receipt.result == "refused"
    with pytest.raises(NotFoundError, match="no such question"):
        client.aggregate(q)
    with pytest.raises(ValueError, match="Out of range float"):  # as null, it would annul
        client.submit({"type": "resolve", "question_id": q, "value": math.nan})
    with Client(site.server.url) as reader, pytest.raises(RejectedError, match="write token"):
        reader.submit(forecast(q))
    lost = Client(f"http://127.0.0.1:{free_port()}", timeout=0.2)
    with lost, pytest.raises(UnavailableError, match=r"gave up on http://127\.0\.0\.1"):
        lost.aggregate(q)
    with pytest.raises(ValueError, match="http://"):
        Client("localhost:8066")


def test_both_kinds_follow_what_happens(site, client, q):
    async def follow_alerts():
        other = AsyncClient(site.server.url, write_token=WRITE_TOKEN, timeout=90)
        async with other, other.follow("alerts") as updates:
            await other.submit_many(forecast(q, who=n) for n in range(5))
            while (update := await anext(updates)).question_id != q:
                pass
            return update

    with client.follow("aggregates") as updates:
        alert = asyncio.run(follow_alerts())
        assert (type(alert), alert.alert_id) == (Alert, f"{q}:5")
        ours = (update for update in updates if update.question_id == q)
        assert type(next(u for u in ours if u.version == 5)) is Aggregate
        client.submit({"type": "erase", "question_id": q})
        assert next(ours) == Removed(q, retired=False)


@pytest.mark.slow
def test_it_outlasts_a_restart_and_says_when_no_worker_answers(stack, monkeypatch):
    monkeypatch.setattr(asynchronous, "LONGEST_WAIT", 0.1)
    worker = stack.worker()
    with (
        WritingServer(stack) as first,
        Client(first.url, write_token=WRITE_TOKEN, timeout=90) as client,
    ):
        first.wait_ready()
        with client.follow() as updates, ThreadPoolExecutor(1) as pool:
            first.kill()
            receipt = pool.submit(client.submit, forecast("q"))
            with WritingServer(stack, port=first.port):
                assert receipt.result().version == 1
                assert next(updates) == Missed()
                worker.kill()
                hasty = Client(first.url, write_token=WRITE_TOKEN, timeout=4)
                with hasty, pytest.raises(PendingError) as pending:
                    hasty.submit(forecast("q", event_id="second"))
    assert pending.value.event_ids == ["second"]
    assert len(stack.read("events")) == 2
