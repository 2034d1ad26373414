"""An order book kept from snapshots and changes."""

import bisect
import math
from collections.abc import Iterable, Sequence
from typing import Annotated

from msgspec import Meta

from tickstate.ticks import Depth, Sink

# As a field's type it refuses NaN too, which would break the book's order.
Level = tuple[Annotated[float, Meta(gt=0, le=1e30)], Annotated[float, Meta(ge=0, le=1e30)]]
EMPTY: Level = (0.0, 0.0)
# Of each side, in a Depth notice.
DEPTH_LEVELS = 50
_MOST_LEVELS = 5000


class Side:
    """Levels, best first. Beyond the edge they are true, but some may be missing."""

    def __init__(self, sign: float) -> None:
        self._sign = sign
        self._keys: list[float] = []
        self.levels: list[Level] = []
        self._edge = math.inf

    @property
    def best(self) -> Level:
        return self.levels[0] if self.levels else EMPTY

    @property
    def has_run_low(self) -> bool:
        """The price has moved so near the edge that a notice may lack levels."""
        last = self._keys[DEPTH_LEVELS - 1] if len(self._keys) >= DEPTH_LEVELS else math.inf
        return last > self._edge

    def clear(self) -> None:
        self._keys, self.levels, self._edge = [], [], math.inf

    def end_here(self) -> None:
        """What lies beyond the last level is not known."""
        self._edge = min(self._edge, self._keys[-1])

    def apply(self, changes: Iterable[Level]) -> None:
        """Sizes are absolute, and 0 deletes."""
        keys, levels, sign = self._keys, self.levels, self._sign
        for level in changes:
            key = sign * level[0]
            at = bisect.bisect_left(keys, key)
            if at < len(keys) and keys[at] == key:
                if level[1]:
                    levels[at] = level
                else:
                    del keys[at], levels[at]
            elif level[1]:
                keys.insert(at, key)
                levels.insert(at, level)
                if len(keys) > _MOST_LEVELS:
                    del keys[-1], levels[-1]
                    self.end_here()


class OrderBook:
    """One instrument's book, which tells the sink its best levels."""

    def __init__(self, instrument: str, sink: Sink) -> None:
        self._instrument, self._sink = instrument, sink
        self.bids, self.asks = Side(-1.0), Side(1.0)
        self.wants_snapshot = False
        # The venue's number of the last change; None while the book is out of step.
        self.update_id: int | None = None
        self._is_published = False

    @property
    def is_crossed(self) -> bool:
        """A sign of a dead level."""
        return self.bids.best[0] > self.asks.best[0] > 0.0

    def clear(self) -> None:
        self.bids.clear()
        self.asks.clear()

    def apply(self, bids: Sequence[Level], asks: Sequence[Level]) -> None:
        self.bids.apply(bids)
        self.asks.apply(asks)

    def publish(self, now_ns: int) -> None:
        bids, asks = self.bids.levels[:DEPTH_LEVELS], self.asks.levels[:DEPTH_LEVELS]
        self._is_published = bool(bids or asks)
        self._sink.notice(now_ns, Depth(self._instrument, bids, asks))

    def forget(self, now_ns: int) -> None:
        """The book is out of step: withdraw it."""
        self.clear()
        self.update_id, self.wants_snapshot = None, False
        if self._is_published:
            self.publish(now_ns)
