"""The parts of the half spread, and the skew. All are shares of the price."""

import math
from collections.abc import Sequence
from typing import Final

from tickstate.compiled import State, Transient, compiled, state
from tickstate.strategies.base import BPS
from tickstate.strategies.market import Market
from tickstate.strategies.market_making import formulas
from tickstate.strategies.market_making.basis import trend_span_s
from tickstate.strategies.market_making.fair_price import FairPrice
from tickstate.strategies.market_making.markouts import Markouts
from tickstate.strategies.market_making.settings import MarketMakingSettings
from tickstate.strategies.market_making.tape import Tape
from tickstate.ticks import SECOND_NS

_PRIOR_PIN = 0.2
# What the public flow suggests counts as so many of the bot's fills.
_PRIOR_FILLS = 10.0


@state
class Width(State):
    _markets: Final[tuple[Market, ...]]
    _fair: Final[FairPrice]
    _gamma: Final[float]
    _horizon_s: Final[float]
    _is_glft: Final[bool]
    fee: Final[float]
    tape: Tape
    markouts: Markouts

    # How far the quotes move for each order of inventory; half of it is the volatility part.
    lean: Transient[float] = math.nan
    liquidity: Transient[float] = math.nan
    adverse_selection: Transient[float] = math.nan
    uncertainty: Transient[float] = math.nan
    half_spread: Transient[float] = math.nan
    skew: Transient[float] = math.nan
    toxicity: Transient[float]
    _usual_loss: Transient[float]

    def __init__(
        self, settings: MarketMakingSettings, markets: Sequence[Market], fair: FairPrice
    ) -> None:
        self._fair = fair
        self._markets, self._gamma = tuple(markets), settings.risk_aversion / BPS
        self._horizon_s, self._is_glft = settings.horizon_s, settings.model == "glft"
        self.fee = max(markets[0].feed.fee("maker"), 0.0)
        self.tape = Tape(markets[0].feed)
        self.markouts = Markouts(round(settings.horizon_s * SECOND_NS))

    @compiled
    def learn(self, now_ns: int) -> None:
        sigma, move = self._fair.sigma, self._fair.move
        tape, markouts, pin = self.tape, self.markouts, self._markets[0].pin
        tape.learn(self._fair.half_book, now_ns)
        self.liquidity = formulas.liquidity(self._gamma, tape.decay)
        if self._is_glft:
            self.lean = formulas.glft_lean(self._gamma, sigma, tape.rate_per_s, tape.decay)
        else:
            self.lean = formulas.avellaneda_stoikov_lean(self._gamma, sigma, self._horizon_s)
        markouts.fade(now_ns)
        # A fill is often reported after the move that caused it, which only its price then shows.
        losses = markouts.fills * max(-markouts.drift, -markouts.gain, 0.0)
        expected = _PRIOR_FILLS * move * (_PRIOR_PIN if math.isnan(pin) else pin)
        self._usual_loss = (losses + expected) / (markouts.fills + _PRIOR_FILLS)

    @compiled
    def update(self, orders: float, fullness: float, now_ns: int) -> None:
        """The inventory is `orders` orders, and `fullness` of its limit."""
        sd, move = self._fair.sd, self._fair.move
        self.toxicity = push = 0.0
        for market in self._markets:
            if market.toxicity > self.toxicity and now_ns < market.feed.fresh_until_ns:
                self.toxicity = market.toxicity
                push = market.toxicity * market.pressure if abs(market.pressure) <= 1.0 else 0.0
        self.adverse_selection = self._usual_loss + self.toxicity * move
        # A small error costs k·sd², as fills favour the side that it makes cheap, and its risk.
        self.uncertainty = sd * min((self.tape.decay + 0.5 * self._gamma) * sd, 1.0)
        self.half_spread = 0.5 * self.lean + self.liquidity + self.fee
        self.half_spread += self.adverse_selection + self.uncertainty
        # The formulas know no limit, and beside a large fee their skew would not be felt.
        shed = max(abs(self.lean * orders), abs(self.half_spread * fullness))
        trend = self._fair.leaders.trend_per_s * trend_span_s(self._horizon_s)
        self.skew = push * move + trend - math.copysign(shed, orders)
