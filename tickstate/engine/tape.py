"""Notes each tick on its way to the router."""

from collections.abc import Callable
from typing import Final

import numpy as np

from tickstate.compiled import Matrix, State, Table, compiled, state
from tickstate.engine.router import Router
from tickstate.run_format import FLUSHED
from tickstate.ticks import KIND, NOTICE, QUOTE, SLOT, TIME_NS, TRADE, VENUE_MS

_ROWS = 16_384


@state
class Tape(State):
    """The first `count` rows are those of a TickBatch. `on_full` must set `count` to 0."""

    router: Final[Router]
    keys: Table
    numbers: Matrix
    count: int
    _on_full: Callable[[int], None]
    _last_ns: int
    _has_flushed: bool

    def __init__(self, router: Router, on_full: Callable[[int], None]) -> None:
        self.router, self._on_full = router, on_full
        self.keys, self.numbers = np.zeros((_ROWS, 4), np.int64), np.zeros((_ROWS, 4))

    @compiled
    def quote(
        self,
        slot: int,
        now_ns: int,
        bid: float,
        ask: float,
        bid_size: float,
        ask_size: float,
        venue_ms: int,
    ) -> None:
        row, numbers = self.add(now_ns, slot, QUOTE, venue_ms, bid), self.numbers
        numbers[row, 1], numbers[row, 2], numbers[row, 3] = ask, bid_size, ask_size
        self.router.quote(slot, now_ns, bid, ask, bid_size, ask_size, venue_ms)

    @compiled
    def trade(
        self, slot: int, now_ns: int, price: float, size: float, side: int, venue_ms: int
    ) -> None:
        row = self.add(now_ns, slot, TRADE, venue_ms, price)
        self.numbers[row, 1], self.numbers[row, 2] = size, float(side)
        self.router.trade(slot, now_ns, price, size, side, venue_ms)

    @compiled
    def flush(self) -> None:
        self._has_flushed = True
        self.router.flush()

    @compiled
    def add(self, now_ns: int, slot: int, kind: int, venue_ms: int, first: float) -> int:
        """Gives the row. Its time is the one that the router will use."""
        if self.count > _ROWS - 2:
            self._on_full(self.count)
        now_ns = max(now_ns, self.router.now_ns)
        # When time moves on, signals go out in any case.
        if self._has_flushed and now_ns == self._last_ns:
            self._put(now_ns, 0, NOTICE, 0, float(FLUSHED))
        self._has_flushed, self._last_ns = False, now_ns
        self._put(now_ns, slot, kind, venue_ms, first)
        return self.count - 1

    @compiled
    def _put(self, now_ns: int, slot: int, kind: int, venue_ms: int, first: float) -> None:
        row, keys, numbers = self.count, self.keys, self.numbers
        keys[row, TIME_NS], keys[row, SLOT], keys[row, KIND] = now_ns, slot, kind
        keys[row, VENUE_MS], numbers[row, 0] = venue_ms, first
        numbers[row, 1], numbers[row, 2], numbers[row, 3] = 0.0, 0.0, 0.0
        self.count = row + 1
