"""Tests, bar by bar, whether a spread still returns to its line."""

import math

from tickstate.compiled import State, compiled, state

# The log-likelihood ratio that halts, and the most that one bar can add or take.
_ENOUGH_EVIDENCE, _MOST_STEP = 10.0, 1.0
_PULL_MEMORY_BARS, _NOISE_MEMORY_BARS, _FEWEST_BARS = 2000, 30, 20


@state
class Watch(State):
    """Page's CUSUM of a random walk against change = -pull · deviation + noise.

    `pull` is the regression's, less a standard error. It is held while there is evidence against
    it, or the break would teach that no pull is normal.
    """

    pull: float
    # 1 is a break.
    score: float
    _count: int
    _deviation_square: float
    _product: float
    _change_square: float
    _noise: float

    @compiled
    def update(self, deviation: float, change: float, is_armed: bool) -> None:
        """The spread was `deviation` from its line, and then moved by `change`."""
        self._count += 1
        square, bars = change * change, min(self._count, _PULL_MEMORY_BARS)
        self._noise += (square - self._noise) / min(self._count, _NOISE_MEMORY_BARS)
        self._change_square += (square - self._change_square) / bars
        self._deviation_square += (deviation * deviation - self._deviation_square) / bars
        self._product += (deviation * change - self._product) / bars
        if is_armed and self._noise > 0.0:
            expected = self.pull * deviation
            step = expected * (change + 0.5 * expected) / self._noise
            step = min(max(step, -_MOST_STEP), _MOST_STEP)
            self.score = max(self.score + step / _ENOUGH_EVIDENCE, 0.0)
        if self.score == 0.0 and self._count >= _FEWEST_BARS and self._deviation_square > 0.0:
            error = math.sqrt(self._change_square / (bars * self._deviation_square))
            self.pull = min(max(-self._product / self._deviation_square - error, 0.0), 1.0)
