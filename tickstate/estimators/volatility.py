import math
from typing import Final

import numpy as np

from tickstate.compiled import State, Vector, compiled, result, state
from tickstate.estimators.base import Estimator, positive

_LN2 = math.log(2.0)
# A fast, a middle and a slow memory, as multiples of `half_life_s`.
_SPANS = (1 / 60, 1.0, 10.0)
_MIDDLE, _SLOW = 1, 2
# However sparse the ticks, each half-life is at least this many returns.
_LEAST_RETURNS = (4.0, 40.0, 200.0)
_SPEED_WEIGHTS = (0.06, 0.76, 0.18)
_SIZE_WEIGHTS = (0.0, 0.25, 0.75)
# Slow variance this many times the middle one is a storm that has passed.
_STORM_RATIO = 3.0
_PRIOR_RETURNS, _PRIOR_KEPT_PER_MOVE = 5.0, 0.8
# A return that took this many usual steps may span an outage, and weighs as only a few.
_GAP_STEPS, _GAP_WEIGHT_STEPS = 60.0, 5.0

_KERNEL_S = 20.0
_SIGNATURE_S, _SIGNATURE_RETURNS = 20_000.0, 1000.0


@state
class _Signature(State):
    """How returns add up over many steps: bounce makes it less, a trend more.

    Smooths returns just enough to take out the bounce. `ratio` then turns their variance into
    that of long returns, which is Σ r (r + 2 Σ kernel × earlier r).
    """

    ratio: float = 1.0
    ratio_variance: float
    _gain: float = 1.0
    _smooth: float
    _earlier: float
    _count: float
    _recent_count: float
    _recent_squares: float
    _raw_squares: float
    _smooth_squares: float
    _long_squares: float

    @compiled
    def smooth(self, change: float, usual_s: float, recent_kept: float) -> float:
        self._smooth += self._gain * (change - self._smooth)
        self._recent_count = recent_kept * self._recent_count + 1.0
        self._recent_squares = recent_kept * self._recent_squares + change * change
        if self._recent_squares < 1e-40:
            return self._smooth
        # Returns count relative to their surroundings, or one spike would decide for hours.
        weight = self._recent_count / self._recent_squares
        # The first returns, smoothed with a poor gain, fade faster than the rest.
        lost = max(min(usual_s / _SIGNATURE_S, 1.0 / _SIGNATURE_RETURNS), 0.5 / (self._count + 1))
        kept = 1.0 - lost
        self._count = kept * self._count + 1.0
        self._raw_squares = kept * self._raw_squares + weight * change * change
        self._smooth_squares = kept * self._smooth_squares + weight * self._smooth * self._smooth
        long_square = change * (change + 2.0 * self._earlier)
        self._long_squares = kept * self._long_squares + weight * long_square
        # The last return always has full weight, so that bounce cancels at any step.
        lags = max(2.0 / self._gain, _KERNEL_S / usual_s)
        lags = max(2.0, min(lags, math.sqrt(self._count)))
        self._earlier = change + (1.0 - 1.0 / lags) * self._earlier

        doubt = 8.0 * self._gain * lags / self._count
        long_squares = max(self._long_squares, self._raw_squares * 2.0 / (self._count + 2.0))
        self.ratio = (long_squares / self._smooth_squares + doubt) / (1.0 + doubt)
        self.ratio_variance = 2.0 * lags / (self._count * self._gain + 8.0 * lags)
        lasting = long_squares * (1.0 + doubt) / (self._raw_squares + doubt * long_squares)
        self._gain = 1.0
        if lasting < 1.0:
            # The Kalman gain of a random walk whose noise leaves this share of variance lasting.
            self._gain = 2.0 * lasting / (lasting + math.sqrt(lasting * (2.0 - lasting)))
        return self._smooth


@state
class Volatility(Estimator):
    """Volatility of the log price per root second, from ticks at irregular times.

    σ² = speed × size × ratio, over returns r at least `step_s` apart. With x = |r| / √Δt, speed is
    the recent mean of x, and size a slower mean of x² over that of x. The ratio of long-run to
    short-run variance is learned, so bid-ask bounce and the sampling step cancel. The prior
    counts as five returns and fades as the price moves. O(1) time and memory.

    >>> volatility = Volatility(prior_sigma=1e-4)
    >>> volatility.update(100.0, t=0.0)
    >>> volatility.sigma
    0.0001
    """

    half_life_s: Final[float]
    step_s: Final[float]
    prior_sigma: Final[float]
    _signature: _Signature
    # Decayed sums, one for each memory.
    _counts: Vector
    _seconds: Vector
    _moves: Vector
    _squares: Vector
    _prior_returns: float = _PRIOR_RETURNS
    _price: float
    _t: float
    _sigma: float = math.nan

    def __init__(
        self, half_life_s: float = 300.0, step_s: float = 1.0, prior_sigma: float = 2e-4
    ) -> None:
        self.half_life_s = positive("half_life_s", half_life_s)
        self.step_s = positive("step_s", step_s)
        self.prior_sigma = positive("prior_sigma", prior_sigma)
        self._signature = _Signature()
        self._counts = self._seconds = self._moves = self._squares = np.zeros(len(_SPANS))

    @compiled
    def update(self, price: float, t: float) -> None:
        if not (0.0 < price < math.inf and math.isfinite(t)):
            raise ValueError("price must be positive and finite, and t finite")
        elapsed_s = t - self._t
        if self._price == 0.0:
            self.interrupt(max(elapsed_s, 0.0))
            if math.isnan(self._sigma):
                self._sigma = self.prior_sigma
        elif elapsed_s >= self.step_s:
            self._learn(math.log(max(min(price / self._price, 1e30), 1e-30)), elapsed_s)
        else:
            return
        self._price, self._t = price, t

    @compiled
    def interrupt(self, downtime_s: float) -> None:
        """Ticks were missed: the next price starts afresh, and what was learned weighs less."""
        if not 0.0 <= downtime_s < math.inf:
            raise ValueError("downtime_s must be finite and not negative")
        self._price = 0.0
        self._t += downtime_s
        for i in range(len(_SPANS)):
            count = self._counts[i]
            if count > _LEAST_RETURNS[i]:
                kept = math.exp2(-downtime_s / (self.half_life_s * _SPANS[i]))
                # Enough is left that the first new returns cannot decide alone.
                kept += (1.0 - kept) * 0.5 * _LEAST_RETURNS[i] / count
                self._counts[i] *= kept
                self._seconds[i] *= kept
                self._moves[i] *= kept
                self._squares[i] *= kept

    @compiled
    def _learn(self, change: float, elapsed_s: float) -> None:
        if elapsed_s * self._counts[_MIDDLE] > _GAP_STEPS * self._seconds[_MIDDLE]:
            weight_s = _GAP_WEIGHT_STEPS * self._seconds[_MIDDLE] / self._counts[_MIDDLE]
            change, elapsed_s = change * math.sqrt(weight_s / elapsed_s), weight_s
        if change:
            # A trace stays, so that σ is never 0.
            self._prior_returns = max(self._prior_returns * _PRIOR_KEPT_PER_MOVE, 1e-6)
        half_lives = elapsed_s / self.half_life_s
        recent_kept = 1.0 - _LN2 * min(half_lives, 1.0 / _LEAST_RETURNS[_MIDDLE])
        usual_s = (self._seconds[_MIDDLE] + elapsed_s) / (self._counts[_MIDDLE] + 1.0)
        change = self._signature.smooth(change, usual_s, recent_kept)
        move = abs(change) * math.sqrt(elapsed_s)
        speed = slow_moves = slow_squares = 0.0
        for i in range(len(_SPANS)):
            lost = _LN2 * min(half_lives / _SPANS[i], 1.0 / _LEAST_RETURNS[i])
            if i == _SLOW:
                storm = self._squares[_SLOW] * self._seconds[_MIDDLE]
                calm = _STORM_RATIO * self._squares[_MIDDLE] * self._seconds[_SLOW]
                if storm > calm > 0.0:
                    lost = min(lost * storm / calm, 1.0 - recent_kept)
            kept = 1.0 - lost
            self._counts[i] = kept * self._counts[i] + 1.0
            self._seconds[i] = kept * self._seconds[i] + elapsed_s
            self._moves[i] = kept * self._moves[i] + move
            self._squares[i] = kept * self._squares[i] + change * change
            per_second = 1.0 / self._seconds[i]
            speed += _SPEED_WEIGHTS[i] * self._moves[i] * per_second
            slow_moves += _SIZE_WEIGHTS[i] * self._moves[i] * per_second
            slow_squares += _SIZE_WEIGHTS[i] * self._squares[i] * per_second
        variance = speed * slow_squares / slow_moves * self._signature.ratio if slow_moves else 0.0
        prior_share = self._prior_returns / (self._prior_returns + self._counts[_SLOW])
        self._sigma = math.sqrt(variance + prior_share * (self.prior_sigma**2 - variance))

    @result
    def sigma(self) -> float:
        return self._sigma

    @result
    def sigma_sd(self) -> float:
        """The standard error of `sigma`, were returns Gaussian and volatility steady."""
        relative = self._signature.ratio_variance
        for i in range(len(_SPANS)):
            relative += (_SPEED_WEIGHTS[i] + _SIZE_WEIGHTS[i]) ** 2 / (self._counts[i] + 0.5)
        return 0.5 * self._sigma * math.sqrt(relative)
