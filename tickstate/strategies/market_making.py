"""Quotes around a fair price taken from the leader plus a learned basis."""

import math
from collections.abc import Sequence
from typing import Annotated, Final

from msgspec import Struct

from tickstate.compiled import Transient, compiled, state
from tickstate.estimators.decayed_moments import DecayedMoments
from tickstate.strategies.base import BPS, LIVE, Positive, Strategy, StrategySettings, about
from tickstate.strategies.market import Market
from tickstate.ticks import QUOTE, SECOND_NS

_MATERIAL_SHARE = 0.05


class MarketMakingSettings(StrategySettings, frozen=True):
    instrument: Annotated[str, about("Where the quotes go")]
    leader: Annotated[str | None, about("A market that moves first")] = None
    horizon_s: Annotated[Positive, about("How long a quote is exposed")] = 5.0

    def instruments(self) -> list[str]:
        return [self.instrument, *([self.leader] if self.leader else [])]


class MarketMakingValues(Struct):
    fair: Annotated[float, about("Fair price")]
    bid: Annotated[float, about("Price to bid", live_only=True)]
    ask: Annotated[float, about("Price to offer", live_only=True)]
    half_spread_bps: Annotated[float, about("Distance of each quote from fair, before rounding")]


@state
class MarketMaking(Strategy):
    kind = "market_making"
    Settings = MarketMakingSettings
    Values = MarketMakingValues

    own: Final[Market]
    leader: Final[Market]
    fee: Final[float]
    horizon_s: Final[float]
    basis: DecayedMoments
    fair: Transient[float] = math.nan
    half_spread: Transient[float] = math.nan
    bid: Transient[float] = math.nan
    ask: Transient[float] = math.nan

    def __init__(self, settings: MarketMakingSettings, markets: Sequence[Market]) -> None:
        self.own, self.leader = markets[0], markets[-1]
        self.fee, self.horizon_s = max(markets[0].feed.fee("maker"), 0.0), settings.horizon_s
        self.basis = DecayedMoments(half_life_s=60.0)

    @compiled
    def on_tick(self, leg: int, event: int, now_ns: int) -> bool:
        own, leader = self.own.feed, self.leader.feed
        if event != QUOTE or own.quotes == 0 or leader.quotes == 0:
            return False
        if leg == 0 or self.status != LIVE:
            self.basis.update(math.log(own.mid / leader.mid), now_ns / SECOND_NS)
        self.status, self.fair = LIVE, leader.mid * math.exp(self.basis.mean)
        move = self.leader.volatility.sigma * math.sqrt(self.horizon_s)
        informed = self.own.flow.pin if self.own.flow.pin > 0.0 else 0.0
        self.half_spread = self.fee + move * (1.0 + informed) + math.sqrt(self.basis.variance)
        bid = min(self.fair * math.exp(-self.half_spread), own.bid)
        ask = max(self.fair * math.exp(self.half_spread), own.ask)
        if own.tick_size:
            bid = math.floor(bid / own.tick_size + 1e-9) * own.tick_size
            ask = math.ceil(ask / own.tick_size - 1e-9) * own.tick_size
        tolerance = _MATERIAL_SHARE * self.half_spread * self.fair
        is_near = abs(bid - self.bid) < tolerance and abs(ask - self.ask) < tolerance
        if is_near and self.bid < own.ask and self.ask > own.bid:
            return False
        self.bid, self.ask = bid, ask
        return True

    def values(self, now_ns: int) -> MarketMakingValues:
        bid, ask = float(f"{self.bid:.14g}"), float(f"{self.ask:.14g}")
        return MarketMakingValues(self.fair, bid, ask, self.half_spread / BPS)

    def reason(self, now_ns: int) -> str:
        return "waiting for a quote on every leg"
