"""The standing part of the log price difference between two venues."""

import math
from itertools import product
from typing import Final

from tickstate.compiled import State, Transient, compiled, state
from tickstate.strategies.base import BPS
from tickstate.ticks import SECOND_NS

# Variances are shares of the gap's. A gap is how long it lasts, and the flicker on top of it.
_QUICK_GAPS = [(0.3, 0.0), (2.0, 0.0)]
_SLOW_GAPS = [(3.0, 0.25), (7.0, 0.0), (12.0, 0.15), (25.0, 0.0)]
# A course is how far the basis walks in a second, and how far its trend changes.
_COURSES = [(0.0, 0.0), (0.0, 1e-6), (0.0, 1e-4), (0.0, 1e-2)]
_MODELS = [
    *product(_QUICK_GAPS, [*_COURSES, (3e-3, 0.0), (0.1, 0.0)]),
    *product(_SLOW_GAPS, [*_COURSES, (1e-2, 0.0)]),
    # So restless a basis would hide any slower gap.
    *product(_QUICK_GAPS[:1], [(3.0, 0.0), (0.0, 1.0)]),
]
_SWITCH_PROBABILITY = 0.001
_TREND_LIFE_S = 300.0
_NOISE_MEMORY_STEPS = 60
_LARGEST_SQUARED_SURPRISE = 100.0
_UNSEEN_VARIANCE = (500 * BPS) ** 2
_PRIOR_NOISE, _PRIOR_KEPT = (50 * BPS) ** 2, 0.5
_LEAST_NOISE = (0.05 * BPS) ** 2


@state
class Model(State):
    """A Kalman filter of the basis, its trend and the gap. Covariances are shares of `noise`."""

    _gap_life_s: Final[float]
    _flicker: Final[float]
    walk: Final[float]
    _turn: Final[float]
    weight: float = 1 / len(_MODELS)
    noise: float
    level: float
    trend: float
    _gap: float
    level_variance: float
    _trend_variance: float
    _gap_variance: float = 1.0
    _level_trend: float
    _level_gap: float = -1.0
    _trend_gap: float
    _kept: Transient[float]
    _kept_over_s: Transient[float]

    def __init__(self, gap: tuple[float, float], course: tuple[float, float]) -> None:
        (self._gap_life_s, self._flicker), (self.walk, self._turn) = gap, course
        self.level_variance = 1.0 + self._flicker
        # A listing may open in mid fall.
        self._trend_variance = min(1e3 * self._turn, 100.0)

    @compiled
    def predict(self, elapsed_s: float, span_s: float) -> None:
        """The trend acts for `span_s` of the time."""
        if elapsed_s != self._kept_over_s:
            self._kept, self._kept_over_s = math.exp(-elapsed_s / self._gap_life_s), elapsed_s
        kept, fading, turned = self._kept, 1.0 - span_s * (1 / _TREND_LIFE_S), self._turn * span_s
        carried = self._level_trend + span_s * self._trend_variance
        self.level_variance += span_s * (self._level_trend + carried + turned * span_s * (1 / 3))
        self.level_variance += self.walk * elapsed_s
        self._level_trend = fading * carried + 0.5 * turned * span_s
        self._trend_variance = fading * fading * self._trend_variance + turned
        self._level_gap = kept * (self._level_gap + span_s * self._trend_gap)
        self._trend_gap *= kept * fading
        self._gap_variance = kept * kept * (self._gap_variance - 1.0) + 1.0
        self.level += span_s * self.trend
        self.trend *= fading
        self._gap *= kept

    @compiled
    def correct(self, difference: float, prior: float, steps: int) -> None:
        with_level = self.level_variance + self._level_gap
        with_trend = self._level_trend + self._trend_gap
        with_gap = self._level_gap + self._gap_variance
        precision = 1.0 / (with_level + with_gap + self._flicker)
        miss = difference - self.level - self._gap
        self.level += with_level * precision * miss
        self.trend += with_trend * precision * miss
        self._gap += with_gap * precision * miss
        self.level_variance -= with_level * precision * with_level
        self._level_trend -= with_level * precision * with_trend
        self._level_gap -= with_level * precision * with_gap
        self._trend_variance -= with_trend * precision * with_trend
        self._trend_gap -= with_trend * precision * with_gap
        self._gap_variance -= with_gap * precision * with_gap

        # Student's t with five degrees of freedom, so that one outlier decides little.
        noise, squared = self.noise + _LEAST_NOISE, miss * miss * precision
        # The wide prior has no say in this, or it would favour whichever model expects least.
        if steps > 1:
            tail = 1.0 + squared / (3.0 * noise)
            self.weight *= math.sqrt(precision / noise) / (tail * tail * tail)
        largest = _LARGEST_SQUARED_SURPRISE * (noise + prior)
        self.noise += (min(squared, largest) - self.noise) / steps

    @compiled
    def admit(self, weight: float, level: float, gap: float, variance: float) -> None:
        """Take in `weight` of newcomers, whose level errs by `variance` and whose gap makes up."""
        self.weight += weight
        share = weight / self.weight
        self.level += share * (level - self.level)
        self._gap += share * (gap - self._gap)
        self.level_variance += share * (variance - self.level_variance)
        self._level_gap += share * (-variance - self._level_gap)
        self._gap_variance += share * (variance + self._flicker - self._gap_variance)
        self._level_trend *= 1.0 - share
        self._trend_gap *= 1.0 - share


@state
class Basis(State):
    """difference = basis + gap, where the basis wanders or trends and the gap reverts to zero.

    Nobody knows a new listing's noise levels, so a filter runs for each of many models, learns
    its own scale, and is weighted by how well it has been predicting.
    """

    _models: tuple[Model, ...]
    _prior_noise: float = _PRIOR_NOISE
    _steps: int

    seen_ns: int
    mean: float
    variance: float = _UNSEEN_VARIANCE
    trend_per_s: float
    walk_variance_per_s: float
    gap_sd: float = math.sqrt(_UNSEEN_VARIANCE)

    def __init__(self) -> None:
        self._models = tuple(Model(*model) for model in _MODELS)

    @compiled
    def start(self, difference: float, now_ns: int) -> None:
        for model in self._models:
            model.level = difference
        self.mean = difference
        self.variance, self.gap_sd, self.seen_ns = _PRIOR_NOISE, math.sqrt(_PRIOR_NOISE), now_ns

    @compiled
    def update(self, difference: float, now_ns: int) -> None:
        """`now_ns` must be after `seen_ns`."""
        elapsed_s = (now_ns - self.seen_ns) / SECOND_NS
        span_s = trend_span_s(elapsed_s)
        self._steps = steps = min(self._steps + 1, _NOISE_MEMORY_STEPS)
        total = 0.0
        for model in self._models:
            model.predict(elapsed_s, span_s)
            model.correct(difference, self._prior_noise, steps)
            total += model.weight
        self.seen_ns = now_ns
        self._prior_noise *= _PRIOR_KEPT if self._prior_noise > 1e-30 else 0.0

        offset = trend = noises = walks = 0.0
        floor = self._prior_noise + _LEAST_NOISE
        for model in self._models:
            model.weight /= total
            offset += model.weight * (model.level - difference)
            trend += model.weight * model.trend
            noises += model.weight * (model.noise + floor)
            walks += model.weight * model.noise * model.walk
        self.mean, sd = difference + offset, 0.0
        self.trend_per_s, self.walk_variance_per_s, self.gap_sd = trend, walks, math.sqrt(noises)

        # The market may change its ways, and a model that it changes to starts from the consensus.
        newcomers = _SWITCH_PROBABILITY / len(self._models)
        for model in self._models:
            noise, apart = model.noise + floor, model.level - self.mean
            # Averaging variances instead would let a wild model of no weight set the interval.
            sd += model.weight * math.sqrt(apart * apart + noise * model.level_variance)
        # The noise is itself estimated, from few steps at first.
        self.variance = sd * sd * (1.0 + 2.0 / steps)
        for model in self._models:
            model.weight *= 1.0 - _SWITCH_PROBABILITY
            model.admit(newcomers, self.mean, -offset, self.variance / (model.noise + floor))


@compiled
def trend_span_s(elapsed_s: float) -> float:
    """For how long, in effect, a trend that fades has acted."""
    return elapsed_s * _TREND_LIFE_S / (_TREND_LIFE_S + elapsed_s)
