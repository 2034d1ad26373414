"""What a round trip is expected to earn, item by item, and the levels at which it pays best."""

import math
from typing import Final

from tickstate.compiled import State, Transient, compiled, state
from tickstate.strategies.base import BPS
from tickstate.strategies.cross_exchange.band import Band
from tickstate.strategies.cross_exchange.bertram import optimal_entry
from tickstate.strategies.cross_exchange.fading import Fading
from tickstate.strategies.cross_exchange.interface import CrossExchangeSettings
from tickstate.strategies.cross_exchange.leg import Leg
from tickstate.strategies.cross_exchange.reversion import Reversion
from tickstate.strategies.feed import Feed

# Charged for what is not known: for a price, so many typical deviations; for funding, a rate.
_UNKNOWN_DEVIATIONS, _UNKNOWN_LEAST = 2.0, 1.0 * BPS
_UNKNOWN_FUNDING_PER_S = 1.0 * BPS / 3600.0
_SD_PER_MEAN_DISTANCE = math.sqrt(math.pi / 2.0)


@state
class Edge(State):
    """All in shares of one leg's value. `side` is 1 above the basis, where a is sold, else -1."""

    _a: Final[Leg]
    _b: Final[Leg]
    _conversion: Final[Feed]
    _is_converted: Final[bool]
    fading: Fading
    fees: Final[float]

    side: Transient[int] = 1
    net: Transient[float] = math.nan
    convergence: Transient[float] = math.nan
    crossing: Transient[float] = math.nan
    slippage: Transient[float] = math.nan
    latency: Transient[float] = math.nan
    funding: Transient[float] = math.nan
    allowance: Transient[float] = math.nan
    hold_s: Transient[float] = math.nan
    lower_entry: Transient[float] = math.nan
    upper_entry: Transient[float] = math.nan

    _share: Transient[float]
    # Of the convergence, what is gone before the orders arrive.
    _missed: Transient[float]
    _unhedged_loss: Transient[float] = math.nan
    _funding_of_selling_a: Transient[float] = math.nan
    _funding_guess: Transient[float]
    _break_even: Transient[float]
    _margin: Transient[float]

    def __init__(self, a: Leg, b: Leg, conversion: Feed, settings: CrossExchangeSettings) -> None:
        self._a, self._b, self.fading = a, b, Fading(settings.hedge_latency_s)
        self._conversion, self._is_converted = conversion, settings.conversion is not None
        self.fees = 2.0 * (a.feed.fee("taker") + b.feed.fee("taker"))

    @compiled
    def refit(self, band: Band, reversion: Reversion, now_ns: int) -> None:
        """The slow part, for when the estimates have changed."""
        a, b, sd = self._a, self._b, _SD_PER_MEAN_DISTANCE * band.typical
        speed = reversion.speed if reversion.speed > 0.0 else 0.0
        self._share, self._missed = reversion.share, self.fading.share(speed)
        # The mean adverse move of the open leg is σ √(latency / 2π), going in and coming out.
        sigma = max(a.market.volatility.sigma, b.market.volatility.sigma)
        self._unhedged_loss = sigma * math.sqrt(2.0 * self.fading.latency_s / math.pi)
        # The mean time for the process to first reach its level, from several deviations out.
        distance = max(self._break_even, 0.5 * (band.upper - band.lower))
        self.hold_s = (math.log(max(distance / sd, 1.0)) + 0.635) / (speed + 1.0 / band.memory_s)
        a_pays, b_pays = a.funding(self.hold_s, now_ns), b.funding(self.hold_s, now_ns)
        self._funding_of_selling_a = b_pays - a_pays
        self._funding_guess = _UNKNOWN_FUNDING_PER_S * self.hold_s
        self._funding_guess += max(0.0, abs(a_pays)) + max(0.0, abs(b_pays))
        # Leaving at the basis earns half of Bertram's swing in half his time, as if costs doubled.
        self._margin = optimal_entry(sd, 2.0 * self._break_even) - self._break_even

    @compiled
    def price(self, band: Band, spread: float, now_ns: int) -> None:
        """The quick part, for each tick."""
        a, b, rate = self._a, self._b, self._conversion
        self.side = 1 if spread > band.basis else -1
        self.crossing = a.crossing() + b.crossing()
        if self._is_converted and rate.quotes:
            # The true rate may lie anywhere in its book.
            self.crossing += 0.5 * (rate.ask - rate.bid) / rate.mid
        known, funding = self.fees + self._unhedged_loss, self._funding_of_selling_a
        self.slippage, known_slippage = 0.0, 0.0
        for leg, buys_first in ((a, self.side < 0), (b, self.side > 0)):
            for cost in (
                leg.slippage_now(buys_first, now_ns),
                leg.slippage(not buys_first, now_ns),
            ):
                self.slippage += cost
                known_slippage += max(0.0, cost)
        # A guess comes on top of whatever part of the cost is known; max(0, NaN) is 0.
        guess = max(_UNKNOWN_LEAST, _UNKNOWN_DEVIATIONS * band.typical)
        self.allowance = 0.0
        if math.isnan(self.slippage):
            self.allowance += guess + known_slippage
        else:
            known += self.slippage
        if math.isnan(self.crossing):
            self.allowance += guess + max(0.0, a.crossing()) + max(0.0, b.crossing())
        else:
            known += self.crossing
        if math.isnan(funding):
            self.allowance, funding = self.allowance + self._funding_guess, 0.0
        costs = known + self.allowance

        self.convergence = self._share * abs(spread - band.basis)
        self.latency = self._unhedged_loss + self._missed * self.convergence
        self.funding = self.side * self._funding_of_selling_a
        captured = 1.0 - self._missed
        self.net = captured * self.convergence - costs - self.side * funding

        captured *= self._share
        if captured > 1e-9 and costs < math.inf:
            self._break_even = max(costs, 0.0) / captured
            reach, skew = self._break_even + self._margin, funding / captured
            self.lower_entry = min(band.lower, band.basis - reach + skew)
            self.upper_entry = max(band.upper, band.basis + reach + skew)
        else:
            self._break_even, self.lower_entry, self.upper_entry = 0.0, math.nan, math.nan

    @compiled
    def widening(self) -> float:
        """How much more than usual it would cost to cross both books now."""
        return self._a.widening() + self._b.widening()

    def unknown_costs(self) -> str | None:
        costs = {"crossing": self.crossing, "slippage": self.slippage, "funding": self.funding}
        names = [name for name, cost in costs.items() if math.isnan(cost)]
        if self.net == -math.inf:
            names = [name for name in names if name != "slippage"]
            names.append("slippage (the book is too thin for the size)")
        return ", ".join(names) or None
