"""The daemon's time."""

import functools
import sys
import time
from collections.abc import Callable

from tickstate.ticks import MILLISECOND_NS, NEVER_NS

# The daemon reads its clock many times in this span, unless it is suspended or starved.
_PAUSE_NS = 1500 * MILLISECOND_NS
_LEAST_STEP_NS = 250 * MILLISECOND_NS


class SteadyClock:
    """Nanoseconds since 1970 as of its making, then counted by a clock that no one can set.

    It runs on while the machine is suspended, so that data from before is seen to be old.
    """

    def __init__(self) -> None:
        source = time.CLOCK_BOOTTIME if sys.platform == "linux" else time.CLOCK_MONOTONIC
        self._elapsed_ns = functools.partial(time.clock_gettime_ns, source)
        # Losing the core between the two readings can only lower it.
        self._offset_ns = max(time.time_ns() - self._elapsed_ns() for _ in range(3))
        self._ahead_of_wall_ns = 0
        self._read_ns = NEVER_NS
        self._on_pause: Callable[[int, int], None] | None = None

    def now_ns(self) -> int:
        read_ns, now_ns = self._read_ns, self._offset_ns + self._elapsed_ns()
        self._read_ns = now_ns
        if now_ns - read_ns > _PAUSE_NS and self._on_pause:
            self._on_pause(now_ns, now_ns - read_ns)
        return now_ns

    def watch_for_pauses(self, on_pause: Callable[[int, int], None]) -> None:
        """It is called with the time and the pause's length, before anyone else has that time."""
        self._read_ns, self._on_pause = NEVER_NS, on_pause

    def skip_to(self, at_ns: int) -> None:
        self._offset_ns += max(at_ns - self.now_ns(), 0)

    def from_wall(self, stamp_ns: int) -> int:
        """A bot's stamp in this clock's time.

        After a step of the wall clock, a bot on this machine has stepped too and one on another
        has not; the reading nearer to the present tells which it is.
        """
        now_ns = self.now_ns()
        ahead_ns = now_ns - time.time_ns()
        # Held between steps, so that stamps keep their order to the nanosecond.
        if abs(ahead_ns - self._ahead_of_wall_ns) > _LEAST_STEP_NS:
            self._ahead_of_wall_ns = ahead_ns
        return min(stamp_ns, stamp_ns + self._ahead_of_wall_ns, key=lambda ns: abs(ns - now_ns))
