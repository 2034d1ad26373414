"""The `market` signal: what every strategy on an instrument shares."""

import math
from typing import Annotated

from msgspec import Struct

from tickstate.compiled import Transient, compiled, state
from tickstate.estimators.conditional_pin import ConditionalPIN
from tickstate.estimators.flow_toxicity import FlowToxicity
from tickstate.estimators.microprice import Microprice
from tickstate.estimators.volatility import Volatility
from tickstate.estimators.vpin import VPIN
from tickstate.strategies.base import BPS, LIVE, TIMER, Strategy, about
from tickstate.strategies.feed import Feed
from tickstate.strategies.sweeps import Sweeps
from tickstate.ticks import (
    BUY,
    MILLISECOND_NS,
    NEVER_NS,
    QUOTE,
    SECOND_NS,
    TRADE,
    VALUE,
    FeedStatus,
    Notice,
)

_MATERIAL_PRESSURE = 0.1
# Toxicity above this is brought up to date while no trades come.
_NEGLIGIBLE_TOXICITY = 0.01
_LEAST_REFRESH_S = 1.0

_PRICE, _FLOW = "Price", "Informed flow"


class MarketValues(Struct):
    quotes: Annotated[int, about("Quotes accepted", counter=True)]
    trades: Annotated[int, about("Trades accepted", counter=True)]
    orders: Annotated[int, about("Trades with a side, counting a sweep once", counter=True)]
    rejected: Annotated[int, about("Ticks that reached no estimator", counter=True)]
    price: Annotated[
        float, about("The mid; without quotes the last trade or series value", chart=_PRICE)
    ]
    mid: Annotated[float, about("Halfway between the best bid and ask")]
    microprice: Annotated[float, about("The mid, leaning away from the larger queue")]
    best_bid: Annotated[float, about("The book's best bid")]
    best_ask: Annotated[float, about("The book's best ask")]
    spread_bps: Annotated[float, about("Best ask less best bid", chart="Spread")]
    sigma_bps: Annotated[float, about("Volatility per root second", chart="Volatility")]
    sigma_sd_bps: Annotated[float, about("Standard error of the volatility")]
    pin: Annotated[float, about("Share of recent orders that were informed", chart=_FLOW)]
    vpin: Annotated[float, about("Mean imbalance of 50 buckets of equal volume", chart=_FLOW)]
    toxicity: Annotated[float, about("How hard flow pushes one way: 0 calm, 1 toxic", chart=_FLOW)]
    pressure: Annotated[float, about("Toxicity with a sign: -1 selling, 1 buying")]


@state
class Market(Strategy):
    """The engine makes one for each instrument, and runs it before the strategies that use it.

    Those read `volatility.sigma` and the plain fields. What is not known is NaN, but `pressure` 0.
    """

    kind = "market"
    Values = MarketValues

    feed: Feed
    volatility: Volatility
    flow: ConditionalPIN
    _toxicity: FlowToxicity
    _vpin: VPIN
    _microprice: Microprice
    _sweeps: Sweeps

    pin: float = math.nan
    vpin: float = math.nan
    toxicity: Transient[float] = math.nan
    pressure: Transient[float]
    microprice: Transient[float] = math.nan
    orders: Transient[int]
    # A series that has been zero or negative has no log returns.
    _has_no_logarithm: bool

    _has_outage: Transient[bool]
    _sent_price: Transient[float] = math.nan
    _sent_pressure: Transient[float]

    def __init__(self, feed: Feed) -> None:
        self.feed, self.volatility, self._microprice = feed, Volatility(), Microprice()
        self.flow, self._toxicity, self._vpin = ConditionalPIN(), FlowToxicity(), VPIN()
        self._sweeps = Sweeps()

    @compiled
    def on_tick(self, leg: int, event: int, now_ns: int) -> bool:
        feed, t = self.feed, now_ns / SECOND_NS
        if event == QUOTE:
            self._microprice.update(feed.bid, feed.ask, feed.bid_size, feed.ask_size)
            self.microprice = self._microprice.microprice
        elif event != VALUE:
            self._follow_flow(event, now_ns, t)

        is_material = abs(self.pressure - self._sent_pressure) > _MATERIAL_PRESSURE
        if event in (QUOTE, VALUE) or (event == TRADE and feed.quotes == 0):
            if feed.price > 0.0:
                self.volatility.update(feed.price, t)
            else:
                self._has_no_logarithm = True
            is_material |= feed.price != self._sent_price
            self.status, self._sent_price = LIVE, feed.price
        if is_material:
            self._sent_pressure = self.pressure
        return is_material

    @compiled
    def _follow_flow(self, event: int, now_ns: int, t: float) -> None:
        feed = self.feed
        if event == TRADE and feed.trade_side:
            self._take_fill(now_ns, t)
        elif event == TIMER:
            self._toxicity.advance(t)
        elif self._has_outage:
            self._has_outage = False
            self.volatility.interrupt(0.0)
            self._toxicity.interrupt()
        self.toxicity = self._toxicity.toxicity
        self.pressure = 0.0 if math.isnan(self.toxicity) else self._toxicity.pressure
        if self.wake_ns == NEVER_NS and self.toxicity > _NEGLIGIBLE_TOXICITY:
            refresh_s = min(max(self._toxicity.usual_gap_s, _LEAST_REFRESH_S), 1e6)
            self.wake_ns = now_ns + int(refresh_s * SECOND_NS)

    @compiled
    def _take_fill(self, now_ns: int, t: float) -> None:
        feed = self.feed
        is_buy, size = feed.trade_side == BUY, feed.trade_size
        # Receipt times run together in a busy socket, so the venue's time is the better witness.
        fill_ns = feed.trade_venue_ms * MILLISECOND_NS or now_ns
        if self._sweeps.is_new_order(feed.trade_side, fill_ns, self._toxicity.usual_gap_s):
            self.orders += 1
            self.flow.update(is_buy, t)
            self._toxicity.update(is_buy, size or 1.0, t, feed.trade_price)
            if size:
                self._vpin.update(is_buy, size)
        elif size:
            self._toxicity.add_fill(size, feed.trade_price)
            self._vpin.add_fill(is_buy, size)
        self.pin, self.vpin = self.flow.pin, self._vpin.vpin

    def on_notice(self, leg: int, notice: Notice, now_ns: int) -> None:
        # Left to `on_tick`, so that the first outage does not wait for the compiler.
        self._has_outage = isinstance(notice, FeedStatus) and notice.state != "open"

    def on_restart(self, downtime_s: float, now_ns: int) -> None:
        if self.feed.recall_value():
            self.status = LIVE
        self.volatility.interrupt(max(downtime_s, 0.0))
        self._toxicity.interrupt()

    def values(self, now_ns: int) -> MarketValues:
        feed, per_bps = self.feed, math.nan if self._has_no_logarithm else 1.0 / BPS
        return MarketValues(
            quotes=feed.quotes,
            trades=feed.trades,
            orders=self.orders,
            rejected=sum(feed.rejected().values()),
            price=feed.price,
            mid=feed.mid,
            microprice=self.microprice,
            best_bid=feed.bid,
            best_ask=feed.ask,
            spread_bps=(feed.ask - feed.bid) / feed.mid / BPS,
            sigma_bps=self.volatility.sigma * per_bps,
            sigma_sd_bps=self.volatility.sigma_sd * per_bps,
            pin=self.pin,
            vpin=self.vpin,
            toxicity=self.toxicity,
            pressure=math.nan if math.isnan(self.toxicity) else self.pressure,
        )
