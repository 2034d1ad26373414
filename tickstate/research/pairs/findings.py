"""What a scan and an experiment found, in the words and tables that every output shares."""

from typing import NamedTuple

import numpy as np

from tickstate.research.pairs.experiment import (
    ALLOCATED,
    BASELINE,
    CONTROL,
    ONLINE,
    PRICE_BASELINE,
    RULES,
    Experiment,
)
from tickstate.research.pairs.prices import Prices
from tickstate.research.pairs.scan import FALSE_DISCOVERY_RATE, FEWEST_BARS, Scan


class Findings(NamedTuple):
    headings: list[str]
    rows: list[list[str | int | float]]


def scan_notes(prices: Prices, scan: Scan) -> list[str]:
    tickers, selected = len(scan.tickers), scan.selected
    notes = [
        f"{len(selected):,} of {len(scan.pairs):,} pairs of {tickers:,} tickers pass at "
        f"p < {scan.threshold:g}, on {prices.period()}.",
        f"By chance alone {scan.expected_by_chance:,.1f} would, if prices were plain random walks. "
        f"{scan.passed_when_shifted:,} do when each ticker's returns are shifted in time, which "
        "leaves no true pair. Taking the p-values at their word, "
        f"{scan.discoveries:,} pass at a false discovery rate of {FALSE_DISCOVERY_RATE:.0%}.",
    ]
    if untested := tickers * (tickers - 1) // 2 - len(scan.pairs):
        notes.append(
            f"{untested:,} pairs were not tested: they share fewer than {FEWEST_BARS} bars, "
            "or a price never changes."
        )
    counts = np.bincount(selected.ravel(), minlength=tickers)
    if counts.max() >= max(10, len(selected) // 10):
        notes.append(
            f"{scan.tickers[counts.argmax()]} is in {counts.max()} of them. A ticker that looks "
            "stationary by itself passes with almost any other."
        )
    return notes


def pair_table(scan: Scan, experiment: Experiment | None, most: int | None) -> Findings:
    """The selected pairs, the most significant first."""
    count = len(scan.selected[:most])
    columns = {
        "a": [scan.tickers[a] for a in scan.pairs[:count, 0]],
        "b": [scan.tickers[b] for b in scan.pairs[:count, 1]],
        "p-value": scan.p_value[:count].tolist(),
        "statistic": scan.statistic[:count].tolist(),
        "hedge ratio": scan.hedge_ratio[:count].tolist(),
        "bars": scan.bars[:count].astype(int).tolist(),
    }
    if experiment:
        for label, rule in ("baseline", BASELINE), ("online", ONLINE), ("allocator", ALLOCATED):
            columns[f"{label} net %"] = (100 * experiment.returns(rule, True)[:count]).tolist()
        columns["halted"] = ["yes" if h else "no" for h in experiment.is_halted[:count]]
    return Findings(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def result_table(experiment: Experiment) -> Findings:
    def row(label: str, rule: str, less: str | None, trades: str) -> list[str | int | float]:
        means = (experiment.mean(rule, with_fees, less) for with_fees in (False, True))
        return [label, *(mean.in_points() for mean in means), trades]

    trades = experiment.trades.mean(axis=1)
    rows = [row(rule, rule, None, f"{n:.1f}") for rule, n in zip(RULES, trades, strict=True)]
    rows.append(row("online less baseline", ONLINE, BASELINE, ""))
    rows.append(row("online less raw baseline", ONLINE, PRICE_BASELINE, ""))
    rows.append(row("allocator less baseline", ALLOCATED, BASELINE, ""))
    rows.append(row("allocator less constant", ALLOCATED, CONTROL, ""))
    return Findings(["% per pair", "before fees", "after fees", "trades"], rows)


def experiment_notes(test: Prices, experiment: Experiment, fee_bps: float) -> list[str]:
    verdict = (
        "beats a constant of the same exposure after fees, so the settings use it"
        if experiment.allocator_wins
        else "is not shown to beat a constant of the same exposure, so the settings leave it off"
    )
    return [
        f"All {len(experiment.pairs):,} selected pairs, traded on {test.period()} with 50% of "
        f"capital unless the allocator chose. {experiment.is_halted.sum():,} halted as broken, "
        f"and stayed so. Orders fill at the bar's price, for {fee_bps:g} bps of the value traded; "
        "borrowing is free.",
        "The 95% intervals resample tickers, and leave out the luck of the period, which all pairs "
        "share. Judged by how it varies over time, the allocator less the constant is "
        f"{experiment.over_time(ALLOCATED, CONTROL).in_points()} after fees.",
        f"The allocator held {experiment.exposure:.0%} on average. It {verdict}.",
    ]
