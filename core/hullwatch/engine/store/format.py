"""The stored format: an engine's state as keyed records, each small enough for Kafka.

    format    the Manifest
    2p<n>     page n's rows as they lie in memory (see `stored_layout`); none if the page is free
    2d<n>     the Descriptions of the nth block of questions; none once they have been too large
    2q<n>     question n's Description, in that case
    2f<n>     the ids of the nth block of forecaster numbers; "" where a number is free
    2e<n>     the nth block of erasures: digest or mark -> time
    2r<n>     the same for retired questions
    2w<n>     the nth block of the factors that events have set: digest -> time and factor
    2c<n>     the retired credits of the nth block of forecasters, and 2t0 the retired totals
    2s<n>     the nth record of the `scorebook`

Pages and sums are 64-bit words, the rest are MessagePack, and all but the manifest end in
`checksums`. A key is overwritten and never deleted, so the latest value of every key is the whole
state, and no reader depends on having seen a tombstone. An empty value stands for no record.

A key begins with its format's number (format 1's have none), and the manifest says which format
counts. So a new format can be written beside the old in many transactions, and one small last
transaction switches to it and empties the old keys.
"""

import re
from typing import NamedTuple
from zlib import crc32

import msgspec

from hullwatch.engine.state import factors
from hullwatch.engine.state.catalog import Description
from hullwatch.engine.store.checksums import Summary

FORMAT = 2
MANIFEST = b"format"
PAGE, DESCRIPTIONS, DESCRIPTION, FORECASTERS, ERASURES = b"p", b"d", b"q", b"f", b"e"
RETIREMENTS, CREDITS, TOTALS = b"r", b"c", b"t"
SCORES, FACTORS = b"s", b"w"
_KEY = re.compile(rb"([2-9]?)([a-z])(0|[1-9]\d{0,9})")

encode = msgspec.msgpack.Encoder().encode
read_description = msgspec.msgpack.Decoder(Description).decode
read_descriptions = msgspec.msgpack.Decoder(list[Description]).decode
read_forecasters = msgspec.msgpack.Decoder(list[str]).decode
read_tombstones = msgspec.msgpack.Decoder(dict[bytes, int]).decode
read_factors = msgspec.msgpack.Decoder(factors.Block).decode


class DamagedStateError(Exception):
    """Stored records are missing, or are not what was written."""


class NewerFormatError(Exception):
    """A later release wrote the stored records."""


class StoredKey(NamedTuple):
    format: int
    kind: bytes
    number: int

    @classmethod
    def parse(cls, key: bytes) -> "StoredKey | None":
        found = _KEY.fullmatch(key)
        return cls(int(found[1] or 1), found[2], int(found[3])) if found else None


def key(kind: bytes, number: int) -> bytes:
    return b"%d%b%d" % (FORMAT, kind, number)


class _Versioned(msgspec.Struct):
    format: int


class Manifest(_Versioned):
    rules: str  # the fingerprints of the rules that the published aggregates follow
    numbers: str
    checksum: int  # of the two fingerprints, and of the other records' summary

    @classmethod
    def of(cls, rules: str, numbers: str, summary: Summary, version: int = FORMAT) -> "Manifest":
        return cls(version, rules, numbers, crc32(encode((rules, numbers, summary))))

    @classmethod
    def parse(cls, value: bytes) -> "Manifest":
        if (found := msgspec.msgpack.decode(value, type=_Versioned).format) > FORMAT:
            raise NewerFormatError(
                f"the stored state has format {found}, and this release reads up to {FORMAT}: "
                "upgrade hullwatch"
            )
        return msgspec.msgpack.decode(value, type=cls)
