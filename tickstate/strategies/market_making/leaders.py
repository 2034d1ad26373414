"""What the leaders, each with its own basis, say that the instrument is worth."""

import math
from collections.abc import Sequence
from typing import Final

import numpy as np

from tickstate.compiled import State, Transient, Vector, compiled, state
from tickstate.strategies.market import Market
from tickstate.strategies.market_making.basis import Basis, trend_span_s
from tickstate.strategies.market_making.lag import Lag
from tickstate.strategies.market_making.leg import Leg
from tickstate.ticks import SECOND_NS

NONE = -1
USUAL_GAP_SDS = 4.0
_SECONDS_PER_NS = 1 / SECOND_NS


@state
class Leaders(State):
    """The surer a leader's implied price, the more it counts. Of several, stale ones do not."""

    legs: Transient[tuple[Leg, ...]]
    bases: tuple[Basis, ...]
    _lags: tuple[Lag, ...]
    _largest_difference: Final[float]
    # Each leader's difference from the instrument when that last ticked; NaN if no evidence.
    _differences: Transient[Vector]
    _observed_log_price: Transient[float]
    _observed_ns: Transient[int]

    # The implied log price less the instrument's, and its variance.
    offset: Transient[float]
    variance: Transient[float]
    rounding_variance: Transient[float]
    basis: Transient[float] = math.nan
    trend_per_s: Transient[float]
    gap_sd: Transient[float]
    recent_move: Transient[float]
    queue_imbalance: Transient[float]
    age_ns: Transient[int]
    # For how long a leader's unusual move has gone unanswered.
    lagging_s: Transient[float]
    # The leader whose price is out of all proportion.
    stray: Transient[int] = NONE

    def __init__(self, markets: Sequence[Market], quoted: Market, max_basis: float) -> None:
        self.legs = tuple(Leg(market, quoted) for market in markets)
        self.bases = tuple(Basis() for _ in markets)
        self._lags = tuple(Lag() for _ in markets)
        self._largest_difference = math.log1p(max_basis)
        self._differences = np.full(len(markets), math.nan)

    @compiled
    def imply(self, own_log_price: float, sigma: float, now_ns: int) -> bool:
        """Gives whether any leader has a say."""
        total = offset = squares = bases = trends = gap_sds = moves = queues = roundings = 0.0
        self.age_ns = now_ns
        for i in range(len(self.legs)):
            leg, basis = self.legs[i], self.bases[i]
            leg.read(now_ns)
            if not (leg.is_fresh or (leg.seen_ns > 0 and len(self.legs) == 1)):
                continue
            age_ns = now_ns - leg.seen_ns
            self.age_ns = min(self.age_ns, age_ns)
            unseen_s = max(now_ns - basis.seen_ns, 0) * _SECONDS_PER_NS
            aged = sigma * sigma * age_ns * _SECONDS_PER_NS + basis.walk_variance_per_s * unseen_s
            weight = 1.0 / (basis.variance + aged)
            mean = basis.mean + basis.trend_per_s * trend_span_s(unseen_s)
            apart = leg.log_price + mean - own_log_price
            total += weight
            offset += weight * apart
            # The leaders' errors are taken as one error, so that many are no surer than one.
            squares += weight * apart * apart + 1.0
            bases += weight * mean
            trends += weight * basis.trend_per_s
            gap_sds += weight * basis.gap_sd
            moves += weight * (leg.log_price - leg.recent_log_price)
            queues += weight * leg.queue_imbalance
            roundings += weight * leg.rounding_variance
        if not total:
            return False
        share = 1.0 / total
        self.offset, self.basis, self.gap_sd = offset * share, bases * share, gap_sds * share
        self.variance = max(squares * share - self.offset * self.offset, 0.0)
        self.recent_move, self.queue_imbalance = moves * share, queues * share
        self.trend_per_s, self.rounding_variance = trends * share, roundings * share
        return True

    @compiled
    def observe(self, own_log_price: float, own_ns: int, is_evidence: bool, now_ns: int) -> bool:
        """Note the differences for `learn`. Gives whether a basis has had its first."""
        is_new, has_started = own_ns > self._observed_ns or own_ns == now_ns, False
        self._observed_ns, self.stray = own_ns, NONE
        if is_new:
            self._observed_log_price = own_log_price
        for i in range(len(self.legs)):
            leg, difference = self.legs[i], own_log_price - self.legs[i].log_price
            is_usable = is_evidence and leg.is_fresh
            if abs(difference) > self._largest_difference and (leg.is_fresh or len(self.legs) == 1):
                self.stray, is_usable = i, False
            if is_new:
                self._differences[i] = difference if is_usable else math.nan
            if is_usable and not self.bases[i].seen_ns:
                self.bases[i].start(difference, now_ns)
                has_started = True
        return has_started

    @compiled
    def learn(self, caught_up: float, half_book: float, now_ns: int) -> float:
        """Gives the variance per second of the implied price; 0 if it is not known."""
        variances, count, self.lagging_s = 0.0, 0, 0.0
        for i in range(len(self.legs)):
            leg, basis = self.legs[i], self.bases[i]
            lag, difference, own = self._lags[i], self._differences[i], self._observed_log_price
            leg.recent_log_price += caught_up * (leg.log_price - leg.recent_log_price)
            if not math.isnan(difference) and self._observed_ns > basis.seen_ns:
                elapsed_s = (self._observed_ns - basis.seen_ns) * _SECONDS_PER_NS
                usual_gap = USUAL_GAP_SDS * basis.gap_sd + 2.0 * half_book
                lag.update(own, own - difference, elapsed_s, usual_gap)
                basis.update(difference - lag.held, self._observed_ns)
            if leg.is_fresh:
                self.lagging_s = max(self.lagging_s, lag.held_for_s)
            sigma = leg.market.volatility.sigma
            if sigma > 0.0 and now_ns < leg.market.feed.fresh_until_ns:
                variances += sigma * sigma + basis.walk_variance_per_s
                count += 1
        return variances / max(count, 1)

    @compiled
    def fresh_until_ns(self) -> int:
        until_ns = 0
        for leg in self.legs:
            if not leg.market.feed.is_halted:
                until_ns = max(until_ns, leg.market.feed.fresh_until_ns)
        return until_ns
