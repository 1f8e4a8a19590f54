"""Send one event, and wait for a worker to say what became of it."""

import asyncio
import contextlib
import io
import json
import uuid

import msgspec

from hullwatch import times
from hullwatch.ingest.logs import Chunk, read_log
from hullwatch.records import Receipt
from hullwatch_worker.commands.sending import Sender
from hullwatch_worker.common.errors import HullwatchError, UsageError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.tasks import dismiss
from hullwatch_worker.kafka.following import follow
from hullwatch_worker.kafka.topics import Topics

PATIENCE = 30.0  # seconds


def checked(event: dict[str, object], action: str) -> Chunk:
    """The event, stamped now. UsageError if it is wrong whatever the state."""
    line = json.dumps(event | {"ts": times.as_text(times.now())}).encode()
    chunk = next(read_log(io.BytesIO(line)))
    for unusable in chunk.batch.unusable().values():
        raise UsageError(f"cannot {action}: {unusable.detail}")
    return chunk


def store(settings: Settings, chunk: Chunk) -> str:
    """Return the topic. It is not created: a mistyped namespace must not seem to have worked."""
    with Sender(settings, create=False) as sender:
        for refused in sender.send(chunk):
            raise HullwatchError(refused.detail)
    return sender.inlet.topic


def carry_out(settings: Settings, event: dict[str, object], action: str) -> Receipt:
    """Return the receipt once the event is accepted. `action` goes after "cannot" in an error."""
    event_id = uuid.uuid4().hex
    chunk = checked(event | {"event_id": event_id}, action)
    receipt = asyncio.run(_store_and_wait(settings, chunk, event_id.encode()))
    if receipt.result == "refused":
        raise HullwatchError(f"cannot {action}: {receipt.detail}")
    if receipt.result == "stale":
        raise HullwatchError(f"cannot {action}: an event with a later time already stands")
    return receipt


async def _store_and_wait(settings: Settings, chunk: Chunk, key: bytes) -> Receipt:
    ready = asyncio.get_running_loop().create_future()

    async def find_receipt() -> Receipt:
        topic = Topics.of(settings.namespace).receipts
        runs = follow(settings, topic, from_start=False, ready=lambda: ready.set_result(None))
        async with contextlib.aclosing(runs):
            while True:
                for record in (await anext(runs)).records:
                    if record.key == key and record.value:
                        return msgspec.json.decode(record.value, type=Receipt)

    finding = asyncio.create_task(find_receipt())
    try:
        await asyncio.wait([finding, ready], return_when=asyncio.FIRST_COMPLETED)
        if not finding.done():
            await asyncio.to_thread(store, settings, chunk)
        return await asyncio.wait_for(finding, PATIENCE)
    except TimeoutError:
        raise HullwatchError(
            f"no worker has answered in {PATIENCE:g} s; "
            "the event is stored, and takes effect when one reads it"
        ) from None
    finally:
        await dismiss(finding)
