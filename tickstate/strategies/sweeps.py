"""Which fills belong to one order that swept the book."""

from tickstate.compiled import State, Transient, compiled, state
from tickstate.ticks import MILLISECOND_NS, SECOND_NS

_SHARE_OF_USUAL_GAP = 0.01
# Unrelated orders change side half the time, and a sweep never.
_MOST_TURNS, _TURN_LEARNING = 0.25, 0.005


@state
class Sweeps(State):
    """Fills of one side are one order if they are within 1 ms and 1% of the usual gap.

    Where fills that close often differ in side, the clock is too coarse to tell, and none merge.
    """

    _side: Transient[int]
    _fill_ns: Transient[int]
    _turns: float

    @compiled
    def is_new_order(self, side: int, fill_ns: int, usual_gap_s: float) -> bool:
        gap_ns, has_turned = abs(fill_ns - self._fill_ns), side != self._side
        self._side, self._fill_ns = side, fill_ns
        if gap_ns > MILLISECOND_NS or gap_ns > usual_gap_s * (_SHARE_OF_USUAL_GAP * SECOND_NS):
            return True
        self._turns += _TURN_LEARNING * (has_turned - self._turns)
        return has_turned or self._turns > _MOST_TURNS
