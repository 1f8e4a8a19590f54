"""`POST /api/events`, while the broker and the servers are killed."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hullwatch_worker import Client
from tests.platforms.posting import WRITE_TOKEN, WritingServer, forecast
from tests.stack import wait_until


@pytest.mark.long
def test_each_acknowledged_event_is_stored_once_whatever_dies(rig):
    stop, acknowledged = threading.Event(), []

    def keep_revising(client, question):
        for number in itertools.count(1):
            event = forecast(question, number % 100 / 100, event_id=f"{question}-{number}")
            assert client.submit(event).version == number
            acknowledged.append(event["event_id"])
            if stop.wait(0.02):
                return

    def wait_for_more():
        target = len(acknowledged) + 50
        wait_until(lambda: len(acknowledged) > target, "more receipts", timeout=180)

    worker, server = rig.worker().wait_ready(), WritingServer(rig)
    client = Client(server.url, write_token=WRITE_TOKEN, timeout=180)
    with client, ThreadPoolExecutor(8) as pool:
        runs = [pool.submit(keep_revising, client, f"q{n}") for n in range(8)]
        try:
            for _ in range(2):
                wait_for_more()
                rig.kafka.kill()
                rig.kafka.start()
                wait_for_more()
                server.kill()
                server = WritingServer(rig, port=server.port)
                wait_for_more()
                worker.kill()
                worker = rig.worker()
            wait_for_more()
            stop.set()
            for run in runs:
                run.result()
        finally:
            stop.set()
            server.kill()
    assert sorted(record.key().decode() for record in rig.read("receipts")) == sorted(acknowledged)
    assert len(rig.read("events")) == len(acknowledged)
