"""Simulated pairs whose regime breaks, and the allocator's trial on them."""

import functools
from typing import NamedTuple

import msgspec
import numpy as np

from tickstate.compiled import Vector
from tickstate.estimators.allocator import Allocator
from tickstate.research.pairs.backtest import DEFAULTS, Backtest, Trades, train_allocator
from tickstate.research.pairs.intervals import Estimate, independent_mean
from tickstate.research.pairs.jobs import Map
from tickstate.strategies.pairs.settings import PairsSettings

DAY_S = 86_400.0
FEE = 5e-4
_BARS = 1500
# A bar's moves of ln b and of the spread, and how much of a broken spread's move carries on.
_MARKET_SD, _SPREAD_SD, _MOMENTUM = 0.012, 0.008, 0.5
_FIRST_UNSEEN_SEED = 1_000_000


class SimulatedPair(NamedTuple):
    a: Vector
    b: Vector
    t: Vector
    breaks_at: int


def simulate_pair(
    seed: int, bars: int = _BARS, breaks_at: int | None = None, momentum: float = _MOMENTUM
) -> SimulatedPair:
    """The spread reverts with a half-life of 2 to 10 days, and from `breaks_at` wanders off.

    Its moves are as large as before, so their size gives nothing away. Without `momentum` it is
    a random walk. By default it breaks in the middle half.
    """
    from scipy.signal import lfilter  # Slow to import, and the command has no use for it.

    rng = np.random.default_rng(seed)
    kept, hedge_ratio = 0.5 ** (1.0 / rng.uniform(2.0, 10.0)), rng.uniform(0.5, 1.5)
    at = int(rng.integers(bars // 4, 3 * bars // 4)) if breaks_at is None else breaks_at
    x, shocks = rng.normal(0.0, _MARKET_SD, bars).cumsum(), rng.normal(0.0, _SPREAD_SD, bars)
    spread = lfilter([1.0], [1.0, -kept], shocks)
    if at < bars:
        moves = lfilter([np.sqrt(1.0 - momentum**2)], [1.0, -momentum], shocks[at:])
        spread[at:] = spread[at - 1] + moves.cumsum()
    a, b = 100.0 * np.exp(hedge_ratio * x + spread), 100.0 * np.exp(x)
    return SimulatedPair(a, b, np.arange(0.0, bars * DAY_S, DAY_S), at)


class Trial(NamedTuple):
    """Mean returns per pair after fees. A constant's is linear in it, so 0 or 1 is the best."""

    allocator: Estimate
    all_in: Estimate
    over_all_in: Estimate


def run_trial(
    pairs: int = 400,
    halt_on_break: bool = True,
    momentum: float = _MOMENTUM,
    seed: int = 0,
    map_jobs: Map = map,
) -> Trial:
    """Train on `pairs` seeds, and test on as many others."""
    settings = msgspec.structs.replace(DEFAULTS, halt_on_break=halt_on_break)
    seeds = range(seed * pairs, (seed + 1) * pairs)
    histories = map_jobs(functools.partial(_history, settings, momentum), seeds)
    test = functools.partial(_test, settings, momentum, train_allocator(list(histories), seed))
    sized, all_in = np.array(list(map_jobs(test, [_FIRST_UNSEEN_SEED + s for s in seeds]))).T
    return Trial(*map(independent_mean, (sized, all_in, sized - all_in)))


def _backtest(settings: PairsSettings, momentum: float, seed: int) -> Backtest:
    a, b, t, _ = simulate_pair(seed, momentum=momentum)
    return Backtest(a, b, t, settings, FEE)


def _history(settings: PairsSettings, momentum: float, seed: int) -> Trades:
    return _backtest(settings, momentum, seed).trades()


def _test(settings: PairsSettings, momentum: float, allocator: Allocator, seed: int) -> list[float]:
    backtest = _backtest(settings, momentum, seed)
    accounts = backtest.account(backtest.shares(allocator)), backtest.account(1.0)
    return [float(gains.sum() - fees.sum()) for gains, fees in accounts]
