import math
from typing import Final

from tickstate.compiled import compiled, result, state
from tickstate.estimators.base import Estimator, positive

_PRIOR_WEIGHT = 5.0


@compiled
def check_quote(bid: float, ask: float, bid_size: float, ask_size: float) -> None:
    if not (-1e100 < bid <= ask < 1e100 and 0.0 <= bid_size < 1e100 and 0.0 <= ask_size < 1e100):
        raise ValueError("a quote needs finite prices with bid <= ask, and finite sizes >= 0")


@state
class Microprice(Estimator):
    """Where the mid is expected after its next move, kept inside the spread (after Stoikov).

    microprice = mid + β I spread / 2, with I = (bid size - ask size) / (bid size + ask size).
    β, from 0 to 1, is the regression of the mid's next move on I, so sizes that foretell nothing
    are ignored. Its prior is 1, the size-weighted mid. O(1) time and memory.

    >>> microprice = Microprice()
    >>> microprice.update(bid=99.0, ask=101.0, bid_size=3.0, ask_size=1.0)
    >>> microprice.microprice
    100.5
    """

    kept_per_move: Final[float]
    _mid: float = math.nan
    _half_spread: float
    _imbalance: float = math.nan
    # Sums of I and I² over the quotes that still wait for the mid to move.
    _waiting: float
    _waiting_squares: float
    _products: float
    _squares: float
    _slope: float = 1.0

    def __init__(self, half_life_moves: float = 500.0) -> None:
        self.kept_per_move = math.exp2(-1.0 / positive("half_life_moves", half_life_moves))

    @compiled
    def update(self, bid: float, ask: float, bid_size: float, ask_size: float) -> None:
        check_quote(bid, ask, bid_size, ask_size)
        mid = 0.5 * (bid + ask)
        if mid != self._mid:
            if self._half_spread:
                # A jump counts as one spread, or a few would decide the slope.
                move = max(min((mid - self._mid) / self._half_spread, 2.0), -2.0)
                self._products = self.kept_per_move * self._products + self._waiting * move
                self._squares = self.kept_per_move * self._squares + self._waiting_squares
                slope = (self._products + _PRIOR_WEIGHT) / (self._squares + _PRIOR_WEIGHT)
                self._slope = max(min(slope, 1.0), 0.0)
            self._waiting = self._waiting_squares = 0.0
        depth = bid_size + ask_size
        self._mid, self._half_spread = mid, 0.5 * (ask - bid)
        self._imbalance = (bid_size - ask_size) / depth if depth else 0.0
        self._waiting += self._imbalance
        self._waiting_squares += self._imbalance * self._imbalance

    @result
    def microprice(self) -> float:
        return self._mid + self._slope * self._imbalance * self._half_spread

    @result
    def imbalance(self) -> float:
        return self._imbalance

    @result
    def slope(self) -> float:
        return math.nan if math.isnan(self._mid) else self._slope
