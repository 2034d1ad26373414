"""Trades the pairs signal on paper, at its own prices and a tick later."""

from typing import cast

import numpy as np
from msgspec.structs import replace

from tickstate.engine import Engine
from tickstate.research.paper.base import EquityCurve, Paper, PaperResult
from tickstate.strategies.base import BPS, LIVE
from tickstate.strategies.feed import Feed
from tickstate.strategies.pairs import Pairs
from tickstate.strategies.pairs.signal import PairSignal
from tickstate.ticks import NOTICE, SECOND_NS

CAPITAL = 10_000.0


class _Account:
    def __init__(self, label: str, feeds: tuple[Feed, Feed]) -> None:
        self.label, self._feeds = label, feeds
        self.wanted, self._held = [0.0, 0.0], [0.0, 0.0]
        self._cash = self._fees = self._profit = self._best = self._drawdown = 0.0
        self._fills, self._equity = 0, EquityCurve()

    def fill(self, leg: int) -> None:
        feed, units = self._feeds[leg], self.wanted[leg] - self._held[leg]
        if units:
            price = (feed.ask if units > 0.0 else feed.bid) if feed.quotes else feed.price
            fee = abs(units) * price * (feed.terms.taker_fee_bps or 0.0) * BPS
            self._cash -= units * price + fee
            self._held[leg], self._fees = self.wanted[leg], self._fees + fee
            self._fills += 1

    def mark(self, now_ns: int) -> None:
        legs = zip(self._held, self._feeds, strict=True)
        self._profit = self._cash + sum(units * feed.price for units, feed in legs if units)
        self._best = max(self._best, self._profit)
        self._drawdown = max(self._drawdown, self._best - self._profit)
        self._equity.add(now_ns, self._profit)

    def result(self) -> PaperResult:
        figures = {"return %": 100 * self._profit / CAPITAL, "worst drawdown": self._drawdown}
        points = self._equity.points
        return PaperResult(self.label, self._profit, self._fees, self._fills, points, figures)


class PairsPaper(Paper):
    kind = "pairs"

    def __init__(self, engine: Engine, name: str) -> None:
        super().__init__(engine, name)
        self._node = engine.channels[name].node
        self._strategy = strategy = cast(Pairs, engine.channels[name].strategy)
        self._feeds = feeds = strategy.a, strategy.b
        self._legs = {feed.instrument.id: leg for leg, feed in enumerate(feeds)}
        self._own, self._late = _Account("tickstate", feeds), _Account("a tick late", feeds)
        self._constant = _Account(f"constant {strategy.settings.allocation:.0%}", feeds)
        self._accounts = [self._own, self._late] + [self._constant] * len(strategy.sizer.learners)
        self._bars, self._ordered_ns = strategy.signal.bars, 0
        # Nobody resumes a replay, so this shows what a halt saved or cost.
        self._unhalted = PairSignal(replace(strategy.settings, halt_on_break=False))
        self._unhalted.restore(strategy.signal.save())
        self._regardless = _Account(f"never halted, {strategy.settings.allocation:.0%}", feeds)
        self._halted_ns: int | None = None

    def on_tick(self, instrument: str, kind: int, now_ns: int) -> None:
        leg, strategy, signal = self._legs.get(instrument), self._strategy, self._strategy.signal
        if leg is None or kind == NOTICE:
            return
        if now_ns < self._feeds[leg].fresh_until_ns and now_ns > self._ordered_ns:
            self._late.fill(leg)
        if signal.bars == self._bars:
            return
        self._bars, self._ordered_ns = signal.bars, now_ns
        if signal.has_opened or not signal.side:
            capital = CAPITAL if self._node.status == LIVE else 0.0
            for account in self._accounts:
                is_constant = account is self._constant
                share = strategy.settings.allocation if is_constant else strategy.sizer.share
                account.wanted = [capital * share * u for u in (signal.units_a, signal.units_b)]
        self._trade_regardless(now_ns)
        # Only at bars, since between them one leg's price may be a bar older than the other's.
        for account in *self._accounts, self._regardless:
            for leg in () if account is self._late else (0, 1):
                account.fill(leg)
            account.mark(now_ns)

    def _trade_regardless(self, now_ns: int) -> None:
        strategy, unhalted = self._strategy, self._unhalted
        if strategy.signal.breakage and self._halted_ns is None:
            self._halted_ns = now_ns
        unhalted.update(strategy.a.price, strategy.b.price, now_ns / SECOND_NS)
        capital = CAPITAL * strategy.settings.allocation
        self._regardless.wanted = [capital * unhalted.units_a, capital * unhalted.units_b]

    def results(self) -> list[PaperResult]:
        accounts = self._accounts + [self._regardless] * (self._halted_ns is not None)
        return [account.result() for account in accounts]

    def assumptions(self) -> str:
        free = [feed.instrument.id for feed in self._feeds if feed.terms.taker_fee_bps is None]
        unknown = f" No fee is charged on {' or '.join(free)}: set taker_fee_bps." if free else ""
        halt = ""
        if self._halted_ns is not None:
            when = np.datetime_as_string(np.datetime64(self._halted_ns, "ns"), "m")
            halt = (
                f"The signal halted at {when.replace('T', ' ')} UTC, and nobody resumes a replay. "
                "The account that never halted trades on, as with halt_on_break = false. "
            )
        return (
            f"{halt}Capital is {CAPITAL:,.0f}, and profits are not reinvested. Any order fills "
            "at once at the bid or ask, or else the last price, for the taker fee. The late "
            "account waits for each leg's next tick, which on daily bars is the next close. A "
            f"leg's fill counts as a trade. Borrowing and funding are free.{unknown}"
        )
