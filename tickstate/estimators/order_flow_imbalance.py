import math
from typing import Final

from tickstate.compiled import compiled, result, state
from tickstate.estimators.base import Estimator, positive
from tickstate.estimators.microprice import check_quote


@state
class OrderFlowImbalance(Estimator):
    """Net size added to the best bid and taken from the best ask (Cont, Kukanov, Stoikov).

    Each quote adds e = [b ≥ b′] B - [b ≤ b′] B′ - [a ≤ a′] A + [a ≥ a′] A′, for prices b, a, sizes
    B, A, and primes for the quote before. `imbalance` is Σ e in units of size, with weights that
    halve every `half_life_s`; `share` divides it by Σ |e|, to lie in -1 to 1. O(1) time and memory.

    >>> flow = OrderFlowImbalance(half_life_s=10.0)
    >>> flow.update(bid=99.0, ask=101.0, bid_size=3.0, ask_size=1.0, t=0.0)
    >>> flow.update(bid=99.0, ask=101.0, bid_size=5.0, ask_size=1.0, t=1.0)
    >>> flow.imbalance, flow.share
    (2.0, 1.0)
    """

    half_life_s: Final[float]
    _bid: float
    _ask: float
    _bid_size: float
    _ask_size: float
    _t: float = -math.inf
    _net: float = math.nan
    _gross: float

    def __init__(self, half_life_s: float = 10.0) -> None:
        self.half_life_s = positive("half_life_s", half_life_s)

    @compiled
    def update(self, bid: float, ask: float, bid_size: float, ask_size: float, t: float) -> None:
        check_quote(bid, ask, bid_size, ask_size)
        if not math.isfinite(t):
            raise ValueError("t must be finite")
        if math.isnan(self._net):
            self._net = 0.0
        else:
            flow = (bid >= self._bid) * bid_size - (bid <= self._bid) * self._bid_size
            flow -= (ask <= self._ask) * ask_size - (ask >= self._ask) * self._ask_size
            kept = math.exp2((self._t - t) / self.half_life_s) if t > self._t else 1.0
            self._net, self._gross = kept * self._net + flow, kept * self._gross + abs(flow)
        self._bid, self._ask, self._bid_size, self._ask_size = bid, ask, bid_size, ask_size
        self._t = max(t, self._t)

    @result
    def imbalance(self) -> float:
        return self._net

    @result
    def share(self) -> float:
        return self._net / self._gross if self._gross else self._net
