"""Drive real workers from outside, through librdkafka: a client that shares no code with ours."""

import heapq
import io
import json
import os
import sys
import time
import urllib.error
import urllib.request
from collections import Counter, defaultdict

import msgspec
import pytest
from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
    OffsetSpec,
)
from prometheus_client.parser import text_string_to_metric_families

from hullwatch import times
from hullwatch.engine import Engine
from hullwatch.ingest.logs import read_log
from hullwatch.learning import findings
from hullwatch.learning.board import Board
from hullwatch.replays import replay_chunks
from hullwatch.standings import score_key
from hullwatch.times import NO_TIME
from hullwatch_worker.kafka.position import POSITION, Position
from hullwatch_worker.local import Child, free_port
from hullwatch_worker.service.clock import CLOCK_HEADER
from tests.streams import LEARNED

LATEST = OffsetSpec.latest()
PUBLISHED = "aggregates", "alerts", "dead-letters", "lessons", "receipts", "scores"
HULLWATCH = [sys.executable, "-m", "hullwatch_worker"]


def wait_until(condition, what, timeout=90):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


class Probed:
    """A worker's web pages, at `self.http`."""

    def get(self, path):
        """The status and body, or (None, "") if it is not listening."""
        try:
            with urllib.request.urlopen(f"http://{self.http}{path}", timeout=10) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def wait_ready(self):
        def ready():
            assert self.poll() is None, f"the worker exited:\n{self.output()}"
            return self.get("/readyz")[0] == 200

        wait_until(ready, "the worker to be ready", timeout=180)
        return self

    def metric(self, name, **labels):
        """The sum of the samples of hullwatch_NAME that have these labels."""
        lines = self.get("/metrics")[1].splitlines()  # parsing them all would slow every wait
        wanted = "\n".join(line for line in lines if line.startswith(f"hullwatch_{name}"))
        return sum(
            sample.value
            for family in text_string_to_metric_families(wanted)
            for sample in family.samples
            if sample.name == f"hullwatch_{name}" and labels.items() <= sample.labels.items()
        )


class Worker(Child, Probed):
    def __init__(self, log_path, env, command=(*HULLWATCH, "worker")):
        self.http = f"127.0.0.1:{free_port()}"
        super().__init__(command, log_path, env | {"HULLWATCH_HTTP": self.http})


class Stack:
    """One namespace on running servers. Leaving it kills the workers that it started."""

    ticking = True  # whether its workers' clocks pass the deadlines of old events
    show_logs = True  # pytest keeps them for a test that fails
    republished = False  # refilling a deleted aggregates topic may repeat an aggregate

    def __init__(self, kafka, redis, namespace, directory, partitions=4):
        self.kafka, self.redis, self.namespace = kafka, redis, namespace
        self.directory, self.workers = directory, []
        self.client = {"bootstrap.servers": kafka.address, "log_level": 0}
        self.admin = AdminClient(self.client)
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("HULLWATCH_")} | {
            "HULLWATCH_KAFKA": kafka.address,
            "HULLWATCH_REDIS": redis.url,
            "HULLWATCH_NAMESPACE": namespace,
        }
        if partitions:
            self.create("events", partitions)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for worker in self.workers:
            worker.kill()
            if self.show_logs:
                print(f"--- {self.namespace}, process {worker.pid}\n{worker.output()[-3000:]}")

    def topic(self, name):
        return f"{self.namespace}.{name}"

    def create(self, name, partitions, **config):
        config = {"retention_ms": -1} | config  # or the broker may delete a backdated record
        config = {key.replace("_", "."): str(value) for key, value in config.items()}
        topic = NewTopic(self.topic(name), partitions, min(self.kafka.brokers, 3), config=config)
        self.admin.create_topics([topic])[self.topic(name)].result()
        wait_until(lambda: self.partitions(name), f"the {name} topic")

    def configure(self, name, **config):
        entries = [
            ConfigEntry(k.replace("_", "."), str(v), incremental_operation=AlterConfigOpType.SET)
            for k, v in config.items()
        ]
        resource = ConfigResource("topic", self.topic(name), incremental_configs=entries)
        self.admin.incremental_alter_configs([resource])[resource].result()

    def partitions(self, name):
        found = self.admin.list_topics(timeout=30).topics.get(self.topic(name))
        return [TopicPartition(self.topic(name), n, 0) for n in (found.partitions if found else ())]

    def worker(self, command=(*HULLWATCH, "worker"), **settings):
        return self._start(Worker, settings, command)

    def _start(self, kind, settings, *arguments):
        env = self.env | {f"HULLWATCH_{k.upper()}": str(v) for k, v in settings.items()}
        log_path = self.directory / f"{self.namespace}-{len(self.workers)}.log"
        self.workers.append(kind(log_path, env, *arguments))
        return self.workers[-1]

    def producer(self, **config):
        """Partitions as Java does, unless told otherwise."""
        defaults = {"partitioner": "murmur2_random", "enable.idempotence": True}
        room = {"queue.buffering.max.messages": 2_000_000}
        given = {key.replace("_", "."): value for key, value in config.items()}
        return Producer(self.client | defaults | room | given)

    def send(self, lines, key=None, producer=None):
        producer = producer if producer is not None else self.producer()
        for line in lines:
            producer.produce(self.topic("events"), line, (key or question_key)(line))
        assert producer.flush(120) == 0

    def offsets(self, name, which=LATEST, isolation=IsolationLevel.READ_UNCOMMITTED):
        """Each partition's end, or start, in order."""
        wanted = dict.fromkeys(self.partitions(name), which)
        if not wanted:
            return []
        found = self.admin.list_offsets(wanted, isolation_level=isolation, request_timeout=30)
        return [found[p].result().offset for p in sorted(found, key=lambda p: p.partition)]

    def read(self, name, isolation="read_committed", last=None):
        """Every record of a topic, or those among each partition's `last` offsets."""
        settings = {"isolation.level": isolation, "enable.partition.eof": True}
        with self._consumer(settings | {"auto.offset.reset": "earliest"}) as consumer:
            partitions, records = self.partitions(name), []
            ends = self.offsets(name) if last else []
            for p in partitions if last else ():
                p.offset = max(ends[p.partition] - last, 0)
            consumer.assign(partitions)
            unfinished, deadline = {p.partition for p in partitions}, time.monotonic() + 120
            while unfinished:
                assert time.monotonic() < deadline, f"gave up reading {name}"
                for record in consumer.consume(10_000, 0.05):
                    if not record.error():
                        records.append(record)
                    elif record.error().code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(record.partition())
                    elif record.error().fatal():
                        raise KafkaException(record.error())
        return records

    def group_offsets(self, timeout=30):
        """Through a consumer: librdkafka's admin client crashes if a coordinator is not ready."""
        if not (events := self.partitions("events")):
            return None
        with self._consumer({"isolation.level": "read_uncommitted"}) as consumer:
            reported = consumer.committed(events, timeout)
        return [max(p.offset, 0) for p in sorted(reported, key=lambda p: p.partition)]

    def wait_drained(self, timeout=120):
        """Wait until subscribers can see all that comes of the input, forwarded events included."""

        def outstanding():
            running = [worker for worker in self.workers if worker.poll() is None]
            assert running, f"no worker is running:\n{self.workers[-1].output()}"
            try:
                if (reported := self.group_offsets(timeout=3)) != (ends := self.offsets("events")):
                    return f"the group's offsets {reported} to reach {ends}"
                if not self._forwarded_applied():
                    return "forwarded events to be applied"
                if not all(map(self._settled, PUBLISHED)):
                    return "a transaction to end"
            except KafkaException as error:  # a broker is on its way back
                self.admin = AdminClient(self.client)
                return f"Kafka to answer: {error}"
            return None

        deadline = time.monotonic() + timeout
        while what := outstanding():
            assert time.monotonic() < deadline, f"gave up waiting for {what}"
            time.sleep(0.05)

    def _forwarded_applied(self):
        if not any(ends := self.offsets("forwarded")):
            return True
        applied = {
            record.partition(): Position.parse(record.value()).forwarded
            for record in self.read("changelog", last=8)  # only markers follow a position
            if record.key() == POSITION
        }
        return all(applied.get(partition, 0) == end for partition, end in enumerate(ends))

    def _settled(self, name):
        """A commit's markers reach its partitions one by one."""
        return self.offsets(name, isolation=IsolationLevel.READ_COMMITTED) == self.offsets(name)

    def aggregates(self):
        """Each question's latest, unless it was erased. As in a replay, a retired one's stays."""
        records = (record for record in self.read("aggregates") if not record.headers())
        latest = {record.key().decode(): record.value() for record in records}
        return {key: json.loads(value) for key, value in latest.items() if value}

    def alerts(self):
        return by_question(json.loads(record.value()) for record in self.read("alerts"))

    def dead_letters(self):
        return [(record.value(), dict(record.headers())) for record in self.read("dead-letters")]

    def ticks(self):
        """Those that workers have recorded."""
        return list(filter(_is_from_clock, self.read("events")))

    def with_ticks(self, lines):
        """The lines that were sent, with each recorded tick in its place among its question's."""
        if not self.ticking:
            return lines
        partitions, seen, ticks = defaultdict(list), Counter(), defaultdict(list)
        for record in self.read("events"):
            partitions[record.partition()].append(record)
        if not any(_is_from_clock(record) for some in partitions.values() for record in some):
            return lines
        for record in heapq.merge(*partitions.values(), key=lambda record: record.timestamp()[1]):
            key = question_key(record.value())
            if _is_from_clock(record):
                ticks[key, seen[key]].append(record.value())
            else:
                seen[key] += 1
        merged, seen = [], Counter()
        for line in lines:
            key = question_key(line)
            merged += [*ticks.pop((key, seen[key]), ()), line]
            seen[key] += 1
        return merged + [tick for some in ticks.values() for tick in some]

    def wait_for_ticks(self, lines, rules=None):
        """Until no deadline is due, and all is applied. Returns the lines with the ticks."""
        self.wait_drained()
        while True:
            ends, recorded = self.offsets("events"), self.with_ticks(lines)
            if not (self.ticking and engine_after(recorded, rules).due(times.now(), 1)):
                self.wait_drained()
                return recorded
            wait_until(lambda before=ends: self.offsets("events") != before, "a tick")

    def assert_equals_replay(self, lines, rules=None):
        self.assert_publishes(self.wait_for_ticks(lines, rules), rules)

    def assert_publishes(self, lines, rules=None):
        """The same alerts, final aggregates and dead letters: none lost, none repeated."""
        aggregates, alerts, dead_letters = replayed(lines, rules)
        assert_same(self.alerts(), alerts)
        assert_same(self.aggregates(), aggregates)
        found = sorted(
            (value, headers["reason"].decode()) for value, headers in self.dead_letters()
        )
        assert found == dead_letters
        self.assert_versions_rise()
        self.assert_learned(lines, rules)
        self.assert_receipts(lines, rules)
        if self.env.get("HULLWATCH_PUBLISH_SCORES"):
            self.assert_scores(lines, rules)

    def assert_receipts(self, lines, rules=None):
        """One for each event that has an id, with the result and version that a replay gives."""

        def summary(receipt):
            return (*map(receipt.get, ("event_id", "result", "version", "reason")),)

        found = Counter(summary(json.loads(record.value())) for record in self.read("receipts"))
        expected, log = Counter(), b"\n".join(lines)
        if b'"event_id"' in log:
            engine = Engine(rules)
            for chunk in read_log(io.BytesIO(log)):
                receipts = [receipt for _, receipt in engine.apply(chunk.batch).receipts]
                expected.update(map(summary, plain(receipts)))
        assert (found - expected, expected - found) == ({}, {})

    def assert_scores(self, lines, rules=None):
        latest = {record.key(): record.value() for record in self.read("scores")}
        expected = {
            score_key(score["question_id"], score["forecaster_id"]).decode(): score
            for score in plain(engine_after(lines, rules).scores())
        }
        assert_same({key.decode(): json.loads(v) for key, v in latest.items() if v}, expected)

    def board(self):
        """All that the lessons topic says."""
        board = Board()
        for record in self.read("lessons"):
            board.hear(record.key(), record.value())
        return board

    def assert_learned(self, lines, rules=None):
        """Each resolution counts exactly once, in all the sums that no lag can change."""
        engine, board = engine_after(lines, rules), self.board()
        assert _scores(board.leaderboard()) == _scores(engine.leaderboard())
        assert findings.regime(board.totals) == engine.regime()
        assert findings.alerts_record(board.totals) == engine.track_record()

    def assert_versions_rise(self):
        """And each question keeps to one partition."""
        partitions, latest = {}, {}
        for record in self.read("aggregates"):
            key, partition = record.key(), record.partition()
            assert partitions.setdefault(key, partition) == partition, key
            if record.value():
                previous, latest[key] = latest.get(key, {"version": 0}), json.loads(record.value())
                if self.republished and latest[key]["version"] == previous["version"]:
                    assert_same(latest[key], previous, key.decode())
                else:
                    assert latest[key]["version"] > previous["version"], key

    def _consumer(self, config):
        shared = {"group.id": self.namespace, "enable.auto.commit": False, "fetch.wait.max.ms": 20}
        return Consumer(self.client | shared | {"fetch.queue.backoff.ms": 10} | config)


def _is_from_clock(record):
    return CLOCK_HEADER in dict(record.headers() or ())


def _scores(leaderboard):
    """Health and form depend on when other partitions' lessons arrive."""
    return [(r.forecaster_id, r.questions, r.score, r.low, r.high) for r in leaderboard]


def question_key(line):
    try:
        return str(json.loads(line)["question_id"]).encode()
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def by_question(alerts):
    grouped = defaultdict(list)
    for alert in alerts:
        grouped[alert["question_id"]].append(alert)
    return dict(grouped)


def plain(records):
    return json.loads(msgspec.json.encode(records))


def engine_after(lines, rules=None):
    engine = Engine(rules)
    list(replay_chunks(engine, read_log(io.BytesIO(b"\n".join(lines))), NO_TIME))
    return engine


def replayed(lines, rules=None, until=NO_TIME):
    parts = list(replay_chunks(Engine(rules), read_log(io.BytesIO(b"\n".join(lines))), until))
    return (
        {a["question_id"]: a for part in parts for a in plain(part.aggregates)},
        by_question(alert for part in parts for alert in plain(part.alerts)),
        sorted((dead.line, dead.reason) for part in parts for dead in part.dead_letters),
    )


def assert_same(found, expected, path="", ignoring=LEARNED):
    """Equal, but for differences under 10⁻⁹ and in the values of learned fields."""
    if found == expected:
        return
    if isinstance(expected, float):
        assert found == pytest.approx(expected, abs=1e-9), path
    elif isinstance(expected, dict) and isinstance(found, dict):
        assert found.keys() == expected.keys(), path
        for key in expected.keys() - ignoring:
            assert_same(found[key], expected[key], f"{path}/{key}", ignoring)
    else:
        assert isinstance(expected, list), f"{path}: {found!r} != {expected!r}"
        assert len(found) == len(expected), f"{path}: {found!r} != {expected!r}"
        for i, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{path}/{i}", ignoring)
