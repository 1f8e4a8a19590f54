"""The batches that we pack, and their requests, are those that aiokafka would make."""

import random

import pytest
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from hullwatch_worker.kafka.outgoing import SEQUENCES, BatchOrigin, OutgoingRecords, pack


@pytest.mark.parametrize("limit", [1, 300, 20_000, 1 << 20])
@pytest.mark.parametrize("transactional", [False, True])
def test_batches_keep_under_the_limit_and_hold_every_record_in_order(limit, transactional):
    rng = random.Random(limit)

    def some_bytes():
        return rng.randbytes(rng.choice([0, 1, 5, 63, 64, 65, 8191, 8192]))

    def record():
        headers = [("é", some_bytes())] * rng.choice([0, 0, 1, 3])
        return rng.choice([None, some_bytes()]), rng.choice([None, some_bytes()]), headers

    parts = [[record() for _ in range(size)] for size in (0, 1, 300, 0, 7)]
    records, sequence = [record for part in parts for record in part], SEQUENCES - 100
    for batch in pack(
        map(OutgoingRecords.of, parts),
        lambda: limit,
        BatchOrigin(7, 3, transactional, 12_345),
        sequence,
    ):
        builder = DefaultRecordBatchBuilder(2, 0, transactional, 7, 3, sequence % SEQUENCES, 2**30)
        for offset in range(batch.records):
            builder.append(offset, 12_345, *records.pop(0))
        assert b"".join(batch.pieces) == builder.build()
        assert builder.size() <= limit or batch.records == 1
        sequence += batch.records
    assert not records
