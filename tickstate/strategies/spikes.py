"""Tells a lone wild print from a true jump."""

from tickstate.compiled import State, Transient, compiled, state

# A move is wild if it is both this share of the price and this many usual moves.
_LEAST_SHARE, _USUAL_MOVES = 0.04, 20.0
_WARM_UP_TICKS, _MEMORY_TICKS = 10, 64


@state
class SpikeGuard(State):
    """Refuses a wild price, and believes the next one if it has gone the same way."""

    # The refused price, until another tick has settled the matter; otherwise 0.
    suspect: Transient[float]
    _price: Transient[float]
    _usual_move: Transient[float]
    _ticks: Transient[int]

    @compiled
    def admits(self, price: float, slack: float, can_judge: bool) -> bool:
        """`slack` is a further distance that is no surprise, such as the spread."""
        move = abs(price - self._price)
        limit = max(_LEAST_SHARE * self._price, _USUAL_MOVES * self._usual_move) + slack
        if move > limit and can_judge and self._ticks >= _WARM_UP_TICKS:
            is_same_way = (price > self._price) == (self.suspect > self._price)
            if not (self.suspect and is_same_way):
                self.suspect = price
                return False
        if self._ticks >= _MEMORY_TICKS:
            self._usual_move += (move - self._usual_move) * (1.0 / _MEMORY_TICKS)
        elif self._ticks:
            self._usual_move += (move - self._usual_move) / self._ticks
        self._ticks += 1
        self._price, self.suspect = price, 0.0
        return True
