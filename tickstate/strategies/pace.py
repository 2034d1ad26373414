"""How long a stream may be silent before it is not believed."""

from typing import Final

from tickstate.compiled import State, Transient, compiled, state
from tickstate.ticks import SECOND_NS

LEAST_SILENCE_S = 1.5
_MOST_SILENCE_S = 1e9
_PRIOR_S, _PRIOR_TICKS = 30.0, 3.0
# Gaps are remembered for one to two windows, each of at least this many ticks and this long.
_WINDOW_TICKS, _WINDOW_S = 200, 10.0
# A busy stream may miss this many ticks, whatever gaps it has had, but always gets this long.
_BUSY_PER_S, _BUSY_MISSED_TICKS, _BUSY_SILENCE_S = 10.0, 54.0, 1.8
# Daily data must be let through a long weekend before it has shown one.
_DAILY_GAP_S, _LONG_WEEKEND_S = 20 * 3600.0, 5 * 86400.0
# Overruns fewer than this many ticks apart are the stream's pace, and not outages.
_CALM_TICKS = 20
_FIRST_TICKS = 5
_LEAST_OUTAGE_S = 0.5
# A stream with such a gap is thin, and still is during a rush of up to this long.
_THIN_GAP_S, _RUSH_NS = 30.0, 3600 * SECOND_NS
# A shorter gap cannot matter, so most ticks of a busy stream are only counted.
_REVIEW_NS = SECOND_NS // 10


@state
class Pace(State):
    """Allows `margin` times the longest recent gap between ticks, or a fixed silence.

    A steady stream is one, like quotes, that does not pause while it is busy.
    """

    fixed_s: Final[float]
    least_s: Final[float]
    margin: Final[float]
    is_steady: Final[bool]

    allowed_ns: Transient[int]
    last_ns: Transient[int]
    # When the stream last came back from an outage.
    resumed_ns: Transient[int]
    thin_until_ns: Transient[int]
    _review_ns: Transient[int]
    _is_interrupted: Transient[bool] = True
    _window_ns: Transient[int]

    ticks: int
    # Ticks a second, or 0 if it is not busy.
    _busy_per_s: float
    _window_tick: int
    # Saved, so that frequent restarts do not keep old gaps from being forgotten.
    _window_s: float
    _longest_s: float
    _longest_before_s: float
    _overruns: int = 2
    _overrun_tick: int = _FIRST_TICKS - _CALM_TICKS

    def __init__(
        self,
        fixed_s: float | None,
        least_s: float = LEAST_SILENCE_S,
        margin: float = 3.0,
        is_steady: bool = True,
    ) -> None:
        self.fixed_s = min(fixed_s or 0.0, _MOST_SILENCE_S)
        self.least_s, self.margin, self.is_steady = least_s, margin, is_steady

    def interrupt(self) -> None:
        """The coming gap is an outage, and says nothing about the pace."""
        self._is_interrupted, self._review_ns = True, 0

    @compiled
    def allowed_silence_ns(self, now_ns: int) -> int:
        """Note a tick, and give how long the next may take."""
        self.ticks += now_ns > self.last_ns
        if now_ns >= self._review_ns:
            self._review(now_ns)
        self.last_ns = now_ns
        return self.allowed_ns

    @compiled
    def _review(self, now_ns: int) -> None:
        gap_s, allowed_s = (now_ns - self.last_ns) / SECOND_NS, self.allowed_ns / SECOND_NS
        if self._is_interrupted:
            if self._window_ns == 0:
                self._window_ns = now_ns - int(self._window_s * SECOND_NS)
            else:
                self._window_ns += now_ns - self.last_ns  # an outage does not make it less busy
            # A notice may be about another socket, while this stream flows on.
            self.resumed_ns = now_ns if gap_s > _LEAST_OUTAGE_S else self.resumed_ns
            gap_s, self._is_interrupted = 0.0, False
        elif gap_s > allowed_s:
            # One outage must not teach that silence is normal; the second teaches a little.
            is_again = self.ticks - self._overrun_tick < _CALM_TICKS
            self._overruns = self._overruns + 1 if is_again else 1
            self._overrun_tick, self.resumed_ns = self.ticks, now_ns
            self._busy_per_s = 0.0 if is_again else self._busy_per_s
            self._window_ns += 0 if is_again else now_ns - self.last_ns
            if self._overruns < 3:
                gap_s = allowed_s if is_again else 0.0
        self._longest_s = max(self._longest_s, gap_s)
        longest_s = max(self._longest_s, self._longest_before_s)
        if longest_s >= _THIN_GAP_S:
            self.thin_until_ns = now_ns + _RUSH_NS

        ticks, window_s = self.ticks - self._window_tick, (now_ns - self._window_ns) / SECOND_NS
        if ticks >= _WINDOW_TICKS and window_s >= _WINDOW_S:
            is_busy = self.is_steady and ticks >= _BUSY_PER_S * window_s
            self._busy_per_s = ticks / window_s if is_busy else 0.0
            self._longest_before_s, self._longest_s = self._longest_s, 0.0
            self._window_tick, self._window_ns, window_s = self.ticks, now_ns, 0.0
        self._window_s = window_s

        prior_s = _PRIOR_S * _PRIOR_TICKS / (_PRIOR_TICKS + self.ticks)
        allowed_s = max(prior_s, self.margin * longest_s)
        if self._busy_per_s:
            allowed_s = min(allowed_s, max(_BUSY_MISSED_TICKS / self._busy_per_s, _BUSY_SILENCE_S))
        elif longest_s >= _DAILY_GAP_S:
            allowed_s = max(allowed_s, _LONG_WEEKEND_S)
        allowed_s = self.fixed_s or min(max(allowed_s, self.least_s), _MOST_SILENCE_S)
        self.allowed_ns, self._review_ns = int(allowed_s * SECOND_NS), now_ns + _REVIEW_NS
