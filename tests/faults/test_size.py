"""State follows the standing forecasts, not the traffic."""

import random

import psutil
import pytest

from tests.faults.rig import COMPACTING
from tests.stack import wait_until

QUESTIONS, FORECASTERS = 100, 100
MILLION = 1_000_000
LINE = b'{"question_id":"q%d","forecaster_id":"f%d","probabilities":[0.%03d,0.%03d],"ts":%d}'


@pytest.mark.long
def test_ten_million_revisions_take_about_as_much_room_as_one_million(rig, record_property):
    rng, producer, events = random.Random(0), rig.producer(linger_ms=50), rig.topic("events")
    worker, sizes = rig.worker(constants=COMPACTING).wait_ready(), []
    rig.compact_eagerly("changelog")
    for million in range(10):
        for number in range(million * MILLION, (million + 1) * MILLION):
            question, forecaster = divmod(rng.randrange(QUESTIONS * FORECASTERS), FORECASTERS)
            share = rng.randrange(1, 1000)
            line = LINE % (question, forecaster, share, 1000 - share, 1_700_000_000 + number // 200)
            producer.produce(events, line, b"q%d" % question)
        assert producer.flush(300) == 0
        rig.wait_drained(300)
        if million in (0, 9):
            sizes.append(measured(rig, worker))
            record_property(f"MB after {million + 1} million", sizes[-1])

    assert worker.metric("standing_forecasts") == QUESTIONS * FORECASTERS
    assert sum(aggregate["version"] for aggregate in rig.aggregates().values()) == 10 * MILLION
    for name in "arrays", "Redis", "changelog":  # the process's memory is only reported
        assert sizes[1][name] < 1.5 * sizes[0][name], name


def measured(rig, worker):
    written = rig.offsets("changelog")

    def compacted():
        """Its bytes, once no key has an old value beside its latest."""
        records = rig.read("changelog")
        early = [(r.partition(), r.key()) for r in records if r.offset() < written[r.partition()]]
        return len(early) == len(set(early)) and sum(len(r.key() + r.value()) for r in records)

    sizes = {
        "changelog": wait_until(compacted, "the changelog to be compacted"),
        "Redis": sum(rig.cache.memory_usage(key, samples=0) for key in rig.copy_keys()),
        "arrays": worker.metric("state_bytes"),
        "process": psutil.Process(worker.pid).memory_info().rss,
    }
    return {name: round(size / MILLION, 1) for name, size in sizes.items()}
