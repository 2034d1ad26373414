import math
from typing import Final

from tickstate.compiled import compiled, result, state
from tickstate.estimators.base import Estimator, is_usable


@state
class Crossover(Estimator):
    """A fast and a slow exponential average, and the slope that their gap implies.

    An average of span n gives a new sample the weight 2 / (n + 1), and starts at the first. Each
    trails a line by its lag, so slope = (fast - slow) / (slow lag - fast lag), in x per sample.
    That is a weighted mean of the steps of x. `slope_sd` takes the steps as independent, each with
    its own variance: √Σ(weight · surprise)². O(1) time and memory.

    >>> crossover = Crossover(fast_span=3, slow_span=9)
    >>> for x in 10.0, 12.0, 14.0:
    ...     crossover.update(x)
    >>> crossover.fast, round(crossover.slope, 9)
    (12.5, 2.0)
    """

    _fast_kept: Final[float]
    _slow_kept: Final[float]
    count: int
    _last: float
    # How far each average is behind the last sample, in x and in samples.
    _fast_behind: float
    _slow_behind: float
    _fast_lag: float
    _slow_lag: float
    # The covariance of the two averages.
    _fast_fast: float
    _fast_slow: float
    _slow_slow: float
    _slope: float

    def __init__(self, fast_span: float, slow_span: float) -> None:
        if not 1.0 <= fast_span < slow_span <= 1e6:
            raise ValueError("the spans must satisfy 1 <= fast_span < slow_span <= 1,000,000")
        self._fast_kept = (fast_span - 1.0) / (fast_span + 1.0)
        self._slow_kept = (slow_span - 1.0) / (slow_span + 1.0)

    @compiled
    def update(self, x: float) -> None:
        if not is_usable(x):
            raise ValueError("x must be finite and below 1e100")
        if self.count:
            fast, slow, step = self._fast_kept, self._slow_kept, x - self._last
            square = (step - self._slope) ** 2
            self._fast_behind = fast * (self._fast_behind + step)
            self._slow_behind = slow * (self._slow_behind + step)
            self._fast_lag = fast * (self._fast_lag + 1.0)
            self._slow_lag = slow * (self._slow_lag + 1.0)
            self._fast_fast = fast * fast * (self._fast_fast + square)
            self._fast_slow = fast * slow * (self._fast_slow + square)
            self._slow_slow = slow * slow * (self._slow_slow + square)
            gap = self._slow_behind - self._fast_behind
            self._slope = gap / (self._slow_lag - self._fast_lag)
        self._last = x
        self.count += 1

    @result
    def fast(self) -> float:
        """The fast average."""
        return self._last - self._fast_behind if self.count else math.nan

    @result
    def slow(self) -> float:
        """The slow average."""
        return self._last - self._slow_behind if self.count else math.nan

    @result
    def slope(self) -> float:
        """The rise per sample. It is positive while the fast average is above the slow."""
        return self._slope if self.count > 1 else math.nan

    @result
    def slope_sd(self) -> float:
        """The standard error of the slope."""
        if self.count < 3:
            return math.nan
        variance = self._fast_fast - 2.0 * self._fast_slow + self._slow_slow
        return math.sqrt(max(variance, 0.0)) / (self._slow_lag - self._fast_lag)
