"""What is remembered of questions that have gone, so that nothing of them shows again.

It is bounded: the stored erasures are forgotten when the workers forget them, and the rest soon.
"""

import time
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import NamedTuple

from hullwatch.times import NO_TIME

RECENT_SECONDS = 60  # for which a removed question's id is kept, for streams to be told it
MOST_RECENT = 20_000  # fewer than a worker remembers, so we forget an id before it can start anew

RecordKey = tuple[int, bytes]  # a partition of the changelog, and a key in it


class Removal(NamedTuple):
    revision: int
    expires: float
    question_id: str
    retired: bool  # and not erased


class RecentRemovals:
    """Tombstones from the aggregates topic. They cover the time by which other topics may lag."""

    def __init__(self) -> None:
        self._removals = deque[tuple[Removal, bytes]]()
        self._versions: dict[bytes, tuple[int, int]] = {}  # and revision, by digest
        self.forgotten = 0  # the latest revision that has expired

    def add(
        self, revision: int, question_id: str, owner: bytes, version: int, retired: bool
    ) -> None:
        expires = time.monotonic() + RECENT_SECONDS
        self._removals.append((Removal(revision, expires, question_id, retired), owner))
        self._versions[owner] = version, revision
        self.expire()

    def version(self, owner: bytes) -> int:
        """The last that it had, or 0."""
        return self._versions.get(owner, (0, 0))[0]

    def since(self, revision: int) -> Iterator[Removal]:
        newest_first = (removal for removal, _ in reversed(self._removals))
        return reversed(list(takewhile(lambda one: one.revision > revision, newest_first)))

    def expire(self) -> None:
        removals, now = self._removals, time.monotonic()
        while len(removals) > MOST_RECENT or (removals and removals[0][0].expires <= now):
            removal, owner = removals.popleft()
            self.forgotten = removal.revision
            if self._versions[owner][1] == removal.revision:
                del self._versions[owner]


class StoredNumbers:
    """A number for each digest, while the changelog record that last gave it still does."""

    def __init__(self, default: int) -> None:
        self._default = default
        self._numbers: dict[bytes, tuple[int, RecordKey]] = {}
        self._records: dict[RecordKey, list[bytes]] = {}

    def __getitem__(self, owner: bytes) -> int:
        return self._numbers[owner][0] if owner in self._numbers else self._default

    def replace(self, key: RecordKey, numbers: Mapping[bytes, int]) -> list[bytes]:
        """Return the digests whose numbers have risen."""
        given = {owner: (n, key) for owner, n in numbers.items() if n != self._default}
        risen = [owner for owner, (n, _) in given.items() if n > self[owner]]
        for owner in self._records.pop(key, ()):
            if owner in self._numbers and self._numbers[owner][1] == key:
                del self._numbers[owner]
        if given:
            self._numbers |= given
            self._records[key] = list(given)
        return risen


class StoredErasures:
    """Up to which version, and which time, each erased question is gone."""

    def __init__(self) -> None:
        self.versions, self.times = StoredNumbers(0), StoredNumbers(NO_TIME)

    def replace(self, key: RecordKey, erasures: Mapping[bytes, tuple[int, int]]) -> list[bytes]:
        """Return the digests of which there is news."""
        versions = {owner: version for owner, (version, _) in erasures.items()}
        times = {owner: ts for owner, (_, ts) in erasures.items()}
        return self.versions.replace(key, versions) + self.times.replace(key, times)
