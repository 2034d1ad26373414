"""The size of an order and the position limit."""

import math
from typing import Final

from tickstate.compiled import State, Transient, compiled, state
from tickstate.strategies.feed import Feed
from tickstate.strategies.market_making.ladder import least_size, round_down
from tickstate.strategies.market_making.settings import MarketMakingSettings

_ORDERS_TO_THE_LIMIT = 10.0
_DOLLAR_LIKE = ("USD", "EUR", "DAI")
# An order in any other currency is worth a little even if that is bitcoin.
_DOLLARS, _OTHER_CURRENCY = 100.0, 0.001
# A size that follows the price is left alone until that has moved by this factor.
_REPRICING = 1.25


@state
class Sizing(State):
    _feed: Final[Feed]
    _given_size: Final[float]
    _given_limit: Final[float]
    _default_value: Final[float]
    _price: Transient[float]
    order_size: Transient[float] = math.nan
    limit: Transient[float] = math.nan
    is_limit_too_small: Transient[bool]

    def __init__(self, settings: MarketMakingSettings, feed: Feed) -> None:
        self._feed, self._given_limit = feed, settings.max_inventory or 0.0
        self._given_size = settings.order_size or self._given_limit / _ORDERS_TO_THE_LIMIT
        is_dollar_like = any(name in feed.instrument.quote for name in _DOLLAR_LIKE)
        self._default_value = _DOLLARS if is_dollar_like else _OTHER_CURRENCY

    @compiled
    def update(self, fair: float) -> bool:
        """Gives whether anything has changed."""
        if not self._price / _REPRICING < fair < self._price * _REPRICING:
            self._price = fair
        size = self._given_size or self._default_value / self._price
        size = max(round_down(size, self._feed.lot_size), least_size(self._feed, self._price))
        has_changed = size != self.order_size
        self.order_size, self.limit = size, self._given_limit or size * _ORDERS_TO_THE_LIMIT
        self.is_limit_too_small = self.limit * (1.0 + 1e-12) < least_size(self._feed, fair)
        return has_changed
