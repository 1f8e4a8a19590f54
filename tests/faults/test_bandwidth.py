"""Quotas and slow links: all gets through, at a good share of the rate, from healthy processes."""

import subprocess
import time

import pytest

from hullwatch_worker.local import Child, free_port
from tests.faults.conditions import Link, quota
from tests.faults.rig import STEADY
from tests.stack import HULLWATCH, Probed, wait_until

pytestmark = pytest.mark.slow

LINE = b'{"question_id":"q%d","forecaster_id":"f%d","probability":0.%d,"ts":%d}'
# Waits are shortened, so that a request that outlasts them takes seconds and not minutes.
IMPATIENT = STEADY | {"service.owners.STUCK_SECONDS": 20, "kafka.connections.KAFKA_TIMEOUT": 8}


def backlog(rig, questions, events):
    lines = [LINE % (n % questions, n // questions % 50, 1 + n % 97, 1 + n) for n in range(events)]
    rig.sent += lines
    rig.send(lines)


def drain(rig, worker):
    """Returns the bytes a second that it wrote."""
    began, before = time.monotonic(), worker.metric("kafka_bytes_total", direction="sent")

    def done():
        assert worker.get("/healthz")[0] == 200, worker.output()
        time.sleep(0.2)
        return worker.metric("events_total") >= len(rig.sent)

    wait_until(done, "the backlog to be applied", timeout=1000)
    rate = (worker.metric("kafka_bytes_total", direction="sent") - before) / (
        time.monotonic() - began
    )
    assert worker.metric("partition_restarts_total") == 0
    return rate


def test_a_producer_quota_is_obeyed_and_used(rig, long, record_property):
    rate = 262_144
    worker = rig.worker(constants=IMPATIENT, base={}).wait_ready()
    with quota(rig, producer_byte_rate=rate):
        # Kafka lets ten seconds' worth through at once. One aggregate a question is well over that.
        backlog(rig, *((4000, 400_000) if long else (4000, 16_000)))
        share = drain(rig, worker) / rate
    assert worker.metric("kafka_throttled_seconds_total", request="Produce") > 1
    rig.assert_equals_replay(rig.sent)
    record_property("share of the quota", f"{share:.0%}")
    assert share > 0.7 or not long


def test_a_backlog_gets_over_a_slow_link(rig, long, record_property):
    rate = 250_000
    with Link(rig.kafka) as link:
        worker = rig.worker(constants=IMPATIENT, base={}, kafka=link.address).wait_ready()
        link.rate = rate
        backlog(rig, *((12_000, 60_000) if long else (2000, 4000)))
        share = drain(rig, worker) / rate
        rig.assert_equals_replay(rig.sent)
    record_property("share of the link", f"{share:.0%}")
    assert share > 0.7 or not long


class Server(Child, Probed):
    def __init__(self, rig):
        self.http = f"127.0.0.1:{free_port()}"
        command = [*HULLWATCH, "serve", "--listen", self.http]
        super().__init__(command, rig.directory / "serve.log", rig.env)


@pytest.mark.long
def test_a_consumer_quota_slows_the_worker_serve_and_tail_but_stops_none(
    rig, long, record_property
):
    rate, events = (1_048_576, 400_000) if long else (262_144, 30_000)
    backlog(rig, 200, events)
    with quota(rig, consumer_byte_rate=rate):
        worker = rig.worker(constants=IMPATIENT, base={}).wait_ready()
        began = time.monotonic()
        drain(rig, worker)
        share = worker.metric("kafka_bytes_total", direction="received") / rate
        share /= time.monotonic() - began
        worker.stop()
        rig.cache.flushall()

        # All three at once: a recovery from the changelog, and two that read whole topics.
        worker, server = rig.worker(constants=IMPATIENT, base={}), Server(rig)
        rig.workers.append(server)
        command = [*HULLWATCH, "tail", "events", "--all"]
        tailed = subprocess.run(command, env=rig.env, capture_output=True, check=True).stdout
        assert len(tailed.splitlines()) == events
        wait_until(lambda: server.get("/api/questions/q7")[0] == 200, "serve to catch up")
        worker.wait_ready()
    assert sum(w.output().count("Traceback") for w in rig.workers) == 0
    assert worker.metric("standing_forecasts") == 200 * 50
    record_property("share of the quota", f"{share:.0%}")
    assert share > 0.7 or not long
