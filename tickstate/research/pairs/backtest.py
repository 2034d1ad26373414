"""Runs the daemon's signal and sizer over two columns of prices."""

from typing import NamedTuple

import numpy as np

from tickstate.compiled import Ints, Matrix, Results, Vector, run_batch
from tickstate.estimators.allocator import Allocator
from tickstate.strategies.pairs.settings import PairsSettings
from tickstate.strategies.pairs.signal import PairSignal
from tickstate.strategies.pairs.sizer import Sizer, new_allocator

DEFAULTS = PairsSettings(legs=("series:a", "series:b"))
# A short history is shown again until this many trades have been, but only so often.
_ENOUGH_TRADES, _MOST_PASSES = 20_000, 5


class Trades(NamedTuple):
    """The finished trades: what an allocator saw of each, and its full-size return after fees."""

    features: Matrix
    returns: Vector


class Account(NamedTuple):
    """For each bar, in shares of capital; profits are not reinvested."""

    gains: Vector
    fees: Vector


class Backtest:
    """`t` is each bar's time in seconds, and `fee` a fraction of the value traded."""

    def __init__(
        self, a: Vector, b: Vector, t: Vector, settings: PairsSettings = DEFAULTS, fee: float = 0.0
    ) -> None:
        self.prices, self._fee = np.column_stack([a, b]), fee
        self.signal = PairSignal(settings, fee, fee)
        self.bars: Results = run_batch(self.signal, "update", (a, b, t), {})
        self.is_open = self.bars.units_a != 0.0

    def trades(self) -> Trades:
        returns = self.bars.closed_return[~np.isnan(self.bars.closed_return)]
        return Trades(self.bars.features[self.bars.has_opened][: len(returns)], returns)

    def shares(self, allocator: Allocator) -> Vector:
        """At each bar, as chosen by a copy of the allocator that learns from each trade it ends."""
        bars, sizer = self.bars, Sizer(0.0, allocator.copy())
        return run_batch(
            sizer, "update", (bars.closed_return, bars.has_opened, bars.features), {}
        ).share

    def account(self, shares: Vector | float, delay_bars: int = 0) -> Account:
        units = np.column_stack([self.bars.units_a * shares, self.bars.units_b * shares])
        return account_for(self.prices, units, self._fee, delay_bars)


def account_for(prices: Matrix, units: Matrix, fee: float, delay_bars: int = 0) -> Account:
    """`units` are wanted after each bar. What is open at the end is closed at the last prices."""
    units = np.pad(units, ((1 + delay_bars, 0), (0, 0)))[: len(units) + 1]
    units[-1] = 0.0
    moves = np.diff(prices, axis=0, prepend=prices[:1])
    traded = np.abs(np.diff(units, axis=0)) * prices
    return Account((units[:-1] * moves).sum(axis=1), fee * traded.sum(axis=1))


def train_allocator(histories: list[Trades], seed: int = 0) -> Allocator:
    """Trades are shuffled, or the replay memory would hold one pair or one month at a time."""
    allocator, rng = new_allocator(seed), np.random.default_rng(seed)
    if not any(len(trades.returns) for trades in histories):
        return allocator
    features, returns = (np.concatenate(column) for column in zip(*histories, strict=True))
    for _ in range(min(max(_ENOUGH_TRADES // len(returns), 1), _MOST_PASSES)):
        order: Ints = rng.permutation(len(returns))
        allocator.update_many(features[order], returns[order])
    return allocator
