import math
from typing import Final

from tickstate.compiled import State, compiled, result, state
from tickstate.estimators.base import Estimator, is_usable, positive

# The rivals' drifts are this many times less and more, and are compared this often.
_RATIO, _SAMPLES_A_ROUND = 4.0, 16
# The lead in log-likelihood with which a rival takes over.
_LEAD = 1.0
_LEAST_DRIFT, _MOST_DRIFT = 1e-9, 1e3
# Errors needed before there is a z-score, and before one can be called an outlier.
_FEWEST_TO_SCORE, _FEWEST_TO_REJECT = 5, 20
# This many outliers in a row on one side are a jump.
_JUMP_AFTER = 3
# More outliers than this among about 20 samples are no outliers: the noise has grown.
_MOST_RECENT_OUTLIERS = 5.0


@state
class _Line(State):
    """One filter, in units of the noise variance.

    It keeps the level at `pivot`, the x at which level and slope are uncorrelated, so every
    variance is a sum or product of positive numbers.
    """

    pivot: float
    level: float
    slope: float
    level_variance: float
    slope_variance: float
    # Decayed Σ error² / spread, and the spreads of this round multiplied.
    squares: float
    spreads: float = 1.0
    log_spreads: float

    @compiled
    def wander(self, intercept_variance: float, slope_variance: float) -> None:
        total = self.slope_variance + slope_variance
        moved = self.pivot * slope_variance / total
        self.level_variance += intercept_variance + self.pivot * moved * self.slope_variance
        pivot = self.pivot - moved
        self.level += self.slope * (pivot - self.pivot)
        self.pivot, self.slope_variance = pivot, total

    @compiled
    def error(self, x: float, y: float) -> float:
        return y - self.level - self.slope * (x - self.pivot)

    @compiled
    def spread(self, x: float) -> float:
        """The variance of `error`."""
        return 1.0 + self.level_variance + self.slope_variance * (x - self.pivot) * (x - self.pivot)

    @compiled
    def learn(self, x: float, y: float, kept: float) -> None:
        reach, error, spread = x - self.pivot, self.error(x, y), self.spread(x)
        inverse, gain = 1.0 / spread, self.level_variance / (1.0 + self.level_variance)
        self.squares = kept * self.squares + error * error * inverse
        self.spreads = min(self.spreads * spread, 1e300)
        self.slope += self.slope_variance * reach * error * inverse
        self.slope_variance *= (1.0 + self.level_variance) * inverse
        self.level += gain * (y - self.level)
        self.pivot, self.level_variance = self.pivot + gain * reach, gain

    @compiled
    def misfit(self, weight: float, kept: float) -> float:
        """End a round. Gives the negative log-likelihood at the best noise variance."""
        self.log_spreads, self.spreads = kept * self.log_spreads + math.log(self.spreads), 1.0
        return 0.5 * (self.log_spreads + weight * math.log(max(self.squares, 1e-300)))

    @compiled
    def become(self, other: "_Line", widening: float, weight: float) -> None:
        """Go on from `other`, with its misfit, for spreads that will be `widening` times its."""
        self.pivot, self.level, self.slope = other.pivot, other.level, other.slope
        self.level_variance, self.slope_variance = other.level_variance, other.slope_variance
        self.squares = other.squares / widening
        self.log_spreads = other.log_spreads + weight * math.log(widening)


@compiled
def _settled_spread(drift: float) -> float:
    return 1.0 + drift + math.sqrt(drift * (drift + 2.0))


@state
class KalmanSpread(Estimator):
    """Tracks y = hedge_ratio · x + intercept + noise, with both coefficients drifting.

    It needs no tuning at any scale of x and y. The noise variance is learned from about the last
    `memory` errors. So is the drift: filters with a quarter of it and four times it run alongside,
    and the likeliest leads. `drift` is only where that starts: the variance that each coefficient
    adds to y in a sample, over the noise variance. An error beyond `outlier_sd` deviations moves
    nothing, unless it is the third in a row on one side, which is followed as a jump. An exact
    repeat of the last pair is no news. O(1) time and memory.

    >>> spread = KalmanSpread()
    >>> _ = spread.update_many([10, 11, 12, 13], [21, 23, 25, 27])
    >>> round(spread.hedge_ratio, 3)
    2.0
    """

    outlier_sd: Final[float]
    _kept: Final[float]
    _line: _Line
    _slower: _Line
    _faster: _Line
    _drift: float
    _x: float = math.nan
    _y: float = math.nan
    _x_square: float
    _count: int
    _weight: float
    _streak: int
    _recent_outliers: float
    _zscore: float = math.nan

    def __init__(self, drift: float = 1e-3, memory: float = 400.0, outlier_sd: float = 5.0) -> None:
        if not (memory >= 2 * _FEWEST_TO_REJECT and outlier_sd >= 2.0):
            raise ValueError("memory must be at least 40 samples, and outlier_sd at least 2")
        self._drift, self.outlier_sd = min(positive("drift", drift), _MOST_DRIFT), outlier_sd
        self._kept = 1.0 - 1.0 / memory
        self._line, self._slower, self._faster = _Line(), _Line(), _Line()

    @compiled
    def update(self, x: float, y: float) -> None:
        if not (is_usable(x) and is_usable(y)):
            raise ValueError("x and y must be finite and below 1e100")
        if x == self._x and y == self._y:
            return
        if self._line.slope_variance == 0.0:
            self._start(x, y)
            return
        self._x, self._y = x, y
        self._x_square = self._kept * self._x_square + (1.0 - self._kept) * x * x
        per_square = 1.0 / max(self._x_square, x * x * 0.01, 1e-200)
        self._line.wander(self._drift, self._drift * per_square)
        self._slower.wander(self._drift / _RATIO, self._drift / _RATIO * per_square)
        self._faster.wander(self._drift * _RATIO, self._drift * _RATIO * per_square)
        if self._count >= _FEWEST_TO_SCORE:
            noise = max(self._line.squares / self._weight, 1e-30 * y * y, 1e-200)
            spread = self._line.spread(x)
            self._zscore = self._line.error(x, y) / math.sqrt(noise * spread)
            is_far = abs(self._zscore) > self.outlier_sd and self._count >= _FEWEST_TO_REJECT
            self._recent_outliers = 0.95 * self._recent_outliers + is_far
            if not is_far or self._recent_outliers > _MOST_RECENT_OUTLIERS:
                self._streak = 0
            elif not self._is_jump(spread, per_square):
                return
        for line in self._line, self._slower, self._faster:
            line.learn(x, y, self._kept)
        self._count += 1
        self._weight = self._kept * self._weight + 1.0
        if self._count % _SAMPLES_A_ROUND == 0:
            self._choose_drift()

    @compiled
    def _is_jump(self, spread: float, per_square: float) -> bool:
        """Count an outlier as a borderline error, and if it makes a jump, let the lines take it."""
        side = 1 if self._zscore > 0.0 else -1
        self._streak = self._streak + side if self._streak * side > 0 else side
        is_jump = abs(self._streak) == _JUMP_AFTER
        variance = 0.5 * min(self._zscore * self._zscore, 1e16) * spread
        for line in self._line, self._slower, self._faster:
            line.squares *= 1.0 + self.outlier_sd * self.outlier_sd / self._weight
            if is_jump:
                line.wander(variance, variance * per_square)
                self._streak = 0
        return is_jump

    @compiled
    def _start(self, x: float, y: float) -> None:
        """Draw the line through the first two points that differ in x."""
        reach = x - self._x
        if abs(reach) > 1e-100:
            self._x_square = 0.5 * (x * x + self._x * self._x)
            for line in self._line, self._slower, self._faster:
                line.pivot, line.level = 0.5 * (x + self._x), 0.5 * (y + self._y)
                line.slope = (y - self._y) / reach
                line.level_variance, line.slope_variance = 0.5, 2.0 / (reach * reach)
        self._x, self._y = x, y

    @compiled
    def _choose_drift(self) -> None:
        line, weight, kept = self._line, self._weight, self._kept**_SAMPLES_A_ROUND
        to_beat = line.misfit(weight, kept) - _LEAD
        slower, faster = self._slower.misfit(weight, kept), self._faster.misfit(weight, kept)
        if faster < min(to_beat, slower) and self._drift < _MOST_DRIFT:
            winner, self._drift = self._faster, self._drift * _RATIO
        elif slower < to_beat and self._drift > _LEAST_DRIFT:
            winner, self._drift = self._slower, self._drift / _RATIO
        else:
            return
        line.become(winner, 1.0, weight)
        settled = _settled_spread(self._drift)
        self._slower.become(line, _settled_spread(self._drift / _RATIO) / settled, weight)
        self._faster.become(line, _settled_spread(self._drift * _RATIO) / settled, weight)

    @result
    def hedge_ratio(self) -> float:
        """Units of y for each unit of x."""
        return self._line.slope if self._line.slope_variance else math.nan

    @result
    def intercept(self) -> float:
        """In the units of y."""
        return self._line.level - self.hedge_ratio * self._line.pivot

    @result
    def zscore(self) -> float:
        """The last y's distance from its prediction, in standard deviations."""
        return self._zscore

    @property
    def drift(self) -> float:
        """As learned so far."""
        return self._drift

    @property
    def noise_sd(self) -> float:
        """In the units of y."""
        return math.sqrt(self._line.squares / (self._weight or math.nan))

    @property
    def hedge_ratio_sd(self) -> float:
        """The hedge ratio's standard error."""
        return self.noise_sd * math.sqrt(self._line.slope_variance)
