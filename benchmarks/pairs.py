"""The Engle-Granger scan against statsmodels, and the figures of `docs/methods/pairs.md`.

python -m benchmarks.pairs FOLDER            speed and agreement on real prices
python -m benchmarks.pairs --simulated       the allocator and the halts on simulated pairs
python -m benchmarks.pairs FOLDER --folds    the online level's memory, on the training years
python -m benchmarks.pairs FOLDER --seeds    how far the allocator's result rests on luck
"""

import argparse
import time

import numpy as np
from msgspec.structs import replace
from statsmodels.tsa.stattools import coint

from benchmarks.support.table import versus
from tickstate.research.pairs import (
    Backtest,
    read_prices,
    run_experiment,
    run_trial,
    scan_pairs,
    simulate_pair,
)
from tickstate.research.pairs.backtest import DEFAULTS
from tickstate.research.pairs.experiment import ALLOCATED, BASELINE, CONTROL, ONLINE, RULES
from tickstate.research.pairs.scan import all_tests

TICKERS, BARS, SAMPLED_PAIRS = 282, 3020, 60


def ns(date):
    return int(np.datetime64(str(date), "ns").astype(np.int64))


def speed(prices):
    rng = np.random.default_rng(0)
    if prices:
        logs = np.log(prices.between(ns(2006), ns(2018)).values)
    else:
        logs = rng.normal(0.0, 0.01, (TICKERS, BARS)).cumsum(axis=1)
    # The thread's own time, since idle BLAS threads spin and would count against statsmodels.
    all_tests(logs[:3])
    start = time.thread_time()
    tests = all_tests(logs)
    ours_s, sample, theirs = time.thread_time() - start, rng.permutation(tests)[:SAMPLED_PAIRS], []
    start = time.thread_time()
    for a, b in sample[:, :2].astype(int):
        shared = ~np.isnan(logs[a] + logs[b])
        theirs.append(coint(logs[a, shared], logs[b, shared])[:2])
    theirs_s = (time.thread_time() - start) * len(tests) / len(sample)
    label = f"Scan {len(tests):,} pairs of {len(logs)} tickers"
    row = versus(label, ours_s, "s", f"statsmodels, scaled from {len(sample)}", theirs_s, 2)
    return row, np.abs(sample[:, 2:4] - theirs).max()


def rows():
    row, difference = speed(None)
    assert difference < 1e-6
    yield row


def agreement(prices):
    row, difference = speed(prices)
    print(*row[:4], f"largest difference in statistic or p-value: {difference:.0e}", sep="\n")


def simulated():
    for momentum in 0.5, 0.0:
        for halts in False, True:
            trial = run_trial(halt_on_break=halts, momentum=momentum)
            shown = ", ".join(f"{k} {v.in_points()}" for k, v in trial._asdict().items())
            print(f"momentum {momentum}, halts {halts}: {shown}")
    for fit in "online", "once":

        def halted(bars, breaks_at, momentum, fit=fit):
            pairs = (simulate_pair(seed, bars, breaks_at, momentum) for seed in range(1000, 1200))
            settings = replace(DEFAULTS, fit=fit)
            return np.mean([Backtest(*p[:3], settings).signal.breakage > 0 for p in pairs])

        print(f"{fit}: halted with no break in 3,000 bars {halted(3000, 3000, 0.0):.0%}")
        for momentum in 0.5, 0.0:
            shares = [f"{n}: {halted(750 + n, 750, momentum):.0%}" for n in (50, 200, 400)]
            print(f"  momentum {momentum}, bars after a break", *shares)


def folds(prices):
    means = {half_life: [] for half_life in (2, 5, 10, 20, 60)}
    for year in 2012, 2014, 2016:
        fold = prices.between(ns(2006), ns(year + 2))
        pairs = scan_pairs(fold.between(None, ns(year))).selected
        for half_life, row in means.items():
            settings = replace(DEFAULTS, level_half_life_bars=half_life)
            run = run_experiment(fold, pairs, ns(year), settings=settings)
            compared = (ONLINE, BASELINE), (ALLOCATED, CONTROL)
            gains = (run.returns(a, f) - run.returns(b, f) for a, b in compared for f in (0, 1))
            row.append([100 * gain.mean() for gain in gains])
    print("half-life: online less baseline, then allocator less constant; before and after fees")
    for half_life, row in means.items():
        print(half_life, np.mean(row, axis=0).round(2))


def seeds(prices):
    prices = prices.between(ns(2006), ns("2020-05"))
    pairs = scan_pairs(prices.between(None, ns(2018))).selected
    for seed in range(5):
        run = run_experiment(prices, pairs, ns(2018), seed=seed)
        lead = run.net_curves[RULES.index(ALLOCATED)] - run.net_curves[RULES.index(CONTROL)]
        early = 100 * lead[run.times_ns.searchsorted(ns(2020)) - 1]
        whole = run.mean(ALLOCATED, True, less=CONTROL).in_points()
        print(f"seed {seed}: allocator less constant {whole}; by the end of 2019 {early:+.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", nargs="?")
    for flag in "--simulated", "--folds", "--seeds":
        parser.add_argument(flag, action="store_true")
    asked = parser.parse_args()
    if asked.simulated:
        simulated()
    elif asked.folder:
        (folds if asked.folds else seeds if asked.seeds else agreement)(read_prices(asked.folder))
    else:
        parser.error("this needs a folder of prices")
