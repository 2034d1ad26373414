"""Turns the gap, its costs and the position into an order."""

import math
from typing import Literal, NamedTuple

from tickstate.strategies.base import BPS
from tickstate.strategies.stablecoin.excursion import Excursion
from tickstate.strategies.stablecoin.markets import DUST, Costs, Markets
from tickstate.strategies.stablecoin.position import Position
from tickstate.strategies.stablecoin.settings import StablecoinSettings
from tickstate.strategies.stablecoin.watch import PegWatch
from tickstate.ticks import BUY, SECOND_NS, SELL

_PEAK_WINDOW_S = 300.0


class Order(NamedTuple):
    intent: Literal["enter", "exit", "reduce"]
    side: int
    size: float
    amount_in: float
    min_output: float


class Trigger:
    def __init__(self, settings: StablecoinSettings, markets: Markets) -> None:
        self._settings, self._markets = settings, markets
        self.watch, self.position = PegWatch(settings), Position()
        self.excursion = Excursion(settings.confirm_s, settings.settle_s)
        self.forget_prices()
        self.order: Order | None = None
        self.blocked_by: str | None = None
        self.triggers = 0
        self._peaks_bps, self._peak_window = [-math.inf, -math.inf], 0.0

    @property
    def peak_edge_bps(self) -> float:
        return max(self._peaks_bps)

    def forget_prices(self) -> None:
        self.costs = Costs()
        self.deviation_bps = self.threshold_bps = self.edge_bps = math.nan

    def decide(self) -> None:
        traded = self._markets.traded
        first_s, last_s = traded[0].seen_ns / SECOND_NS, traded[-1].seen_ns / SECOND_NS
        if first_s > last_s:
            first_s, last_s = last_s, first_s
        settings, watch, held = self._settings, self.watch, self.position.held
        self.deviation_bps = deviation_bps = watch.gap_bps - watch.level_bps
        side, dust = BUY if deviation_bps < 0.0 else SELL, DUST * settings.size
        room = settings.position_limit - side * held
        self.costs = self._markets.costs(min(room, settings.size) if room > dust else settings.size)
        self.threshold_bps = self.costs.total_bps + settings.deviations * watch.sd_bps
        self.edge_bps = abs(deviation_bps) - self.costs.total_bps
        self._note_peak(last_s)
        obstacle = self.excursion.obstacle(deviation_bps, self.threshold_bps, last_s, first_s)
        is_back = held * (watch.gap_bps - self._exit_gap_bps(abs(held) > dust)) >= 0.0
        is_beyond = abs(deviation_bps) > self.threshold_bps
        before, self.order, self.blocked_by = self.order, None, None
        if watch.guard.cause:
            self.order = self._closing("reduce") if abs(held) > dust else None
        elif abs(held) > dust and (is_back or (is_beyond and side * held < 0.0)):
            self.order = self._closing("exit")
        elif is_beyond:
            self.blocked_by = obstacle if room > dust else "position_limit"
            if not self.blocked_by:
                slippage_bps = min(settings.slippage_bps, self.edge_bps / 2)
                self.order = self._order("enter", side, self.costs.size, slippage_bps)
                self.triggers += before is None or before[:2] != self.order[:2]

    def _exit_gap_bps(self, is_open: bool) -> float:
        watch, kept = self.watch, self.position.exit_gap_bps
        if kept is None or not is_open or (not watch.guard.cause and watch.is_out_of_reach(kept)):
            kept = self.position.exit_gap_bps = watch.level_bps
        return kept

    def _closing(self, intent: Literal["exit", "reduce"]) -> Order | None:
        held, markets = self.position.held, self._markets
        side = SELL if held > 0.0 else BUY
        size = min(abs(held), self._settings.size, markets.depth(side))
        if size <= DUST * self._settings.size:
            return None
        return self._order(intent, side, size, self._settings.slippage_bps)

    def _order(
        self, intent: Literal["enter", "exit", "reduce"], side: int, size: float, slack_bps: float
    ) -> Order:
        worth = size * self._markets.own.average_price(side, size)
        paid, received = (worth, size) if side == BUY else (size, worth)
        return Order(intent, side, size, paid, received * (1.0 - slack_bps * BPS))

    def _note_peak(self, t: float) -> None:
        """A scrape would otherwise miss an edge that lasted a block."""
        if (window := t // _PEAK_WINDOW_S) != self._peak_window:
            is_next = window == self._peak_window + 1
            self._peaks_bps = [self._peaks_bps[1] if is_next else -math.inf, -math.inf]
            self._peak_window = window
        if not self.watch.guard.cause and self.edge_bps > self._peaks_bps[1]:
            self._peaks_bps[1] = self.edge_bps
