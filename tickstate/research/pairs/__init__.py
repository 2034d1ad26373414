"""Finding pairs, testing the `pairs` signal on them, and training its allocator.

`environment` is imported by itself, since it needs the `gym` extra.
"""

from tickstate.research.pairs.backtest import Backtest, train_allocator
from tickstate.research.pairs.experiment import Experiment, run_experiment
from tickstate.research.pairs.prices import Prices, read_prices
from tickstate.research.pairs.scan import Scan, scan_pairs
from tickstate.research.pairs.simulation import run_trial, simulate_pair

__all__ = [
    "Backtest",
    "Experiment",
    "Prices",
    "Scan",
    "read_prices",
    "run_experiment",
    "run_trial",
    "scan_pairs",
    "simulate_pair",
    "train_allocator",
]
