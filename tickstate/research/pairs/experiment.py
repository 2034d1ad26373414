"""Trains on the years in which pairs were selected, and trades every one of them afterwards."""

import functools
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from tickstate.compiled import Ints, Matrix, Table, Vector
from tickstate.errors import InputError
from tickstate.estimators.allocator import Allocator
from tickstate.research.pairs.backtest import (
    DEFAULTS,
    Backtest,
    Trades,
    account_for,
    train_allocator,
)
from tickstate.research.pairs.intervals import Estimate, independent_mean, shared_ticker_mean
from tickstate.research.pairs.jobs import Map
from tickstate.research.pairs.price_baseline import price_baseline
from tickstate.research.pairs.prices import Prices
from tickstate.strategies.pairs.settings import PairsSettings

BASELINE_SHARE = 0.5
RULES = BASELINE, PRICE_BASELINE, ONLINE, NEVER_HALTED, LATE, ALLOCATED, CONTROL = (
    "baseline: fitted once",
    "baseline on raw prices",
    "online",
    "online, never halted",
    "online, a bar late",
    "allocator",
    "constant, same exposure",
)
# The allocator is trained on the trades of at most this many pairs, the most significant.
_MOST_TRAINING_PAIRS = 2000
_PERIODS = 30


class _Outcome(NamedTuple):
    """One pair's: a row for each rule, the control's at full size."""

    # For each bar of the test.
    gains: Matrix
    fees: Matrix
    trades: list[int]
    bars_open: int
    shares_held: float
    is_halted: bool


class Experiment(NamedTuple):
    """`gross`, `fees` and `trades` have a row for each of `RULES`, and a column for each pair.

    Returns are shares of a pair's capital over the whole test. The curves are means over pairs.
    """

    pairs: Table
    times_ns: Ints
    gross: Matrix
    fees: Matrix
    trades: Matrix
    gross_curves: Matrix
    net_curves: Matrix
    is_halted: Ints
    # The allocator's mean share while a trade was open.
    exposure: float
    allocator: Allocator

    def returns(self, rule: str, with_fees: bool) -> Vector:
        index = RULES.index(rule)
        returns: Vector = self.gross[index] - with_fees * self.fees[index]
        return returns

    def mean(self, rule: str, with_fees: bool, less: str | None = None) -> Estimate:
        other = self.returns(less, with_fees) if less else 0.0
        return shared_ticker_mean(self.returns(rule, with_fees) - other, self.pairs)

    def over_time(self, rule: str, less: str) -> Estimate:
        """The lead after fees, with an interval from its gains in equal parts of the test."""
        lead = self.net_curves[RULES.index(rule)] - self.net_curves[RULES.index(less)]
        parts = np.array_split(np.diff(lead, prepend=0.0), min(_PERIODS, len(lead)))
        return independent_mean(len(parts) * np.array([part.sum() for part in parts]))

    @property
    def allocator_wins(self) -> bool:
        return self.mean(ALLOCATED, True, less=CONTROL).low > 0.0


def run_experiment(
    prices: Prices,
    pairs: Table,
    test_from_ns: int,
    fee: float = 5e-4,
    settings: PairsSettings = DEFAULTS,
    seed: int = 0,
    map_jobs: Map = map,
) -> Experiment:
    """`pairs` must have been selected on the prices before `test_from_ns`."""
    training, split = (
        prices.between(None, test_from_ns),
        int(prices.times_ns.searchsorted(test_from_ns)),
    )
    if not len(pairs) or split > len(prices.times_ns) - 2:
        raise InputError("the experiment needs a selected pair, and prices after the test's start")
    history = functools.partial(_history, training, replace(settings, halt_on_break=False), fee)
    histories = list(map_jobs(history, pairs[:_MOST_TRAINING_PAIRS].tolist()))
    allocator = train_allocator(histories, seed)

    test = functools.partial(_test, prices, split, settings, fee, allocator)
    sums, curves = [], np.zeros((2, len(RULES), len(prices.times_ns) - split))
    halted, bars_open, shares_held = [], 0, 0.0
    for outcome in map_jobs(test, pairs.tolist()):
        sums.append([outcome.gains.sum(axis=1), outcome.fees.sum(axis=1), outcome.trades])
        curves += outcome.gains, outcome.gains - outcome.fees
        halted.append(outcome.is_halted)
        bars_open, shares_held = bars_open + outcome.bars_open, shares_held + outcome.shares_held
    exposure = shares_held / bars_open if bars_open else BASELINE_SHARE
    gross, fees, trades = np.array(sums).transpose(1, 2, 0)
    gross_curves, net_curves = curves.cumsum(axis=2) / len(pairs)
    for table in gross, fees, gross_curves, net_curves:
        table[RULES.index(CONTROL)] *= exposure
    tables = gross, fees, trades, gross_curves, net_curves
    return Experiment(
        pairs, prices.times_ns[split:], *tables, np.array(halted), exposure, allocator
    )


def _history(prices: Prices, settings: PairsSettings, fee: float, pair: list[int]) -> Trades:
    return Backtest(*prices.columns(*pair), settings, fee).trades()


def _test(
    prices: Prices,
    split: int,
    settings: PairsSettings,
    fee: float,
    allocator: Allocator,
    pair: list[int],
) -> _Outcome:
    shared, columns = prices.shared(*pair), prices.columns(*pair)
    warm_up = int(shared.searchsorted(split))
    settings = replace(settings, warm_up_bars=warm_up, fit="online")
    unhalted = replace(settings, halt_on_break=False)
    once, online, never_halted = (
        Backtest(*columns, s, fee) for s in (replace(unhalted, fit="once"), settings, unhalted)
    )
    shares = online.shares(allocator)
    units, price_trades = price_baseline(*columns[:2], warm_up, settings)
    runs = [
        once.account(BASELINE_SHARE),
        account_for(once.prices, BASELINE_SHARE * units, fee),
        online.account(BASELINE_SHARE),
        never_halted.account(BASELINE_SHARE),
        online.account(BASELINE_SHARE, delay_bars=1),
        online.account(shares),
        online.account(1.0),
    ]
    accounts = np.zeros((len(RULES), 2, len(prices.times_ns) - split))
    accounts[:, :, shared[warm_up:] - split] = np.array(runs)[:, :, warm_up:]
    trades = {
        BASELINE: once.signal.trades,
        PRICE_BASELINE: price_trades,
        NEVER_HALTED: never_halted.signal.trades,
    }
    return _Outcome(
        accounts[:, 0],
        accounts[:, 1],
        [trades.get(rule, online.signal.trades) for rule in RULES],
        int(online.is_open.sum()),
        float(shares[online.is_open].sum()),
        bool(online.signal.breakage),
    )
