"""Notice a stored record that is altered, outdated or missing, before compiled code trusts it.

Each record ends in two CRC-32s: that of its key and content, and its *stamp*, which is the first
as it was when the record last went out as a change. The manifest vouches for the sum of the
stamps. The two differ only in a dump, whose pages show retirements that are not changes; so later
changes fit on top of a dump as well as on top of earlier changes.
"""

import struct
from collections.abc import Mapping
from zlib import crc32

Contents = Mapping[bytes, bytes | memoryview]
Summary = tuple[int, int]  # how many records, and the sum of their stamps

_TRAILER = struct.Struct("<II")


class Checksums:
    def __init__(self) -> None:
        self._stamps: dict[bytes, int] = {}
        self._total = 0

    def sign_changes(self, contents: Contents) -> tuple[dict[bytes, bytes], Summary]:
        records = {}
        for key, content in contents.items():
            checksum = crc32(content, crc32(key))
            self._total += checksum - self._stamps.get(key, 0)
            self._stamps[key] = checksum
            records[key] = b"".join([content, _TRAILER.pack(checksum, checksum)])
        return records, (len(self._stamps), self._total)

    def sign_dump(self, contents: Contents) -> tuple[dict[bytes, bytes], Summary]:
        records, total = {}, 0
        for key, content in contents.items():
            checksum = crc32(content, crc32(key))
            total += (stamp := self._stamps.get(key, checksum))
            records[key] = b"".join([content, _TRAILER.pack(checksum, stamp)])
        return records, (len(records), total)

    def verify(self, records: Mapping[bytes, bytes]) -> tuple[dict[bytes, memoryview], Summary]:
        """Return the records' contents, and carry on from their stamps. ValueError if altered."""
        contents = {}
        for key, record in records.items():
            content, trailer = memoryview(record)[: -_TRAILER.size], record[-_TRAILER.size :]
            checksum, stamp = _TRAILER.unpack(trailer) if len(record) >= _TRAILER.size else (-1, 0)
            if checksum != crc32(content, crc32(key)):
                raise ValueError(f"{key!r} fails its checksum")
            contents[key], self._stamps[key] = content, stamp
        self._total = sum(self._stamps.values())
        return contents, (len(self._stamps), self._total)
