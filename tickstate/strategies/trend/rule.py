"""From closes to a position."""

from typing import Final

from tickstate.compiled import State, compiled, result, state
from tickstate.estimators.crossover import Crossover
from tickstate.strategies.trend.settings import TrendSettings


@state
class Rule(State):
    """Knows nothing of ticks, so that the tuner can run it over closes that it has kept."""

    _min_zscore: Final[float]
    _when_falling: Final[int]
    crossover: Crossover
    bars_needed: int

    def __init__(self, settings: TrendSettings) -> None:
        self._min_zscore, self._when_falling = settings.min_zscore, -int(settings.allow_short)
        self.crossover = Crossover(settings.fast_bars, settings.slow_bars)
        self.bars_needed = settings.slow_bars

    @compiled
    def update(self, log_close: float) -> None:
        self.crossover.update(log_close)

    @result
    def position(self) -> int:
        crossover = self.crossover
        if crossover.count < self.bars_needed:
            return 0
        least = self._min_zscore * crossover.slope_sd if self._min_zscore else 0.0
        if crossover.slope > least:
            return 1
        return self._when_falling if crossover.slope < -least else 0
