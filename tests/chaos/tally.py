"""A user's strategy that only counts, so that its signal shows what has been kept."""

from msgspec import Struct

from tickstate.strategies import LIVE, Strategy, StrategySettings


class Tally(Strategy):
    class Settings(StrategySettings, frozen=True):
        instrument: str

        def instruments(self):
            return [self.instrument]

    class Values(Struct):
        ticks: int
        fills: int

    def __init__(self, settings, markets):
        self.ticks = self.fills = 0

    def on_tick(self, leg, event, now_ns):
        self.ticks += 1
        self.status = LIVE
        return self.ticks % 20 == 0

    def on_input(self, message, now_ns):
        self.fills += 1

    def values(self, now_ns):
        return self.Values(self.ticks, self.fills)
