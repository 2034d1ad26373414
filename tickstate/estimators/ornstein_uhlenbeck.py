import math
from typing import Final

from tickstate.compiled import compiled, result, state
from tickstate.estimators.base import Estimator, positive

# A process that forgets more than this share between samples cannot be told from white noise.
_MOST_PULL = 0.999
_LEAST_GAP_S, _LARGEST = 1e-9, 1e100


@state
class OrnsteinUhlenbeck(Estimator):
    """Speed, level and half-life of dx = speed (level - x) dt + sigma dW, at irregular times.

    Over a gap Δ the exact transition has mean (1 - e^(-speed Δ)) (level - x) and a variance in
    proportion to 1 - e^(-2 speed Δ). Each change is rescaled by these to the typical gap, at the
    speed known so far, and regressed on x. With even gaps that is the maximum-likelihood fit.

    `speed` is per second and `sigma` per root second; `speed_sd` and `level_sd` are standard
    errors. Where the data show no reversion, `speed` is at most 0, `half_life_s` is infinite and
    `level` is NaN. A sample's weight halves every `memory_s`, or never. Of samples with one time,
    the last starts the next change. O(1) time and memory.

    >>> process = OrnsteinUhlenbeck()
    >>> for t, x in enumerate([13.0, 9.0, 7.0, 6.0, 5.5]):
    ...     process.update(x, t)
    >>> round(process.half_life_s, 9), round(process.level, 9)
    (1.0, 5.0)
    """

    _forgetting_per_s: Final[float]
    _x: float
    _t: float = -math.inf
    _count: float
    _count_of_squares: float
    # The geometric mean, which a weekend among seconds hardly moves.
    typical_gap_s: float
    # Weighted moments of the start x and the change z over the typical gap.
    _weight: float
    _mean_x: float
    _mean_z: float
    _xx: float
    _xz: float
    _zz: float

    def __init__(self, memory_s: float | None = None) -> None:
        self._forgetting_per_s = 0.0 if memory_s is None else 1.0 / positive("memory_s", memory_s)

    @compiled
    def update(self, x: float, t: float) -> None:
        if not (abs(x) <= _LARGEST and abs(t) <= _LARGEST):
            raise ValueError("x and t must be finite, and at most 1e100")
        gap_s = t - self._t
        if _LEAST_GAP_S <= gap_s < math.inf:
            self.add_change(self._x, x - self._x, gap_s, math.exp2(-gap_s * self._forgetting_per_s))
        self._x, self._t = x, max(t, self._t)

    @compiled
    def add_change(self, start: float, change: float, gap_s: float, kept: float) -> None:
        """Learn from one change, for data in pieces. Earlier ones keep `kept` of their weight."""
        are_finite = abs(start) <= _LARGEST and abs(change) <= 2.0 * _LARGEST
        if not (are_finite and 0.0 < gap_s < math.inf and 0.0 <= kept <= 1.0):
            raise ValueError("start and change must be finite, gap_s positive and kept 0 to 1")
        self._count = kept * self._count + 1.0
        self._count_of_squares = kept * kept * self._count_of_squares + 1.0
        z, weight, old_gap_s = change, 1.0, self.typical_gap_s or gap_s
        if gap_s != old_gap_s:
            pull_before = min(max(self._pull(), 1e-12), _MOST_PULL)
            speed = -math.log1p(-pull_before) / old_gap_s
            typical_s = old_gap_s * math.exp(math.log(gap_s / old_gap_s) / self._count)
            pull, own_pull = -math.expm1(-speed * typical_s), -math.expm1(-speed * gap_s)
            z, weight = change * pull / own_pull, _precision(own_pull) / _precision(pull)
            stretch = pull / pull_before
            kept *= _precision(pull_before) / _precision(pull)
            self._mean_z *= stretch
            self._xz *= stretch
            self._zz *= stretch * stretch
            gap_s = typical_s
        self.typical_gap_s, earlier = gap_s, kept * self._weight
        self._weight = earlier + weight
        share, dx, dz = weight / self._weight, start - self._mean_x, z - self._mean_z
        self._mean_x += share * dx
        self._mean_z += share * dz
        self._xx = kept * self._xx + earlier * share * dx * dx
        self._xz = kept * self._xz + earlier * share * dx * dz
        self._zz = kept * self._zz + earlier * share * dz * dz

    @compiled
    def _pull(self) -> float:
        """The share of the distance to the level that goes in a typical gap."""
        return min(-self._xz / self._xx, _MOST_PULL) if self._xx > 0.0 else 0.0

    @compiled
    def _noise(self) -> float:
        """The variance of a change over the typical gap."""
        if self._count <= 2.0 or self._xx <= 0.0:
            return math.nan
        return max(self._zz - self._xz / self._xx * self._xz, 0.0) / (self._count - 2.0)

    @result
    def speed(self) -> float:
        return -math.log1p(-self._pull()) / self.typical_gap_s if self._xx > 0.0 else math.nan

    @result
    def speed_sd(self) -> float:
        if self._xx <= 0.0:
            return math.nan
        pull_variance = self._noise() / self._xx * self._count_of_squares / self._count
        return math.sqrt(pull_variance) / ((1.0 - self._pull()) * self.typical_gap_s)

    @result
    def half_life_s(self) -> float:
        speed = self.speed
        return math.inf if speed <= 0.0 else math.log(2.0) / speed

    @result
    def level(self) -> float:
        pull = self._pull()
        return self._mean_x + self._mean_z / pull if pull > 0.0 else math.nan

    @result
    def level_sd(self) -> float:
        pull = self._pull()
        if pull <= 0.0:
            return math.nan
        offset = self._mean_z / pull
        leverage = 1.0 / self._weight + offset * offset / self._xx
        return math.sqrt(self._noise() * leverage * self._count_of_squares / self._count) / pull

    @result
    def sigma(self) -> float:
        pull = self._pull()
        if abs(pull) < 1e-12:
            return math.sqrt(self._noise() / self.typical_gap_s) if self.typical_gap_s else math.nan
        return math.sqrt(self._noise() * 2.0 * self.speed / (pull * (2.0 - pull)))


@compiled
def _precision(pull: float) -> float:
    """What a change says about the distance to the level: its mean squared over its variance."""
    return pull / (2.0 - pull)
