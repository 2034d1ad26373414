"""Waiting that never loses a cancellation, as `asyncio.wait_for` can on Python 3.11."""

import asyncio
import contextlib
from collections.abc import Awaitable


async def wait_at_most(awaited: Awaitable[object], timeout_s: float | None) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout_s):
            await awaited


def is_cancelled() -> bool:
    """For a loop that retries: an error on the way out can take a cancellation's place."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0
