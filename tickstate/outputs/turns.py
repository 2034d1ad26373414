"""How a long job shares the one thread with the ticks."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

_T = TypeVar("_T")
# A slice grows with the ticks' turn before it, so that a job ends in time in a burst too.
_LEAST_SLICE_S, _SLICE_SHARE = 0.001, 0.2
# A turn of the loop that is over this soon had no backlog of ticks to see to.
_IDLE_TURN_S = 0.0002


async def sliced(items: Iterable[_T], most_s: float = 0.003) -> AsyncIterator[_T]:
    """The items, with a turn of the loop whenever making and using them has taken a slice."""
    end_s = time.perf_counter() + _LEAST_SLICE_S
    for item in items:
        yield item
        if time.perf_counter() > end_s:
            await asyncio.sleep(0)
            share_s = _SLICE_SHARE * (time.perf_counter() - end_s)
            end_s = time.perf_counter() + min(max(share_s, _LEAST_SLICE_S), most_s)


async def give_way(most_s: float) -> None:
    """Wait for one turn of the loop, and for up to `most_s` while the turns are busy."""
    left_s = started_s = time.perf_counter()
    while True:
        await asyncio.sleep(0)
        now_s = time.perf_counter()
        if now_s - left_s < _IDLE_TURN_S or now_s - started_s > most_s:
            return
        left_s = now_s
