"""The `market` signal: what every strategy on an instrument shares."""

import math
from typing import Annotated

from msgspec import Struct

from tickstate.compiled import Transient, compiled, state
from tickstate.estimators.bayesian_pin import BayesianPIN
from tickstate.estimators.volatility import Volatility
from tickstate.strategies.base import BPS, LIVE, Strategy, about
from tickstate.strategies.feed import Feed
from tickstate.ticks import BUY, QUOTE, SECOND_NS, TRADE, VALUE


class MarketValues(Struct):
    quotes: Annotated[int, about("Quotes accepted", counter=True)]
    trades: Annotated[int, about("Trades accepted", counter=True)]
    rejected: Annotated[int, about("Ticks that reached no estimator", counter=True)]
    price: Annotated[float, about("The mid; without quotes the last trade or series value")]
    mid: Annotated[float, about("Halfway between the best bid and ask")]
    best_bid: Annotated[float, about("The book's best bid")]
    best_ask: Annotated[float, about("The book's best ask")]
    spread_bps: Annotated[float, about("Best ask less best bid")]
    sigma_bps: Annotated[float, about("Volatility per root second")]
    pin: Annotated[float, about("Probability that a trade is informed")]
    toxicity: Annotated[float, about("How one-sided the flow is now: 0 calm, 1 toxic")]
    pressure: Annotated[float, about("Direction of informed flow: -1 selling, 1 buying")]
    microprice: Annotated[float, about("The mid, leaning away from the larger queue")]


@state
class Market(Strategy):
    """The engine makes one for each instrument, and runs it before the strategies that use it."""

    kind = "market"
    Values = MarketValues

    feed: Feed
    volatility: Volatility
    flow: BayesianPIN
    pin: float = math.nan
    toxicity: float = math.nan
    pressure: float
    microprice: Transient[float] = math.nan
    _sent_price: Transient[float]

    def __init__(self, feed: Feed) -> None:
        self.feed, self.volatility, self.flow = feed, Volatility(), BayesianPIN(bucket_s=10.0)

    @compiled
    def on_tick(self, leg: int, event: int, now_ns: int) -> bool:
        feed, t = self.feed, now_ns / SECOND_NS
        if event == TRADE and feed.trade_side:
            self.flow.update(feed.trade_side == BUY, t)
            self.pin = self.flow.pin
            self.pressure += 0.02 * (feed.trade_side - self.pressure)
            self.toxicity = abs(self.pressure)
        if event == QUOTE:
            depth = feed.bid_size + feed.ask_size
            bid_share = feed.bid_size / depth if depth else 0.5
            self.microprice = feed.bid + bid_share * (feed.ask - feed.bid)
        if event == QUOTE or (event == TRADE and feed.quotes == 0):
            self.volatility.update(feed.price, t)
        elif event != VALUE:
            return False
        has_moved = feed.price != self._sent_price
        self.status, self._sent_price = LIVE, feed.price
        return has_moved

    def values(self, now_ns: int) -> MarketValues:
        feed = self.feed
        return MarketValues(
            quotes=feed.quotes,
            trades=feed.trades,
            rejected=sum(feed.rejected().values()),
            price=feed.price,
            mid=feed.mid,
            best_bid=feed.bid,
            best_ask=feed.ask,
            spread_bps=(feed.ask - feed.bid) / feed.mid / BPS,
            sigma_bps=self.volatility.sigma / BPS,
            pin=self.pin,
            toxicity=self.toxicity,
            pressure=self.pressure,
            microprice=self.microprice,
        )
