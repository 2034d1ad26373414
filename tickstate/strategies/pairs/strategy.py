"""The pairs signal as the engine sees it: when a bar is taken, and what goes out."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from tickstate.compiled import Transient, compiled, state
from tickstate.strategies.base import BPS, HALTED, LIVE, WARMING, Strategy
from tickstate.strategies.feed import Feed
from tickstate.strategies.market import Market
from tickstate.strategies.pairs.settings import ACTIONS, PairsSettings, PairsValues
from tickstate.strategies.pairs.signal import FAR_BARS, JUMPED, OUTGROWN, PairSignal
from tickstate.strategies.pairs.sizer import Sizer, load_allocator, new_allocator
from tickstate.ticks import QUOTE, SECOND_NS, TRADE, VALUE

_USUAL_SKEW_NS = 30 * SECOND_NS


@state
class Pairs(Strategy):
    """A bar is taken once both legs have been heard in a new `bar_s`, at nearly the same time.

    A new price against an old one would look like a spread that always comes back.
    """

    kind = "pairs"
    Settings = PairsSettings
    Values = PairsValues

    a: Final[Feed]
    b: Final[Feed]
    _bar_ns: Final[int]
    _most_skew_ns: Final[int]
    _warm_up_bars: Final[int]
    signal: PairSignal
    sizer: Sizer
    next_bar_ns: int
    _has_no_logarithm: Transient[bool]

    def __init__(self, settings: PairsSettings, markets: Sequence[Market]) -> None:
        self.settings, self._warm_up_bars = settings, settings.warm_up_bars
        self.a, self.b = markets[0].feed, markets[1].feed
        self._bar_ns = round(settings.bar_s * SECOND_NS)
        self._most_skew_ns = min(self._bar_ns // 2, max(_USUAL_SKEW_NS, self._bar_ns // 100))
        allocator, fees = None, [0.0, 0.0]
        if source := settings.allocator:
            is_new = source.lower() == "new"
            allocator = new_allocator() if is_new else load_allocator(Path(source))
            fees = [market.feed.fee("taker") for market in markets]
        self.signal, self.sizer = PairSignal(settings, *fees), Sizer(settings.allocation, allocator)

    @compiled
    def on_tick(self, leg: int, event: int, now_ns: int) -> bool:
        if now_ns < self.next_bar_ns or event not in (QUOTE, TRADE, VALUE):
            return False
        a, b, signal = self.a, self.b, self.signal
        heard_ns = min(a.pace.last_ns, b.pace.last_ns)
        if heard_ns < max(self.next_bar_ns, now_ns - self._most_skew_ns):
            return False
        if min(a.fresh_until_ns, b.fresh_until_ns) <= now_ns or a.is_halted or b.is_halted:
            return False
        self._has_no_logarithm = not (a.price > 0.0 and b.price > 0.0)
        if self._has_no_logarithm:
            self.valid_until_ns = now_ns
            return False
        signal.update(a.price, b.price, now_ns / SECOND_NS)
        self.sizer.update(signal.closed_return, signal.has_opened, signal.features)
        self.next_bar_ns = (now_ns // self._bar_ns + 1) * self._bar_ns
        silence_ns = max(a.pace.allowed_ns, b.pace.allowed_ns)
        self.valid_until_ns = self.next_bar_ns + self._bar_ns + silence_ns
        is_warm = signal.line.count >= self._warm_up_bars
        self.status = HALTED if signal.breakage else LIVE if is_warm else WARMING
        return True

    def on_restart(self, downtime_s: float, now_ns: int) -> None:
        self.valid_until_ns = self.next_bar_ns + self._bar_ns
        if self.signal.breakage:
            self.status = HALTED
        elif self.signal.line.count >= self._warm_up_bars and not self.signal.is_resuming:
            self.status = LIVE

    def on_resume(self, now_ns: int) -> None:
        if self.signal.breakage:
            self.signal.resume()
            self.status = WARMING

    def reason(self, now_ns: int) -> str:
        signal, settings = self.signal, self.settings
        if signal.breakage:
            far = f"was over {settings.break_zscore:g} deviations out for {FAR_BARS} bars"
            if signal.breakage == OUTGROWN:
                return (
                    f"the line fitted once is out of date: the spread {far}; resume fits it again"
                )
            why = far if signal.breakage == JUMPED else "has stopped returning to its level"
            return f"the relationship has broken: the spread {why}; see resume and halt_on_break"
        if self._has_no_logarithm:
            return "a price is zero or negative"
        waiting = f"waiting for prices of both legs within {self._most_skew_ns / SECOND_NS:g} s"
        if not signal.bars or now_ns >= self.valid_until_ns or signal.is_resuming:
            return waiting
        count = f"{signal.line.count} of {self._warm_up_bars} bars"
        return f"fitting the spread: {count}, at most one each {settings.bar_s:g} s"

    def values(self, now_ns: int) -> PairsValues:
        signal, entry = self.signal, self.settings.entry_zscore
        side, zscore = signal.side, signal.zscore
        pull = 0.0 if signal.breakage else signal.watch.pull
        share = self.sizer.share if side else 0.0
        is_entry = side * zscore <= -entry and not signal.far_bars
        return PairsValues(
            zscore=zscore,
            spread=signal.spread,
            level=signal.spread - signal.deviation,
            deviation_bps=signal.deviation / BPS,
            lower_bps=-entry * signal.sd / BPS,
            upper_bps=entry * signal.sd / BPS,
            hedge_ratio=signal.hedge_ratio,
            half_life_bars=-math.log(2.0) / math.log1p(-min(pull, 0.999)) if pull else math.nan,
            break_score=signal.watch.score if signal.bars > self._warm_up_bars else math.nan,
            bars=signal.bars,
            triggers=signal.trades,
            reduce=ACTIONS[-signal.broken_side] if signal.broken_side else None,
            allocation=share,
            units_a=share * signal.units_a,
            units_b=share * signal.units_b,
            holding=ACTIONS[side],
            action=ACTIONS[side if is_entry else 0],
        )
