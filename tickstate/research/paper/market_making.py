"""Trades a market-making signal as a bot would, beside quoters with a fixed spread."""

from tickstate.engine import Engine
from tickstate.research.paper.base import Paper, PaperResult
from tickstate.research.paper.resting_orders import LATENCY_NS, RestingOrders
from tickstate.signals import Inventory
from tickstate.strategies.base import BPS
from tickstate.strategies.feed import Feed
from tickstate.strategies.market_making.ladder import decimal, round_down
from tickstate.strategies.market_making.settings import MarketMakingSettings
from tickstate.ticks import MILLISECOND_NS, QUOTE, SECOND_NS, TRADE

# What each baseline asks beyond the maker fee.
_BASELINE_MARGINS_BPS = (1.0, 5.0, 20.0)
_BASELINE_MATERIAL_SHARE = 0.05


class _FixedSpread:
    """Quotes one level at a fixed distance from the instrument's own mid."""

    def __init__(self, feed: Feed, margin_bps: float) -> None:
        self._feed, self._distance = feed, max(feed.fee("maker"), 0.0) + margin_bps * BPS
        self.orders = RestingOrders(f"fixed ±{self._distance / BPS:g} bps", feed)
        self._centre = 0.0

    def quote(self, size: float, has_filled: bool, now_ns: int) -> None:
        """A `size` of 0 withdraws the quotes."""
        mid, tick = self._feed.price if size else 0.0, self._feed.tick_size
        if has_filled or abs(mid - self._centre) > _BASELINE_MATERIAL_SHARE * self._distance * mid:
            bid = decimal(round_down(mid * (1.0 - self._distance), tick))
            ask = decimal(-round_down(-mid * (1.0 + self._distance), tick))
            self.orders.replace([(bid, size)], [(ask, size)], now_ns)
            self._centre = mid


class MarketMakingPaper(Paper):
    kind = "market_making"

    def __init__(self, engine: Engine, name: str) -> None:
        super().__init__(engine, name)
        entry = engine.settings.strategies[name]
        assert isinstance(entry.settings, MarketMakingSettings)
        self._report_every_ns = round(entry.settings.inventory_stale_after_s * SECOND_NS) // 2
        self._instrument = entry.legs()[0]
        self._feed = engine.markets[self._instrument].feed
        self._orders = RestingOrders(name, self._feed)
        self._baselines = [_FixedSpread(self._feed, margin) for margin in _BASELINE_MARGINS_BPS]
        self._quotes: tuple[object, object] = [], []
        self._size = self._limit = 0.0
        self._accepted = self._reported_ns = 0
        engine.on_change(self._on_change)

    def on_tick(self, instrument: str, kind: int, now_ns: int) -> None:
        accepted = self._feed.quotes + self._feed.trades
        if instrument != self._instrument or kind not in (QUOTE, TRADE):
            return
        if accepted == self._accepted:
            return
        self._accepted = accepted
        for baseline in self._baselines:
            has_filled = bool(baseline.orders.on_tick(kind, self._limit, now_ns))
            baseline.quote(self._size, has_filled, now_ns)
        for fill in self._orders.on_tick(kind, self._limit, now_ns):
            self._quotes = None, None
            self.engine.send(self.name, now_ns, fill)
        self._report_position(now_ns)

    def _report_position(self, now_ns: int) -> None:
        if now_ns - self._reported_ns >= self._report_every_ns:
            self._reported_ns = now_ns
            self.engine.send(self.name, now_ns, Inventory(position=self._orders.position))

    def _on_change(self, name: str) -> None:
        if name != self.name:
            return
        # A bot's timer runs through a gap in the ticks too.
        now_ns = self.engine.now_ns
        self._report_position(now_ns)
        signal = self.engine.signal(name)
        bids, asks = signal.values["bids"] or [], signal.values["asks"] or []
        if (bids, asks) != self._quotes:
            self._quotes = bids, asks
            self._orders.replace(bids, asks, now_ns)
        self._limit = signal.values["max_inventory"] or self._limit
        self._size = signal.values["order_size"] if signal.status == "live" else 0.0
        for baseline in self._baselines:
            baseline.quote(self._size, False, now_ns)

    def results(self) -> list[PaperResult]:
        return [self._orders.result(), *(baseline.orders.result() for baseline in self._baselines)]

    def assumptions(self) -> str:
        return (
            f"Orders and cancellations take {LATENCY_NS // MILLISECOND_NS} ms. An order that would "
            "cross the book on arrival is refused. An order is last in its queue: it fills only "
            "when a trade prints through its price, for at most that trade's size, or when the "
            "other side of the book moves through it. Every fill pays the maker fee of "
            f"{self._feed.fee('maker') / BPS:g} bps, and an open position is marked at the price "
            "that would close it. The orders do not move the market. The baselines quote one level "
            "around the instrument's own mid, with the same size and position limit, while the "
            "signal is live."
            + (
                ""
                if self._feed.trades
                else " The recording has no trades, so only the fills that lose at first are seen."
            )
        )
