"""Takes the legs' ticks through the band, the edge and the trigger."""

import math
from collections.abc import Sequence
from typing import Final

from tickstate.compiled import Transient, compiled, state
from tickstate.errors import SettingsError
from tickstate.strategies.base import BPS, HALTED, LIVE, TIMER, WARMING, Strategy
from tickstate.strategies.cross_exchange.band import Band
from tickstate.strategies.cross_exchange.edge import Edge
from tickstate.strategies.cross_exchange.interface import (
    ACTIONS,
    CrossExchangeSettings,
    CrossExchangeValues,
)
from tickstate.strategies.cross_exchange.leg import Leg, heard_ns
from tickstate.strategies.cross_exchange.reversion import Reversion
from tickstate.strategies.cross_exchange.trigger import Trigger
from tickstate.strategies.feed import Feed
from tickstate.strategies.market import Market
from tickstate.ticks import MILLISECOND_NS, NEVER_NS, SECOND_NS, TRADE, Instrument, Notice

# The spread is sampled by the clock, so that a busy second counts no more than a quiet one.
_SAMPLE_NS = 100 * MILLISECOND_NS
_WARM_UP_SAMPLES = 50
_LARGEST_RATIO = 2.0


@state
class CrossExchange(Strategy):
    kind = "cross_exchange"
    Settings = CrossExchangeSettings
    Values = CrossExchangeValues

    a: Leg
    b: Leg
    band: Band
    reversion: Reversion
    edge: Edge
    trigger: Trigger
    # The price of a is multiplied by the conversion's to this power: 1, -1, or 0 without one.
    _conversion: Final[Feed]
    _conversion_power: Final[int]
    _sampled_ns: int

    # The latest pair of prices: when it was seen, and until when it may be learned from.
    spread: Transient[float] = math.nan
    _ratio: Transient[float] = math.nan
    _seen_ns: Transient[int]
    _heard_ns: Transient[int]
    _usable_until_ns: Transient[int]
    _is_mismatched: Transient[bool]

    def __init__(self, settings: CrossExchangeSettings, markets: Sequence[Market]) -> None:
        self.a, self.b = (Leg(market, settings.size) for market in markets[:2])
        self.band = Band(settings.tail_probability, settings.basis_memory_s)
        self.reversion = Reversion()
        self._conversion = markets[-1].feed
        self.edge = Edge(self.a, self.b, self._conversion, settings)
        self.trigger = Trigger(self.a.feed, self.b.feed, self._conversion, settings.confirm_s)
        if settings.conversion:
            self._conversion_power = _power(*(market.feed.instrument for market in markets))

    @compiled
    def on_tick(self, leg: int, event: int, now_ns: int) -> bool:
        a, b, trigger = self.a.feed, self.b.feed, self.trigger
        if event == TRADE and (a if leg == 0 else b if leg == 1 else self._conversion).quotes:
            return False
        action, holding, side, status = trigger.action, trigger.holding, self.edge.side, self.status
        has_refitted = False
        if self._usable_until_ns and now_ns > self._seen_ns:
            if status == LIVE:
                trigger.settle(self.edge, self._seen_ns)
            self.edge.fading.look(self.spread, self._seen_ns, self._heard_ns)
            # A timer that only looks for a confirmation brings nothing to learn from.
            if event != TIMER or now_ns >= self._usable_until_ns:
                has_refitted = self._learn(now_ns)

        ratio = a.price * b.multiplier / (b.price * a.multiplier) * self.conversion_rate()
        has_moved = ratio != self._ratio and ratio > 0.0
        if has_moved:
            self._ratio, self.spread = ratio, math.log(ratio)
            self._is_mismatched = not 1.0 / _LARGEST_RATIO < ratio < _LARGEST_RATIO
        fresh_until_ns = min(a.fresh_until_ns, b.fresh_until_ns, self._conversion.fresh_until_ns)
        is_usable = now_ns < fresh_until_ns and ratio > 0.0 and not self._is_mismatched
        is_usable &= not (a.is_halted or b.is_halted or self._conversion.is_halted)
        if is_usable and not self._usable_until_ns:
            self.band.skip(max(now_ns - self._sampled_ns, 0) / SECOND_NS)
            self._sampled_ns = now_ns
        self._usable_until_ns = fresh_until_ns if is_usable else 0
        self.wake_ns = fresh_until_ns if is_usable else NEVER_NS

        is_halted = self.reversion.has_stopped or self._is_mismatched
        is_warm = self.band.samples >= _WARM_UP_SAMPLES
        self.status = HALTED if is_halted else LIVE if is_warm else WARMING
        if event != TIMER or not trigger.waiting_since_ns():
            self._seen_ns, self._heard_ns = now_ns, min(heard_ns(a), heard_ns(b))
        self.edge.price(self.band, self.spread, now_ns)
        if is_usable and self.status == LIVE:
            trigger.judge(self.band, self.edge, self.spread, now_ns)
        else:
            trigger.stand_down()
        if trigger.action and not action:
            self.reversion.watch(self.band, self.spread)
            self.edge.fading.start(self.spread, self.band.basis, now_ns)
        since_ns = trigger.waiting_since_ns()
        if since_ns:
            # A repeated quote confirms too, but the strategy is not told of one.
            waited_ns = now_ns - since_ns
            pause_ns = max(10 * MILLISECOND_NS, waited_ns // 4) if waited_ns else 1
            self.wake_ns = min(self.wake_ns, now_ns + pause_ns)
        has_switched = trigger.action != action or trigger.holding != holding
        has_switched |= self.edge.side != side
        return has_moved or has_refitted or has_switched or self.status != status

    @compiled
    def conversion_rate(self) -> float:
        """What a's quote currency is worth in b's."""
        if self._conversion_power == 0:
            return 1.0
        price = self._conversion.price if self._conversion.price > 0.0 else math.nan
        return price if self._conversion_power > 0 else 1.0 / price

    @compiled
    def _learn(self, now_ns: int) -> bool:
        """Sample the pair that stood until now. The tick at hand has no part in its own band."""
        until_ns = min(now_ns, self._usable_until_ns)
        if until_ns - self._sampled_ns < _SAMPLE_NS:
            return False
        held_ns = (until_ns - self._sampled_ns) // _SAMPLE_NS * _SAMPLE_NS
        band, held_s = self.band, held_ns / SECOND_NS
        is_new_second = (self._sampled_ns + held_ns) // SECOND_NS > self._sampled_ns // SECOND_NS
        self._sampled_ns += held_ns
        band.update(self.spread, held_s)
        self.reversion.follow(band, self.spread, held_s)
        self.edge.fading.forget(held_s)
        # Shorter changes show which feed is quicker, not what a position earns.
        if not is_new_second:
            return False
        for leg in (self.a, self.b):
            leg.learn_width(max(0.01, 1.0 / band.samples))
        self.reversion.update(band, self.spread, self._seen_ns, self._heard_ns)
        if band.samples > 1:
            self.edge.refit(band, self.reversion, now_ns)
        return True

    def on_notice(self, leg: int, notice: Notice, now_ns: int) -> None:
        if leg < 2:
            (self.a, self.b)[leg].take_notice(notice, now_ns)

    def on_restart(self, downtime_s: float, now_ns: int) -> None:
        self._sampled_ns = now_ns - round(downtime_s * SECOND_NS)
        if self.reversion.has_stopped:
            self.status = HALTED

    def on_resume(self, now_ns: int) -> None:
        """Take the spread where it now stands, and trade again only on new proof of reversion."""
        if self.reversion.has_stopped:
            self.reversion.restore(Reversion().save())
            self.band.skip(math.inf)
            self.trigger.holding, self.status = 0, WARMING

    def action_mark(self) -> tuple[int, int]:
        return self.trigger.advice()

    def values(self, now_ns: int) -> CrossExchangeValues:
        band, edge, trigger, a, b = self.band, self.edge, self.trigger, self.a.feed, self.b.feed
        to_best = (a.ask - a.bid) / (2.0 * a.mid) + (b.ask - b.bid) / (2.0 * b.mid)
        can_reduce = self.status == HALTED and trigger.holding and now_ns < self._usable_until_ns
        action, holding = self.action_mark()
        band_unit = BPS if band.samples >= _WARM_UP_SAMPLES else math.nan
        return CrossExchangeValues(
            spread_bps=self.spread / BPS,
            lower_bps=band.lower / band_unit,
            upper_bps=band.upper / band_unit,
            basis_bps=band.basis / BPS,
            buy_a_spread_bps=(self.spread + to_best) / BPS,
            sell_a_spread_bps=(self.spread - to_best) / BPS,
            half_life_s=math.log(2.0) / self.reversion.speed if self.reversion.share else math.nan,
            hold_s=edge.hold_s,
            edge_bps=edge.net / BPS,
            peak_edge_bps=trigger.peak(edge, now_ns) / BPS,
            convergence_bps=edge.convergence / BPS,
            fees_bps=edge.fees / BPS,
            crossing_bps=edge.crossing / BPS,
            slippage_bps=edge.slippage / BPS,
            latency_bps=edge.latency / BPS,
            funding_bps=edge.funding / BPS,
            allowance_bps=edge.allowance / BPS,
            unknown_costs=edge.unknown_costs(),
            triggers=trigger.count,
            reduce=ACTIONS[-trigger.holding] if can_reduce else None,
            lower_entry_bps=edge.lower_entry / BPS,
            upper_entry_bps=edge.upper_entry / BPS,
            exit_bps=band.basis / BPS,
            holding=ACTIONS[holding],
            action=ACTIONS[action],
        )

    def reason(self, now_ns: int) -> str:
        if self._is_mismatched:
            return (
                f"a costs {self._ratio:.4g} times as much as b; check that they are one asset, "
                "each one's multiplier, and the conversion between their quote currencies"
            )
        if self.reversion.has_stopped:
            return (
                "the spread has stopped reverting; check both venues for suspended transfers "
                "or a depeg, then resume"
            )
        return f"learning the spread: {self.band.samples} of {_WARM_UP_SAMPLES} samples"


def _power(a: Instrument, b: Instrument, conversion: Instrument) -> int:
    pair = conversion.base, conversion.quote
    # A series or a pool names no currencies, and is taken as a's in b's.
    if pair == (a.quote, b.quote) or not conversion.quote:
        return 1
    if pair == (b.quote, a.quote):
        return -1
    raise SettingsError(
        f"conversion must be {a.quote}/{b.quote} or {b.quote}/{a.quote}, the legs' quote "
        f"currencies, not {conversion.symbol}"
    )
