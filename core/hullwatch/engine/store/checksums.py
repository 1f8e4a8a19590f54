"""Notice a stored record that is altered, outdated or missing, before compiled code trusts it.

Each record ends in two CRC-32s: that of its key and content, and its *stamp*, which is the first
as it was when the record last went out as a change. The manifest vouches for the sum of the
stamps. The two differ only in a dump, whose pages show retirements that are not changes; so later
changes fit on top of a dump as well as on top of earlier changes.
"""

import struct
from collections.abc import Iterable
from zlib import crc32

Content = bytes | memoryview
Summary = tuple[int, int]  # how many records, and the sum of their stamps

_TRAILER = struct.Struct("<II")


def content_of(key: bytes, record: bytes) -> memoryview:
    """ValueError if the record has been altered."""
    content, trailer = memoryview(record)[: -_TRAILER.size], record[-_TRAILER.size :]
    if len(trailer) < _TRAILER.size or _TRAILER.unpack(trailer)[0] != crc32(content, crc32(key)):
        raise ValueError(f"{key!r} fails its checksum")
    return content


class Checksums:
    """The stamps of one engine's records."""

    def __init__(self) -> None:
        self._stamps: dict[bytes, int] = {}
        self._total = 0

    @property
    def summary(self) -> Summary:
        return len(self._stamps), self._total

    def sign_change(self, key: bytes, content: Content) -> bytes:
        self._stamp(key, checksum := crc32(content, crc32(key)))
        return b"".join([content, _TRAILER.pack(checksum, checksum)])

    def sign_dump(
        self, contents: Iterable[tuple[bytes, Content]]
    ) -> tuple[dict[bytes, bytes], Summary]:
        records, total = {}, 0
        for key, content in contents:
            checksum = crc32(content, crc32(key))
            total += (stamp := self._stamps.get(key, checksum))
            records[key] = b"".join([content, _TRAILER.pack(checksum, stamp)])
        return records, (len(records), total)

    def open(self, key: bytes, record: bytes) -> memoryview:
        """Return a stored record's content, and carry on from its stamp."""
        content = content_of(key, record)
        self._stamp(key, _TRAILER.unpack(record[-_TRAILER.size :])[1])
        return content

    def _stamp(self, key: bytes, stamp: int) -> None:
        self._total += stamp - self._stamps.get(key, 0)
        self._stamps[key] = stamp
