"""The part of a gap that the leader opened and the instrument has yet to follow."""

import math

from tickstate.compiled import State, Transient, compiled, state
from tickstate.strategies.base import BPS

_USUAL_HALF_LIFE_S, _COURSE_HALF_LIFE_S, _HELD_HALF_LIFE_S = 30.0, 120.0, 600.0
_LEAST_HELD = 5 * BPS


@state
class Lag(State):
    """Keeps each side's moves that the other has not answered; those of one direction cancel.

    When the leader's stand out, the instrument is late or frozen. The excess is `held`: no
    evidence of a new basis until it has lasted for many minutes.
    """

    # The part of the difference, instrument less leader, that the basis must not learn.
    held: float
    held_for_s: float
    _leader_moves: float
    _own_moves: float
    # Twice the mean of `_own_moves`, since half of the time the leader's moves offset them.
    _course: float
    _tolerance: float = 1.0
    _leader: Transient[float] = math.nan
    _own: Transient[float] = math.nan

    @compiled
    def update(self, own: float, leader: float, elapsed_s: float, usual_gap: float) -> None:
        """Takes log prices, and the largest gap that is nothing unusual."""
        led, made = self._leader_moves, self._own_moves
        if not math.isnan(self._own):
            led, made = led + leader - self._leader, made + own - self._own
        self._own, self._leader = own, leader
        if led * made > 0.0:
            answered = math.copysign(min(abs(led), abs(made)), led)
            led, made = led - answered, made - answered

        half_life_s = _HELD_HALF_LIFE_S if abs(led) > self._tolerance else _USUAL_HALF_LIFE_S
        kept = math.exp2(-elapsed_s / half_life_s)
        self._leader_moves, self._own_moves = led * kept, made * kept
        excess = abs(self._leader_moves) - self._tolerance
        if excess > 0.0:
            self.held, self.held_for_s = -math.copysign(excess, led), self.held_for_s + elapsed_s
        else:
            self.held = self.held_for_s = 0.0
            # An instrument on a course of its own, as a new listing is, hides its answers.
            learned = 1.0 - math.exp2(-elapsed_s / _COURSE_HALF_LIFE_S)
            self._course += learned * (2.0 * self._own_moves - self._course)
            self._tolerance = _LEAST_HELD + usual_gap + abs(self._own_moves) + abs(self._course)
