"""Long while the fast average is above the slow one."""

import math
from collections.abc import Sequence
from typing import Final

from tickstate.compiled import Transient, compiled, state
from tickstate.strategies.base import BPS, HALTED, LIVE, NO_LEG, WARMING, Strategy
from tickstate.strategies.feed import Feed
from tickstate.strategies.market import Market
from tickstate.strategies.trend.bars import Bars
from tickstate.strategies.trend.rule import Rule
from tickstate.strategies.trend.settings import TrendSettings, TrendValues
from tickstate.ticks import NEVER_NS, NOTICE, QUOTE, SECOND_NS, TRADE

_LEAST_RECOUNT_NS = SECOND_NS // 10
# After an outage, a close that is older than a long weekend says nothing of the present.
_OLDEST_CLOSE_BARS = 5


@state
class Trend(Strategy):
    """The values change only when a bar closes."""

    kind = "trend"
    Settings = TrendSettings
    Values = TrendValues

    feeds: Final[tuple[Feed, ...]]
    _quorum: Final[int]
    bars: Bars
    rule: Rule
    _recount_ns: Transient[int] = NEVER_NS
    # The leg whose last value has no logarithm.
    _bad_leg: Transient[int] = NO_LEG
    _is_behind: Transient[bool]

    def __init__(self, settings: TrendSettings, markets: Sequence[Market]) -> None:
        self.settings, self.feeds = settings, tuple(market.feed for market in markets)
        self._quorum = (len(markets) + 1) // 2
        self.bars, self.rule = Bars(settings.bar_s, len(markets)), Rule(settings)
        if len(markets) > 1:
            self.valid_until_ns = 0

    @compiled
    def on_tick(self, leg: int, event: int, now_ns: int) -> bool:
        bars, count = self.bars, self.rule.crossover.count
        if 0 < bars.end_ns < now_ns:
            self._close_bar()
        if QUOTE <= event < NOTICE and not (event == TRADE and self.feeds[leg].quotes):
            price = self.feeds[leg].price
            if price < 1e-30:
                self._bad_leg = leg
            else:
                if leg == self._bad_leg:
                    self._bad_leg = NO_LEG
                if self.feeds[leg].pace.resumed_ns == now_ns:
                    self._is_behind = now_ns - bars.closed_ns > _OLDEST_CLOSE_BARS * bars.length_ns
                if bars.take(leg, price, now_ns):
                    self._close_bar()
        is_due = event == NOTICE or now_ns >= min(self._recount_ns, self.valid_until_ns)
        if is_due and len(self.feeds) > 1:
            self._recount(now_ns)
        self.wake_ns = min(bars.end_ns + 1 if bars.end_ns else NEVER_NS, self._recount_ns)
        is_warm = self.rule.crossover.count >= self.rule.bars_needed and not self._is_behind
        self.status = LIVE if is_warm else WARMING
        if self._bad_leg != NO_LEG:
            self.status = HALTED
        return self.rule.crossover.count != count

    @compiled
    def _close_bar(self) -> None:
        self.bars.close()
        self._is_behind = False
        self.rule.update(self.bars.log_close)

    @compiled
    def _recount(self, now_ns: int) -> None:
        """Find until when half of the basket is fresh, and look again halfway there."""
        until_ns = 0
        if self._fresh_at(now_ns) >= self._quorum:
            for feed in self.feeds:
                at_ns = feed.fresh_until_ns
                if at_ns > max(until_ns, now_ns) and self._fresh_at(at_ns - 1) >= self._quorum:
                    until_ns = at_ns
        wait_ns = max((until_ns - now_ns) // 2, _LEAST_RECOUNT_NS)
        self.valid_until_ns = until_ns
        self._recount_ns = min(now_ns + wait_ns, until_ns) if until_ns else NEVER_NS

    @compiled
    def _fresh_at(self, at_ns: int) -> int:
        count = 0
        for feed in self.feeds:
            count += at_ns < feed.fresh_until_ns and not feed.is_halted
        return count

    def on_restart(self, downtime_s: float, now_ns: int) -> None:
        # The averages have stood still, so after a long absence they must catch up.
        missed, rule = int(downtime_s / self.settings.bar_s), self.rule
        if missed >= self.settings.fast_bars:
            caught_up = rule.crossover.count + min(missed, self.settings.slow_bars)
            rule.bars_needed = max(rule.bars_needed, caught_up)

    def values(self, now_ns: int) -> TrendValues:
        crossover = self.rule.crossover
        slope, slope_sd = crossover.slope, crossover.slope_sd
        return TrendValues(
            close=math.exp(self.bars.log_close) if crossover.count else math.nan,
            fast=math.exp(crossover.fast),
            slow=math.exp(crossover.slow),
            slope_bps=slope / BPS,
            slope_sd_bps=slope_sd / BPS,
            zscore=slope / slope_sd if slope_sd else math.nan,
            bars=crossover.count,
            position=self.rule.position,
        )

    def reason(self, now_ns: int) -> str:
        if self._bad_leg != NO_LEG:
            return f"{self.feeds[self._bad_leg].instrument.id} is not above zero, as a price is"
        if now_ns >= self.valid_until_ns:
            fresh = sum(feed.problem(now_ns) is None for feed in self.feeds)
            return f"{fresh} of {len(self.feeds)} instruments are fresh; {self._quorum} are needed"
        seen, needed = self.rule.crossover.count, self.rule.bars_needed
        if seen >= needed and self._is_behind:
            return "waiting for the first bar since the outage to close"
        return f"{seen} of {needed} bars of {self.settings.bar_s:g} s seen"
