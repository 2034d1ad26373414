"""A user's strategy in plain Python, whose numbers show exactly what has been kept."""

from collections import deque
from typing import Annotated

from msgspec import Struct

from tickstate.estimators import DecayedMoments, Moments, RecursiveLeastSquares
from tickstate.strategies import LIVE, Strategy, StrategySettings, about
from tickstate.strategies.base import HALTED, NO_LEG, WARMING


class Ledger(Strategy):
    class Settings(StrategySettings, frozen=True):
        instrument: str
        half_life_s: float = 60.0
        width: int = 1
        limit: float = 1e6
        depth: bool = False

        def instruments(self):
            return [self.instrument]

        def depth_instruments(self):
            return [self.instrument] * self.depth

    class Values(Struct):
        ticks: int
        fills: int
        position: float
        mean: float
        level: float
        fitted: float
        limit: float
        downtime_s: float
        recent: list[float]
        action: Annotated[str, about("What to do", live_only=True)] = "none"

    def __init__(self, settings, markets):
        self.feed, self.limit, self.width = markets[0].feed, settings.limit, settings.width
        self.moments, self.level = Moments(), DecayedMoments(settings.half_life_s)
        self.fit = RecursiveLeastSquares(settings.width)
        self.recent = deque(maxlen=3)
        self.ticks, self.fills, self.position, self.downtime_s = 0, 0, 0.0, 0.0
        self.is_tripped = False

    def on_tick(self, leg, event, now_ns):
        price = self.feed.price
        if leg == NO_LEG or price != price:
            return False
        if price == 13.0:
            raise RuntimeError("unlucky")
        self.ticks += 1
        self.moments.update(price)
        self.level.update(price, now_ns / 1e9)
        self.fit.update([1.0] * self.width, price)
        self.recent.append(price)
        self.is_tripped |= price > self.limit
        self.status = HALTED if self.is_tripped else LIVE
        return True

    def on_input(self, message, now_ns):
        self.fills += 1
        self.position += message.size if message.side == "buy" else -message.size

    def on_restart(self, downtime_s, now_ns):
        self.downtime_s = downtime_s
        self.status = HALTED if self.is_tripped else WARMING

    def on_resume(self, now_ns):
        if self.is_tripped:
            self.is_tripped, self.status = False, WARMING

    def values(self, now_ns):
        learned = self.moments.mean, self.level.mean, float(self.fit.coef.sum())
        action = "buy" if self.feed.price < self.moments.mean else "none"
        rest = self.limit, self.downtime_s, list(self.recent), action
        return self.Values(self.ticks, self.fills, self.position, *learned, *rest)

    def reason(self, now_ns):
        return "over the limit" if self.is_tripped else "waiting"
