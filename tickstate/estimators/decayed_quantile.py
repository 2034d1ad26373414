import math
from typing import Final

import numpy as np

from tickstate.compiled import Vector, compiled, result, state
from tickstate.estimators.base import finite, is_usable, non_negative
from tickstate.estimators.decaying import Decaying

_POINTS = 64
# The most of the whole weight that a point gathers from samples near it.
_COARSEST = 0.04


@state
class DecayedQuantile(Decaying):
    """The value below which a share `probability` of the weight lies, in the units of x.

    A sample's weight halves every `half_life_s` seconds, so the quantile follows drift. Up to 63
    of the samples stand for all, most of them close to the quantile; only order and nearness
    matter, so an outlier counts as one sample whatever its size. The prior counts as `prior_count`
    samples. O(1) time and memory.

    >>> median = DecayedQuantile(0.5, half_life_s=60.0)
    >>> _ = median.update_many([3, 1, 1e9, 2, 4], t=[0, 0, 0, 0, 0])
    >>> median.quantile
    3.0
    """

    probability: Final[float]
    _finest: Final[float]
    # Sorted; the unused end holds a value above any sample.
    _values: Vector
    _weights: Vector
    _size: int
    _total: float
    # Instead of shrinking every weight, new samples weigh more.
    _unit: float = 1.0
    # The point in which the quantile lies, and the weight of those before it.
    _at: int
    _below: float

    def __init__(
        self, probability: float, half_life_s: float, prior: float = 0.0, prior_count: float = 0.0
    ) -> None:
        super().__init__(half_life_s)
        if not 0.0 < probability < 1.0:
            raise ValueError(f"probability must be between 0 and 1, not {probability!r}")
        if finite("prior", prior) and not prior_count:
            raise ValueError("a prior needs prior_count, the number of samples that it is worth")
        self.probability, self._finest = probability, probability * (1.0 - probability) / 32.0
        self._values, self._weights = np.full(_POINTS, 1e300), np.zeros(_POINTS)
        if non_negative("prior_count", prior_count):
            self._values[0], self._weights[0] = prior, prior_count
            self._size, self._total = 1, prior_count

    @compiled
    def update(self, x: float, t: float) -> None:
        if not (is_usable(x) and is_usable(t)):
            raise ValueError("x and t must be finite and below 1e100")
        values, weights = self._values, self._weights
        self._unit /= max(self._advance(t), 1e-100)
        if self._unit > 1e100:
            for i in range(self._size):
                weights[i] /= self._unit
            self._total, self._below = self._total / self._unit, self._below / self._unit
            self._unit = 1.0
        self._total += self._unit
        i = 0
        for value in values:
            i += int(value < x)
        if self._size == _POINTS - 1 and 0 < i < self._size:
            nearest = i - int(x - values[i - 1] < values[i] - x)
            if weights[nearest] + self._unit <= self._room(nearest) * self._total:
                weights[nearest] += self._unit
                self._below += self._unit * (nearest < self._at)
                self._follow()
                return
        self._insert(i, x)
        self._follow()
        if self._size == _POINTS:
            self._merge()
            self._follow()

    @compiled
    def _room(self, i: int) -> float:
        """The share of the weight that a point may hold, which grows away from the quantile."""
        return min(self._finest * (1.0 + 0.25 * (i - self._at) * (i - self._at)), _COARSEST)

    @compiled
    def _insert(self, i: int, x: float) -> None:
        values, weights = self._values, self._weights
        for j in range(self._size, i, -1):
            values[j], weights[j] = values[j - 1], weights[j - 1]
        values[i], weights[i] = x, self._unit
        self._size += 1
        if i < self._at:
            self._at, self._below = self._at + 1, self._below + self._unit

    @compiled
    def _merge(self) -> None:
        """Join the two neighbours that fill their room least, at the value of the heavier."""
        values, weights = self._values, self._weights
        i, least = 0, math.inf
        for j in range(self._size - 1):
            fullness = (weights[j] + weights[j + 1]) / self._room(j + int(j < self._at))
            if fullness < least:
                i, least = j, fullness
        if i < self._at:
            self._at -= 1
            self._below -= weights[i] * (i == self._at)
        values[i] = values[i + int(weights[i + 1] > weights[i])]
        weights[i] += weights[i + 1]
        self._size -= 1
        for j in range(i + 1, self._size):
            values[j], weights[j] = values[j + 1], weights[j + 1]
        values[self._size], weights[self._size] = 1e300, 0.0

    @compiled
    def _follow(self) -> None:
        weights, wanted = self._weights, self.probability * self._total
        while self._at > 0 and self._below > wanted:
            self._at -= 1
            self._below -= weights[self._at]
        while self._at < self._size - 1 and self._below + weights[self._at] <= wanted:
            self._below += weights[self._at]
            self._at += 1

    @result
    def quantile(self) -> float:
        """The weighted quantile."""
        return float(self._values[self._at]) if self._size else math.nan
