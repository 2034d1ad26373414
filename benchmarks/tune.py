"""The searches on the trend example, and their speed beside scipy on a pandas objective.

    python -m benchmarks.tune SPY.csv [MORE_DAILY_FILES...]

Every file gives a row of hit rates. The first is also timed, in CPU time on one core.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import differential_evolution

from tickstate.connectors.files import open_recording
from tickstate.research.tuning import Backtest, tune

NAME, FEE_BPS = "us:DAILY", 1.0
SETTINGS = {
    "strategies": {"trend": {"kind": "trend", "instrument": NAME}},
    "instruments": {NAME: {"taker_fee_bps": FEE_BPS}},
}
RANGES = {"fast_bars": (2, 50), "slow_bars": (51, 250)}


def ours(path, **options):
    backtest = Backtest(SETTINGS, [open_recording(path, NAME)])
    return tune(backtest, RANGES, folds=0, workers=1, **options)


def full_grid(path):
    search = ours(path, method="grid").search
    return dict(zip((tuple(point.values()) for point in search.points), search.scores, strict=True))


def hit_rate(surface, method, seeds=100):
    """The share of seeds that end in the best 0.5%, and the most evaluations that one took."""
    bar = sorted(surface.values())[-(len(surface) // 200)]

    def objective(fast_bars, slow_bars):
        return surface[fast_bars, slow_bars]

    runs = [tune(objective, RANGES, method=method, seed=seed, workers=1) for seed in range(seeds)]
    return np.mean([run.score >= bar for run in runs]), max(len(r.search.points) for r in runs)


def pandas_objective(path):
    table = pd.read_csv(path)
    closes = table["Adj Close" if "Adj Close" in table else "adjusted_close"]
    logs, returns = np.log(closes), closes.pct_change().fillna(0.0)

    def sharpe(fast, slow):
        gap = logs.ewm(span=fast, adjust=False).mean() - logs.ewm(span=slow, adjust=False).mean()
        held = ((gap > 0) & (logs.index >= slow - 1)).astype(float).shift(1, fill_value=0.0)
        profits = held.shift(1, fill_value=0.0) * returns - FEE_BPS * 1e-4 * held.diff().abs()
        return profits.mean() / profits.std() * 252**0.5

    return sharpe


def timed(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def compare_speed(path):
    ours(path, budget=1)
    grid_s, surface = timed(lambda: full_grid(path))
    sharpe, sample = pandas_objective(path), list(surface)[::10]
    loop_s, theirs = timed(lambda: [sharpe(*point) for point in sample])
    gap = max(abs(surface[point] - score) for point, score in zip(sample, theirs, strict=True))
    print(
        f"grid: {grid_s:.2f} s; pandas {10 * loop_s:.2f} s (10 x a tenth); scores within {gap:.2g}"
    )

    read_s, backtest = timed(lambda: Backtest(SETTINGS, [open_recording(path, NAME)]))
    search_s, _ = timed(lambda: tune(backtest, RANGES, folds=0, workers=1))
    print(f"tickstate: reading {read_s:.3f} s, then a search {search_s:.3f} s")
    read_s, sharpe = timed(lambda: pandas_objective(path))
    options = {"integrality": [True, True], "seed": 0, "popsize": 5, "maxiter": 18, "tol": 0}
    bounds = list(RANGES.values())
    search_s, peer = timed(lambda: differential_evolution(lambda x: -sharpe(*x), bounds, **options))
    print(f"scipy and pandas: reading {read_s:.3f} s, then {peer.nfev} points {search_s:.3f} s")


if __name__ == "__main__":
    paths = [Path(argument) for argument in sys.argv[1:]] or sys.exit(__doc__)
    compare_speed(paths[0])
    for path in paths:
        surface = full_grid(path)
        rates = {m: hit_rate(surface, m)[0] for m in ("global", "ascent", "random")}
        print(path.name, *(f"{method} {rate:.0%}" for method, rate in rates.items()), flush=True)
