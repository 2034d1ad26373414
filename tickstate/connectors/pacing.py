"""How soon to try again."""

import asyncio
import contextlib
import random
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from tickstate.connectors.protocol import VenueError


def backoff_s(first_s: float = 0.25, longest_s: float = 30.0) -> Iterator[float]:
    """Doubling delays, jittered so that many sockets do not return at once."""
    delay_s = first_s
    while True:
        yield delay_s * random.uniform(0.5, 1.0)
        delay_s = min(2.0 * delay_s, longest_s)


class _SavedBan(msgspec.Struct):
    reason: str
    since_unix_s: float
    for_s: float


class Ban:
    """A venue's order to stay away. It holds for REST and sockets alike."""

    def __init__(self, path: Path | None = None) -> None:
        """`path` keeps it through a restart, since asking again makes a venue prolong it."""
        self.reason, self._path = "", path
        self._ends_at = 0.0
        if path:
            with contextlib.suppress(OSError, ValueError):
                saved = msgspec.json.decode(path.read_bytes(), type=_SavedBan)
                served_s = max(time.time() - saved.since_unix_s, 0.0)
                way_out = f"if the address has changed, delete {path.name} in state_dir and restart"
                reason = f"{saved.reason} (said before this start; {way_out})"
                self.impose(VenueError(reason, saved.for_s - served_s))

    def impose(self, refusal: VenueError) -> None:
        if refusal.wait_s <= self.left_s:
            return
        self._ends_at, self.reason = time.monotonic() + refusal.wait_s, str(refusal)
        if self._path and refusal.outlasts_restart:
            saved = _SavedBan(self.reason, time.time(), refusal.wait_s)
            # The store reports a folder that cannot be written.
            with contextlib.suppress(OSError):
                self._path.write_bytes(msgspec.json.encode(saved))

    @property
    def left_s(self) -> float:
        return max(self._ends_at - time.monotonic(), 0.0)

    async def wait(self) -> None:
        while left_s := self.left_s:  # noqa: ASYNC110 (it may be prolonged meanwhile)
            await asyncio.sleep(left_s)


class Gate:
    """Lets at most `count` through in any `window_s`, and none during a ban.

    Half may pass at once and the rest are spread evenly, so nobody waits for a window to end.
    """

    def __init__(self, count: int, window_s: float, ban: Ban | None = None) -> None:
        self.ban = ban or Ban()
        self._window_s, self._each_s = window_s, 2.0 * window_s / count
        # When everything that has passed would have, at the even pace.
        self._paid_until = time.monotonic()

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
