import math
from typing import Final

from tickstate.compiled import compiled, result, state
from tickstate.estimators.base import Estimator, positive


@state
class FillIntensity(Estimator):
    """How often market orders reach a resting quote: a·exp(-k·distance) times a second.

    A sample is one market order: the `distance` from the mid to its furthest fill, in any unit,
    and its time `t` in seconds. With weights w = 2^(-age / half life), the likeliest values are
    k = Σw / Σw·distance and a = Σw / ∫w dt, so there is no grid of distances to choose. The
    priors count as `prior_orders` orders and are never forgotten. `a` is the rate of the orders
    given: halve it for one side if both sides are given. O(1) time and memory.

    >>> intensity = FillIntensity(half_life_s=1e9, prior_a=1.0, prior_k=1.0)
    >>> for t in range(9):
    ...     intensity.update(distance=0.5, t=t / 4)
    >>> round(intensity.a, 2), round(intensity.k, 2)
    (3.0, 1.82)
    >>> round(intensity.rate(distance=1.0), 2)
    0.49
    """

    prior_a: Final[float]
    prior_k: Final[float]
    prior_orders: Final[float]
    _memory_s: Final[float]
    _t: float = -math.inf
    _orders: float
    _distances: float
    # The order that starts the clock says nothing about the rate.
    _arrivals: float
    _elapsed_s: float

    def __init__(
        self,
        half_life_s: float = 600.0,
        prior_a: float = 1.0,
        prior_k: float = 1.0,
        prior_orders: float = 1.0,
    ) -> None:
        self._memory_s = positive("half_life_s", half_life_s) / math.log(2.0)
        self.prior_a, self.prior_k = positive("prior_a", prior_a), positive("prior_k", prior_k)
        self.prior_orders = positive("prior_orders", prior_orders)

    @compiled
    def update(self, distance: float, t: float) -> None:
        if not (0.0 <= distance < math.inf and math.isfinite(t)):
            raise ValueError("distance must be finite and not negative, and t finite")
        is_running = self._t > -math.inf
        self.advance(t)
        self._arrivals += is_running
        self._orders += 1.0
        self._distances += distance

    @compiled
    def advance(self, t: float) -> None:
        """No order has come up to `t`, which lowers `a`."""
        if not math.isfinite(t):
            raise ValueError("t must be finite")
        if t > self._t > -math.inf:
            lost = -math.expm1((self._t - t) / self._memory_s)
            self._orders -= lost * self._orders
            self._distances -= lost * self._distances
            self._arrivals -= lost * self._arrivals
            self._elapsed_s += lost * (self._memory_s - self._elapsed_s)
        self._t = max(self._t, t)

    @compiled
    def skip_to(self, t: float) -> None:
        """Nobody was watching up to `t`, so the silence is no evidence."""
        if not math.isfinite(t):
            raise ValueError("t must be finite")
        self._t = max(self._t, t)

    @compiled
    def rate(self, distance: float) -> float:
        """Orders a second that reach `distance` or further."""
        return self.a * math.exp(-self.k * max(distance, 0.0))

    @result
    def a(self) -> float:
        if self._t == -math.inf:
            return math.nan
        prior_s = self.prior_orders / self.prior_a
        return (self.prior_orders + self._arrivals) / (prior_s + self._elapsed_s)

    @result
    def k(self) -> float:
        if self._t == -math.inf:
            return math.nan
        prior_distance = self.prior_orders / self.prior_k
        return (self.prior_orders + self._orders) / (prior_distance + self._distances)

    @result
    def orders(self) -> float:
        """The orders remembered, by weight."""
        return self._orders if self._t > -math.inf else math.nan

    @result
    def relative_error(self) -> float:
        """The posterior deviation of `k` as a share of it; that of `a` is nearly the same."""
        return 1.0 / math.sqrt(self.prior_orders + self.orders)
