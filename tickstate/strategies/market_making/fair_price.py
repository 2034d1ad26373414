"""The fair price and its error, from the instrument's own book and its leaders."""

import math
from collections.abc import Sequence
from typing import Final

from tickstate.compiled import State, Transient, compiled, state
from tickstate.strategies.base import BPS
from tickstate.strategies.market import Market
from tickstate.strategies.market_making.forecast import (
    GAP,
    LEADER_MOVE,
    LEADER_QUEUES,
    OWN_MOVE,
    OWN_QUEUES,
    Forecast,
)
from tickstate.strategies.market_making.leaders import NONE, USUAL_GAP_SDS, Leaders
from tickstate.strategies.market_making.leg import Leg
from tickstate.ticks import SECOND_NS

_PRIOR_SIGMA = 2 * BPS
# Without a leader, a market may be this wild until its first steps have shown otherwise.
_FIRST_DOUBT, _DOUBT_KEPT = (75 * BPS) ** 2, 0.5
# The mid of a book more than this many times its usual width is not taken at its word.
_WIDE_BOOK = 3.0
_FIRST_HALF_BOOK, _WIDEST_HALF_BOOK, _BOOK_LEARNING = 25 * BPS, 100 * BPS, 0.05
_LARGEST_SLACK = 500 * BPS
# An instrument that lags for longer is out of order, and teaches nothing about its usual ways.
_LONGEST_USUAL_LAG_S = 2.5


@state
class FairPrice(State):
    """`update` follows the ticks; `learn`, about once a second, takes in what they last left.

    Learning from what was left once time has moved on makes the order of ticks that share a
    timestamp irrelevant.
    """

    own: Transient[Leg]
    leaders: Leaders
    forecast: Forecast
    _root_horizon: Final[float]
    _usual_half_book: float = _FIRST_HALF_BOOK
    _doubt: float = _FIRST_DOUBT

    # NaN while there is none to be had.
    price: Transient[float] = math.nan
    # These are shares of the price. `move` is the deviation over the horizon.
    sd: Transient[float] = math.nan
    sigma: Transient[float] = math.nan
    move: Transient[float]
    half_book: Transient[float]
    # Of the quote that the price rests on.
    age_ns: Transient[int]

    _log_mid: Transient[float] = math.nan
    _updated_ns: Transient[int]
    _learned_ns: Transient[int]
    _doubted_ns: Transient[int]

    def __init__(self, markets: Sequence[Market], horizon_s: float, max_basis: float) -> None:
        self.own = Leg(markets[0], markets[0])
        self.leaders = Leaders(markets[1:], markets[0], max_basis)
        self.forecast = Forecast(round(horizon_s * SECOND_NS))
        self._root_horizon = math.sqrt(horizon_s)

    @compiled
    def learn(self, now_ns: int) -> None:
        own = self.own
        if own.is_fresh and not math.isnan(self.price):
            self.forecast.sample(self._log_mid, self._updated_ns)
            widest = min(_WIDE_BOOK * self._usual_half_book + self.move, _WIDEST_HALF_BOOK)
            surprise = min(self.half_book, widest) - self._usual_half_book
            self._usual_half_book += _BOOK_LEARNING * surprise
            # Silence shows nothing.
            if own.seen_ns > self._doubted_ns:
                self._doubt *= _DOUBT_KEPT if self._doubt > 1e-30 else 0.0
                self._doubted_ns = own.seen_ns
        caught_up = 1.0 - math.exp2((self._learned_ns - now_ns) / SECOND_NS)
        own.recent_log_price += caught_up * (self._log_mid - own.recent_log_price)
        self._learned_ns = now_ns
        variance = self.leaders.learn(caught_up, self._usual_half_book, now_ns)
        sigma = math.sqrt(variance) or own.market.volatility.sigma
        self.sigma = sigma if sigma > 0.0 else _PRIOR_SIGMA
        self.move = self.sigma * self._root_horizon

    @compiled
    def update(self, now_ns: int) -> None:
        own, feed, leaders = self.own, self.own.market.feed, self.leaders
        own.read(now_ns)
        self.price, self._updated_ns, leaders.stray = math.nan, now_ns, NONE
        if not own.seen_ns or (feed.is_one_sided and not feed.quotes):
            return
        self.half_book = 0.5 * (feed.ask - feed.bid) / feed.mid if feed.quotes else 0.0
        slack = max(self.half_book - _WIDE_BOOK * self._usual_half_book - self.move, 0.0)
        shift, is_led = 0.0, len(leaders.legs) > 0
        has_new_basis = is_led
        while has_new_basis:
            if not leaders.imply(own.log_price, self.sigma, now_ns):
                return
            if slack:
                # Within its slack a wide book has no opinion, and the leaders' stands.
                lowest = math.log(max(1.0 - slack, 1e-9))
                shift = min(max(leaders.offset, lowest), math.log1p(slack))
            is_evidence = own.is_fresh and not (slack > 0.0 and shift == leaders.offset)
            has_new_basis = leaders.observe(own.log_price + shift, own.seen_ns, is_evidence, now_ns)
        if leaders.stray != NONE:
            return
        self._log_mid = own.log_price + shift
        is_in_order = own.is_fresh and leaders.lagging_s < _LONGEST_USUAL_LAG_S
        self.forecast.score(self._log_mid, own.seen_ns, is_in_order)

        pulls, gap, expected = self.forecast.pulls, leaders.offset - shift, 0.0
        pulls[GAP], pulls[LEADER_MOVE] = gap, leaders.recent_move
        pulls[OWN_MOVE] = self._log_mid - own.recent_log_price
        pulls[OWN_QUEUES] = own.queue_imbalance * self.move
        pulls[LEADER_QUEUES] = leaders.queue_imbalance * self.move
        for i in range(len(pulls)):
            expected += self.forecast.weights[i] * pulls[i]
        if is_led:
            # What the forecast leaves of the gap, and a gap beyond all experience, are doubt too.
            unusual = max(abs(gap) - USUAL_GAP_SDS * leaders.gap_sd, 0.0)
            variance = leaders.variance + (gap - expected) ** 2 + unusual**2
            variance += min(slack, _LARGEST_SLACK) ** 2 / 3.0
            # Books that round alike agree with each other, and not with the truth.
            variance += max(own.rounding_variance, leaders.rounding_variance)
            self.age_ns = leaders.age_ns
        else:
            self.age_ns = now_ns - own.seen_ns
            variance = self.half_book**2 / 3.0 + self.sigma**2 * self.age_ns / SECOND_NS
            variance += self._doubt
        self.price, self.sd = own.price * math.exp(shift + expected), math.sqrt(variance)
