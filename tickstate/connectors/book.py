"""An order book kept from snapshots and changes."""

from collections.abc import Iterable

Level = tuple[float, float]
EMPTY: Level = (0.0, 0.0)


class OrderBook:
    def __init__(self) -> None:
        self._bids: dict[float, float] = {}
        self._asks: dict[float, float] = {}

    def clear(self) -> None:
        self._bids.clear()
        self._asks.clear()

    def apply(self, bids: Iterable[Level], asks: Iterable[Level]) -> None:
        """Sizes are absolute, and 0 deletes."""
        for side, levels in ((self._bids, bids), (self._asks, asks)):
            for price, size in levels:
                if size:
                    side[price] = size
                else:
                    side.pop(price, None)

    def top(self) -> tuple[Level, Level]:
        return max(self._bids.items(), default=EMPTY), min(self._asks.items(), default=EMPTY)
