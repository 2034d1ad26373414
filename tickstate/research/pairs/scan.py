"""Tests every pair of tickers for cointegration, and counts how many pass by chance."""

import functools
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from tickstate.compiled import Matrix, Table, Vector
from tickstate.errors import InputError
from tickstate.research.pairs.engle_granger import engle_granger
from tickstate.research.pairs.jobs import Map
from tickstate.research.pairs.prices import Prices

FEWEST_BARS = 100
FALSE_DISCOVERY_RATE = 0.1
# Prices in one block of tests, which then stays in the processor's cache.
_BLOCK_PRICES, _MOST_BLOCK_ROWS = 100_000, 64


class Scan(NamedTuple):
    """Every pair that could be tested, the lowest statistic first. `pairs` indexes `tickers`."""

    tickers: list[str]
    pairs: Table
    statistic: Vector
    p_value: Vector
    hedge_ratio: Vector
    bars: Vector
    threshold: float
    # The pairs that pass once each ticker's returns are moved in time by a random amount.
    passed_when_shifted: int

    @property
    def selected(self) -> Table:
        return self.pairs[self.p_value < self.threshold]

    @property
    def expected_by_chance(self) -> float:
        return self.threshold * len(self.pairs)

    @property
    def discoveries(self) -> int:
        """By Benjamini and Hochberg's rule, which takes the p-values at their word."""
        ranks = np.arange(1, len(self.pairs) + 1)
        is_within = np.sort(self.p_value) <= FALSE_DISCOVERY_RATE * ranks / len(ranks)
        return int(ranks[is_within].max(initial=0))


def scan_pairs(
    prices: Prices,
    threshold: float = 0.005,
    use_logs: bool = True,
    seed: int = 0,
    map_jobs: Map = map,
) -> Scan:
    """Each pair is tested once, the earlier ticker regressed on the later, at the times of both."""
    logs = np.log(prices.values)
    shifted = _shift_returns(logs, np.random.default_rng(seed))
    found = all_tests(logs if use_logs else prices.values, map_jobs)
    if not len(found):
        raise InputError(
            f"no two tickers have changing prices at {FEWEST_BARS} of the same times; "
            "check the dates, and that the files' bars have the same times of day"
        )
    by_chance = all_tests(shifted if use_logs else np.exp(shifted), map_jobs)[:, 3] < threshold
    pairs, (statistic, p_value, hedge_ratio, bars) = found[:, :2].astype(np.int64), found.T[2:]
    columns = pairs, statistic, p_value, hedge_ratio, bars
    return Scan(prices.tickers, *columns, threshold, int(by_chance.sum()))


def all_tests(values: Matrix, map_jobs: Map = map) -> Matrix:
    """A row for each pair: a, b, statistic, p-value, hedge ratio and bars."""
    is_known = ~np.isnan(values)
    alike: dict[bytes, list[int]] = defaultdict(list)
    for index, row in enumerate(is_known):
        alike[row.tobytes()].append(index)
    test = functools.partial(_test_later_tickers, values, list(alike.values()))
    rows = np.concatenate(list(map_jobs(test, range(len(values)))))
    rows = rows[~np.isnan(rows[:, 2])]
    ordered: Matrix = rows[rows[:, 2].argsort(kind="stable")]
    return ordered


def _test_later_tickers(values: Matrix, groups: list[list[int]], a: int) -> Matrix:
    """The tickers of a group have prices at the same times."""
    rows = [np.empty((0, 6))]
    for later in filter(None, ([b for b in group if b > a] for group in groups)):
        is_shared = ~np.isnan(values[a] + values[later[0]])
        if (bars := int(is_shared.sum())) < FEWEST_BARS:
            continue
        size = min(max(_BLOCK_PRICES // bars, 1), _MOST_BLOCK_ROWS)
        for block in (later[start : start + size] for start in range(0, len(later), size)):
            others = values[block] if is_shared.all() else values[block].compress(is_shared, axis=1)
            tests = engle_granger(values[a, is_shared], others)
            rows.append(np.column_stack(np.broadcast_arrays(a, block, *tests, bars)))
    return np.concatenate(rows)


def _shift_returns(logs: Matrix, rng: np.random.Generator) -> Matrix:
    """Each ticker keeps its drift and its bursts of volatility, but shares no day with another."""
    shifted = logs.copy()
    for row in shifted:
        known = np.flatnonzero(~np.isnan(row))
        if len(known) > 1:
            returns = np.roll(np.diff(row[known]), rng.integers(len(known)))
            row[known[1:]] = row[known[0]] + returns.cumsum()
    return shifted
