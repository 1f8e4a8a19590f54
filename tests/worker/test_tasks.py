import asyncio
import contextlib

from hullwatch_worker.common.tasks import dismiss


def test_a_task_that_swallows_a_cancellation_is_ended_all_the_same():
    async def stubborn():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    async def check():
        task = asyncio.create_task(stubborn())
        await asyncio.sleep(0)
        await asyncio.wait([asyncio.create_task(dismiss(task))], timeout=30)
        assert task.cancelled()

    asyncio.run(check())
