"""How much of a dislocation is gone by the time that an order could arrive."""

import math
from typing import Final

from tickstate.compiled import State, Transient, compiled, state
from tickstate.ticks import SECOND_NS

# The model of ordinary deviations counts as this many triggers.
_PRIOR_TRIGGERS = 3.0
_HALF_LIFE_S, _KEPT_PER_TRIGGER = 6 * 3600.0, 0.97


@state
class Fading(State):
    """Looks again one latency after each trigger, since big gaps often close faster than small."""

    latency_s: Final[float]
    _latency_ns: Final[int]
    _triggers: float
    _total_share: float

    _started_ns: Transient[int]
    _spread: Transient[float]
    _deviation: Transient[float]

    def __init__(self, latency_s: float) -> None:
        self.latency_s, self._latency_ns = latency_s, round(latency_s * SECOND_NS)

    @compiled
    def start(self, spread: float, basis: float, now_ns: int) -> None:
        if not self._started_ns:
            self._started_ns, self._spread, self._deviation = now_ns, spread, spread - basis

    @compiled
    def look(self, spread: float, seen_ns: int, heard_ns: int) -> None:
        """Take a spread whose older leg is from `heard_ns`."""
        waited_ns = seen_ns - self._started_ns
        if not self._started_ns or waited_ns < self._latency_ns or heard_ns <= self._started_ns:
            return
        self._started_ns = 0
        # Data much coarser than the latency cannot tell.
        if waited_ns <= 3 * self._latency_ns:
            share = min(max((self._spread - spread) / self._deviation, -1.0), 1.0)
            self._triggers = _KEPT_PER_TRIGGER * self._triggers + 1.0
            self._total_share = _KEPT_PER_TRIGGER * self._total_share + share

    @compiled
    def forget(self, elapsed_s: float) -> None:
        """Otherwise a run of fleeting triggers would prevent the ones that could clear its name."""
        kept = _HALF_LIFE_S / (_HALF_LIFE_S + math.log(2.0) * elapsed_s)
        self._triggers *= kept
        self._total_share *= kept

    @compiled
    def share(self, speed: float) -> float:
        modelled = -math.expm1(-speed * self.latency_s)
        seen = (self._total_share + _PRIOR_TRIGGERS * modelled) / (self._triggers + _PRIOR_TRIGGERS)
        return max(modelled, seen)
