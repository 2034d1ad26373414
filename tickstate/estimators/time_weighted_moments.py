import math
from typing import Final

from tickstate.compiled import compiled, result, state
from tickstate.estimators.base import Estimator, positive


@state
class TimeWeightedMoments(Estimator):
    """Mean and variance of a level, in which each value counts for as long as it held.

    A burst of ticks therefore weighs no more than a quiet spell of the same length. The past
    halves in weight over `half_life_s` of samples, and the prior counts as `prior_s` of them:
    with k = 2^(-duration / half life), w ← kw + 1 - k, and a sample's share is (1 - k) / w.
    O(1) time and memory. `deploy/onchain/` holds the same estimator as a contract.

    >>> moments = TimeWeightedMoments(half_life_s=10.0)
    >>> moments.update(4.0, duration_s=10.0)
    >>> moments.update(1.0, duration_s=10.0)
    >>> round(moments.mean, 9), round(moments.variance, 9)
    (2.0, 2.0)
    """

    _rate_per_s: Final[float]
    _prior_weight: Final[float]
    _weight: float
    _mean: float
    _variance: float

    def __init__(
        self,
        half_life_s: float,
        prior_mean: float = 0.0,
        prior_sd: float = 0.0,
        prior_s: float = 0.0,
    ) -> None:
        if not (math.isfinite(prior_mean) and 0.0 <= prior_sd < math.inf and prior_s >= 0.0):
            raise ValueError("the prior must be finite, and prior_sd and prior_s not negative")
        self._rate_per_s = math.log(2.0) / positive("half_life_s", half_life_s)
        self._prior_weight = -math.expm1(-self._rate_per_s * prior_s)
        self.start_over(prior_mean, prior_sd)

    def start_over(self, prior_mean: float, prior_sd: float) -> None:
        """Replace all that has been learned by a prior."""
        self._weight, self._mean, self._variance = self._prior_weight, prior_mean, prior_sd**2

    @compiled
    def update(self, x: float, duration_s: float) -> None:
        if not (math.isfinite(x) and 0.0 <= duration_s < math.inf):
            raise ValueError("x must be finite, and duration_s finite and not negative")
        gained = -math.expm1(-self._rate_per_s * duration_s)
        if gained > 0.0:
            self._weight += gained * (1.0 - self._weight)
            share, deviation = min(gained / self._weight, 1.0), x - self._mean
            self._mean += share * deviation
            self._variance = (1.0 - share) * (self._variance + share * deviation * deviation)

    @result
    def mean(self) -> float:
        return self._mean if self._weight else math.nan

    @result
    def variance(self) -> float:
        return self._variance if self._weight else math.nan
