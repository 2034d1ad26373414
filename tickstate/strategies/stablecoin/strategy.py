"""The stablecoin trigger as the engine sees it: which events are news, and what is saved."""

import logging
import math
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from tickstate.errors import InputError
from tickstate.signals import AnyInput, Fill, Inventory
from tickstate.strategies.base import BPS, HALTED, INPUT, LIVE, TIMER, WARMING, Strategy
from tickstate.strategies.ledger import Ledger
from tickstate.strategies.market import Market
from tickstate.strategies.stablecoin.guard import Guard
from tickstate.strategies.stablecoin.markets import Markets
from tickstate.strategies.stablecoin.position import Position
from tickstate.strategies.stablecoin.settings import Action, StablecoinSettings, StablecoinValues
from tickstate.strategies.stablecoin.trigger import Order, Trigger
from tickstate.ticks import BUY, NOTICE, SECOND_NS, FeedStatus, Instrument, Notice, PoolState

_MATERIAL_BPS = 0.05
_LONGEST_SLEEP_NS = 600 * SECOND_NS
# Fills count from here until the bot states its position.
_NEUTRAL = Inventory(position=0.0, ts_ns=1)

log = logging.getLogger(__name__)


class _Saved(Struct, forbid_unknown_fields=True):
    moments: dict[str, float]
    is_unsure: bool
    guard: Guard
    position: Position
    ledger: dict[str, Any] | None
    triggers: int
    # The second leg, against which the gap was measured.
    hedge: str | None


class Stablecoin(Strategy):
    """Plain Python: a pool moves once a block, and a stable pair's price hardly more often."""

    kind = "stablecoin"
    Settings = StablecoinSettings
    Values = StablecoinValues

    def __init__(self, settings: StablecoinSettings, markets: Sequence[Market]) -> None:
        self.settings, self.markets = settings, Markets(settings, markets)
        self.trigger = Trigger(settings, self.markets)
        self._ledger = Ledger([markets[0].feed])
        self._pulse = _Pulse(len(markets))
        self._hedge_name = self.markets.hedge.name if self.markets.hedge else None

    def on_notice(self, leg: int, notice: Notice, now_ns: int) -> None:
        market, pulse = self.markets.legs[leg], self._pulse
        if isinstance(notice, PoolState) and 0.0 < notice.price < math.inf:
            market.pool, pulse.has_news = notice, market is not self.markets.gas_coin
            if market in self.markets.traded and not market.is_fresh(now_ns):
                self._interrupt()
            market.vouched_ns = now_ns
        elif isinstance(notice, FeedStatus) and notice.state != "open":
            market.vouched_ns = min(market.vouched_ns, now_ns - 1)
            if market in self.markets.traded:
                self._interrupt()

    def on_input(self, message: AnyInput, now_ns: int) -> None:
        if not isinstance(message, Inventory | Fill):
            return super().on_input(message, now_ns)
        name = Instrument.parse(message.instrument or self.markets.own.name).id
        if name not in [leg.name for leg in self.markets.traded]:
            raise InputError(f"this strategy trades {self.markets.own.name}, not {name}")
        # The second leg mirrors the first, so it would cancel the position out.
        if name == self.markets.own.name:
            ledger = self._ledger
            leg = ledger.check(message, now_ns)
            if math.isnan(ledger.total):
                ledger.take(_NEUTRAL, leg, now_ns)
            ledger.take(message, leg, now_ns)
            self.trigger.position.move_to(ledger.total)
        return None

    def on_tick(self, leg: int, event: int, now_ns: int) -> bool:
        pulse, markets = self._pulse, self.markets
        if event == NOTICE:
            is_news, pulse.has_news = pulse.has_news, False
        elif event in (INPUT, TIMER):
            is_news = True
        else:
            market = markets.legs[leg]
            is_news = market.pool is None and market is not markets.gas_coin
            # Sizes change far more often than prices, and matter at once only to an order.
            if is_news and market.price == pulse.prices[leg] and not self.trigger.order:
                is_news = now_ns - pulse.seen_ns >= SECOND_NS
            pulse.prices[leg] = market.price
        return is_news and (self._review(now_ns) or event == INPUT)

    def _review(self, now_ns: int) -> bool:
        markets, trigger, pulse = self.markets, self.trigger, self._pulse
        own, last = markets.own, markets.traded[-1]
        seen_ns = max(own.seen_ns, last.seen_ns)
        if own.pool is None or last.pool is None:
            # A repeated quote proves that the gap has lasted, but reaches no strategy.
            sleep_ns = min(now_ns - seen_ns, _LONGEST_SLEEP_NS)
            self.wake_ns = now_ns + max(sleep_ns, int(self.settings.confirm_s * SECOND_NS))
        if not own.is_fresh(now_ns):
            self._interrupt()
        elif mistake := markets.mistake():
            if mistake != pulse.mistake:
                log.error("%s: %s", markets.own.name, mistake)
            pulse.mistake, self.status = mistake, HALTED
        else:
            self._step(seen_ns, now_ns)
        order, guard = trigger.order, trigger.watch.guard
        shown = order, trigger.blocked_by, guard.cause, guard.broken_coin, markets.block
        moved_bps = abs(trigger.edge_bps - pulse.shown_edge_bps)
        if shown == pulse.shown and not moved_bps >= _MATERIAL_BPS:
            return False
        pulse.shown, pulse.shown_edge_bps = shown, trigger.edge_bps
        return True

    def _step(self, seen_ns: int, now_ns: int) -> None:
        markets, trigger, pulse = self.markets, self.trigger, self._pulse
        watch, has_anchor = trigger.watch, markets.traded[-1].is_fresh(now_ns)
        if pulse.seen_ns and has_anchor:
            watch.pass_time((seen_ns - pulse.seen_ns) / SECOND_NS)
        pulse.seen_ns, pulse.mistake = seen_ns, None
        # The guard must see a depeg even while the second leg is silent.
        gap_bps = math.log(markets.own.price / markets.anchor) / BPS if has_anchor else math.nan
        watch.take_prices(gap_bps, markets.offsets(now_ns))
        if has_anchor:
            markets.price_gas(now_ns)
            trigger.decide()
        else:
            trigger.forget_prices()
            self._interrupt()
        status = HALTED if watch.guard.cause else LIVE
        if status != self.status:
            self.status = status

    def _interrupt(self) -> None:
        """Nothing is known of the time from here to the next price."""
        self._pulse.seen_ns, self.trigger.order, self.trigger.blocked_by = 0, None, None
        self.trigger.excursion.interrupt()

    def on_restart(self, downtime_s: float, now_ns: int) -> None:
        self._ledger.restart(now_ns)
        watch = self.trigger.watch
        watch.guard.calm_s = watch.guard.settled_s = 0.0
        watch.is_unsure |= downtime_s > self.settings.half_life_s / 10
        if watch.guard.cause:
            self.status = HALTED

    def on_resume(self, now_ns: int) -> None:
        if self.trigger.watch.guard.cause:
            self.trigger.watch.accept_present_prices()
            self._interrupt()
            self.status = WARMING
            self._review(now_ns)

    def save(self) -> dict[str, Any]:
        trigger, watch = self.trigger, self.trigger.watch
        learned = watch.moments.save(), watch.is_unsure, watch.guard
        ledger = None if math.isnan(self._ledger.total) else self._ledger.save()
        saved: dict[str, Any] = msgspec.to_builtins(
            _Saved(*learned, trigger.position, ledger, trigger.triggers, self._hedge_name)
        )
        return saved

    def restore(self, saved: dict[str, Any]) -> None:
        trigger, watch, parts = self.trigger, self.trigger.watch, msgspec.convert(saved, _Saved)
        if parts.hedge == self._hedge_name:
            watch.moments.restore(parts.moments)
            watch.is_unsure = parts.is_unsure
        else:
            parts.position.exit_gap_bps = None
        if parts.ledger:
            self._ledger.restore(parts.ledger)
        names = [leg.name for leg in self.markets.legs]
        parts.guard.off_par = [name for name in parts.guard.off_par if name in names]
        watch.guard, trigger.position = parts.guard, parts.position
        trigger.triggers = parts.triggers

    def reason(self, now_ns: int) -> str:
        if self.trigger.watch.guard.cause:
            return self.trigger.watch.reason()
        return self._pulse.mistake or "waiting for a price"

    def values(self, now_ns: int) -> StablecoinValues:
        markets, trigger, watch = self.markets, self.trigger, self.trigger.watch
        costs, order, advice = trigger.costs, trigger.order, {}
        if order and all(leg.is_fresh(now_ns) for leg in markets.traded):
            advice = _advice(order)
        is_depegged, held = bool(watch.guard.cause), trigger.position.held
        exit_bps = trigger.position.exit_gap_bps
        return StablecoinValues(
            price=markets.own.price,
            buy_price=costs.buy_price,
            sell_price=costs.sell_price,
            priced_size=costs.size,
            gap_bps=watch.gap_bps,
            level_bps=watch.level_bps,
            sd_bps=watch.sd_bps,
            deviation_bps=trigger.deviation_bps,
            threshold_bps=trigger.threshold_bps,
            cost_bps=costs.total_bps,
            gas_bps=costs.gas_bps,
            edge_bps=trigger.edge_bps,
            peak_edge_bps=trigger.peak_edge_bps,
            exit_price=math.nan if exit_bps is None else markets.anchor * math.exp(exit_bps * BPS),
            position=self._ledger.total,
            max_position=self.settings.position_limit,
            block=markets.block,
            triggers=trigger.triggers,
            depeg=int(is_depegged),
            broken_coin=watch.guard.broken_coin,
            hedge=markets.hedge.name if markets.hedge else None,
            blocked_by=trigger.blocked_by,
            exposed=int(is_depegged and held * watch.fall_bps > 0.0),
            **advice,
        )


def _advice(order: Order) -> dict[str, Any]:
    action: Action = "buy" if order.side == BUY else "sell"
    amounts = {"size": order.size, "amount_in": order.amount_in, "min_output": order.min_output}
    if order.intent == "reduce":
        return {"reduce": action} | {f"reduce_{key}": value for key, value in amounts.items()}
    return {"action": action, "intent": order.intent} | amounts


class _Pulse:
    """What was last seen and sent. Setting a strategy's own attributes is slow."""

    def __init__(self, legs: int) -> None:
        self.prices = [math.nan] * legs
        self.has_news = False
        self.seen_ns = 0
        self.mistake: str | None = None
        self.shown: tuple[object, ...] = ()
        self.shown_edge_bps = math.nan
