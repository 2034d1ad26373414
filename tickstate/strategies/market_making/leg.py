"""One market's price as the fair price needs it."""

import math
from typing import Final

from tickstate.compiled import State, Transient, compiled, state
from tickstate.strategies.market import Market

# A book wider than this holds stray orders, and says nothing of the tick.
_LARGEST_TICK = 0.05


@state
class Leg(State):
    """Log prices are per unit of the quoted instrument, whatever this market's multiplier."""

    market: Final[Market]
    units: Final[float]
    price: Transient[float] = math.nan
    log_price: Transient[float] = math.nan
    # The log price of the last second or two.
    recent_log_price: Transient[float] = math.nan
    # From -1, all size on the ask, to 1, all on the bid.
    queue_imbalance: Transient[float]
    seen_ns: Transient[int]
    is_fresh: Transient[bool]
    # What the tick hides of the true price, as a share of it squared.
    rounding_variance: Transient[float]
    # The last trade's price where there are no quotes.
    _bid: Transient[float] = math.nan
    _least_step: Transient[float] = math.inf

    def __init__(self, market: Market, quoted: Market) -> None:
        self.market, self.units = market, market.feed.multiplier / quoted.feed.multiplier

    @compiled
    def read(self, now_ns: int) -> None:
        feed = self.market.feed
        self.seen_ns = feed.quote_ns if feed.quotes else feed.trade_ns
        self.is_fresh = self.seen_ns > 0 and now_ns < feed.fresh_until_ns and not feed.is_halted
        if self.seen_ns and feed.price != self.price:
            self.price, self.log_price = feed.price, math.log(feed.price / self.units)
        if not self.is_fresh or math.isnan(self.recent_log_price):
            self.recent_log_price = self.log_price
        bid = feed.bid if feed.quotes else feed.price
        if self.seen_ns and bid != self._bid:
            # Where the venue gives no tick, no step and no spread can be smaller than it.
            for step in (abs(bid - self._bid), feed.ask - bid):
                if 0.0 < step < self._least_step:
                    self._least_step = step
            tick = (feed.tick_size or self._least_step) / bid
            is_known = feed.tick_size > 0.0 or tick < _LARGEST_TICK
            self._bid, self.rounding_variance = bid, tick * tick * (1 / 12) if is_known else 0.0
        size = feed.bid_size + feed.ask_size
        self.queue_imbalance = (feed.bid_size - feed.ask_size) / size if size else 0.0

    @compiled
    def is_unmoved(self) -> bool:
        """Since `read`. A book can narrow about an unchanged mid."""
        feed = self.market.feed
        return feed.price == self.price and (feed.bid == self._bid or not feed.quotes)
