"""The changelog is the truth: empty, compacted, deleted, and as erasure leaves it."""

import gzip
import json

import msgspec
import pytest

from hullwatch.engine import Engine
from hullwatch_worker.kafka.position import POSITION
from tests.faults.conditions import delete_aggregates
from tests.faults.rig import COMPACTING, STEADY, forecasts_of
from tests.faults.traps import SPRUNG, Trap
from tests.formats.samples import HERE, Sample, contents
from tests.stack import wait_until


@pytest.mark.slow
def test_state_comes_back_from_a_changelog_that_is_empty_compacted_or_ends_in_an_abort(rig):
    assert rig.worker().wait_ready().stop() == 0
    rig.cache.flushall()
    worker = rig.worker(constants=COMPACTING)
    rig.feed(1000)
    rig.check()
    rig.cache.save()
    rig.compact_eagerly("changelog")
    with rig.feeding():
        rig.wait_serving(worker)
        written = rig.offsets("changelog")
        wait_until(lambda: len(rig.sent) > 1600, "more input")
    rig.wait_drained()

    def compacted():
        early = [r for r in rig.read("changelog") if r.offset() < written[r.partition()]]
        return not any(record.key() == POSITION for record in early)

    wait_until(compacted, "the changelog to be compacted")
    assert worker.stop() == 0
    for lose_copy in lambda: (rig.redis.kill(), rig.redis.start()), rig.cache.flushall:
        rig.feed(500)
        rig.worker(Trap("sent", "kill")).wait_for_output(SPRUNG)
        lose_copy()
        worker = rig.worker()
        rig.check()
        assert worker.stop() == 0


@pytest.mark.slow
def test_a_deleted_aggregates_topic_is_filled_again_whether_or_not_a_worker_runs(rig):
    small = STEADY | {f"service.committer.{n}_COMMIT": 4096 for n in ("FIRST", "LARGEST")}
    worker = rig.worker(constants=STEADY)
    rig.feed(1500)
    rig.check()
    before = rig.aggregates()
    delete_aggregates(rig)
    wait_until(lambda: rig.aggregates() == before, "every aggregate, with no new event")
    worker.stop()

    rig.delete("aggregates")
    rig.worker(Trap("committed", "kill", passes=2), small).wait_for_output(SPRUNG)
    assert len(rig.aggregates()) < len(before)
    rig.worker(constants=STEADY)
    wait_until(lambda: rig.aggregates() == before, "the rest of them")


@pytest.mark.slow
def test_format_1_is_converted_in_parts_and_a_kill_between_them_loses_nothing(new_rig):
    def changelog():
        return {record.key(): record.value() for record in rig.read("changelog")}

    def opened(records):
        return Engine.restore({k: v for k, v in records.items() if k not in (POSITION, b"barrier")})

    rig, parts = new_rig(partitions=1), {"service.committer.FIRST_COMMIT": 10_000}
    parts["service.committer.LARGEST_COMMIT"] = 10_000
    sample, expected = (
        gzip.decompress((HERE / f"version-1.{kind}.gz").read_bytes())
        for kind in ("msgpack", "expected.json")
    )
    stored = msgspec.msgpack.decode(sample, type=Sample).stored
    stored[POSITION] = msgspec.msgpack.encode({"lineage": "sample", "homes": 1})
    rig.create("changelog", 1, cleanup_policy="compact")
    producer = rig.producer()
    for key, value in stored.items():
        producer.produce(rig.topic("changelog"), value, key)
    assert producer.flush(30) == 0

    rig.worker(Trap("converting", "kill", passes=2), parts).wait_for_output(SPRUNG)
    assert len(changelog()) > len(stored) + 1
    assert opened(changelog()).take_conversion(1)  # format 1 still counts
    worker = rig.worker(constants=parts).wait_ready()
    wait_until(lambda: worker.metric("redis_behind_seconds") == 0, "the copy in Redis")
    engine = opened(changelog())
    assert not engine.take_conversion(1)
    found, then = contents(engine), json.loads(expected)["contents"]
    assert found.keys() == then.keys()
    for name, (standing, days) in then.items():  # a closing since may have changed the last day
        assert (found[name][0], found[name][1][: len(days[:-1])]) == (standing, days[:-1])
    assert rig.copied() == forecasts_of(engine)
    wait_until(lambda: rig.aggregates(), "the aggregates, whose topic was empty")


def refusal(worker):
    assert worker.wait() == 1
    assert "Traceback" not in worker.output()
    return worker.output().splitlines()[-1]


def test_a_deleted_changelog_stops_the_worker_until_the_namespace_is_rebuilt(rig):
    worker = rig.worker(constants=STEADY)
    rig.feed(1500)
    rig.check()
    published = rig.offsets("alerts")
    worker.stop()
    rig.delete("changelog")
    assert "changelog" in refusal(rig.worker())
    rig.create("changelog", 4, cleanup_policy="compact")
    assert "changelog" in refusal(rig.worker())
    wait_until(rig.delete_group, "the group to be deleted")  # as Kafka does after a week unused
    assert "changelog" in refusal(rig.worker())
    assert rig.offsets("alerts") == published

    rig.delete("changelog", "forwarded", "lessons", "aggregates", "alerts", "dead-letters")
    rig.delete("receipts", "scores")
    wait_until(rig.delete_group, "the group to be deleted")
    rig.worker().wait_ready()
    rig.check()


def test_a_changelog_made_anew_under_a_running_worker_stops_it(rig):
    worker = rig.worker(constants=STEADY)
    rig.feed(1500)
    rig.check()
    rig.delete("changelog")
    rig.create("changelog", 4, cleanup_policy="compact")
    rig.feed(100)
    assert "changelog" in refusal(worker)


@pytest.mark.parametrize("topic", ["changelog", "forwarded"])
def test_a_newer_format_is_refused_in_one_line(rig, topic):
    assert rig.worker().wait_ready().stop() == 0
    producer, newer = rig.producer(), msgspec.msgpack.encode({"format": 99})
    for key in b"format", POSITION:
        producer.produce(rig.topic(topic), newer, key, partition=1)
    producer.flush()
    assert "upgrade hullwatch" in refusal(rig.worker())


def test_erasure_reaches_every_partition_redis_and_the_brokers_disk(rig, kafka):
    def event(**fields):
        return json.dumps({"ts": 1_700_000_000} | fields).encode()

    def on_disk(name, text):
        for segment in kafka.directory.glob(f"*/data/{rig.topic(name)}-*/*.log"):
            try:
                if text in segment.read_bytes():
                    return True
            except FileNotFoundError:  # the cleaner has just replaced it
                return on_disk(name, text)
        return False

    def in_redis(text):
        return any(text in value for key in rig.cache.scan_iter() for value in rig.cache.hvals(key))

    def send(lines):
        rig.sent += lines
        rig.send(lines, producer=rig.producer(partitioner="consistent_random"))
        rig.check()

    rig.worker(constants=COMPACTING)
    questions = ["secret-question", *(f"q{number}" for number in range(20))]
    crowd = ["secret-person", *(f"f{number}" for number in range(4))]
    send([event(question_id=q, forecaster_id=f, probability=0.6) for q in questions for f in crowd])
    assert all(b"secret-person" in b"".join(rig.cache.hvals(key)) for key in rig.copy_keys())
    assert on_disk("changelog", b"secret-person")
    assert on_disk("aggregates", b"secret-question")

    send([event(type="erase", question_id="secret-question")])
    send([event(type="erase", forecaster_id="secret-person")])
    assert [aggregate["forecasters"] for aggregate in rig.aggregates().values()] == [4] * 20
    assert [r.value() for r in rig.read("aggregates") if r.key() == b"secret-question"][-1] is None
    assert not in_redis(b"secret")

    for name in "changelog", "aggregates":  # with no further input
        rig.compact_eagerly(name)
    wait_until(lambda: not on_disk("changelog", b"secret"), "the changelog to forget")
    wait_until(lambda: not on_disk("aggregates", b'"secret-question"'), "the aggregate to go")

    rig.workers[0].stop()
    rig.cache.flushall()
    rig.worker()
    send([event(question_id="q1", forecaster_id="secret-person", probability=0.6)])  # stale
    assert not in_redis(b"secret")
