import math

from tickstate.compiled import compiled, result, state
from tickstate.estimators.base import Estimator


@state
class Moments(Estimator):
    """Running mean and sample variance (Welford): m += (x - m) / n.

    Results are in the units of x. O(1) time and memory.

    >>> moments = Moments()
    >>> moments.update_many([1, 2, 6]).mean
    array([1. , 1.5, 3. ])
    >>> moments.variance
    7.0
    """

    _count: int
    _mean: float
    _squares: float

    @compiled
    def update(self, x: float) -> None:
        if not math.isfinite(x):
            raise ValueError("x must be finite")
        self._count += 1
        deviation = x - self._mean
        self._mean += deviation / self._count
        self._squares += deviation * (x - self._mean)

    @result
    def count(self) -> int:
        return self._count

    @result
    def mean(self) -> float:
        return self._mean if self._count else math.nan

    @result
    def variance(self) -> float:
        return self._squares / (self._count - 1) if self._count > 1 else math.nan
