"""A band around the standing spread between two venues."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Annotated, Final, Literal

from msgspec import Meta, Struct

from tickstate.compiled import Transient, compiled, state
from tickstate.estimators.decayed_moments import DecayedMoments
from tickstate.strategies.base import BPS, LIVE, Strategy, StrategySettings, about
from tickstate.strategies.market import Market
from tickstate.ticks import QUOTE, SECOND_NS

Action = Literal["none", "buy_a_sell_b", "sell_a_buy_b"]
_ACTIONS: tuple[Action, ...] = ("none", "buy_a_sell_b", "sell_a_buy_b")
_WARM_UP_SAMPLES = 100


class CrossExchangeSettings(StrategySettings, frozen=True):
    legs: Annotated[tuple[str, str], about("a and b; the spread is ln(a / b)")]
    tail_probability: Annotated[
        float, Meta(gt=0, lt=0.5), about("How often the spread should lie outside the band")
    ] = 0.001

    def instruments(self) -> list[str]:
        return list(self.legs)


class CrossExchangeValues(Struct):
    spread_bps: Annotated[float, about("ln(a / b) of the mids")]
    lower_bps: Annotated[float, about("The band that the spread was judged against")]
    upper_bps: Annotated[float, about("The band that the spread was judged against")]
    edge_bps: Annotated[float, about("Expected convergence less costs")]
    action: Annotated[Action, about("What to do now", live_only=True)] = "none"


@state
class CrossExchange(Strategy):
    kind = "cross_exchange"
    Settings = CrossExchangeSettings
    Values = CrossExchangeValues

    a: Final[Market]
    b: Final[Market]
    fees: Final[float]
    deviations: Final[float]
    history: DecayedMoments
    samples: int
    spread: Transient[float] = math.nan
    level: Transient[float] = math.nan
    reach: Transient[float] = math.nan
    edge: Transient[float] = math.nan
    action: Transient[int]

    def __init__(self, settings: CrossExchangeSettings, markets: Sequence[Market]) -> None:
        self.a, self.b = markets
        self.fees = 2.0 * sum(market.feed.fee("taker") for market in markets)
        self.deviations = -NormalDist().inv_cdf(settings.tail_probability / 2)
        self.history = DecayedMoments(half_life_s=600.0)

    @compiled
    def on_tick(self, leg: int, event: int, now_ns: int) -> bool:
        a, b = self.a.feed, self.b.feed
        if event != QUOTE or a.quotes == 0 or b.quotes == 0:
            return False
        spread, action = math.log(a.mid / a.multiplier / (b.mid / b.multiplier)), 0
        if self.samples >= _WARM_UP_SAMPLES:
            self.status, self.level = LIVE, self.history.mean
            self.reach = self.deviations * math.sqrt(self.history.variance)
            crossing = (a.ask - a.bid) / a.mid + (b.ask - b.bid) / b.mid
            self.edge = abs(spread - self.level) - self.fees - crossing
            if abs(spread - self.level) > self.reach and self.edge > 0.0:
                action = 1 if spread < self.level else 2
        self.history.update(spread, now_ns / SECOND_NS)
        self.samples += 1
        is_material = action != self.action or spread != self.spread
        self.spread, self.action = spread, action
        return is_material

    def values(self, now_ns: int) -> CrossExchangeValues:
        lower, upper = self.level - self.reach, self.level + self.reach
        return CrossExchangeValues(
            self.spread / BPS, lower / BPS, upper / BPS, self.edge / BPS, _ACTIONS[self.action]
        )

    def reason(self, now_ns: int) -> str:
        return f"learning the spread: {self.samples} of {_WARM_UP_SAMPLES} samples"
