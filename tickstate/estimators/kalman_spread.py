import math
from typing import Final

from tickstate.compiled import compiled, result, state
from tickstate.estimators.base import Estimator, positive


@state
class KalmanSpread(Estimator):
    """Tracks y = hedge_ratio · x + intercept + noise, with both coefficients drifting.

    The filter runs in units of the noise variance, which it learns from the innovations, and of
    the first x. `drift` is each coefficient's variance per sample in those units. O(1) cost.

    >>> spread = KalmanSpread()
    >>> _ = spread.update_many([10, 11, 12, 13], [21, 23, 25, 27])
    >>> round(spread.hedge_ratio, 3)
    2.0
    """

    drift: Final[float]
    _count: int
    _x0: float
    _slope: float
    _level: float
    _slope_variance: float = 1e8
    _level_variance: float = 1e8
    _covariance: float
    _noise_squares: float
    _zscore: float = math.nan

    def __init__(self, drift: float = 1e-5) -> None:
        self.drift = positive("drift", drift)

    @compiled
    def update(self, x: float, y: float) -> None:
        if not (math.isfinite(x) and math.isfinite(y)):
            raise ValueError("x and y must be finite")
        if self._count == 0:
            self._x0, self._level = x or 1.0, y
        u = x / self._x0 - 1.0
        self._slope_variance += self.drift
        self._level_variance += self.drift
        slope_gain = self._slope_variance * u + self._covariance
        level_gain = self._covariance * u + self._level_variance
        spread = 1.0 + slope_gain * u + level_gain
        error = y - self._slope * u - self._level
        if self._noise_squares > 0.0:
            self._zscore = error / math.sqrt(spread * self._noise_squares / (self._count - 2))
        self._count += 1
        if self._count > 2:
            self._noise_squares += error * error / spread
        self._slope += slope_gain * error / spread
        self._level += level_gain * error / spread
        self._slope_variance -= slope_gain * slope_gain / spread
        self._level_variance -= level_gain * level_gain / spread
        self._covariance -= slope_gain * level_gain / spread

    @result
    def hedge_ratio(self) -> float:
        return self._slope / self._x0 if self._count > 1 else math.nan

    @result
    def intercept(self) -> float:
        return self._level - self._slope if self._count > 1 else math.nan

    @result
    def zscore(self) -> float:
        """The last y's distance from its prediction, in standard deviations."""
        return self._zscore
