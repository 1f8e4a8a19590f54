"""Wait for an event, and end a task for certain."""

import asyncio
import contextlib
from typing import Any

AGAIN_SECONDS = 0.1


async def dismiss(*tasks: asyncio.Task[Any]) -> None:
    """Cancel them, and wait until they have ended, however that is.

    Once is not enough: redis-py and aiokafka both lose a cancellation that comes at a bad moment.
    """
    for task in tasks:
        _cancel_until_done(task)
    await asyncio.gather(*tasks, return_exceptions=True)


def _cancel_until_done(task: asyncio.Task[Any]) -> None:
    if task.cancel():
        task.get_loop().call_later(AGAIN_SECONDS, _cancel_until_done, task)


async def wait_for(event: asyncio.Event, seconds: float | None) -> None:
    """Until it is set, or the time is up."""
    if seconds is None:
        await event.wait()
    elif not event.is_set():
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()
