"""Holds what a `trend` signal says on paper, beside buying and holding."""

import math
from typing import Final, cast

import numpy as np

from tickstate.compiled import Ints, Matrix, State, Vector, compiled, run_batch, state
from tickstate.engine import Engine
from tickstate.engine.node import Node
from tickstate.research.paper.base import Paper, PaperResult
from tickstate.research.thinning import thin
from tickstate.strategies.base import BPS, StrategySettings
from tickstate.strategies.trend import Trend
from tickstate.strategies.trend.rule import Rule
from tickstate.strategies.trend.settings import TrendSettings
from tickstate.ticks import NOTICE, YEAR_NS

NOTIONAL = 1000.0
_ASSUMED_FEE_BPS = 5.0
_LOG_CLOSE, _ASKED, _BEFORE, _AFTER, _FEES, _COST = 0, 1, 2, 3, 4, 5
_BUFFER = 1024


@state
class _Notes(State):
    """What each bar would pay before and after an order's fill, whatever is held.

    Both methods give whether the buffer is full.
    """

    _trend: Final[Trend]
    _node: Final[Node]
    # By member: its fee, its last close, and the price and half spread of this bar's fill.
    _fees: Vector
    _closes: Vector
    _fills: Vector
    _half_spreads: Vector
    _closed_ns: int
    ends_ns: Ints
    columns: Matrix
    count: int

    def __init__(self, trend: Trend, node: Node, fees: Vector) -> None:
        self._trend, self._node, self._fees = trend, node, fees
        self._closes, self._fills, self._half_spreads = np.zeros((3, len(fees)))
        self.ends_ns, self.columns = np.zeros(_BUFFER, np.int64), np.zeros((6, _BUFFER))

    @compiled
    def note_tick(self, member: int, now_ns: int) -> bool:
        if not self._fills[member] and 0 < self._closed_ns < now_ns:
            feed = self._trend.feeds[member]
            is_fresh = now_ns < min(feed.fresh_until_ns, self._node.valid_until_ns)
            if is_fresh and feed.price > 0.0 and not feed.is_halted:
                self._fills[member] = feed.price
                if feed.quotes:
                    self._half_spreads[member] = 0.5 * (feed.ask - feed.bid) / feed.mid
        return self.note_bar()

    @compiled
    def note_bar(self) -> bool:
        bars, row = self._trend.bars, self.count
        if bars.closed_ns == self._closed_ns:
            return False
        before, after, fees, half_spreads, held = 0.0, 0.0, 0.0, 0.0, 0
        for i in range(len(self._closes)):
            if self._closes[i]:
                fill = self._fills[i] if self._fills[i] else bars.closes[i]
                before += (fill - self._closes[i]) / self._closes[i]
                after += (bars.closes[i] - fill) / self._closes[i]
                fees += self._fees[i]
                half_spreads += self._half_spreads[i]
                held += 1
            self._closes[i], self._fills[i] = bars.closes[i], 0.0
        share, columns = NOTIONAL / max(held, 1), self.columns
        columns[_BEFORE, row], columns[_AFTER, row] = share * before, share * after
        columns[_FEES, row], columns[_COST, row] = share * fees, share * (fees + half_spreads)
        columns[_LOG_CLOSE, row], columns[_ASKED, row] = bars.log_close, self._trend.rule.position
        self.ends_ns[row] = self._closed_ns = bars.closed_ns
        self.count += 1
        return self.count == _BUFFER


class TrendPaper(Paper):
    """The orders do not move the market, so one replay prices any rule on the same bars."""

    kind = "trend"
    default_score = "sharpe"

    def __init__(self, engine: Engine, name: str) -> None:
        super().__init__(engine, name)
        channel = engine.channels[name]
        trend = cast(Trend, channel.strategy)
        self._bar_s = trend.settings.bar_s
        self._members = {feed.instrument.id: member for member, feed in enumerate(trend.feeds)}
        fees_bps = [feed.terms.taker_fee_bps for feed in trend.feeds]
        self._is_fee_assumed = None in fees_bps
        fees = BPS * np.array([_ASSUMED_FEE_BPS if fee is None else fee for fee in fees_bps])
        self._notes = _Notes(trend, channel.node, fees)
        self._parts: list[tuple[Ints, Matrix]] = [(np.zeros(0, np.int64), np.zeros((6, 0)))]
        engine.on_change(self._on_change)

    def on_tick(self, instrument: str, kind: int, now_ns: int) -> None:
        member = self._members.get(instrument)
        if member is not None and kind != NOTICE and self._notes.note_tick(member, now_ns):
            self._empty_buffer()

    def _on_change(self, name: str) -> None:
        # A bar may close between ticks.
        if name == self.name and self._notes.note_bar():
            self._empty_buffer()

    def _empty_buffer(self) -> None:
        notes, count = self._notes, self._notes.count
        self._parts.append((notes.ends_ns[:count].copy(), notes.columns[:, :count].copy()))
        notes.count = 0

    def _bars(self) -> tuple[Ints, Matrix]:
        if self._notes.count or len(self._parts) > 1:
            self._empty_buffer()
            ends_ns, columns = zip(*self._parts, strict=True)
            self._parts = [(np.hstack(ends_ns), np.hstack(columns))]
        return self._parts[0]

    def _trade(self, positions: Vector) -> tuple[Vector, Vector]:
        """Each bar's profit and size traded, when `positions` are asked for at the closes."""
        bars, asked = self._bars()[1], np.concatenate([[0.0, 0.0], positions])
        old, new = asked[:-2], asked[1:-1]
        traded = np.abs(new - old)
        return old * bars[_BEFORE] + new * bars[_AFTER] - traded * bars[_COST], traded

    def profits_with(self, settings: StrategySettings) -> tuple[Ints, Vector] | None:
        """What a replay with these settings would make in each bar, if it has the same bars."""
        assert isinstance(settings, TrendSettings)
        if settings.bar_s != self._bar_s:
            return None
        ends_ns, bars = self._bars()
        steps = run_batch(Rule(settings), "update", (bars[_LOG_CLOSE],), {}, "position")
        return ends_ns, self._trade(steps.position)[0]

    def results(self) -> list[PaperResult]:
        asked = self._bars()[1][_ASKED]
        return [self._result(self.name, asked), self._result("buy and hold", np.ones(len(asked)))]

    def _result(self, label: str, positions: Vector) -> PaperResult:
        (profits, traded), (ends_ns, bars) = self._trade(positions), self._bars()
        equity, figures = profits.cumsum(), {}
        if len(profits) > 1:
            bars_a_year = len(profits) * YEAR_NS / (ends_ns[-1] - ends_ns[0])
            sd = profits.std(ddof=1) or math.inf
            figures = {
                "Sharpe ratio": float(profits.mean() / sd * math.sqrt(bars_a_year)),
                "Largest drawdown": float((np.maximum.accumulate(equity) - equity).max()),
                "In the market, %": float(100.0 * np.abs(positions).mean()),
            }
        times_ns, marks = thin(ends_ns, equity[:, None])
        points = list(zip(times_ns.tolist(), marks[:, 0].tolist(), strict=True))
        fees, trades = float(traded @ bars[_FEES]), int(np.count_nonzero(traded))
        return PaperResult(label, float(profits.sum()), fees, trades, points, figures)

    def assumptions(self) -> str:
        fee = f", taken as {_ASSUMED_FEE_BPS:g} bps where taker_fee_bps is not set"
        return (
            f"A position is {NOTIONAL:,.0f} of the quote currency, shared equally in a basket and "
            "brought back to that at each close without cost. A change fills at the first price "
            "after the close that prompted it: on daily bars, the next day's close. It pays half "
            "the recorded spread and the taker fee"
            f"{fee if self._is_fee_assumed else ''}. A position is kept while the signal is stale, "
            "and marked at the last close. Cash earns nothing, and borrowing is free."
        )
