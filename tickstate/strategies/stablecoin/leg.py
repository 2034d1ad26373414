"""What trading costs on one market, whether a pool or an order book."""

import math

from tickstate.strategies.base import BPS
from tickstate.strategies.feed import Feed
from tickstate.ticks import BUY, Band, PoolState


class Leg:
    """Sizes are in the base coin, and `side` is BUY or SELL of it."""

    def __init__(self, feed: Feed) -> None:
        self.feed, self.name = feed, feed.instrument.id
        self.is_pool = feed.instrument.venue == "pool"
        instrument = feed.instrument
        self._pair = (instrument.base, instrument.quote) if instrument.quote else None
        self.pool: PoolState | None = None
        # When that came. Its quote, which makes the feed fresh, follows it.
        self.vouched_ns = -1
        # What one swap costs in the quote coin.
        self.gas = 0.0
        fee_bps = feed.terms.taker_fee_bps
        self._stated_fee = math.nan if fee_bps is None else fee_bps * BPS

    @property
    def price(self) -> float:
        return self.pool.price if self.pool else self.feed.price

    @property
    def symbols(self) -> tuple[str, str] | None:
        return self._pair or (self.pool.symbols if self.pool else None)

    def is_fresh(self, now_ns: int) -> bool:
        is_recent = now_ns < self.feed.fresh_until_ns or now_ns == self.vouched_ns
        return is_recent and not self.feed.is_halted

    @property
    def seen_ns(self) -> int:
        return self.vouched_ns if self.pool else self.feed.pace.last_ns

    def fee(self, side: int) -> float:
        """NaN if it is not known."""
        return self.pool.fees[side == BUY] if self.pool and self.pool.fees else self._stated_fee

    def depth(self, side: int) -> float:
        """The most that has been seen on offer; infinite for prices that come with no sizes."""
        if self.pool is None:
            return (self.feed.ask_size if side == BUY else self.feed.bid_size) or math.inf
        return sum([band.size for band in (self.pool.asks if side == BUY else self.pool.bids)])

    def average_price(self, side: int, size: float) -> float:
        """After fee and impact, before gas. NaN for more than the depth."""
        fee, feed = self.fee(side), self.feed
        if self.pool is None:
            touch = (feed.ask if side == BUY else feed.bid) if feed.quotes else feed.price
            return touch * (1.0 + side * fee) if size <= self.depth(side) else math.nan
        # A pool takes its fee from what is paid in.
        if side == BUY:
            return _worth(self.pool.asks, size) / (1.0 - fee) / size
        return _worth(self.pool.bids, size * (1.0 - fee)) / size


def _worth(bands: list[Band], size: float) -> float:
    total, left = 0.0, size
    for band in bands:
        taken = min(left, band.size)
        if taken > 0.0:
            # The mean price over a stretch of the curve is the geometric mean of its ends.
            share = taken / band.size
            total += taken * band.first / (1.0 - share + share * math.sqrt(band.first / band.last))
        left -= taken
        if left <= 1e-12 * size:
            return total
    return math.nan
