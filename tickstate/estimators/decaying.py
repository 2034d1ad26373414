"""Forgetting by the clock."""

import math
from typing import Final

from tickstate.compiled import Transient, compiled, state
from tickstate.estimators.base import Estimator, positive


@state
class Decaying(Estimator):
    """Base of estimators in which a sample's weight halves every `half_life_s` seconds."""

    half_life_s: Final[float]
    _t: float = -math.inf
    # Evenly spaced samples share one exponential.
    _step_s: Transient[float]
    _step_kept: Transient[float]

    def __init__(self, half_life_s: float) -> None:
        self.half_life_s = positive("half_life_s", half_life_s)

    @compiled
    def _advance(self, t: float) -> float:
        """Move on to `t`, and give the share of weight that is kept. A step back is no time."""
        step_s = t - self._t
        if step_s <= 0.0:
            return 1.0
        if step_s != self._step_s:
            # No time has passed before the first sample, so a prior keeps its weight.
            half_lives = step_s / self.half_life_s if step_s < math.inf else 0.0
            self._step_s, self._step_kept = step_s, math.exp2(-half_lives)
        self._t = t
        return self._step_kept
