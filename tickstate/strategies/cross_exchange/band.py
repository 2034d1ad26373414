"""The standing basis, and the band around it that the spread leaves as often as asked."""

import math
from statistics import NormalDist
from typing import Final

from tickstate.compiled import State, compiled, state

# Prices that never move still get a band: a hundredth of a basis point.
_LEAST_SCALE = 1e-6
_MEMORY_S, _MEMORY_SAMPLES = 600.0, 120.0
_RECENT_SAMPLES = 30.0
# As a share of the memory.
_LONG_OUTAGE = 0.25
# Beyond this many scales a sample counts for less.
_OUTLIER = 5.0
# A crossing widens its side by this share; more at first, while the tails are a guess.
_STEP, _FIRST_STEP = 0.05, 0.25


@state
class Tail(State):
    """One side's reach, in scales, steered so that it is crossed with `probability`.

    ln reach moves by step × (crossed - probability). Summed over any stretch, the crossings then
    differ from those asked for by only Δ ln reach / step, whatever the distribution.
    """

    probability: Final[float]
    # A guess between normal and exponential tails; `widening` is what was learned.
    _prior: Final[float]
    _widening: float = 1.0
    _evidence: float

    def __init__(self, probability: float) -> None:
        self.probability = probability
        normal = -NormalDist().inv_cdf(probability) * math.sqrt(math.pi / 2.0)
        self._prior = 0.5 * (normal - math.log(2.0 * probability))

    @compiled
    def update(self, is_crossed: bool, weight: float) -> None:
        self._evidence += 0.5 * weight * (is_crossed + self.probability)
        step = max(_STEP, _FIRST_STEP / (1.0 + 0.2 * self._evidence))
        widening = self._widening * math.exp(step * weight * (is_crossed - self.probability))
        self._widening = min(max(widening, 0.05), 20.0)

    @compiled
    def reach(self) -> float:
        return self._prior * self._widening


@state
class Band(State):
    """A local-level Kalman filter of the spread, with learned tails on each side.

    The observation variance follows the recent deviations, so a dislocation moves the basis
    little. The drift variance is set so that in ordinary times the filter remembers `memory_s`.
    """

    _fixed_memory_s: Final[float]
    _below: Tail
    _above: Tail
    samples: int
    gap_s: float
    memory_s: float = _MEMORY_S
    basis: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    # Mean distances from the basis: over the memory, and over the last few samples.
    typical: float = _LEAST_SCALE
    _recent: float = _LEAST_SCALE
    # In units of `typical` squared. The next sample is as good as all that is known.
    _variance: float = 1.0

    def __init__(self, tail_probability: float, memory_s: float | None) -> None:
        self._fixed_memory_s = memory_s or 0.0
        self._below, self._above = Tail(tail_probability / 2), Tail(tail_probability / 2)

    @compiled
    def update(self, spread: float, held_s: float) -> None:
        """Learn from a spread that stood for `held_s`, and was judged against the band as it is."""
        self.samples += 1
        first_share = 1.0 / self.samples
        self.gap_s += max(first_share, 0.01) * (held_s - self.gap_s)
        self.memory_s = self._fixed_memory_s or max(_MEMORY_S, _MEMORY_SAMPLES * self.gap_s)
        if self.samples == 1:
            self.basis = spread
            return
        weight, rate = min(held_s / self.gap_s, 5.0), min(self.gap_s / self.memory_s, 0.1)
        deviation = spread - self.basis
        distance, scale = abs(deviation), 0.5 * (self.typical + self._recent)
        if self.samples > _RECENT_SAMPLES:
            self._below.update(spread < self.lower, weight)
            self._above.update(spread > self.upper, weight)
            distance = min(distance, 2.0 * _OUTLIER * scale)
        self._recent += max(first_share, weight / _RECENT_SAMPLES) * (distance - self._recent)
        self.typical += max(first_share, weight * rate) * (distance - self.typical)
        self.typical = max(self.typical, _LEAST_SCALE)

        noise = max(1.0, scale / self.typical, abs(deviation) / (_OUTLIER * self.typical)) / weight
        self._variance += weight * rate * rate
        gain = self._variance / (self._variance + noise)
        self.basis += gain * deviation
        self._variance *= 1.0 - gain

        scale = 0.5 * (self.typical + self._recent)
        self.lower = self.basis - scale * self._below.reach()
        self.upper = self.basis + scale * self._above.reach()

    @compiled
    def skip(self, unseen_s: float) -> None:
        """The basis has drifted unseen. After a long time, only the tails' shape is kept."""
        if unseen_s > max(_LONG_OUTAGE * self.memory_s, 2.0 * self.gap_s):
            self.samples, self._variance = 0, 1.0
        else:
            self._variance += unseen_s * self.gap_s / self.memory_s**2
