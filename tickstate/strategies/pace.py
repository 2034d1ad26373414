"""How long a stream may be silent before it is not believed."""

from typing import Final

from tickstate.compiled import State, Transient, compiled, state
from tickstate.ticks import SECOND_NS

_LEAST_S = 1.5
_MARGIN = 3.0
_PRIOR_S, _PRIOR_TICKS = 30.0, 3.0
# The longest gap shrinks by this share of the time that passes.
_FORGETTING = 0.01


@state
class Pace(State):
    """Allows a few times the longest recent gap between ticks, or a fixed silence."""

    fixed_s: Final[float]
    last_ns: Transient[int]
    _is_interrupted: Transient[bool] = True
    _ticks: int
    _longest_gap_s: float

    def __init__(self, fixed_s: float | None) -> None:
        self.fixed_s = min(fixed_s or 0.0, 1e9)

    def interrupt(self) -> None:
        """The coming gap is an outage, and says nothing about the pace."""
        self._is_interrupted = True

    @compiled
    def allowed_silence_ns(self, now_ns: int) -> int:
        """Note a tick, and give how long the next may take."""
        if now_ns > self.last_ns:
            gap_s = 0.0 if self._is_interrupted else (now_ns - self.last_ns) / SECOND_NS
            # An unreported outage must not teach that silence is normal.
            gap_s = min(gap_s, self._allowed_s())
            self._longest_gap_s = max(gap_s, self._longest_gap_s - _FORGETTING * gap_s)
            self._ticks += 1
            self.last_ns, self._is_interrupted = now_ns, False
        return int((self.fixed_s or self._allowed_s()) * SECOND_NS)

    @compiled
    def _allowed_s(self) -> float:
        prior_s = _PRIOR_S * _PRIOR_TICKS / (_PRIOR_TICKS + self._ticks)
        return min(max(_LEAST_S, prior_s, _MARGIN * self._longest_gap_s), 1e9)
