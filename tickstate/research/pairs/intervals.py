"""Means with 95% intervals."""

import math
from typing import NamedTuple

import numpy as np

from tickstate.compiled import Table, Vector

_DRAWS = 2000
# With fewer, most draws hold the same few pairs or none.
_FEWEST_PAIRS, _FEWEST_TICKERS = 8, 8


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float

    def in_points(self) -> str:
        interval = f"{100 * self.low:+.2f} to {100 * self.high:+.2f}"
        return f"{100 * self.mean:+.2f} ({'too few pairs' if math.isnan(self.low) else interval})"


def independent_mean(values: Vector) -> Estimate:
    mean, reach = float(values.mean()), 1.96 * float(values.std(ddof=1)) / math.sqrt(len(values))
    return Estimate(mean, mean - reach, mean + reach)


def shared_ticker_mean(values: Vector, pairs: Table, seed: int = 0) -> Estimate:
    """Resamples tickers, since the pairs of one ticker win and lose together.

    A pair counts as often as its two tickers were drawn, multiplied. This is Snijders and
    Borgatti's bootstrap for networks; it errs on the wide side.
    """
    tickers, ends = np.unique(pairs, return_inverse=True)
    mean, ends = float(values.mean()), ends.reshape(-1, 2)
    if len(values) < _FEWEST_PAIRS or len(tickers) < _FEWEST_TICKERS:
        return Estimate(mean, math.nan, math.nan)
    rng, means = np.random.default_rng(seed), []
    for _ in range(_DRAWS):
        counts = np.bincount(rng.integers(0, len(tickers), len(tickers)), minlength=len(tickers))
        weights = counts[ends[:, 0]] * counts[ends[:, 1]]
        if total := weights.sum():
            means.append((weights * values).sum() / total)
    low, high = np.quantile(means, [0.025, 0.975]).tolist()
    return Estimate(mean, low, high)
