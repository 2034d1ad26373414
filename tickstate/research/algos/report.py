"""The study as a page: cost distributions, beliefs and regret."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.stats import norm

from tickstate.research.algos.study import Advice, Study
from tickstate.research.report.page import Page

_MOST_POINTS, _MOST_SYMBOLS, _BINS = 1000, 15, 240


def report(study: Study, advice: Advice) -> Page:
    page = Page("Execution algorithms")
    page.section("Advice")
    page.note(advice.verdict)
    page.note(f"{advice.title}. The average is of past orders as they were.")
    page.table(*advice.cells())
    for note in advice.notes:
        page.note(note)
    page.section("Costs")
    _costs(page, study)
    page.section("Beliefs")
    _beliefs(page, study, advice)
    page.section("Regret")
    _regret(page, study)
    return page


def _costs(page: Page, study: Study) -> None:
    orders, arms = study.scored.orders, study.selector.arms
    low, high = np.quantile(orders["cost_bps"], [0.005, 0.995])
    margin = 0.15 * (high - low) or 1.0
    edges, step = np.linspace(low - margin, high + margin, _BINS + 1, retstep=True)
    densities = {}
    for arm in arms:
        costs = orders.filter(algo=arm)["cost_bps"].to_numpy()
        # Silverman's bandwidth, from the quartiles.
        width = 0.67 * np.ptp(np.quantile(costs, [0.25, 0.75])) * len(costs) ** -0.2
        shares = 100 * np.histogram(costs, edges)[0] / len(costs) / step
        densities[arm] = gaussian_filter1d(shares, np.clip(width / step, 1, _BINS), mode="constant")
    title = "Distribution of one order's cost (% of orders per bp)"
    page.lines(title, edges[1:] - step / 2, densities, x_label="cost (bps)")
    counts = (
        orders["symbol"]
        .drop_nulls()
        .value_counts()
        .sort("count", "symbol", descending=[True, False])
    )
    if len(symbols := counts["symbol"][:_MOST_SYMBOLS].to_list()) > 1:
        means = np.array([study.selector.means(symbol) for symbol in symbols])
        gaps = (means - means.mean(axis=1, keepdims=True)).round(1)
        page.heat_map(
            "Expected saving by symbol, against the average algorithm (bps)", symbols, arms, -gaps
        )


def _beliefs(page: Page, study: Study, advice: Advice) -> None:
    arms, known = study.selector.arms, advice.table.drop_nulls("sd_bps").sort("algo")
    if len(known):
        beliefs = {row["algo"]: (row["expected_bps"], row["sd_bps"]) for row in known.to_dicts()}
        means, sds = np.array([beliefs[arm] for arm in arms]).T
        x = np.linspace(min(means - 3.5 * sds), max(means + 3.5 * sds), 400)
        curves = {arm: norm.pdf(x, *beliefs[arm]) for arm in arms}
        page.lines("Belief about the expected cost (density)", x, curves, x_label="cost (bps)")
    for title, field in [
        ("Probability of being best, as the orders came", "probability_best"),
        ("Expected cost, as the orders came (bps)", "mean"),
    ]:
        columns = np.array([getattr(step, field) for step in study.history.values()]).T
        series = dict(zip(arms, columns, strict=True))
        page.lines(title, list(study.history), series, x_label="orders")


def _regret(page: Page, study: Study) -> None:
    costs, arms = study.expected_costs(), study.selector.arms
    regrets = costs - costs.min(axis=1, keepdims=True)
    used = [arms.index(algo) for algo in study.scored.orders["algo"]]
    best = regrets.sum(axis=0).argmin()
    ways = {
        "as you chose": regrets[np.arange(len(used)), used],
        "at random": regrets.mean(axis=1),
        f"always {arms[best]}": regrets[:, best],
    }
    page.note(
        f"Your choices cost {ways['as you chose'].mean():.2f} bps an order more than the best "
        "algorithm for each. The best is judged in hindsight from these same orders, so this "
        "overstates what could have been saved."
    )
    shown = np.unique(np.linspace(0, len(used) - 1, _MOST_POINTS).astype(int))
    totals = {way: regret.cumsum()[shown] for way, regret in ways.items()}
    page.lines("Expected regret, summed over orders (bps)", shown + 1, totals, x_label="orders")
