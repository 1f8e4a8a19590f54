"""Our packing of requests and replies is held to aiokafka's, in every version of those we use."""

import random
import struct
from io import BytesIO

import pytest
from aiokafka.protocol import types
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.offset import OffsetRequest
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.protocol.transaction import AddPartitionsToTxnRequest, EndTxnRequest

from hullwatch_worker.kafka import codec

REQUESTS = [FetchRequest, ProduceRequest, MetadataRequest, OffsetRequest]
REQUESTS += [AddPartitionsToTxnRequest, EndTxnRequest]
VERSIONS = [version for request in REQUESTS for version in request._CLASSES]


def sample(field, rng, as_bytes):
    if isinstance(field, types.Schema):
        return tuple(sample(part, rng, as_bytes) for part in field.fields)
    if isinstance(field, types.Array):
        count = rng.randrange(-1, 3)
        return None if count < 0 else [sample(field.array_of, rng, as_bytes) for _ in range(count)]
    if isinstance(field, types.String):
        return rng.choice([None, "", "tópico"])
    if field is types.Bytes:
        return as_bytes(rng.randbytes(rng.randrange(9)))
    return rng.random() < 0.5 if field is types.Boolean else rng.randrange(-128, 128)


@pytest.mark.parametrize("version", VERSIONS, ids=lambda version: version.__name__)
def test_a_request_and_its_reply_are_as_aiokafka_has_them(version):
    def in_pieces(data):
        return [data[:3], b"", memoryview(data)[3:]]

    for seed in range(20):
        schema, pieces = version.SCHEMA, []
        codec.writer(schema)(sample(schema, random.Random(seed), in_pieces), pieces)
        assert b"".join(pieces) == schema.encode(sample(schema, random.Random(seed), bytes))

        schema = version.RESPONSE_TYPE.SCHEMA
        encoded = schema.encode(reply := sample(schema, random.Random(seed), bytes))
        assert codec.reader(schema)(BytesIO(encoded)) == reply
        with pytest.raises((ValueError, struct.error)):
            codec.reader(schema)(BytesIO(encoded[:-1]))
