"""What it costs to go in and out of one leg."""

import math
from typing import Final

from tickstate.compiled import State, Transient, compiled, state
from tickstate.strategies.feed import Feed
from tickstate.strategies.market import Market
from tickstate.ticks import SECOND_NS, Depth, Funding, Notice

_DEPTH_LIFETIME_NS = 30 * SECOND_NS


@state
class Leg(State):
    """Costs are shares of the leg's value; NaN is a cost that is not known."""

    market: Final[Market]
    feed: Final[Feed]
    # In the venue's units; 0 if the user gave none.
    size: Final[float]
    # An inverse contract's book is sized in contracts, whose worth is not known here.
    _is_inverse: Final[bool]
    _typical_width: float = math.nan

    _depth_until_ns: Transient[int]
    _buy_slippage: Transient[float]
    _sell_slippage: Transient[float]
    _depth_bid: Transient[float]
    _depth_ask: Transient[float]

    funding_rate: Transient[float]
    funding_ns: Transient[int]
    funding_interval_s: Transient[float]

    def __init__(self, market: Market, coins: float | None) -> None:
        self.market, self.feed = market, market.feed
        self.size = (coins or 0.0) / self.feed.multiplier
        instrument = self.feed.instrument
        self._is_inverse = instrument.symbol.endswith(f":{instrument.base}")
        self.funding_rate = math.nan if instrument.market == "perp" else 0.0

    def take_notice(self, notice: Notice, now_ns: int) -> None:
        if isinstance(notice, Depth) and self.size:
            has_book = bool(notice.bids and notice.asks)
            self._depth_until_ns = now_ns + _DEPTH_LIFETIME_NS if has_book else 0
            if has_book:
                self._buy_slippage = walk_book(notice.asks, self.size)
                self._sell_slippage = walk_book(notice.bids, self.size)
                self._depth_bid, self._depth_ask = notice.bids[0][0], notice.asks[0][0]
        elif isinstance(notice, Funding) and abs(notice.rate) < 1.0 and notice.interval_s > 0.0:
            self.funding_rate, self.funding_ns = notice.rate, notice.next_ns
            self.funding_interval_s = notice.interval_s

    @compiled
    def width(self) -> float:
        return (self.feed.ask - self.feed.bid) / self.feed.mid

    @compiled
    def learn_width(self, share: float) -> None:
        width, typical = self.width(), self._typical_width
        self._typical_width = typical + share * (width - typical) if typical >= 0.0 else width

    @compiled
    def crossing(self) -> float:
        """Half the book's width now, to get in, and half its typical width, to get out."""
        return 0.5 * (self.width() + self._typical_width)

    @compiled
    def widening(self) -> float:
        """Half of the book's width beyond the typical; max(0, NaN) is 0."""
        return max(0.0, 0.5 * (self.width() - self._typical_width))

    @compiled
    def slippage(self, is_buy: bool, now_ns: int) -> float:
        """Beyond the best price. Infinite if the book is too thin."""
        if self._is_inverse:
            return math.nan
        if 0.0 < self.size <= (self.feed.ask_size if is_buy else self.feed.bid_size):
            return 0.0
        if now_ns >= self._depth_until_ns:
            return math.nan
        return self._buy_slippage if is_buy else self._sell_slippage

    @compiled
    def slippage_now(self, is_buy: bool, now_ns: int) -> float:
        """Quotes run ahead of the book. A better price than it held is good only for its size."""
        feed, slippage = self.feed, self.slippage(is_buy, now_ns)
        shown = feed.ask_size if is_buy else feed.bid_size
        ahead = self._depth_ask - feed.ask if is_buy else feed.bid - self._depth_bid
        if self.size > shown and ahead > 0.0:
            slippage += (1.0 - shown / self.size) * ahead / feed.mid
        return slippage

    @compiled
    def funding(self, hold_s: float, now_ns: int) -> float:
        """What a long position expects to pay, if its hold is exponential with mean `hold_s`."""
        interval_s = self.funding_interval_s
        if interval_s == 0.0:
            return self.funding_rate
        wait_s = (self.funding_ns - now_ns) / SECOND_NS
        if wait_s < -interval_s:
            return math.nan
        wait_s += interval_s if wait_s < 0.0 else 0.0
        return self.funding_rate * math.exp(-wait_s / hold_s) / -math.expm1(-interval_s / hold_s)


@compiled
def heard_ns(feed: Feed) -> int:
    return feed.quote_ns if feed.quotes else feed.trade_ns


def walk_book(levels: list[tuple[float, float]], size: float) -> float:
    """How much worse than the best price `size` fills, as a share of it."""
    best, left, excess = levels[0][0], size, 0.0
    for price, available in levels:
        taken = min(left, available)
        excess, left = excess + taken * abs(price - best), left - taken
        if left <= 1e-12 * size:
            return excess / (size * best)
    return math.inf
