"""The signals that a client holds, and whether each may still be acted on."""

import sys
import time
from collections.abc import Callable

from msgspec.structs import replace

from tickstate.signals import Signal

# How fast two clocks may run apart before it is taken for delay.
_DRIFT = 2e-4
_MOST_EPOCHS = 1024


def elapsed_ns() -> int:
    """A clock that nobody can set, and that runs on while the machine is suspended."""
    if sys.platform == "win32":
        return time.monotonic_ns()
    return time.clock_gettime_ns(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Board:
    """Written by the connection's thread and read by the bot's.

    The daemon's clock is mapped to ours by the quickest signal seen. So the clocks may differ by
    any amount, and a signal that waited in a buffer has that much less time left.
    """

    def __init__(
        self, on_change: Callable[[str], None], clock: Callable[[], int] = elapsed_ns
    ) -> None:
        self._on_change, self._clock = on_change, clock
        self._held: dict[str, tuple[Signal, int]] = {}
        # By epoch: our time less the daemon's, and when that was found.
        self._offsets: dict[int, tuple[int, int]] = {}
        self.problem: str | None = "the client has not been started"

    def put(self, signal: Signal, is_retained: bool = False) -> None:
        if is_retained:
            signal, expires_ns = _withdrawn(signal, "the broker kept it, so it may be old"), 0
        else:
            expires_ns, self.problem = signal.expires_ns + self._learn_offset_ns(signal), None
        self._held[signal.name] = signal, expires_ns
        self._on_change(signal.name)

    def latest(self, name: str) -> Signal | None:
        signal, expires_ns = self._held.get(name, (None, 0))
        if signal and expires_ns and self._clock() >= expires_ns:
            return _withdrawn(signal, "it has expired")
        return signal

    def names(self) -> list[str]:
        return list(self._held)

    def withdraw_expired(self) -> None:
        now_ns = self._clock()
        for signal, expires_ns in list(self._held.values()):
            if 0 < expires_ns <= now_ns:
                self._withdraw(signal, "it has expired")

    def withdraw_all(self, reason: str) -> None:
        self.problem = reason
        for signal, expires_ns in list(self._held.values()):
            if expires_ns:
                self._withdraw(signal, reason)

    def offset_ns(self, name: str) -> int | None:
        """`elapsed_ns` less the clock of the daemon that sends `name`."""
        signal, _ = self._held.get(name, (None, 0))
        found = self._offsets.get(signal.epoch) if signal else None
        return found[0] if found else None

    def _withdraw(self, signal: Signal, reason: str) -> None:
        self._held[signal.name] = _withdrawn(signal, reason), 0
        self._on_change(signal.name)

    def _learn_offset_ns(self, signal: Signal) -> int:
        now_ns = self._clock()
        offset_ns = now_ns - signal.ts_ns
        if known := self._offsets.get(signal.epoch):
            offset_ns = min(offset_ns, known[0] + int(_DRIFT * (now_ns - known[1])))
        elif len(self._offsets) >= _MOST_EPOCHS:
            del self._offsets[next(iter(self._offsets))]
        self._offsets[signal.epoch] = offset_ns, now_ns
        return offset_ns


def _withdrawn(signal: Signal, reason: str) -> Signal:
    return replace(signal, status="stale", reason=reason, values=dict.fromkeys(signal.values))
