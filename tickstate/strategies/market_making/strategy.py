"""Joins the fair price, the width and the position into quotes, and says when they hold."""

import math
from collections.abc import Sequence
from typing import Final

import numpy as np

from tickstate.compiled import Ints, Transient, compiled, state
from tickstate.signals import AnyInput, Fill, Inventory
from tickstate.strategies.base import (
    BPS,
    HALTED,
    INPUT,
    LIVE,
    NO_LEG,
    STALE,
    TIMER,
    WARMING,
    Strategy,
)
from tickstate.strategies.ledger import Ledger
from tickstate.strategies.market import Market
from tickstate.strategies.market_making import reasons
from tickstate.strategies.market_making.fair_price import FairPrice
from tickstate.strategies.market_making.ladder import Ladder, decimal
from tickstate.strategies.market_making.leaders import NONE
from tickstate.strategies.market_making.settings import MarketMakingSettings
from tickstate.strategies.market_making.sizing import Sizing
from tickstate.strategies.market_making.values import MarketMakingValues
from tickstate.strategies.market_making.width import Width
from tickstate.ticks import MILLISECOND_NS, NEVER_NS, QUOTE, TRADE

# Under a second, so that data stamped once a second with some jitter misses no step.
_STEP_NS = 950 * MILLISECOND_NS
# Over a second, so that such data fires no timers.
_IDLE_NS = 1100 * MILLISECOND_NS
# Ticks that move no price are looked at this often.
_QUIET_NS = 100 * MILLISECOND_NS
_MATERIAL_TOXICITY = 0.05
_Z_95 = 1.96
_NO_QUOTE = (math.nan, math.nan)


@state
class MarketMaking(Strategy):
    kind = "market_making"
    Settings = MarketMakingSettings
    Values = MarketMakingValues

    _markets: Final[tuple[Market, ...]]
    _least_distance: Final[float]
    fair: FairPrice
    width: Width
    position: Ledger
    sizing: Transient[Sizing]
    _bids: Transient[Ladder]
    _asks: Transient[Ladder]
    _next_step_ns: Transient[int]
    _quiet_until_ns: Transient[Ints]

    # The leader whose price halted the signal, how far off it was, and by what multipliers.
    _stray: int = NONE
    _stray_ratio: float
    _stray_units: float

    def __init__(self, settings: MarketMakingSettings, markets: Sequence[Market]) -> None:
        self._markets, self._feeds = tuple(markets), [market.feed for market in markets]
        own = self._feeds[0]
        self.fair = FairPrice(markets, settings.horizon_s, settings.max_basis_bps * BPS)
        self.width, self.sizing = Width(settings, markets, self.fair), Sizing(settings, own)
        self.position = Ledger(self._feeds, settings.inventory_stale_after_s)
        self._least_distance = self.width.fee + settings.min_edge_bps * BPS
        self._bids, self._asks = (Ladder(own, sign, settings.levels) for sign in (1.0, -1.0))
        self._quiet_until_ns = np.zeros(len(markets), np.int64)

    @compiled
    def on_tick(self, leg: int, event: int, now_ns: int) -> bool:
        fair, width, sizing = self.fair, self.width, self.sizing
        is_step, is_tick = now_ns >= self._next_step_ns, event in (QUOTE, TRADE)
        if is_tick:
            if event == TRADE and leg == 0:
                width.tape.take_trade(now_ns)
            if not is_step and self._is_quiet(leg, now_ns):
                return False
            self._quiet_until_ns[leg] = now_ns + _QUIET_NS
        if is_step:
            fair.learn(now_ns)
        fair.update(now_ns)
        if now_ns >= width.markouts.next_due_ns:
            width.markouts.settle(fair.price if fair.own.is_fresh else math.nan, now_ns)
        was_live = self.status == LIVE
        self._judge(now_ns)
        if math.isnan(fair.price):
            self._next_step_ns = 0
            return was_live

        must_place = not (is_tick or event == TIMER)
        if is_step or must_place:
            width.learn(now_ns)
            must_place |= sizing.update(fair.price)
        if is_step:
            self._next_step_ns = now_ns + _STEP_NS
        if sizing.is_limit_too_small:
            self.status = HALTED
        position = 0.0 if math.isnan(self.position.total) else self.position.total
        within = min(max(position, -sizing.limit), sizing.limit)
        width.update(within / sizing.order_size, within / sizing.limit, now_ns)
        has_changed = False
        for sign in (1.0, -1.0):
            has_changed |= (self._bids if sign > 0.0 else self._asks).follow(
                fair.price,
                width.half_spread - sign * width.skew,
                self._least_distance,
                width.half_spread,
                width.lean,
                sizing.order_size,
                sizing.limit - sign * position,
                must_place or not was_live,
            )
        return has_changed and self.status == LIVE

    @compiled
    def _is_quiet(self, leg: int, now_ns: int) -> bool:
        market = self._markets[leg]
        if now_ns >= self._quiet_until_ns[leg]:
            return False
        if market.toxicity > self.width.toxicity + _MATERIAL_TOXICITY:
            return False
        return (self.fair.leaders.legs[leg - 1] if leg else self.fair.own).is_unmoved()

    @compiled
    def _judge(self, now_ns: int) -> None:
        """Set the status, how long it holds, and when to look again without a tick."""
        fair, leaders = self.fair, self.fair.leaders
        if leaders.stray != NONE and self._stray == NONE:
            stray = leaders.legs[leaders.stray]
            if fair.own.is_fresh and stray.is_fresh:
                self._stray, self._stray_units = leaders.stray, stray.units
                self._stray_ratio = fair.own.price * stray.units / stray.price
        has_price = not math.isnan(fair.price)
        if self._stray != NONE:
            self.status = HALTED
        elif has_price:
            self.status = LIVE
        elif self.status != WARMING:
            self.status = STALE
        self.valid_until_ns = self.position.valid_until_ns
        # The width grows with age, ever more slowly.
        wake_ns = now_ns + max(_IDLE_NS, fair.age_ns // 2) if has_price else NEVER_NS
        if len(leaders.legs) > 1:
            until_ns = leaders.fresh_until_ns()
            self.valid_until_ns = min(self.valid_until_ns, until_ns)
            wake_ns = min(wake_ns, until_ns) if now_ns < until_ns else wake_ns
        self.wake_ns = min(wake_ns, self.width.markouts.next_due_ns)

    def on_input(self, message: AnyInput, now_ns: int) -> None:
        if not isinstance(message, Inventory | Fill):
            super().on_input(message, now_ns)
            return
        leg = self.position.check(message, now_ns)
        if isinstance(message, Fill) and leg == 0:
            self.width.markouts.add(message, self.fair.price, now_ns)
        self.position.take(message, leg, now_ns)

    def on_restart(self, downtime_s: float, now_ns: int) -> None:
        self.position.restart(now_ns)
        self.valid_until_ns = self.position.valid_until_ns
        for basis in self.fair.leaders.bases:
            basis.seen_ns = min(basis.seen_ns, now_ns)
        if self._stray != NONE and self.fair.leaders.legs[self._stray].units == self._stray_units:
            self.status = HALTED
        else:
            self._stray = NONE

    def on_resume(self, now_ns: int) -> None:
        self._stray = NONE
        self.on_tick(NO_LEG, INPUT, now_ns)

    def values(self, now_ns: int) -> MarketMakingValues:
        fair, width, markouts = self.fair, self.width, self.width.markouts
        bids, asks = self._bids.levels(), self._asks.levels()
        bid, bid_size = bids[0] if bids else _NO_QUOTE
        ask, ask_size = asks[0] if asks else _NO_QUOTE
        price, widening, held = fair.price, 1.0 + _Z_95 * fair.sd, self.position.total
        return MarketMakingValues(
            fair=price,
            bid=bid,
            ask=ask,
            bid_size=bid_size,
            ask_size=ask_size,
            half_spread_bps=width.half_spread / BPS,
            volatility_bps=0.5 * width.lean / BPS,
            liquidity_bps=width.liquidity / BPS,
            adverse_selection_bps=width.adverse_selection / BPS,
            uncertainty_bps=width.uncertainty / BPS,
            fee_bps=decimal(width.fee / BPS),
            skew_bps=width.skew / BPS,
            inventory=held if math.isnan(held) else decimal(held),
            order_size=decimal(self.sizing.order_size),
            max_inventory=decimal(self.sizing.limit),
            fair_low=price / widening,
            fair_high=price * widening,
            basis_bps=fair.leaders.basis / BPS,
            sigma_bps=fair.sigma / BPS,
            fill_rate_per_s=width.tape.rate_per_s,
            fill_decay_per_bps=width.tape.decay * BPS,
            markout_bps=markouts.gain / BPS if markouts.fills else math.nan,
            missing=reasons.missing(self._feeds),
            bids=bids,
            asks=asks,
        )

    def reason(self, now_ns: int) -> str:
        own, *leaders = self._feeds
        if self._stray != NONE:
            return reasons.mismatch(own, leaders[self._stray], self._stray_ratio)
        if self.sizing.is_limit_too_small:
            return f"max_inventory is less than the smallest order on {own.instrument.id}"
        if now_ns >= self.position.valid_until_ns:
            return self.position.problem(now_ns)
        if own.is_one_sided:
            return f"{own.instrument.id}: the book is empty on one side"
        problems = [problem for feed in leaders if (problem := feed.problem(now_ns))]
        return "; ".join(problems) or "waiting for a new quote"
