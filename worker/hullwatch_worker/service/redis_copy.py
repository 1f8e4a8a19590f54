"""The table's copy in Redis: one hash a partition, equal to its changelog up to some offset.

The changelog is the truth, so a copy may be behind or gone at any time, and never has to be
trusted: its mark says which changelog it is of, and how far it reaches. Records and mark change
in one transaction, and the mark last, because a Redis transaction does not roll back.
"""

import asyncio
import secrets
from collections.abc import Iterator
from itertools import chain, count, islice
from typing import Any, NamedTuple

import redis

from hullwatch._native.spans import Spans
from hullwatch.engine import MANIFEST, Checksums, DamagedStateError, Engine, NewerFormatError
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.position import POSITION, Position
from hullwatch_worker.kafka.routing import partitions_of
from hullwatch_worker.service.redis_client import (
    REDIS_ERRORS,
    RedisClient,
    redis_client,
    redis_failure,
)

MARK = b"mark"
UNSIGNED = MARK, POSITION, MANIFEST  # they have no checksum, and every commit overwrites them
FIELDS_A_COMMAND = 1000
FIELDS_A_CHANGE = 32  # within one transaction; the client copies each command several times
FIELDS_AN_AUDIT = 16
KEYS_A_COMMAND = 32
STAGING_SECONDS = 60


class Mark(NamedTuple):
    lineage: str
    offset: int  # of the last changelog record that the copy reflects

    def encode(self) -> bytes:
        return f"{self.lineage}:{self.offset}".encode()

    @classmethod
    def parse(cls, value: bytes | None) -> "Mark | None":
        lineage, _, offset = (value or b"").partition(b":")
        return cls(lineage.decode(errors="replace"), int(offset)) if offset.isdigit() else None


class Copy:
    def __init__(self, client: RedisClient, namespace: str, partition: int) -> None:
        self._client: Any = client  # its annotations cover the blocking client too
        self._prefix, self._partition = f"{namespace}:forecasts:", partition
        self._key = f"{self._prefix}{partition}"
        self._fields = 0  # when last counted; none is ever deleted
        self._audited = 0  # a cursor

    async def exists(self) -> bool:
        return bool(await self._client.exists(self._key))

    async def mark(self) -> Mark | None:
        return Mark.parse(await self._client.hget(self._key, MARK))

    async def position(self) -> Position | None:
        value = await self._client.hget(self._key, POSITION)
        return Position.parse(value) if value else None

    async def load(self) -> tuple[Mark, dict[bytes, bytes]] | None:
        """The copy as of one moment, or None if there is none or it would not hold still."""
        for _ in range(3):
            if not (mark := await self.mark()):
                return None
            records, cursor = {}, None
            while cursor != 0:
                cursor, some = await self._client.hscan(
                    self._key, cursor or 0, count=FIELDS_A_COMMAND
                )
                records.update(some)
            self._fields = len(records)
            if await self.mark() == mark and records.pop(MARK, None):
                return mark, records
        return None

    async def snapshot(self) -> dict[bytes, bytes]:
        """The same, however busy its writer is, at the price of holding Redis up meanwhile."""
        records: dict[bytes, bytes] = await self._client.hgetall(self._key)
        return records

    async def advance(self, since: Mark, changes: dict[bytes, bytes], mark: Mark) -> bool:
        """Apply all that changed between two marks, if the copy is sound and between them."""
        async with self._transaction() as pipeline:
            await pipeline.watch(self._key)
            found = await self._audit(pipeline)
            if not (found and since <= found <= mark):
                return False
            if found != mark:
                pipeline.multi()
                for some in _in_parts(changes, mark, FIELDS_A_CHANGE):
                    pipeline.hset(self._key, mapping=some)
                *_, self._fields = await _execute(pipeline.hlen(self._key))
        return True

    async def replace(self, records: dict[bytes, bytes], mark: Mark) -> None:
        """Build a new copy aside. The old one goes first: Redis may not have room for both."""
        await self._client.unlink(self._key)
        if self._partition == 0:
            await self._delete_from(Position.parse(records[POSITION]).homes)
        # A Cluster places a key by the part in braces, and renames only within one slot.
        staging = f"{self._key}:{{{self._key}}}:{secrets.token_hex(8)}"
        self._fields = len(records) + 1
        try:
            for some in _in_parts(records, mark, FIELDS_A_COMMAND):
                pipeline = self._transaction().hset(staging, mapping=some)
                await _execute(pipeline.expire(staging, STAGING_SECONDS))
            if await self._client.hlen(staging) != self._fields:
                raise redis.RedisError("the copy was evicted or flushed while it was written")
            # By name, since the Cluster client's `rename` refuses to be part of a transaction.
            renaming = self._transaction().execute_command("RENAME", staging, self._key)
            await _execute(renaming.persist(self._key))
        except redis.ResponseError:  # such as out of memory, which this gives back
            await self._client.unlink(staging)
            raise

    async def _delete_from(self, partition: int) -> None:
        """A namespace that was made anew with fewer partitions left copies that no erasure reaches.

        A partition that is no question's home may have one too. That is tiny, and is written again.
        """
        for first in count(partition, KEYS_A_COMMAND):
            keys = [f"{self._prefix}{first + n}" for n in range(KEYS_A_COMMAND)]
            if not await self._client.unlink(*keys):
                return

    def _transaction(self) -> Any:
        return self._client.pipeline(transaction=True)

    async def _audit(self, watching: Any) -> Mark | None:
        """The mark, unless a field is gone or one of the next few in turn is damaged."""
        if await watching.type(self._key) != b"hash":
            return None
        self._audited, some = await watching.hscan(self._key, self._audited, count=FIELDS_AN_AUDIT)
        try:
            for key, record in some.items():
                if record and key not in UNSIGNED:
                    Checksums().open(key, record)
        except ValueError:
            return None
        complete = await watching.hlen(self._key) >= self._fields
        return Mark.parse(await watching.hget(self._key, MARK)) if complete else None


def _in_parts(records: dict[bytes, bytes], mark: Mark, size: int) -> Iterator[dict[bytes, bytes]]:
    fields = chain(records.items(), [(MARK, mark.encode())])
    return iter(lambda: dict(islice(fields, size)), {})


async def _execute(pipeline: Any) -> list[Any]:
    try:
        return list(await pipeline.execute())
    except redis.ResponseError as error:  # which quotes the command, and so the stored forecasts
        raise redis.ResponseError(str(error).rpartition("caused error: ")[2]) from None


async def engine_holding(settings: Settings, question_id: str) -> Engine:
    """Read a question's partition from Redis alone. It is about a second behind."""
    try:
        async with redis_client(settings) as client:
            records = await _copy_holding(client, settings, question_id)
        engine = await asyncio.to_thread(Engine.restore, records)
    except REDIS_ERRORS as error:
        raise redis_failure(settings, error) from None
    except (DamagedStateError, NewerFormatError) as error:
        raise HullwatchError(f"cannot read the copy in Redis: {error}") from None
    if question_id not in engine:
        raise HullwatchError(f"there is no question {question_id!r} in {settings.namespace}")
    return engine


async def _copy_holding(
    client: RedisClient, settings: Settings, question_id: str
) -> dict[bytes, bytes]:
    if position := await Copy(client, settings.namespace, 0).position():
        key = Spans.of([question_id.encode(errors="replace")])
        home = int(partitions_of(key, position.homes)[0])
        copy = Copy(client, settings.namespace, home)
        loaded = await copy.load()
        if records := loaded[1] if loaded else await copy.snapshot():
            return {key: value for key, value in records.items() if key not in (MARK, POSITION)}
    raise HullwatchError(
        f"Redis at {settings.redis_address} has no copy of {settings.namespace}'s forecasts; "
        "a running worker writes one"
    )
