"""A paper account whose orders rest in a recorded book."""

from collections import deque
from collections.abc import Sequence

from tickstate.research.paper.base import EquityCurve, PaperResult
from tickstate.signals import Fill
from tickstate.strategies.base import BPS
from tickstate.strategies.feed import Feed
from tickstate.ticks import MILLISECOND_NS, QUOTE

LATENCY_NS = 100 * MILLISECOND_NS
Orders = Sequence[tuple[float, float]]


class RestingOrders:
    """Post-only orders, which fill only when the market goes through their price."""

    def __init__(self, label: str, feed: Feed) -> None:
        self.label, self._feed, self._fee = label, feed, feed.fee("maker")
        self.position = 0.0
        self._cash = self._fees = self._volume = self._largest_position = 0.0
        self._peak = self._drawdown = 0.0
        self._fills = 0
        self._equity = EquityCurve()
        self._in_flight: deque[tuple[int, Orders, Orders]] = deque()
        # Size left by price, for buying (1) and selling (-1).
        self._resting: dict[int, dict[float, float]] = {1: {}, -1: {}}
        self._best_bid = self._best_ask = 0.0

    def replace(self, bids: Orders, asks: Orders, now_ns: int) -> None:
        self._in_flight.append((now_ns + LATENCY_NS, bids, asks))

    def on_tick(self, kind: int, limit: float, now_ns: int) -> list[Fill]:
        """The feed has just taken a quote or a trade. The position stays within `limit`."""
        feed = self._feed
        while self._in_flight and self._in_flight[0][0] <= now_ns:
            _, bids, asks = self._in_flight.popleft()
            self._resting[1] = {price: size for price, size in bids if price < self._best_ask}
            self._resting[-1] = {price: size for price, size in asks if price > self._best_bid}
        self._best_bid, self._best_ask = (feed.bid, feed.ask) if feed.quotes else (feed.price,) * 2
        fills = []
        for side, opposite in (1, self._best_ask), (-1, self._best_bid):
            if kind == QUOTE:
                fills += self._fill(side, opposite, limit, limit)
            elif feed.trade_side != side:
                fills += self._fill(side, feed.trade_price, feed.trade_size or limit, limit)
        if feed.price > 0.0:
            self._mark(now_ns)
        return fills

    def _fill(self, side: int, through: float, available: float, limit: float) -> list[Fill]:
        fills, resting = [], self._resting[side]
        for price, left in resting.items():
            size = min(left, available, limit - side * self.position)
            if not (side * (price - through) > 1e-12 * price and size > 1e-9 * limit):
                continue
            resting[price], available, value = left - size, available - size, size * price
            self.position += side * size
            self._cash -= side * value + self._fee * value
            self._fees += self._fee * value
            self._volume += value
            self._fills += 1
            self._largest_position = max(self._largest_position, abs(self.position) * price)
            fills.append(Fill(side="buy" if side > 0 else "sell", price=price, size=size))
        return fills

    def _profit(self) -> float:
        exit_price = self._best_bid if self.position > 0.0 else self._best_ask
        return self._cash + self.position * exit_price if self.position else self._cash

    def _mark(self, now_ns: int) -> None:
        profit = self._profit()
        self._peak = max(self._peak, profit)
        self._drawdown = max(self._drawdown, self._peak - profit)
        self._equity.add(now_ns, profit)

    def result(self) -> PaperResult:
        profit = self._profit()
        figures = {
            "Volume": self._volume,
            "Profit, bps of volume": profit / self._volume / BPS if self._volume else 0.0,
            "Largest position": self._largest_position,
            "Largest drawdown": self._drawdown,
        }
        return PaperResult(
            self.label, profit, self._fees, self._fills, self._equity.points, figures
        )
