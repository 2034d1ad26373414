"""A strategy of one's own: the recent share of volume that buyers took."""

from typing import Annotated

from msgspec import Struct

from tickstate.estimators import DecayedMoments
from tickstate.strategies import LIVE, TRADE, Strategy, StrategySettings, about


class BuyPressure(Strategy):
    class Settings(StrategySettings, frozen=True):
        instrument: str
        half_life_s: float = 30.0
        threshold: float = 0.7

        def instruments(self):
            return [self.instrument]

    class Values(Struct):
        buy_share: Annotated[float, about("Share of volume bought", chart="Buy share")]
        action: Annotated[str, about("What to do now", live_only=True)] = "none"

    def __init__(self, settings, markets):
        self.settings, self.feed = settings, markets[0].feed
        self.bought = DecayedMoments(settings.half_life_s)
        self.traded = DecayedMoments(settings.half_life_s)
        self.trades = 0

    def on_tick(self, leg, event, now_ns):
        if event != TRADE or not self.feed.trade_size:
            return False
        self.bought.update(self.feed.trade_size * (self.feed.trade_side > 0), now_ns / 1e9)
        self.traded.update(self.feed.trade_size, now_ns / 1e9)
        self.trades += 1
        if self.trades >= 20:
            self.status = LIVE
        return True

    def values(self, now_ns):
        share = self.bought.mean / self.traded.mean
        return self.Values(share, "buy" if share > self.settings.threshold else "none")

    def reason(self, now_ns):
        return f"{self.trades} of 20 trades seen"
