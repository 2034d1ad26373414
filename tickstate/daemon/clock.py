"""The daemon's time."""

import functools
import time
from collections.abc import Callable


def steady_clock() -> Callable[[], int]:
    """Nanoseconds since 1970 as of now, then counted by a clock that no one can set.

    It runs on while the machine is suspended, so that data from before is seen to be old.
    """
    if hasattr(time, "CLOCK_BOOTTIME"):
        elapsed_ns: Callable[[], int] = functools.partial(
            time.clock_gettime_ns, time.CLOCK_BOOTTIME
        )
    else:
        elapsed_ns = time.monotonic_ns
    offset_ns = time.time_ns() - elapsed_ns()
    return lambda: offset_ns + elapsed_ns()
