import math
from typing import Final

from tickstate.compiled import compiled, result, state
from tickstate.estimators.base import Estimator, positive

_WARM_ORDERS = 10.0
_LEAST_ORDERS = 8.0
# In a burst, memory is cut to this many horizons' worth of usual orders.
_BURST_HORIZONS = 8.0
# What is usual is learned over this many horizons.
_USUAL_HORIZONS = 100.0
# A longer silence, in horizons, or a larger order, in usual ones, teaches no more than these.
_LONGEST_GAP, _LARGEST_ORDER = 10.0, 100.0
# Keeps a few orders in a lull from looking like a market that is all one way.
_BALLAST = 0.4
_BURST_DOUBT, _MILD_PUSH = 3.0, 0.56
_HALF_TOXIC_SQUARED = 0.5


@state
class FlowToxicity(Estimator):
    """How hard the latest orders push one way, from 0 (calm) to 1 (toxic).

    x = |net volume| / (usual order size × orders) × z² / (z² + 1), with z = net volume / √Σ size²,
    and toxicity = x² / (x² + 1/2). Unusually large orders on one side raise it; more orders on
    both sides lower it. Sums decay over `horizon_s`, or the time of eight orders if that is
    longer. `pressure` is toxicity with the sign of the flow. O(1) time and memory.

    >>> flow = FlowToxicity()
    >>> for t in range(100):
    ...     flow.update(t % 2 == 0, size=1.0, t=t)
    >>> round(flow.toxicity, 2)
    0.0
    >>> for t in range(100, 110):
    ...     flow.update(False, size=5.0, t=t)
    >>> round(flow.pressure, 1)
    -0.8
    """

    horizon_s: Final[float]
    # Slow sums, of what is usual.
    _usual_orders: float
    _usual_seconds: float
    _usual_volume: float
    _horizon_s: float
    _horizon_orders: float
    # Fast sums.
    _orders: float
    _net: float
    _volume: float
    _squares: float

    _order_size: float
    _order_side: float
    _order_t: float = -math.inf
    _t: float = -math.inf
    _is_interrupted: bool = True
    _pressure: float = math.nan

    def __init__(self, horizon_s: float = 10.0) -> None:
        self.horizon_s = self._horizon_s = positive("horizon_s", horizon_s)
        self._horizon_orders = _LEAST_ORDERS

    @compiled
    def update(self, is_buy: bool, size: float, t: float) -> None:
        """A new order, by its aggressor's side."""
        if not (0.0 < size < 1e100 and math.isfinite(t)):
            raise ValueError("size must be positive and under 1e100, and t finite")
        if not self._is_interrupted:
            self._learn_usual(max(t - self._order_t, 0.0))
        self._decay(t, 1.0 / (_BURST_HORIZONS * self._horizon_orders))
        self._order_size, self._order_side = 0.0, 1.0 if is_buy else -1.0
        self._order_t, self._is_interrupted = self._t, False
        self._orders += 1.0
        self.add_fill(size)

    @compiled
    def add_fill(self, size: float) -> None:
        """More of the latest order."""
        if not 0.0 <= size < 1e100:
            raise ValueError("size must be under 1e100 and not negative")
        self._net += self._order_side * size
        self._volume += size
        self._squares += size * (size + 2.0 * self._order_size)
        self._order_size += size
        if self._usual_orders < _WARM_ORDERS or self._is_interrupted:
            return
        usual_size, net = self._usual_volume / self._usual_orders, abs(self._net)
        # Volume that met its match on the other side shows that large orders are now usual.
        depth = max(self._orders * usual_size, self._volume - net)
        depth += _BALLAST * self._horizon_orders * usual_size
        push = min(net / depth, 1e6)
        # A burst gives chance many more tries, so there a mild push needs more evidence.
        surplus = max(self._orders / self._horizon_orders - 1.0, 0.0)
        doubt = 1.0 + _BURST_DOUBT * surplus / (1.0 + (push / _MILD_PUSH) ** 4)
        push *= net * net / (net * net + doubt * self._squares + 1e-300)
        self._pressure = math.copysign(push * push / (push * push + _HALF_TOXIC_SQUARED), self._net)

    @compiled
    def advance(self, t: float) -> None:
        """Time has passed without an order."""
        if not math.isfinite(t):
            raise ValueError("t must be finite")
        self._decay(t, 0.0)
        self.add_fill(0.0)

    @compiled
    def interrupt(self) -> None:
        """Orders are being missed: results are unknown until the next, and the gap is no lull."""
        self._is_interrupted, self._pressure = True, math.nan

    @compiled
    def _decay(self, t: float, further_horizons: float) -> None:
        kept = math.exp(-max(t - self._t, 0.0) / self._horizon_s - further_horizons)
        self._t = max(t, self._t)
        self._orders *= kept
        self._net *= kept
        self._volume *= kept
        self._squares *= kept * kept

    @compiled
    def _learn_usual(self, gap_s: float) -> None:
        size = self._order_size
        if self._usual_orders >= _WARM_ORDERS:
            size = min(size, _LARGEST_ORDER * self._usual_volume / self._usual_orders)
            gap_s = min(gap_s, _LONGEST_GAP * self._horizon_s)
        kept = 1.0 - min(gap_s / self._horizon_s, 1.0) / _USUAL_HORIZONS
        self._usual_orders = kept * self._usual_orders + 1.0
        self._usual_seconds = kept * self._usual_seconds + gap_s
        self._usual_volume = kept * self._usual_volume + size
        usual_gap_s = max(self._usual_seconds, 1e-3) / self._usual_orders
        self._horizon_s = max(self.horizon_s, _LEAST_ORDERS * usual_gap_s)
        self._horizon_orders = self._horizon_s / usual_gap_s

    @result
    def toxicity(self) -> float:
        return abs(self._pressure)

    @result
    def pressure(self) -> float:
        return self._pressure

    @result
    def usual_gap_s(self) -> float:
        """The mean time between orders."""
        return self._usual_seconds / self._usual_orders if self._usual_orders else math.nan
