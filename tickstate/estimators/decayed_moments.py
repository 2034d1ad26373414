import math
from typing import Final

from tickstate.compiled import compiled, result, state
from tickstate.estimators.base import Estimator, positive


@state
class DecayedMoments(Estimator):
    """Mean and variance in which a sample's weight halves every `half_life_s` seconds.

    With w = 2^(-age / half life): mean = Σwx / Σw and variance = Σw(x - mean)² / Σw.
    O(1) time and memory.

    >>> moments = DecayedMoments(half_life_s=10.0)
    >>> moments.update(4.0, t=0.0)
    >>> moments.update(1.0, t=10.0)
    >>> moments.mean
    2.0
    """

    half_life_s: Final[float]
    _t: float = -math.inf
    _weight: float
    _mean: float
    _variance: float

    def __init__(self, half_life_s: float) -> None:
        self.half_life_s = positive("half_life_s", half_life_s)

    @compiled
    def update(self, x: float, t: float) -> None:
        if not (math.isfinite(x) and math.isfinite(t)):
            raise ValueError("x and t must be finite")
        if t > self._t:
            self._weight *= math.exp2((self._t - t) / self.half_life_s)
            self._t = t
        self._weight += 1.0
        share, deviation = 1.0 / self._weight, x - self._mean
        self._mean += share * deviation
        self._variance = (1.0 - share) * (self._variance + share * deviation * deviation)

    @result
    def mean(self) -> float:
        return self._mean if self._weight else math.nan

    @result
    def variance(self) -> float:
        return self._variance if self._weight else math.nan
