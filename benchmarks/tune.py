"""Tuning the trend example on 20 years of days, beside scipy on a pandas objective.

`python -m benchmarks.tune DAILY_FILE...` prints instead how often each search finds the best.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import differential_evolution

from benchmarks.support.processes import best_cpu_s
from benchmarks.support.table import versus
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
    assert np.allclose([surface[point] for point in sample], theirs, atol=0.05)
    label = f"A grid of {len(surface):,} points, with reading"
    yield versus(label, grid_s, "s", "pandas, scaled from a tenth", 10 * loop_s, 2)

    def read():
        return Backtest(SETTINGS, [open_recording(path, NAME)])

    # One garbage collection takes several times as long as either.
    read_s, peer_read_s = best_cpu_s({"own": read, "peer": lambda: pandas_objective(path)}).values()
    backtest = read()
    search_s, _ = timed(lambda: tune(backtest, RANGES, folds=0, workers=1))
    options = {"integrality": [True, True], "seed": 0, "popsize": 5, "maxiter": 18, "tol": 0}
    bounds = list(RANGES.values())
    peer_s, _ = timed(lambda: differential_evolution(lambda x: -sharpe(*x), bounds, **options))
    yield versus("A search of 190 points", search_s * 1e3, "ms", "scipy + pandas", peer_s * 1e3, 2)
    cause = "it also checks the settings, and works out the layout, the dates and the bars"
    yield versus("Reading the file", read_s * 1e3, "ms", "pandas", peer_read_s * 1e3, 2, cause)


def rows():
    days = pd.bdate_range("2000-01-03", periods=5000)
    closes = 100 * np.exp(np.random.default_rng(0).normal(3e-4, 0.01, len(days)).cumsum())
    columns = dict.fromkeys(["Open", "High", "Low", "Close", "Adj Close"], closes.round(4))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "daily.csv"
        pd.DataFrame({"Date": days} | columns | {"Volume": 1000}).to_csv(path, index=False)
        yield from compare_speed(path)


if __name__ == "__main__":
    paths = [Path(argument) for argument in sys.argv[1:]] or sys.exit(__doc__)
    for path in paths:
        surface = full_grid(path)
        rates = {m: hit_rate(surface, m)[0] for m in ("global", "ascent", "random")}
        print(path.name, *(f"{method} {rate:.0%}" for method, rate in rates.items()), flush=True)
