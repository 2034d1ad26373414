"""Forgetting by the clock."""

import math
from typing import Final

from tickstate.compiled import Transient, compiled, state
from tickstate.estimators.base import Estimator, positive


@state
class Decaying(Estimator):
    """Base of estimators in which a sample's weight halves every `half_life_s` seconds."""

    half_life_s: Final[float]
    _rate_per_s: Final[float]
    _t: float = -math.inf
    # Evenly spaced samples share one exponential.
    _step_s: Transient[float]
    _step_kept: Transient[float]

    def __init__(self, half_life_s: float) -> None:
        self.half_life_s = positive("half_life_s", half_life_s)
        self._rate_per_s = math.log(2.0) / half_life_s

    @compiled
    def _advance(self, t: float) -> float:
        """Move on to `t`, and give the share of weight that is kept. A step back is no time."""
        step_s = t - self._t
        if step_s <= 0.0:
            return 1.0
        if step_s != self._step_s:
            # No time has passed before the first sample, so a prior keeps its weight.
            self._step_kept = _fade(step_s * self._rate_per_s) if step_s < math.inf else 1.0
        self._t, self._step_s = t, step_s
        return self._step_kept


@compiled
def _fade(u: float) -> float:
    """exp(-u). Up to 1/12 the series is exact to the last digit, and cheaper than a call."""
    if u > 1 / 12:
        return math.exp(-u)
    square = u * u
    high = 1 / 720 - u * (1 / 5040) + square * (1 / 40320 - u * (1 / 362880))
    low = 1 / 2 - u * (1 / 6) + square * (1 / 24 - u * (1 / 120))
    return 1.0 - (u - square * (low + square * square * high))
