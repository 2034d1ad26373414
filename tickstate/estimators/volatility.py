import math
from typing import Final

from tickstate.compiled import compiled, result, state
from tickstate.estimators.base import Estimator, positive


@state
class Volatility(Estimator):
    """Volatility of the log price per root second, from ticks at irregular times.

    σ² = Σ w r² / Σ w Δt over returns at least `step_s` apart, so that bid-ask bounce adds
    little. The prior counts as one return. O(1) time and memory.

    >>> volatility = Volatility(prior_sigma=1e-4)
    >>> volatility.update(100.0, t=0.0)
    >>> volatility.sigma
    0.0001
    """

    half_life_s: Final[float]
    step_s: Final[float]
    _price: float
    _t: float
    _squares: float
    _elapsed_s: float

    def __init__(
        self, half_life_s: float = 300.0, step_s: float = 1.0, prior_sigma: float = 2e-4
    ) -> None:
        self.half_life_s = positive("half_life_s", half_life_s)
        self.step_s = self._elapsed_s = positive("step_s", step_s)
        self._squares = positive("prior_sigma", prior_sigma) ** 2 * step_s

    @compiled
    def update(self, price: float, t: float) -> None:
        if not (0.0 < price < math.inf and math.isfinite(t)):
            raise ValueError("price must be positive and finite, and t finite")
        if self._price:
            elapsed_s = t - self._t
            if elapsed_s < self.step_s:
                return
            kept = math.exp2(-elapsed_s / self.half_life_s)
            self._squares = kept * self._squares + math.log(price / self._price) ** 2
            self._elapsed_s = kept * self._elapsed_s + elapsed_s
        self._price, self._t = price, t

    @result
    def sigma(self) -> float:
        return math.sqrt(self._squares / self._elapsed_s) if self._price else math.nan
