"""A namespace under test: an endless seeded stream into it, and checks of all that comes out."""

import asyncio
import contextlib
import io
import itertools
import json
import random
import threading

import redis
import redis.asyncio
from confluent_kafka import KafkaError

from hullwatch.engine import Engine
from hullwatch.engine.store.format import DamagedStateError
from hullwatch.ingest.logs import read_log
from hullwatch.replays import replay_chunks
from hullwatch.times import NO_TIME
from hullwatch_worker.kafka.position import POSITION
from hullwatch_worker.service.redis_copy import Copy
from tests.faults.forks import ForkedWorker
from tests.numeric.streams import with_numbers
from tests.stack import Stack, wait_until
from tests.streams import Shape, stream

BROKER = {"group.min.session.timeout.ms": 1000, "log.cleaner.backoff.ms": 200}
# Only waits are shortened. On a busy machine they add rebalances and time-outs, which must do no
# harm either.
HURRIED = {
    "service.transport.SESSION_SECONDS": 1.5,
    "service.transport.HEARTBEAT_SECONDS": 0.15,
    "service.transport.METADATA_SECONDS": 1.0,
    "service.owner.PURGE_INTERVAL": 1.0,
    "service.owners.TOPIC_CHECK_SECONDS": 0.5,
    "service.redis_client.CONNECTION_LIFETIME": 0.5,
    "service.mirror.INTERVAL": 0.1,
    "service.mirror.IDLE_INTERVAL": 0.2,
    "service.mirror.LONGEST_PAUSE": 0.5,
}
STEADY = {"service.transport.SESSION_SECONDS": 6.0}  # for a test that counts what one worker did
ALONE = {"service.committer.LARGEST_SHARED": -1}  # every commit is under its partition's own id
TOGETHER = {"service.committer.LARGEST_SHARED": 1000}  # none is for its size
MIXED = {"service.committer.LARGEST_SHARED": 0.3}  # about half of them are
COMPACTING = STEADY | {"service.committer.IDLE_COMMIT_INTERVAL": 0.4}  # segments close at once
ENDLESS_BACKFILL = {"service.backfill.QUIET_SECONDS": 1e6}
EPISODE = Shape(events=8000, questions=80, forecasters=12, erasures=0.004, timed=0.1, factors=0.02)
BACKDATING = 200_000_000  # seconds, so that no episode runs into the future


def endless_lines(seed):
    """Every kind of event but those for all questions, whose order is not defined."""
    for episode in itertools.count():
        events, moments = zip(*stream(f"{seed} {episode}", EPISODE), strict=True)
        events = with_numbers(events, f"{seed} {episode}", share=0.25)
        for number, (event, now) in enumerate(zip(events, moments, strict=True)):
            if "question_id" in event:
                if number % 3 == 0:  # so every check holds receipts to exactly once too
                    event["event_id"] = f"{episode}-{number}"
                event["question_id"] += f"-{episode}"
                event["ts"] = event.get("ts", now) - BACKDATING
                for deadline in "closes_at", "reveal_at", "expires_at":
                    if event.get(deadline):
                        event[deadline] -= BACKDATING
                yield json.dumps(event).encode()


class Rig(Stack):
    """Its producer partitions by CRC32, so most events also pass through the forwarded topic."""

    ticking = False  # the stream is one endless backfill, however long it pauses

    def __init__(self, kafka, redis_server, namespace, directory, seed, partitions=4):
        super().__init__(kafka, redis_server, namespace, directory, partitions)
        self.rng, self.sent = random.Random(seed), []
        self.constants = HURRIED  # of its workers
        self.cache = redis.Redis.from_url(redis_server.url)
        self._lines = endless_lines(seed)
        self._producer = self.producer(partitioner="consistent_random")

    def worker(self, setup=None, constants=(), base=None, **settings):
        base = self.constants if base is None else base
        held = {} if self.ticking else ENDLESS_BACKFILL
        return self._start(ForkedWorker, settings, held | base | dict(constants), setup)

    def take(self, count):
        """The stream's next lines, which the caller is to send."""
        lines = list(itertools.islice(self._lines, count))
        self.sent += lines
        return lines

    def feed(self, count):
        self.send(self.take(count), producer=self._producer)

    @contextlib.contextmanager
    def feeding(self, pause=0.1):
        """Events keep coming for as long as this lasts."""
        stop, failures = threading.Event(), []

        def trickle():
            try:
                while not stop.wait(pause):
                    self.feed(40)
            except Exception as error:
                failures.append(error)

        thread = threading.Thread(target=trickle)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
        assert not failures
        self.feed(max(1000 - len(self.sent), 0))  # however soon it ended, enough for some alerts

    def wait_serving(self, *workers):
        """Until these workers share all the partitions, and each has committed new events."""
        partitions = len(self.partitions("events"))

        def shared():
            assert all(worker.poll() is None for worker in workers), "a worker has exited"
            held = [worker.metric("partitions", state="serving") for worker in workers]
            return all(held) and sum(held) == partitions

        wait_until(shared, "every partition to be served")
        for worker, before in [(worker, worker.metric("events_total")) for worker in workers]:
            wait_until(lambda w=worker, n=before: w.metric("events_total") > n, "a commit")

    def check(self):
        """Everything published, and the copy in Redis, are what a replay of the input gives."""
        self.assert_equals_replay(self.sent)
        assert self.alerts(), "the stream is too tame to show anything"
        self.wait_copied()
        assert not any("Traceback" in worker.output() for worker in self.workers)

    def expected_forecasts(self):
        engine = Engine()
        list(replay_chunks(engine, read_log(io.BytesIO(b"\n".join(self.sent))), NO_TIME))
        return forecasts_of(engine)

    def wait_copied(self):
        expected = self.expected_forecasts()
        wait_until(lambda: self.copied() == expected, "the copy in Redis to catch up")

    def copied(self):
        """Every standing forecast in Redis, or None unless each partition has a sound copy."""

        async def load():
            async with redis.asyncio.Redis.from_url(self.redis.url) as client:
                copies = [Copy(client, self.namespace, p.partition) for p in partitions]
                return [await copy.load() for copy in copies]

        partitions = self.partitions("events")
        try:
            loaded = asyncio.run(load())
            return standing(records for _, records in loaded) if all(loaded) else None
        except (redis.RedisError, DamagedStateError):
            return None

    def copy_keys(self):
        return [f"{self.namespace}:forecasts:{p.partition}" for p in self.partitions("events")]

    def compact_eagerly(self, name):
        self.configure(name, max_compaction_lag_ms=300, delete_retention_ms=0)

    def delete(self, *names):
        for done in self.admin.delete_topics([self.topic(name) for name in names]).values():
            done.result()
        wait_until(lambda: not any(map(self.partitions, names)), "topics to be deleted")

    def delete_group(self):
        """False while it still has members."""
        error = self.admin.delete_consumer_groups([self.namespace])[self.namespace].exception()
        return not error or error.args[0].code() == KafkaError.GROUP_ID_NOT_FOUND


def forecasts_of(engine):
    return {q: {f.forecaster_id: f for f in engine.standing(q)} for q in engine}


def standing(partitions):
    found = {}
    for records in partitions:
        found |= forecasts_of(Engine.restore({k: v for k, v in records.items() if k != POSITION}))
    return found
