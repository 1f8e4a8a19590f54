"""When input that waits counts as the workers not keeping up."""

from types import SimpleNamespace

import pytest
from aiokafka import TopicPartition

from hullwatch_worker.kafka.position import Position
from hullwatch_worker.kafka.topics import Topics
from hullwatch_worker.web import backlog

TOPICS = Topics.of("test")


@pytest.mark.parametrize("topic", ["events", "forwarded"])
@pytest.mark.parametrize(
    ("end", "applied", "stalled_from"),
    [
        pytest.param(lambda _: 5, lambda _: 5, None, id="idle"),
        pytest.param(lambda now: now, lambda now: now - 9, None, id="always a little behind"),
        pytest.param(lambda now: int(now >= 20), lambda _: 0, 31, id="stopped"),
        pytest.param(lambda now: 2 * now, lambda now: now, 23, id="too slow"),
    ],
)
def test_input_may_wait_ten_seconds(monkeypatch, topic, end, applied, stalled_from):
    watched, stalled = backlog.Backlog(TOPICS), []
    for now in range(60):
        monkeypatch.setattr(backlog, "time", SimpleNamespace(monotonic=lambda now=now: now))
        watched.take_position(0, Position("", 1, **{topic: max(applied(now), 0)}))
        watched.take_ends({TopicPartition(getattr(TOPICS, topic), 0): end(now)})
        stalled += [now] * watched.stalled
    assert stalled == list(range(stalled_from or 60, 60))
