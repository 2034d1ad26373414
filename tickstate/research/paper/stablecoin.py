"""Trades the stablecoin signal on paper, beside fixed thresholds and a two-sigma rule."""

import math
from collections.abc import Callable
from typing import cast

from tickstate.engine import Engine
from tickstate.errors import SettingsError
from tickstate.estimators.time_weighted_moments import TimeWeightedMoments
from tickstate.research.paper.base import EquityCurve, Paper, PaperResult
from tickstate.signals import Inventory
from tickstate.strategies.base import BPS
from tickstate.strategies.stablecoin import Stablecoin
from tickstate.strategies.stablecoin.markets import DUST, Markets
from tickstate.ticks import BUY, NOTICE, SECOND_NS, SELL

FIXED_THRESHOLDS_BPS = (3.0, 5.0, 10.0)
_SIGMA_HALF_LIFE_S, _SIGMA_WARM_UP_S = 86_400.0, 3600.0
# A block at the least, so that an order on an exchange pair is not filled by the next tick.
_DELAY_NS = 12 * SECOND_NS

# Gives the signed size that it wants to trade, from the position.
Rule = Callable[[float], float]


class Account:
    """One rule's cash and position. An order waits for a later price, whatever that is."""

    def __init__(self, label: str, rule: Rule, markets: Markets, size: float) -> None:
        self.label, self._rule, self._markets, self._dust = label, rule, markets, DUST * size
        self.position = self._cash = self._fees = self._profit = self._trip_start = 0.0
        self._order, self._due_ns = 0.0, 0
        self._trades = self._trips = self._losing_trips = 0
        self._best = self._drawdown = 0.0
        self._equity = EquityCurve()

    def settle(self, now_ns: int) -> bool:
        """Fill what is due, and mark the position. Gives whether there was a fill."""
        is_filled = bool(self._order) and now_ns >= self._due_ns and self._fill()
        if is_filled or self.position or not self._trades:
            self._profit = self._cash + self._closing_value()
            self._best = max(self._best, self._profit)
            self._drawdown = max(self._drawdown, self._best - self._profit)
        self._equity.add(now_ns, self._profit)
        return is_filled

    def decide(self, now_ns: int) -> None:
        if not self._order:
            self._order, self._due_ns = self._rule(self.position), now_ns + _DELAY_NS

    def _fill(self) -> bool:
        side = BUY if self._order > 0.0 else SELL
        size, self._order = min(abs(self._order), self._markets.depth(side)), 0.0
        if size <= self._dust:
            return False
        for leg, leg_side in zip(self._markets.traded, (side, -side), strict=False):
            self._cash -= leg_side * size * leg.average_price(leg_side, size) + leg.gas
            self._fees += size * leg.price * leg.fee(leg_side) + leg.gas
        self.position += side * size
        self._trades += 1
        if abs(self.position) <= self._dust:
            closed = self._cash + self._closing_value()
            self._trips += 1
            self._losing_trips += closed < self._trip_start
            self._trip_start = closed
        return True

    def _closing_value(self) -> float:
        """At the mid less fee and gas; impact is left out, since depth may be unknown."""
        value, size = 0.0, abs(self.position)
        side = SELL if self.position > 0.0 else BUY
        for leg, leg_side in zip(self._markets.traded, (side, -side), strict=False):
            gas = leg.gas if size > self._dust else 0.0
            value -= size * leg.price * (leg_side + leg.fee(leg_side)) + gas
        return value

    def result(self) -> PaperResult:
        figures = {
            "round trips": self._trips,
            "losing round trips": self._losing_trips,
            "worst drawdown": self._drawdown,
            "open position": self.position,
        }
        points = self._equity.points
        return PaperResult(self.label, self._profit, self._fees, self._trades, points, figures)


class StablecoinPaper(Paper):
    kind = "stablecoin"

    def __init__(self, engine: Engine, name: str) -> None:
        super().__init__(engine, name)
        strategy = cast(Stablecoin, engine.channels[name].strategy)
        self._markets, self._size = strategy.markets, strategy.settings.size
        self._moments = TimeWeightedMoments(_SIGMA_HALF_LIFE_S)
        self._gap_bps, self._first_ns, self._last_ns = math.nan, 0, 0
        rules: dict[str, Rule] = {"tickstate": self._follow_signal}
        rules |= {f"fixed {bps:g} bp": self._fixed(bps) for bps in FIXED_THRESHOLDS_BPS}
        rules["two sigma"] = self._two_sigma
        self._accounts = [
            Account(label, rule, self._markets, self._size) for label, rule in rules.items()
        ]

    def on_tick(self, instrument: str, kind: int, now_ns: int) -> None:
        markets = self._markets
        if instrument != markets.own.name or kind == NOTICE or now_ns == self._last_ns:
            return
        if mistake := markets.mistake():
            raise SettingsError(f"strategies.{self.name}: {mistake}")
        if not all(leg.is_fresh(now_ns) for leg in markets.traded):
            return
        if self._last_ns:
            self._moments.update(self._gap_bps, (now_ns - self._last_ns) / SECOND_NS)
        self._gap_bps = math.log(markets.own.price / markets.anchor) / BPS
        self._first_ns, self._last_ns = self._first_ns or now_ns, now_ns
        for account in self._accounts:
            if account.settle(now_ns) and account is self._accounts[0]:
                self.engine.send(self.name, now_ns, Inventory(position=account.position))
            account.decide(now_ns)

    def _follow_signal(self, position: float) -> float:
        values = self.engine.signal(self.name).values
        action, size = values["action"], values["size"]
        if values["exposed"]:
            action, size = values["reduce"], values["reduce_size"]
        return 0.0 if action in ("none", None) else float(size if action == "buy" else -size)

    def _fixed(self, threshold_bps: float) -> Rule:
        return lambda position: self._revert(self._gap_bps, threshold_bps, position)

    def _two_sigma(self, position: float) -> float:
        if self._last_ns - self._first_ns < _SIGMA_WARM_UP_S * SECOND_NS:
            return 0.0
        sd_bps = math.sqrt(self._moments.variance)
        return self._revert(self._gap_bps - self._moments.mean, 2.0 * sd_bps, position)

    def _revert(self, deviation_bps: float, threshold_bps: float, position: float) -> float:
        """Hold one size against a gap beyond the threshold, until the gap has closed."""
        dust = DUST * self._size
        if abs(position) > dust and position * deviation_bps >= 0.0:
            return -position
        wanted = -math.copysign(self._size, deviation_bps) - position
        return wanted if abs(deviation_bps) > threshold_bps and abs(wanted) > dust else 0.0

    def results(self) -> list[PaperResult]:
        return [account.result() for account in self._accounts]

    def assumptions(self) -> str:
        return (
            "An order fills at the first recorded price at least 12 s later (in minute data, the "
            "next minute's), however far that has moved, and only as far as the liquidity that "
            "the recording shows. Each fill pays fee, price impact and gas; it does not move later "
            "prices. An open position is marked at the mid less fee and gas. During a depeg the "
            "strategy closes a position in the coin that fell. The baselines hold one size at "
            "most and have no guard: a fixed threshold trades back to par, and two sigma back to "
            "a mean with a half-life of one day."
        )
