"""The HTML page of `tickstate pairs`."""

import numpy as np

from tickstate.research.pairs import findings
from tickstate.research.pairs.experiment import BASELINE, ONLINE, RULES, Experiment
from tickstate.research.pairs.prices import Prices
from tickstate.research.pairs.scan import Scan
from tickstate.research.report import Page

_MOST_ROWS, _MOST_SPREADS = 1000, 6


def pairs_report(
    prices: Prices, training: Prices, scan: Scan, experiment: Experiment | None, fee_bps: float
) -> str:
    page = Page("Pairs")
    if experiment:
        page.section("Out of sample")
        test = prices.between(int(experiment.times_ns[0]), None)
        for note in findings.experiment_notes(test, experiment, fee_bps):
            page.note(note)
        page.table(*findings.result_table(experiment))
        _draw_returns(page, experiment)
    page.section("Scan")
    for note in findings.scan_notes(training, scan):
        page.note(note)
    _draw_p_values(page, scan)
    if len(scan.selected):
        page.section("Spreads")
        page.note(
            "The most significant pairs, against the line fitted to their log prices in the scan."
        )
        for a, b in scan.selected[:_MOST_SPREADS].tolist():
            _draw_spread(page, prices, len(training.shared(a, b)), a, b)
        page.section("Selected pairs")
        if len(scan.selected) > _MOST_ROWS:
            page.note(f"The first {_MOST_ROWS:,}; --csv writes them all.")
        page.table(*findings.pair_table(scan, experiment, _MOST_ROWS))
    return page.html()


def _draw_returns(page: Page, experiment: Experiment) -> None:
    for when, curves in ("before", experiment.gross_curves), ("after", experiment.net_curves):
        series = dict(zip(RULES, 100 * curves, strict=True))
        page.lines(f"Mean return per pair {when} fees (%)", experiment.times_ns, series)
    ranks = np.linspace(0.0, 100.0, 101)
    spread = {
        r: 100 * np.percentile(experiment.returns(r, True), ranks) for r in (BASELINE, ONLINE)
    }
    page.lines(
        "Return after fees, from worst pair to best (%)", ranks, spread, x_label="percentile"
    )


def _draw_p_values(page: Page, scan: Scan) -> None:
    limits = np.linspace(0.0, min(10 * scan.threshold, 1.0), 101)
    passing = {
        "these prices": np.sort(scan.p_value).searchsorted(limits),
        "random walks": limits * len(scan.pairs),
    }
    page.lines("Pairs that pass at each p-value", limits, passing, x_label="p-value")
    counts = np.bincount(scan.selected.ravel(), minlength=len(scan.tickers))
    most = [i for i in np.argsort(-counts, kind="stable")[:10] if counts[i]]
    page.bars("Tickers in the most selected pairs", {scan.tickers[i]: int(counts[i]) for i in most})


def _draw_spread(page: Page, prices: Prices, fitted: int, a: int, b: int) -> None:
    y, x = np.log(prices.columns(a, b)[:2])
    deviations = y - np.polyval(np.polyfit(x[:fitted], y[:fitted], 1), x)
    zscores, is_later = deviations / (deviations[:fitted].std() or 1.0), np.arange(len(x)) >= fitted
    series = {"scanned": np.where(is_later, np.nan, zscores)}
    if is_later.any():
        series["afterwards"] = np.where(is_later, zscores, np.nan)
    title = f"{prices.tickers[a]} against {prices.tickers[b]}: z-score"
    page.lines(title, prices.times_ns[prices.shared(a, b)], series)
