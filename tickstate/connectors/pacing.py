"""How soon to try again."""

import asyncio
import random
import time
from collections.abc import Iterator


def backoff_s(first_s: float = 0.25, longest_s: float = 30.0) -> Iterator[float]:
    """Doubling delays, jittered so that many sockets do not return at once."""
    delay_s = first_s
    while True:
        yield delay_s * random.uniform(0.5, 1.0)
        delay_s = min(2.0 * delay_s, longest_s)


class Ban:
    """A venue's order to stay away. It holds for REST and sockets alike."""

    def __init__(self) -> None:
        self.reason = ""
        self._ends_at = 0.0

    def impose(self, for_s: float, reason: str) -> None:
        if for_s > self.left_s:
            self._ends_at, self.reason = time.monotonic() + for_s, reason

    @property
    def left_s(self) -> float:
        return max(self._ends_at - time.monotonic(), 0.0)

    async def wait(self) -> None:
        while left_s := self.left_s:  # noqa: ASYNC110 (it may be prolonged meanwhile)
            await asyncio.sleep(left_s)


class Gate:
    """Lets at most `count` through in any `window_s`, and none while it is shut.

    Half may pass at once and the rest are spread evenly, so nobody waits for a window to end.
    """

    def __init__(self, count: int, window_s: float, ban: Ban | None = None) -> None:
        self.ban = ban or Ban()
        self._window_s, self._each_s = window_s, 2.0 * window_s / count
        # When everything that has passed would have, at the even pace.
        self._paid_until = time.monotonic()

    def shut(self, for_s: float, reason: str = "") -> None:
        self.ban.impose(for_s, reason)

    async def wait(self, weight: int = 1) -> None:
        await self.ban.wait()
        now = time.monotonic()
        self._paid_until = max(self._paid_until, now) + weight * self._each_s
        if (wait_s := self._paid_until - self._window_s - now) > 0.0:
            await asyncio.sleep(wait_s)
            await self.ban.wait()

    def refund(self) -> None:
        """The last attempt never reached the venue."""
        self._paid_until -= self._each_s
