"""A daemon that loses a cancellation never stops."""

import asyncio

import pytest

from tickstate.broker import broker_client
from tickstate.waiting import wait_at_most


@pytest.mark.parametrize("turns", range(4))
async def test_a_cancellation_outlasts_a_wake_up_at_the_same_time(turns):
    async def keep_waiting():
        while True:
            await wait_at_most(event.wait(), 5.0)
            event.clear()

    event = asyncio.Event()
    task = asyncio.create_task(keep_waiting())
    await asyncio.sleep(0.01)
    event.set()
    for _ in range(turns):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task], timeout=2.0)
    assert task.cancelled()


async def test_a_busy_publisher_can_be_cancelled_at_any_turn(broker_port):
    async def keep_publishing():
        while True:
            await client.publish("tickstate/test", b"")

    async with broker_client(f"mqtt://127.0.0.1:{broker_port}") as client:
        for turns in range(1, 20):
            task = asyncio.create_task(keep_publishing())
            for _ in range(turns):
                await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task], timeout=2.0)
            assert task.cancelled()
