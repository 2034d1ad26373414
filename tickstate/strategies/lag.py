"""How late a feed's data arrives."""

from typing import Final

from tickstate.compiled import State, Transient, compiled, state
from tickstate.ticks import MILLISECOND_NS, NEVER_NS, SECOND_NS

# The least delay is remembered for one to two windows.
_WINDOW_NS = 600 * SECOND_NS
# Ticks without a venue time are as late as the last one that had one, for at most this long.
_HOLD_NS = 60 * SECOND_NS
# No buffer holds this much: if such a lag lasts, the venue's clock has been set.
_CLOCK_STEP_NS, _STEP_LASTS_NS = 1800 * SECOND_NS, 2 * SECOND_NS
_LATEST_MS = 2**62 // MILLISECOND_NS


@state
class Lag(State):
    """Receipt time less venue time, above its recent minimum: a clock's offset does not count."""

    most_ns: Final[int]
    lag_ns: Transient[int]
    late_until_ns: Transient[int]
    is_measured: Transient[bool]
    _delay_ns: Transient[int] = NEVER_NS
    _least_ns: Transient[int] = NEVER_NS
    _least_before_ns: Transient[int] = NEVER_NS
    _window_end_ns: Transient[int]
    _late_since_ns: Transient[int]
    _early_since_ns: Transient[int]

    def __init__(self, most_s: float) -> None:
        self.most_ns = int(min(most_s, 1e9) * SECOND_NS)

    @compiled
    def measure(self, now_ns: int, venue_ms: int) -> None:
        if not 0 < venue_ms < _LATEST_MS:
            return
        if now_ns >= self._window_end_ns:
            self._least_before_ns, self._least_ns = self._least_ns, NEVER_NS
            self._window_end_ns, self.is_measured = now_ns + _WINDOW_NS, True
        delay_ns = now_ns - venue_ms * MILLISECOND_NS
        # It takes two ticks to lower the minimum, so that one wrong stamp cannot.
        lower_ns, self._delay_ns = max(delay_ns, self._delay_ns), delay_ns
        least_ns = min(self._least_ns, self._least_before_ns)
        # A fall that would make all usual data late must also last.
        if least_ns == NEVER_NS or least_ns - lower_ns <= self.most_ns:
            self._early_since_ns = 0
        elif self._early_since_ns == 0:
            self._early_since_ns = now_ns
        if self._early_since_ns == 0 or now_ns - self._early_since_ns >= _STEP_LASTS_NS:
            self._least_ns = min(self._least_ns, lower_ns)
        self.lag_ns = delay_ns - min(delay_ns, min(self._least_ns, self._least_before_ns))
        if self.lag_ns <= self.most_ns:
            self.late_until_ns = 0
            return
        if self.late_until_ns == 0:
            self._late_since_ns = now_ns
        self.late_until_ns = now_ns + _HOLD_NS
        if self.lag_ns > _CLOCK_STEP_NS and now_ns - self._late_since_ns > _STEP_LASTS_NS:
            self._least_ns = self._least_before_ns = NEVER_NS
