"""How fast, and how much of, a deviation comes back; and whether it still does."""

import math

from tickstate.compiled import State, Transient, compiled, state
from tickstate.estimators.ornstein_uhlenbeck import OrnsteinUhlenbeck
from tickstate.strategies.base import BPS
from tickstate.strategies.cross_exchange.band import Band
from tickstate.ticks import SECOND_NS

_LN_2 = math.log(2.0)
_LEAST_CHANGES = 20
_STANDARD_ERRORS = 3.0
# No change weighs more than one that starts this many typical deviations out.
_LEVERAGE = 3.0
# In memories of the basis.
_MEMORY = 3.0
# Reversion has stopped when it is surely this many times slower than it was.
_SLOWDOWN = 10.0
# A spread that rests nearer to its basis than this is calm, and has nothing to give back.
_LEAST_DEVIATION = 1 * BPS
# A shift of fewer typical deviations than this is the basis' to follow.
_LEAST_SHIFT = 8.0
_PATIENCE_S, _PATIENCE_HALF_LIVES, _PATIENCE_SAMPLES = 120.0, 30.0, 30.0


@state
class Reversion(State):
    """Regresses changes of the spread itself on its deviation from the basis.

    The deviation of a random walk also shrinks, because the basis follows it; that earns nothing.
    """

    _process: OrnsteinUhlenbeck
    _changes: int
    speed: float = math.nan
    # The share of a deviation that the spread gives back before the basis meets it, at a speed
    # that the data vouch for.
    share: float
    _proven_speed: float
    has_stopped: bool
    # For how long the spread has been above the basis; negative if below.
    _above_for_s: float

    _start_ns: Transient[int]
    _start_spread: Transient[float]
    _start_deviation: Transient[float]

    # The dislocation being watched: its side, the spread that counts as back, and its time limit.
    _side: int
    _back: float
    _patience_s: float
    _away_s: float

    def __init__(self) -> None:
        self._process = OrnsteinUhlenbeck()

    @compiled
    def update(self, band: Band, spread: float, seen_ns: int, heard_ns: int) -> None:
        """Take a spread whose older leg is from `heard_ns`."""
        # A leg that has not spoken since the last sample would seem to revert when it does.
        if heard_ns <= self._start_ns:
            return
        start, change = self._start_deviation, spread - self._start_spread
        gap_s, has_start = (seen_ns - self._start_ns) / SECOND_NS, self._start_ns > 0
        self._start_ns, self._start_spread = seen_ns, spread
        self._start_deviation = spread - band.basis
        if not has_start or gap_s > band.memory_s:
            return
        limit = _LEVERAGE * band.typical
        shrink = limit / max(abs(start), limit)
        change = min(max(change * shrink, -2.0 * limit), 2.0 * limit)
        kept = math.exp2(-gap_s / (_MEMORY * band.memory_s))
        self._process.add_change(start * shrink, change, gap_s, kept)
        self._changes += 1
        if self._changes < _LEAST_CHANGES:
            return
        self.speed, doubt = self._process.speed, _STANDARD_ERRORS * self._process.speed_sd
        # The doubt is applied to the pull over a gap, so that it holds for white noise too.
        typical_s = self._process.typical_gap_s
        slowest = self.speed - math.log1p(doubt * typical_s) / typical_s
        slowest = slowest if slowest > 0.0 else 0.0
        # What happens within a gap cannot be seen.
        self.speed = min(self.speed, 1.0 / typical_s)
        self.share = slowest / (slowest + 1.0 / band.memory_s)
        # A creeping spread reverts to a point that runs ahead of the basis, which earns nothing.
        one_sided_s = abs(self._above_for_s)
        if one_sided_s > band.memory_s and one_sided_s * slowest > _PATIENCE_HALF_LIVES * _LN_2:
            self.share = 0.0
        self._proven_speed = max(slowest, self._proven_speed * kept**0.25)
        if slowest == 0.0 and _SLOWDOWN * (self.speed + doubt) < self._proven_speed:
            self.has_stopped |= abs(start) > _LEAST_DEVIATION

    @compiled
    def watch(self, band: Band, spread: float) -> None:
        """A dislocation is worth trading: it must come halfway back in good time."""
        side = 1 if spread > band.basis else -1
        if side != self._side:
            allowed = max(0.5 * abs(spread - band.basis), _LEAST_SHIFT * band.typical)
            self._side, self._back, self._away_s = side, band.basis + side * allowed, 0.0
            half_lives_s = _PATIENCE_HALF_LIVES * _LN_2 / self.speed
            self._patience_s = max(_PATIENCE_S, half_lives_s, _PATIENCE_SAMPLES * band.gap_s)

    @compiled
    def follow(self, band: Band, spread: float, held_s: float) -> None:
        """Watch for as long as the trade is open: a creeping spread takes the basis with it."""
        signed_s = math.copysign(held_s, spread - band.basis)
        self._above_for_s = signed_s + (
            self._above_for_s if self._above_for_s * signed_s > 0 else 0
        )
        if self._side * (spread - self._back) > 0.0:
            self._away_s += held_s
            self.has_stopped |= self._away_s > self._patience_s
        else:
            self._away_s = 0.0
            if self._side * (spread - band.basis) <= 0.0:
                self._side = 0
