"""How soon to try again."""

import asyncio
import random
import time
from collections import deque
from collections.abc import Iterator


def backoff_s(first_s: float = 0.25, longest_s: float = 30.0) -> Iterator[float]:
    """Doubling delays, jittered so that many sockets do not return at once."""
    delay_s = first_s
    while True:
        yield delay_s * random.uniform(0.5, 1.0)
        delay_s = min(2.0 * delay_s, longest_s)


class Gate:
    """Lets at most `count` callers through in any `window_s`, and none while it is shut."""

    def __init__(self, count: int, window_s: float) -> None:
        self._passed: deque[float] = deque(maxlen=count)
        self._window_s = window_s
        self._opens_at = 0.0

    def shut(self, for_s: float) -> None:
        self._opens_at = max(self._opens_at, time.monotonic() + for_s)

    async def wait(self) -> None:
        while True:
            is_full = len(self._passed) == self._passed.maxlen
            opens_at = max(self._opens_at, self._passed[0] + self._window_s if is_full else 0.0)
            if opens_at <= time.monotonic():
                self._passed.append(time.monotonic())
                return
            await asyncio.sleep(opens_at - time.monotonic())
