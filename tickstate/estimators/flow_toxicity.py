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
_BURST_DOUBT, _MILD_SHARE = 3.0, 0.56
# Net volume is half believed at this z².
_HALF_BELIEVED = 3.0
# The price may go so many usual reaches by chance. On a still market, a reach is a basis point.
_CHANCE_REACHES, _LEAST_REACH = 2.0, 1e-4
_HALF_TOXIC = 0.5


@state
class FlowToxicity(Estimator):
    """How hard the latest orders push one way, from 0 (calm) to 1 (toxic).

    toxicity = x / (x + 1/2), where x is the sum of two terms. Flow is the one-sided share of
    volume, as far as chance cannot explain it, and more if the orders are clearly many and large.
    Reach is that share squared, times how far the price has gone the same way within `horizon_s`,
    in usual reaches beyond the two that chance allows. Volumes decay over `horizon_s`, or the time
    of eight orders if that is longer. `pressure` has the sign of the flow. O(1) time and memory.

    >>> flow = FlowToxicity()
    >>> for t in range(100):
    ...     flow.update(t % 2 == 0, size=1.0, t=t)
    >>> round(flow.toxicity, 2)
    0.0
    >>> for t in range(100, 110):
    ...     flow.update(False, size=5.0, t=t)
    >>> round(flow.pressure, 1)
    -0.7
    """

    horizon_s: Final[float]
    # Slow sums, of what is usual.
    _usual_orders: float
    _usual_seconds: float
    _usual_volume: float
    _usual_moves: float
    _horizon_s: float
    _horizon_orders: float
    # Fast sums.
    _orders: float
    _net: float
    _volume: float
    _squares: float
    _move: float
    # Half the signed x of the latest far reach, fading within seconds.
    _alarm: float

    _price: float
    _order_move: float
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
    def update(self, is_buy: bool, size: float, t: float, price: float = 0.0) -> None:
        """A new order, by its aggressor's side. Without prices, only flow counts."""
        if not (0.0 < size < 1e100 and 0.0 <= price < 1e100 and math.isfinite(t)):
            raise ValueError("size and price must be positive and under 1e100, and t finite")
        if not self._is_interrupted:
            self._learn_usual(max(t - self._order_t, 0.0))
        self._decay(t, (1.0 / _BURST_HORIZONS) / self._horizon_orders)
        self._order_size, self._order_side = 0.0, 1.0 if is_buy else -1.0
        self._order_t, self._order_move, self._is_interrupted = self._t, 0.0, False
        self._orders += 1.0
        self.add_fill(size, price)

    @compiled
    def add_fill(self, size: float, price: float = 0.0) -> None:
        """More of the latest order."""
        if not (0.0 <= size < 1e100 and 0.0 <= price < 1e100):
            raise ValueError("size and price must be under 1e100 and not negative")
        self._net += self._order_side * size
        self._volume += size
        self._squares += size * (size + 2.0 * self._order_size)
        self._order_size += size
        if price:
            move = 2.0 * (price - self._price) / (price + self._price) if self._price else 0.0
            self._move += move
            self._order_move += move
            self._price = price
        if self._usual_orders < _WARM_ORDERS or self._is_interrupted:
            return
        per_order, net = 1.0 / self._usual_orders, abs(self._net)
        usual_size = self._usual_volume * per_order
        # Volume that met its match on the other side shows that large orders are now usual.
        depth = max(self._orders * usual_size, self._volume - net)
        depth += _BALLAST * self._horizon_orders * usual_size
        push, raw_share = min(net / depth, 1e6), net / (self._volume + 1e-300)
        share, pace = min(push, raw_share), max(self._orders / self._horizon_orders, 1.0)

        # A burst gives chance many more tries, so there a mild share needs more evidence.
        clarity = 1.0 + (raw_share * (1.0 / _MILD_SHARE)) ** 4
        doubt = _HALF_BELIEVED * (clarity + _BURST_DOUBT * (pace - 1.0)) * self._squares
        evidence = min(net * net * clarity / (doubt + 1e-300), 1e6)
        belief = evidence * evidence / (evidence * evidence + 1.0)
        # A few large orders fall on one side by chance, so size counts only beyond doubt.
        x = belief * (share + (push - share) * belief**4)

        usual_move = self._usual_moves * per_order
        reach_squared = usual_move * usual_move * self._horizon_orders + _LEAST_REACH**2
        move = self._move * math.copysign(1.0, self._net)
        if move * abs(move) > _CHANCE_REACHES**2 * pace * reach_squared:
            # Small orders that move the price are no dust, but slices of a large one.
            share += (raw_share - share) * belief**4
            x += share**2 * (move / math.sqrt(reach_squared) - _CHANCE_REACHES * math.sqrt(pace))
            if 0.5 * x > abs(self._alarm):
                self._alarm = math.copysign(0.5 * x, self._net)
        # A pump can be answered within milliseconds, and must still show to a reader who polls.
        x = math.copysign(x, self._net) if x >= abs(self._alarm) else self._alarm
        self._pressure = x / (abs(x) + _HALF_TOXIC)

    @compiled
    def advance(self, t: float) -> None:
        """Time has passed without an order."""
        if not math.isfinite(t):
            raise ValueError("t must be finite")
        self._decay(t, 0.0)
        self.add_fill(0.0, 0.0)

    @compiled
    def interrupt(self) -> None:
        """Orders are being missed: results are unknown until the next, and the gap is no lull."""
        self._is_interrupted, self._pressure, self._price = True, math.nan, 0.0

    @compiled
    def _decay(self, t: float, further_horizons: float) -> None:
        elapsed_s, self._t = max(t - self._t, 0.0), max(t, self._t)
        kept = _kept_after(elapsed_s / self._horizon_s + further_horizons)
        moves_kept = _kept_after(elapsed_s / self.horizon_s)
        self._move *= moves_kept
        if self._alarm:
            self._alarm *= moves_kept**4 if abs(self._alarm) > 1e-3 else 0.0
        self._orders *= kept
        self._net *= kept
        self._volume *= kept
        self._squares *= kept * kept

    @compiled
    def _learn_usual(self, gap_s: float) -> None:
        size = self._order_size
        if self._usual_orders >= _WARM_ORDERS:
            if size * self._usual_orders > _LARGEST_ORDER * self._usual_volume:
                size = _LARGEST_ORDER * self._usual_volume / self._usual_orders
            gap_s = min(gap_s, _LONGEST_GAP * self._horizon_s)
        kept = 1.0 - min(gap_s / self._horizon_s, 1.0) * (1.0 / _USUAL_HORIZONS)
        self._usual_orders = kept * self._usual_orders + 1.0
        self._usual_seconds = kept * self._usual_seconds + gap_s
        self._usual_volume = kept * self._usual_volume + size
        self._usual_moves = kept * self._usual_moves + abs(self._order_move)
        usual_gap_s = max(self._usual_seconds, 1e-3) / self._usual_orders
        self._horizon_s = max(self.horizon_s, _LEAST_ORDERS * usual_gap_s)
        self._horizon_orders = max(self.horizon_s / usual_gap_s, _LEAST_ORDERS)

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


@compiled
def _kept_after(horizons: float) -> float:
    """exp(-horizons) to within 0.004, at a fraction of its cost."""
    root = 1.0 / (1.0 + horizons * (0.25 + horizons * (1 / 32)))
    return (root * root) ** 2
