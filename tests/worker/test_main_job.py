import gzip
import json
import subprocess
from datetime import UTC, datetime

import pytest

from hullwatch.crowds import event_lines, interpreted_crowd
from hullwatch.records import ALERT_KINDS
from hullwatch_worker.local import free_port
from tests.data import real_logs
from tests.stack import HULLWATCH, wait_until


def crowd(questions=300, forecasters=12, seed=0):
    end = datetime(2026, 3, 1, tzinfo=UTC)
    return list(event_lines(interpreted_crowd(questions, forecasters, seed=seed), days=5, end=end))


@pytest.mark.parametrize("log", real_logs(), ids=lambda path: path and path.name)
def test_a_subscriber_sees_what_replay_gives(stack, log):
    lines = gzip.decompress(log.read_bytes()).splitlines()
    stack.worker()
    stack.send(lines)
    stack.assert_equals_replay(lines)


def test_a_killed_worker_loses_and_repeats_nothing_and_restarts_from_redis(stack):
    lines = crowd(6000)
    third = len(lines) // 3
    first = stack.worker().wait_ready()
    stack.send(lines[:third])
    stack.wait_drained()
    wait_until(lambda: first.metric("redis_behind_seconds") == 0, "Redis to catch up")
    producer = stack.producer()
    for start in range(third, 2 * third, 500):
        stack.send(lines[start : min(start + 500, 2 * third)], producer=producer)
        if start - third == 2000:
            first.kill()
    second = stack.worker().wait_ready()
    stack.send(lines[2 * third :])
    stack.assert_equals_replay(lines)
    from_redis = second.metric("recovery_bytes_total", source="redis")
    assert second.metric("recovery_bytes_total", source="changelog") < from_redis / 2


def test_metrics_count_what_was_published_and_sigterm_stops_cleanly(stack):
    refused = b'{"question_id":"q","forecaster_id":"f","probabilities":[70,30]}'
    lines = [*(line for line in crowd() if b'"resolve"' not in line), refused]
    worker = stack.worker().wait_ready()
    stack.send(lines)
    stack.assert_equals_replay(lines)

    alerts = [alert for episodes in stack.alerts().values() for alert in episodes]
    opened = sum(alert["state"] == "opened" for alert in alerts)
    assert opened > 0
    assert worker.metric("alerts_opened_total") == opened
    for kind in ALERT_KINDS:
        of_kind = [alert["state"] for alert in alerts if alert["kind"] == kind]
        assert worker.metric("alerts_opened_total", kind=kind) == of_kind.count("opened")
        assert worker.metric("alerts_closed_total", kind=kind) == of_kind.count("closed")
    assert 'hullwatch_forecasters{health="degraded"} 0' in worker.get("/metrics")[1]
    assert worker.metric("alerts_closed_total") == len(alerts) - opened
    assert worker.metric("alerts_open") == 2 * opened - len(alerts)
    assert worker.metric("events_total") == len(lines) + len(stack.ticks())
    assert worker.metric("events_total", type="question", result="accepted") == 300
    assert worker.metric("refusals_total", reason="invalid_estimate") == 1
    assert worker.metric("aggregates_total") == len(stack.read("aggregates"))
    assert worker.metric("questions", status="open") == 300
    crowds = [aggregate["forecasters"] for aggregate in stack.aggregates().values()]
    assert worker.metric("standing_forecasts") == sum(crowds)
    assert worker.metric("consumer_lag_records") == 0
    for histogram in "batch_duration", "commit_duration", "end_to_end_latency", "recovery_duration":
        assert worker.metric(f"{histogram}_seconds_count") > 0
    assert worker.get("/healthz")[0] == 200
    assert worker.get("/")[0] == worker.get("/table/")[0] == 404

    [(_, headers)] = stack.dead_letters()
    assert b"percentages" in headers["detail"]
    assert headers["source"].startswith(stack.topic("events").encode())
    assert worker.stop() == 0
    assert "Traceback" not in worker.output()


def test_an_event_without_ts_takes_its_records_time_or_the_one_carried(stack):
    producer, topic = stack.producer(), stack.topic("events")
    for question, headers in ("plain", []), ("carried", [("hullwatch-ts", "2020-02-02T00:00:00Z")]):
        event = {"question_id": question, "forecaster_id": "f", "probability": 0.5}
        producer.produce(
            topic, json.dumps(event), question, timestamp=1_790_000_000_000, headers=headers
        )
    producer.flush()
    stack.worker()
    stack.wait_drained()
    assert {key: aggregate["ts"] for key, aggregate in stack.aggregates().items()} == {
        "plain": "2026-09-21T14:13:20Z",
        "carried": "2020-02-02T00:00:00Z",
    }


def test_an_unreachable_redis_is_named_in_one_line(stack):
    address = f"127.0.0.1:{free_port()}"
    env = stack.env | {
        "HULLWATCH_REDIS": f"redis://user:hunter2@{address}",
        "HULLWATCH_HTTP": f"127.0.0.1:{free_port()}",
    }
    done = subprocess.run([*HULLWATCH, "worker"], env=env, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert f"Redis at {address}" in line
    assert "hunter2" not in line
