"""The standing part of the log price difference between two venues."""

import math
from typing import Final

from tickstate.compiled import State, Transient, compiled, state
from tickstate.strategies.base import BPS
from tickstate.ticks import SECOND_NS

# How long a gap lasts; then, as shares of the gap's variance, how far the basis walks and how
# far its trend changes in a second.
_MODELS = [
    (1.0, 1e-3, 0.0),
    (5.0, 1e-3, 0.0),
    (25.0, 1e-3, 0.0),
    (3.0, 0.1, 0.0),
    (3.0, 3.0, 0.0),
    (3.0, 0.0, 1e-5),
    (3.0, 0.0, 3e-3),
    (3.0, 0.0, 1.0),
]
_SWITCH_PROBABILITY = 0.005
_TREND_LIFE_S = 300.0
_NOISE_MEMORY_STEPS = 60
_LARGEST_SQUARED_SURPRISE = 100.0
_UNSEEN_VARIANCE = (500 * BPS) ** 2
_PRIOR_NOISE, _PRIOR_KEPT = (50 * BPS) ** 2, 0.5
_LEAST_NOISE = (0.05 * BPS) ** 2


@state
class Model(State):
    """A Kalman filter of the basis and its trend. Covariances are shares of `noise`."""

    _gap_life_s: Final[float]
    walk: Final[float]
    turn: Final[float]
    weight: float = 1 / len(_MODELS)
    noise: float
    level: float
    trend: float
    level_variance: float = 1.0
    _covariance: float
    _trend_variance: float
    _kept: Transient[float]
    _kept_over_s: Transient[float]

    def __init__(self, gap_life_s: float, walk: float, turn: float) -> None:
        self._gap_life_s, self.walk, self.turn = gap_life_s, walk, turn
        # A listing may open in mid fall.
        self._trend_variance = min(1e3 * turn, 100.0)

    @compiled
    def update(
        self, before: float, after: float, elapsed_s: float, span_s: float, floor: float, steps: int
    ) -> None:
        """The difference went from `before` to `after`; the trend acted for `span_s`."""
        if elapsed_s != self._kept_over_s:
            self._kept, self._kept_over_s = math.exp(-elapsed_s / self._gap_life_s), elapsed_s
        kept, fading = self._kept, 1.0 - span_s * (1 / _TREND_LIFE_S)
        closed, turned = 1.0 - kept, self.turn * span_s
        walked = self.walk * elapsed_s + turned * span_s * span_s * (1 / 3)
        with_level = closed * self.level_variance + span_s * self._covariance
        with_trend = closed * self._covariance + span_s * self._trend_variance
        shared = span_s * with_trend + walked
        precision = 1.0 / (closed * (with_level + 1.0 + kept) + shared)
        with_level += shared
        with_trend = fading * with_trend + 0.5 * turned * span_s
        miss = after - kept * before - closed * self.level - span_s * self.trend

        self.level += span_s * self.trend + with_level * precision * miss
        self.trend = fading * self.trend + with_trend * precision * miss
        carried = self._covariance + span_s * self._trend_variance
        self.level_variance += span_s * (self._covariance + carried) + walked
        self.level_variance -= with_level * with_level * precision
        self._covariance = fading * carried + 0.5 * turned * span_s
        self._covariance -= with_level * with_trend * precision
        self._trend_variance = fading * fading * self._trend_variance + turned
        self._trend_variance -= with_trend * with_trend * precision

        # Student's t with five degrees of freedom, so that one outlier decides little.
        noise, squared = self.noise + floor, miss * miss * precision
        tail = 1.0 + squared / (3.0 * noise)
        self.weight *= math.sqrt(precision / noise) / (tail * tail * tail)
        self.noise += (min(squared, _LARGEST_SQUARED_SURPRISE * noise) - self.noise) / steps


@state
class Basis(State):
    """difference = basis + gap, where the basis wanders or trends and the gap reverts to zero.

    Nobody knows a new listing's noise levels, so a filter runs for each of a few models, learns
    its own scale, and is weighted by how well it has been predicting.
    """

    _models: tuple[Model, ...]
    _difference: float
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
        self.mean = self._difference = difference
        self.variance, self.gap_sd, self.seen_ns = _PRIOR_NOISE, math.sqrt(_PRIOR_NOISE), now_ns

    @compiled
    def update(self, difference: float, now_ns: int) -> None:
        """`now_ns` must be after `seen_ns`."""
        elapsed_s = (now_ns - self.seen_ns) / SECOND_NS
        span_s = trend_span_s(elapsed_s)
        self._steps = steps = min(self._steps + 1, _NOISE_MEMORY_STEPS)
        floor, total = self._prior_noise + _LEAST_NOISE, 0.0
        for model in self._models:
            model.update(self._difference, difference, elapsed_s, span_s, floor, steps)
            total += model.weight
        self._difference, self.seen_ns = difference, now_ns
        self._prior_noise *= _PRIOR_KEPT if self._prior_noise > 1e-30 else 0.0

        offset = squares = trend = noises = walks = 0.0
        for model in self._models:
            model.weight /= total
            noise, apart = model.noise + self._prior_noise + _LEAST_NOISE, model.level - difference
            offset += model.weight * apart
            squares += model.weight * (apart * apart + noise * model.level_variance)
            trend += model.weight * model.trend
            noises += model.weight * noise
            walks += model.weight * model.noise * model.walk
        self.mean, self.variance = difference + offset, max(squares - offset * offset, 1e-20)
        self.trend_per_s, self.walk_variance_per_s, self.gap_sd = trend, walks, math.sqrt(noises)

        # The market may change its ways, and a model that it changes to starts from the consensus.
        newcomers = _SWITCH_PROBABILITY / len(self._models)
        for model in self._models:
            model.weight = (1.0 - _SWITCH_PROBABILITY) * model.weight + newcomers
            model.level += newcomers / model.weight * (self.mean - model.level)


@compiled
def trend_span_s(elapsed_s: float) -> float:
    """For how long, in effect, a trend that fades has acted."""
    return elapsed_s * _TREND_LIFE_S / (_TREND_LIFE_S + elapsed_s)
