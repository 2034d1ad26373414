"""Trades a `cross_exchange` signal on paper, beside fixed thresholds."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

from tickstate.engine import Engine
from tickstate.research.paper.base import EquityCurve, Paper, PaperResult
from tickstate.strategies.base import BPS, HALTED, LIVE
from tickstate.strategies.cross_exchange import CrossExchange
from tickstate.strategies.cross_exchange.interface import CrossExchangeSettings
from tickstate.strategies.cross_exchange.leg import Leg, heard_ns
from tickstate.ticks import SECOND_NS

_NOTIONAL = 1000.0
_LEAST_PENALTY = 1.0 * BPS
_MARGINS_BPS = (2.0, 5.0, 20.0)


@dataclass
class _Position:
    """In one leg: the venue's units, and its quote currency."""

    leg: Leg
    fee: float
    units: float = 0.0
    cash: float = 0.0
    fees: float = 0.0
    order: float = 0.0

    def fill(self, now_ns: int) -> None:
        feed, size, is_buy = self.leg.feed, abs(self.order), self.order > 0.0
        best, shown = (feed.ask, feed.ask_size) if is_buy else (feed.bid, feed.bid_size)
        slippage = 0.0 if size <= shown else self.leg.slippage_now(is_buy, now_ns)
        if not math.isfinite(slippage):
            slippage = max(_LEAST_PENALTY, self.leg.width())
        price = (best if feed.quotes else feed.price) * (1.0 + math.copysign(slippage, self.order))
        self.fees += size * price * self.fee
        self.cash -= self.order * price + size * price * self.fee
        self.units, self.order = self.units + self.order, 0.0

    def due_funding(self, now_ns: int) -> tuple[int, float]:
        """The next payment's time and rate, as the venue last told them."""
        leg = self.leg
        interval_ns = round(leg.funding_interval_s * SECOND_NS)
        if not interval_ns:
            return 0, 0.0
        return now_ns + 1 + (leg.funding_ns - now_ns - 1) % interval_ns, leg.funding_rate

    def worth(self) -> float:
        """Cash, once what is open has been closed at the best price and its fee paid."""
        feed = self.leg.feed
        if not self.units:
            return self.cash
        price = (feed.bid if self.units > 0.0 else feed.ask) if feed.quotes else feed.price
        return self.cash + self.units * price - abs(self.units) * price * self.fee


class _Account:
    """Follows one rule, which turns the side held into the side wanted; 1 is short a."""

    def __init__(self, label: str, strategy: CrossExchange, rule: Callable[[int], int]) -> None:
        self.label, self._strategy, self._rule = label, strategy, rule
        self._a, self._b = self._positions = [
            _Position(leg, leg.feed.fee("taker")) for leg in (strategy.a, strategy.b)
        ]
        self._side = self._wanted = self._arrival_ns = self._decided_ns = 0
        self._coins = self._profit_when_flat = 0.0
        self._funding = [(0, 0.0), (0, 0.0)]
        self._fills = self._round_trips = self._wins = 0
        self._equity = EquityCurve()

    def step(self, now_ns: int, latency_ns: int) -> None:
        # A decision stands only once all the ticks of its time are in.
        if now_ns > self._decided_ns and self._wanted != self._side:
            self._send(self._decided_ns + latency_ns)
        if self._side or self._is_filling():
            self._pay_funding(now_ns)
            self._fill(now_ns)
            self._equity.add(now_ns, self._profit())
        elif not self._decided_ns:
            self._equity.add(now_ns, 0.0)
        self._decided_ns = now_ns
        if not self._is_filling():
            wanted = self._rule(self._side)
            self._wanted = 0 if self._side and wanted != self._side else wanted
            if self._wanted and not self._side:
                b = self._b.leg
                self._coins = (b.size or _NOTIONAL / b.feed.price) * b.feed.multiplier

    def _is_filling(self) -> bool:
        return bool(self._a.order or self._b.order)

    def _send(self, arrival_ns: int) -> None:
        self._side, self._arrival_ns = self._wanted, arrival_ns
        for position, sign in zip(self._positions, (-self._side, self._side), strict=True):
            position.order = sign * self._coins / position.leg.feed.multiplier - position.units

    def _fill(self, now_ns: int) -> None:
        for position in self._positions:
            leg = position.leg
            is_fresh = now_ns < leg.feed.fresh_until_ns and not leg.feed.is_halted
            if position.order and heard_ns(leg.feed) >= self._arrival_ns and is_fresh:
                position.fill(now_ns)
                self._fills += 1
        if not (self._side or self._is_filling()):
            self._round_trips += 1
            self._wins += self._profit() > self._profit_when_flat
            self._profit_when_flat = self._profit()

    def _pay_funding(self, now_ns: int) -> None:
        for position, (due_ns, rate) in zip(self._positions, self._funding, strict=True):
            if due_ns <= now_ns:
                position.cash -= rate * position.units * position.leg.feed.price
        self._funding = [position.due_funding(now_ns) for position in self._positions]

    def _in_b(self, a_amount: float, b_amount: float) -> float:
        return b_amount + (a_amount * self._strategy.conversion_rate() if a_amount else 0.0)

    def _profit(self) -> float:
        return self._in_b(self._a.worth(), self._b.worth())

    def result(self) -> PaperResult:
        profit, fees = self._profit(), self._in_b(self._a.fees, self._b.fees)
        if self._decided_ns:
            self._equity.add(self._decided_ns, profit)
        figures = {
            "Round trips": float(self._round_trips),
            "Won": float(self._wins),
            "Open at the end": float(bool(self._a.units or self._b.units)),
        }
        return PaperResult(self.label, profit, fees, self._fills, self._equity.points, figures)


class CrossExchangePaper(Paper):
    kind = "cross_exchange"

    def __init__(self, engine: Engine, name: str) -> None:
        super().__init__(engine, name)
        entry = engine.settings.strategies[name]
        self._settings, self._legs = cast(CrossExchangeSettings, entry.settings), entry.legs()
        self._latency_ns = max(round(self._settings.hedge_latency_s * SECOND_NS), 1)
        self._node = engine.channels[name].node
        self._strategy = strategy = cast(CrossExchange, engine.channels[name].strategy)
        self._accounts = [_Account(name, strategy, self._follow_signal)]
        for margin_bps in _MARGINS_BPS:
            threshold = strategy.edge.fees + margin_bps * BPS
            rule = partial(self._follow_threshold, threshold)
            self._accounts.append(_Account(f"fixed ±{threshold / BPS:.4g} bps", strategy, rule))

    def on_tick(self, instrument: str, kind: int, now_ns: int) -> None:
        if instrument in self._legs:
            for account in self._accounts:
                account.step(now_ns, self._latency_ns)

    def _follow_signal(self, side: int) -> int:
        if self._node.status != LIVE:
            return 0 if self._node.status == HALTED else side
        action, holding = self._strategy.action_mark()
        return holding if side else action

    def _follow_threshold(self, threshold: float, side: int) -> int:
        spread = self._strategy.spread
        if self.engine.now_ns >= self._node.valid_until_ns or math.isnan(spread):
            return side
        if side:
            return side if side * spread > 0.0 else 0
        if abs(spread) <= threshold:
            return 0
        to_best = sum(max(0.0, leg.width()) for leg in (self._strategy.a, self._strategy.b)) / 2
        return int(math.copysign(1, spread)) if abs(spread) - to_best > threshold else 0

    def results(self) -> list[PaperResult]:
        return [account.result() for account in self._accounts]

    def assumptions(self) -> str:
        size = self._settings.size
        amount = f"{size:g} coins" if size else f"{_NOTIONAL:,.0f} of the quote currency"
        return (
            f"One position at a time, of {amount} on each leg. Each order crosses the book and "
            "pays the taker fee. It fills at its leg's first price received "
            f"{self._settings.hedge_latency_s:g} s or more after the decision, never at the price "
            "that prompted it. Beyond the size shown it walks the recorded book; without one, or "
            "on trade prices, it pays the book's width again, at least 1 bp. Funding is paid "
            "where it was recorded; borrowing and transfers are not counted. A halt closes the "
            "position, and what is open at the end is valued as if closed. The fixed baselines "
            "enter when the executable spread passes their threshold and leave when the mids meet."
        )
