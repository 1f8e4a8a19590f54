"""Whether the workers keep up: where the input ends, against the positions in their commits."""

import time
from collections import deque

from aiokafka import TopicPartition

from hullwatch_worker.kafka.client import Offsets
from hullwatch_worker.kafka.position import Position
from hullwatch_worker.kafka.topics import Topics

STALLED_SECONDS = 10  # for which input may wait; a worker's takeover fits within it


class Backlog:
    def __init__(self, topics: Topics) -> None:
        self._topics = topics
        self._applied: Offsets = {}
        self._due: Offsets = {}  # the input's ends, as they were at least STALLED_SECONDS ago
        self._since = deque[tuple[float, Offsets]]()
        self.stalled = False

    def take_position(self, partition: int, position: Position) -> None:
        self._applied[TopicPartition(self._topics.events, partition)] = position.events
        self._applied[TopicPartition(self._topics.forwarded, partition)] = position.forwarded

    def take_ends(self, ends: Offsets) -> None:
        now = time.monotonic()
        self._since.append((now, ends))
        while self._since[0][0] < now - STALLED_SECONDS:
            self._due = self._since.popleft()[1]
        self.stalled = any(self._applied.get(where, 0) < end for where, end in self._due.items())
