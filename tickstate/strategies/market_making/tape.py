"""Turns the instrument's trades into market orders and how far each reached."""

import math
from typing import Final

from tickstate.compiled import State, Transient, compiled, state
from tickstate.estimators.fill_intensity import FillIntensity
from tickstate.strategies.feed import Feed
from tickstate.ticks import MILLISECOND_NS, SECOND_NS

_PRIOR_RATE_PER_S = 0.2
# Before there are trades, takers are thought to reach the touch; that counts as so many orders.
_TOUCH_ORDERS = 3.0
_LEAST_REACH = 1e-7


@state
class Tape(State):
    """Trades of one side within a millisecond are one order. Distances are shares of the price."""

    feed: Final[Feed]
    intensity: FillIntensity
    # The A and k of one side of the book.
    rate_per_s: Transient[float] = math.nan
    decay: Transient[float] = math.nan

    _side: Transient[int]
    _order_ns: Transient[int]
    _order_venue_ms: Transient[int]
    _origin: Transient[float] = math.nan
    _reach: Transient[float]
    _last_price: Transient[float] = math.nan
    _is_watching: Transient[bool]

    def __init__(self, feed: Feed) -> None:
        self.feed = feed
        self.intensity = FillIntensity(prior_a=2 * _PRIOR_RATE_PER_S, prior_k=1 / _LEAST_REACH)

    @compiled
    def take_trade(self, now_ns: int) -> None:
        feed = self.feed
        origin = feed.mid if feed.quotes else self._last_price
        self._last_price = feed.trade_price
        if math.isnan(origin):
            return
        side = feed.trade_side or (1 if feed.trade_price > origin else -1)
        is_same_moment = now_ns - self._order_ns < MILLISECOND_NS
        if feed.trade_venue_ms:
            is_same_moment = feed.trade_venue_ms == self._order_venue_ms
        if side != self._side or not is_same_moment:
            self._close_order()
            self._side, self._origin = side, origin
            self._order_ns, self._order_venue_ms = now_ns, feed.trade_venue_ms
            # The book may have moved before the trade is reported; an order reaches the touch.
            self._reach = (feed.ask - origin) / origin if feed.quotes else 0.0
        self._reach = max(self._reach, side * (feed.trade_price - self._origin) / self._origin)

    @compiled
    def _close_order(self) -> None:
        if self._side and self._is_watching:
            self.intensity.update(self._reach, self._order_ns / SECOND_NS)
        self._side = 0

    @compiled
    def learn(self, half_book: float, now_ns: int) -> None:
        intensity, was_watching = self.intensity, self._is_watching
        # A recording of quotes alone says nothing about how rare trades are.
        self._is_watching = self.feed.trades > 0 and now_ns < self.feed.fresh_until_ns
        if not was_watching:
            intensity.skip_to(now_ns / SECOND_NS)
        if now_ns - self._order_ns > SECOND_NS // 10:
            self._close_order()
        if not self._side:
            intensity.advance(now_ns / SECOND_NS)
        orders = intensity.orders
        reach = ((orders + 1.0) / intensity.k + _TOUCH_ORDERS * half_book) / (
            orders + _TOUCH_ORDERS
        )
        self.rate_per_s, self.decay = 0.5 * intensity.a, 1.0 / max(reach, _LEAST_REACH)
