"""The line y = hedge_ratio · x + level, and the scatter about it."""

import math
from typing import Final

from tickstate.compiled import State, compiled, state

# A spread of log prices that is steadier than this is rounding.
_LEAST_SD = 1e-7


@state
class Line(State):
    """Regresses y's distance from its average on x's. With endless memory that is least squares.

    The averages and the regression forget at rates of their own, so the level can follow quickly
    while the hedge ratio rests on a long history.
    """

    _least_level_gain: Final[float]
    _least_gain: Final[float]
    count: int
    hedge_ratio: float
    sd: float
    _x: float
    _y: float
    _xx: float
    _xy: float
    _yy: float

    def __init__(self, level_half_life: float, half_life: float) -> None:
        self._least_level_gain = 1.0 - 0.5 ** (1.0 / level_half_life)
        self._least_gain = 1.0 - 0.5 ** (1.0 / half_life)

    @compiled
    def learn(self, x: float, y: float) -> None:
        self.count += 1
        even, dx, dy = 1.0 / self.count, x - self._x, y - self._y
        level_gain, gain = max(even, self._least_level_gain), max(even, self._least_gain)
        self._x += level_gain * dx
        self._y += level_gain * dy
        self._xx += gain * ((1.0 - even) * dx * dx - self._xx)
        self._xy += gain * ((1.0 - even) * dx * dy - self._xy)
        self._yy += gain * ((1.0 - even) * dy * dy - self._yy)
        self.hedge_ratio = self._xy / self._xx if self._xx > 1e-24 else 0.0
        variance = self._yy - self.hedge_ratio * self._xy
        self.sd = math.sqrt(max(variance, _LEAST_SD * _LEAST_SD))

    @compiled
    def deviation(self, x: float, y: float) -> float:
        return y - self._y - self.hedge_ratio * (x - self._x)

    @compiled
    def move_to(self, x: float, y: float) -> None:
        self._x, self._y = x, y
