"""No record can wedge a partition, or cost its neighbours their place."""

import asyncio
import json
import resource
import struct

import cramjam
import psutil
import pytest
from aiokafka import TopicPartition
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.record.util import calc_crc32c, encode_varint

from hullwatch.events import MAX_EVENT_BYTES
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.client import Client
from hullwatch_worker.kafka.errors import check
from tests.faults.rig import STEADY
from tests.stack import assert_same, replayed

BROKERS_LIMIT = 1_048_588  # Kafka's default max.message.bytes
LARGEST = BROKERS_LIMIT - 100  # of a record's key and value together


def forecast(forecaster, question="q", **fields):
    event = {"question_id": question, "forecaster_id": forecaster, "probability": 0.6, "ts": 1}
    return json.dumps({k: v for k, v in (event | fields).items() if v is not None}).encode()


def test_records_at_the_limits_are_applied_or_come_back_whole_as_dead_letters(rig):
    worker = rig.worker(constants=STEADY)
    producer = rig.producer(message_max_bytes=2 * BROKERS_LIMIT)
    outcomes = [f"{n:03}" + "\x01" * 65 for n in range(256)]
    widest = {"type": "question", "question_id": "wide", "outcomes": outcomes, "ts": 1}
    accepted = [
        (b"k" * (LARGEST - 100), forecast("huge key"), []),
        (None, forecast("padded").ljust(MAX_EVENT_BYTES), []),
        (b"\xff\x00", forecast("odd headers"), [("", None), ("reason", b"\xff"), ("", b"")]),
        (None, forecast("huge header"), [("hullwatch-ts", b"9" * (LARGEST - 200))]),
        (None, json.dumps(widest | {"title": "\x01" * 4096}).encode(), []),
        *((None, forecast(n, "wide", probability=None, choice=outcomes[n]), []) for n in range(9)),
    ]
    undated = forecast("undated", ts=None)
    refused = [
        (None, b"x" * LARGEST, [], "too_large"),
        (b"k" * (LARGEST // 2), b"[" * (LARGEST // 2), [], "too_large"),
        (b"k" * LARGEST, b"{}", [], "invalid_estimate"),
        (b"q", None, [], "malformed"),
        (None, None, [], "malformed"),
        (b"", b"", [], "malformed"),
        (None, b'{"question_id":"\\ud800","forecaster_id":"f","probability":1}', [], "malformed"),
        *(
            (None, undated, [("hullwatch-ts", text)], "invalid_field")
            for text in (b"", b"\xff:", b"1e999", b'":', b"[" * 500_000, b"9" * 500_000, b"null")
        ),
    ]
    for number, (key, value, headers, *_) in enumerate(accepted + refused):
        partition = 1 if number < len(accepted) else number % 4
        producer.produce(rig.topic("events"), value, key, partition, headers=headers)
        assert producer.flush(60) == 0
    assert sum(rig.offsets("events")) == len(accepted + refused)
    rig.wait_drained()

    aggregates, alerts, none = replayed([value for _, value, _ in accepted])
    assert not none
    assert_same(rig.aggregates(), aggregates)
    assert_same(rig.alerts(), alerts)
    found = [(r.key(), r.value(), dict(r.headers())["reason"]) for r in rig.read("dead-letters")]
    expected = [(key, value, reason.encode()) for key, value, _, reason in refused]
    assert sorted(map(hash, found)) == sorted(map(hash, expected)), [f[2] for f in found]
    assert not worker.metric("partition_restarts_total")


def varint(number):
    encoded = bytearray()
    encode_varint(number, encoded.append)
    return bytes(encoded)


def field(data):
    return varint(len(data)) + data


def zstd_batch(*records):
    """Each record is a value, a header count and the headers' bytes. No client would pack these."""
    bodies = [
        b"\0\0" + varint(delta) + varint(-1) + field(value) + varint(count) + headers
        for delta, (value, count, headers) in enumerate(records)
    ]
    now, length = 1_700_000_000_000, len(records)
    checked = struct.pack(">hiqqqhii", 4, length - 1, now, now, -1, -1, -1, length)
    checked += cramjam.zstd.compress(b"".join(map(field, bodies)))
    return struct.pack(">qiibI", 0, len(checked) + 9, -1, 2, calc_crc32c(checked)) + checked


def send_batches(rig, batches):
    async def send():
        async with Client(Settings(kafka=rig.kafka.address)) as client:
            for batch in batches:
                request = ProduceRequest(None, 1, 30_000, [(where.topic, [(0, [batch])])])
                check((await client.ask_leader(where, request))[1], where)

    where = TopicPartition(rig.topic("events"), 0)
    asyncio.run(send())


def limit_memory():
    room = psutil.Process().memory_info().data + (900 << 20)
    resource.setrlimit(resource.RLIMIT_DATA, (room, room))


@pytest.mark.slow
def test_compression_bombs_and_broken_headers_spare_the_worker_and_their_neighbours(rig):
    """Unpacked and parsed at once, each kind would take more memory than the worker is allowed."""
    good = [forecast(number) for number in range(6)]
    plain = [(value, 0, b"") for value in good]
    heavy_header = zstd_batch((good[0], 1, field(b"h") + field(bytes(40 << 20))))
    send_batches(
        rig,
        [
            *[heavy_header] * 30,
            zstd_batch(plain[1], (good[2], 1, field(b"\xff\xfe") + field(b"")), plain[3]),
            zstd_batch((good[4], 20_000_000, b"\0\0" * 20_000_000)),
            zstd_batch(*[(bytes(10 << 20), 0, b"")] * 30),
            zstd_batch((bytes(30 << 20), 0, b""), plain[5]),
        ],
    )
    worker = rig.worker(limit_memory, STEADY)
    rig.wait_drained()

    aggregates, alerts, _ = replayed([good[0]] * 29 + good)
    assert_same(rig.aggregates(), aggregates)
    assert_same(rig.alerts(), alerts)
    [(_, skipped), (value, cut)] = rig.dead_letters()
    assert skipped["reason"] == b"unreadable"
    assert worker.metric("input_lost_records_total") == 30
    assert (cut["reason"], cut["truncated"]) == (b"too_large", b"%d" % (30 << 20))
    assert 0 < len(value) < BROKERS_LIMIT
