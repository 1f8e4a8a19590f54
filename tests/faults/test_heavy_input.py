"""Valid input that costs far more than its size neither holds up a worker nor fills its memory."""

import functools
import json
import re
import time
from pathlib import Path

import pytest

from hullwatch.engine import Engine
from hullwatch_worker.service.shard import Shard
from tests.faults.rig import STEADY
from tests.stack import wait_until

pytestmark = pytest.mark.slow


def event(**fields):
    return json.dumps({"ts": 1} | fields).encode()


def erasures_held_while(flag):
    """As if each took long. The engine's own speed is tested with the engine."""
    begin = Engine.begin

    def held(engine, batch):
        if len(batch.erasures()) > 5:  # not those of the warm-up
            print("an erasure is held", flush=True)
            while flag.exists():
                time.sleep(0.05)
        return begin(engine, batch)

    Engine.begin = held


def test_a_purge_of_forecasters_holds_up_nothing_else(new_rig, tmp_path):
    rig, flag = new_rig(partitions=1), tmp_path / "held"
    flag.touch()
    worker = rig.worker(functools.partial(erasures_held_while, flag), STEADY)
    lines = [
        event(question_id=q, forecaster_id=f, probability=0.6)
        for q in range(50)
        for f in range(300)
    ]
    lines += [event(type="resolve", question_id=q, outcome="yes", ts=2) for q in range(50)]
    for f in range(270):
        lines.append(event(type="erase", forecaster_id=f, ts=3))
        lines.append(event(question_id="open", forecaster_id=f"new{f}", probability=0.5, ts=3))
    rig.send(lines)
    worker.wait_for_output("an erasure is held")
    assert worker.get("/healthz")[0] == worker.get("/metrics")[0] == 200
    flag.unlink()
    rig.assert_equals_replay(lines)


def peak_megabytes(worker):
    """None but on Linux."""
    if (status := Path(f"/proc/{worker.pid}/status")).exists():
        return int(re.search(r"VmHWM:\s+(\d+)", status.read_text())[1]) >> 10
    return None


def flapping(count):
    """A fifth forecaster comes and goes, and with them an alert on 200 outcomes."""
    forecast = functools.partial(event, question_id="q", probabilities={"o0": 0.6, "o1": 0.4})
    lines = [event(type="question", question_id="q", outcomes=[f"o{n}" for n in range(200)])]
    lines += [forecast(forecaster_id=f) for f in range(4)]
    for ts in range(2, count, 2):
        lines.append(forecast(forecaster_id=4, ts=ts))
        lines.append(event(type="withdraw", question_id="q", forecaster_id=4, ts=ts + 1))
    return lines


@pytest.mark.parametrize("entry", [0, 1])  # one is the question's home, and the other forwards
def test_alerts_that_flap_on_many_outcomes_are_committed_as_they_come(
    new_rig, entry, long, record_property
):
    rig, lines = new_rig(partitions=2), flapping(50_000 if long else 3000)
    largest = {} if long else {"service.committer.LARGEST_COMMIT": 2 << 20}
    worker = rig.worker(print_commit_sizes, STEADY | largest).wait_ready()
    idle, producer = peak_megabytes(worker), rig.producer(compression_type="zstd", linger_ms=500)
    for line in lines:
        producer.produce(rig.topic("events"), line, partition=entry)
    assert producer.flush(60) == 0
    wait_until(lambda: worker.metric("events_total", result="accepted") == len(lines), "all", 900)
    assert worker.metric("alerts_closed_total", kind="escape") == (len(lines) - 5) / 2
    sizes = list(map(int, re.findall(r"committed (\d+) bytes", worker.output())))
    assert max(sizes) < sum(sizes) / 2
    record_property("MB at most, idle and busy", (idle, peak_megabytes(worker)))


def print_commit_sizes():
    take_commit = Shard.take_commit

    def printing(shard, **options):
        commit = take_commit(shard, **options)
        alerts = commit.records[shard.changelog._replace(topic=shard._topics.alerts)]
        print(f"committed {sum(part.values.lengths.sum() for part in alerts)} bytes", flush=True)
        return commit

    Shard.take_commit = printing


def dumps_refused():
    Engine.dump = None


def test_a_recovery_never_holds_the_state_twice(new_rig, long, record_property):
    """Redis gets its copy from the changelog's records, before the engine uses them up."""
    rig, questions = new_rig(partitions=1), 1000 if long else 30
    worker = rig.worker(constants=STEADY).wait_ready()
    names, forecast = [f"o{n}" for n in range(100)], {"o0": 0.6, "o1": 0.4}
    rig.sent += [event(type="question", question_id=q, outcomes=names) for q in range(questions)]
    rig.sent += [
        event(question_id=q, forecaster_id=f, probabilities=forecast)
        for q in range(questions)
        for f in range(400)
    ]
    rig.send(rig.sent)
    peaks = []
    for source in "redis", "changelog", None:
        rig.wait_drained(600)
        wait_until(lambda w=worker: w.metric("redis_behind_seconds") == 0, "the copy in Redis")
        peaks.append(peak_megabytes(worker))
        assert worker.stop() == 0
        if source == "changelog":
            rig.cache.flushall()
        if source:
            worker = rig.worker(dumps_refused, STEADY).wait_ready()
            assert worker.metric("recovery_bytes_total", source=source) > questions * 320_000
    record_property("MB at most: serving, from Redis, from the changelog", peaks)
    if not long:
        rig.wait_copied()
