"""Beliefs about the arms, from a desk's own sums and other desks' means."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tickstate.compiled import Matrix, Vector
from tickstate.estimators.bandit_policy import SHARED_NOISE_ORDERS
from tickstate.estimators.bandit_pooling import LEAST_ORDERS
from tickstate.strategies.algo_selection.effects import Effects, Groups
from tickstate.strategies.algo_selection.ledger import ALL, Ledger

# Candidates, in units of the noise's variance, for how much symbols differ, and how much an arm's
# standing differs between symbols. The likeliest pair is used.
_COMMON, _SPECIFIC = (0.1**2, 0.5**2, 3.0**2), (0.1**2, 0.3**2, 1.0, 3.0**2)
# Multiplications in one fit, up to which every candidate gets a whole one.
_MOST_WORK = 3_000_000
# Another desk has other symbols and habits, so its level says little about ours.
_DESK_LEVEL = 1.0


class Report(NamedTuple):
    """Another desk's means: `rows` [arm, z], NaN where unknown, each of `counts` orders."""

    rows: Matrix
    counts: Vector
    # The variance of one of its typical orders.
    noises: Vector


class Posterior:
    """`noises` is each arm's variance for a typical order, known as well as from `worths` orders.

    Until `has_scale`, there are too few results to say how large any deviation is.
    """

    def __init__(self, ledger: Ledger, reports: Sequence[Report], noise_sd: float | None) -> None:
        counts, weight = ledger.counts[ALL], ledger.products[ALL, :, 0, 0].sum()
        count = float(counts.sum())
        # Weights are rescaled so that a typical order has 1.
        unit = count / weight if weight > 1e-200 else 1.0
        products = unit * ledger.products[ALL]
        self._symbols, self._origin = dict(ledger.symbols), ledger.origin.copy()
        self._standardise = standard = _standardiser(products, reports, ledger.origin)
        products = standard @ products @ standard.T
        # Laid out as `Groups` wants them, which would otherwise copy them for each fit.
        cells = (unit * standard @ ledger.cells.transpose(1, 2, 0)).transpose(2, 0, 1)
        self._flow = cells[:, :, 0].sum(axis=1) / (count or 1.0)

        known = noise_sd and unit * noise_sd**2
        scatter = products[:, -1, -1].sum() / (count or 1.0)
        spread = max(1.0, scatter / known) if known else 1.0
        effects, common = _likeliest(products, cells, spread, count, known)
        learned = effects.misfit / count * max(count, 4.0) / max(count - 3.0, 1.0) if count else 0.0
        if reports and count < 2 * LEAST_ORDERS:
            learned = float(np.mean([r.noises[r.counts > 0].mean() for r in reports]))
        self.has_scale = bool(known or (learned > 1e-100 and (reports or count >= 3.0)))
        self._noise = known or (learned if learned > 1e-100 else 1.0)

        ratios, self.worths = np.ones(len(counts)), np.full(len(counts), math.inf)
        if not known:
            errors, freedom = effects.squared_errors(products), np.maximum(counts - 1.0, 0.0)
            self.worths = SHARED_NOISE_ORDERS + freedom
            if errors.sum() > 0.0 and freedom.sum() > 0.0:
                ratios = (SHARED_NOISE_ORDERS + errors / errors.sum() * freedom.sum()) / self.worths
        self.noises = self._noise * ratios
        products, cells = products / ratios[:, None, None], cells / ratios[:, None]

        for report in reports:
            rows = self._standard_rows(report.rows)
            weights = report.counts * self._noise / np.maximum(report.noises, 1e-6 * self._noise)
            products = products + weights[:, None, None] * rows[:, :, None] * rows[:, None]
            cells = np.concatenate([cells, [weights[:, None] * rows]])
        commons = np.r_[np.full(len(self._flow), common), [common + _DESK_LEVEL] * len(reports)]
        self._effects = Effects(products, Groups(cells, effects.groups.specific), spread, commons)
        self._common, self._groups = common, len(cells)

    def predict(self, symbol: str | None, context: Vector) -> tuple[Vector, Matrix]:
        """The arms' means and covariance. NaN is the usual context, and None the usual symbols."""
        shares, is_new = np.zeros(self._groups), bool(symbol) and symbol not in self._symbols
        if not symbol:
            shares[: len(self._flow)] = self._flow
        elif not is_new:
            shares[self._symbols[symbol]] = 1.0
        x = self._standard_rows(np.r_[1.0, context, 0.0])
        means, covariance = self._effects.predict(x[:-1], shares, float(is_new))
        level = self._origin[-1] - self._standardise[-1, 0]
        return means + level, self._noise * (covariance + is_new * self._common)

    def _standard_rows(self, rows: Matrix) -> Matrix:
        scaled = (rows - self._origin) * self._standardise.diagonal()
        scaled[..., 1:] += self._standardise[1:, 0]
        return np.where(np.isnan(scaled), 0.0, scaled)


def _likeliest(
    products: Matrix, cells: Matrix, spread: float, count: float, noise: float | None
) -> tuple[Effects, float]:
    def surprise(fit: tuple[Effects, float]) -> float:
        misfit = max(fit[0].misfit, 1e-200)
        return fit[0].log_volume + (misfit / noise if noise else count * math.log(misfit))

    def fit(specific: float, common: float) -> Effects:
        return Effects(products, Groups(cells, specific), spread, np.full(len(cells), common))

    arms, width = products.shape[:2]
    if width > 2 and (arms * width) ** 2 * (len(cells) + arms * width) > _MOST_WORK:
        # Slopes cost the most to fit, and hardly differ between the candidates.
        first = fit(_SPECIFIC[1], _COMMON[1])
        plain, common = _likeliest(*first.without_context(products, cells), spread, count, noise)
        return min((first, _COMMON[1]), (fit(plain.groups.specific, common), common), key=surprise)
    fits = (
        (Effects(products, groups, spread, np.full(len(cells), common)), common)
        for groups in (Groups(cells, specific) for specific in _SPECIFIC)
        for common in _COMMON
    )
    return min(fits, key=surprise) if len(cells) > 1 else next(fits)


def _standardiser(products: Matrix, reports: Sequence[Report], origin: Vector) -> Matrix:
    """The map that centres a row, and scales its context. One that has not varied is left out."""
    total = products.sum(axis=0)
    centre, scales = np.zeros(len(total)), np.zeros(len(total))
    if (count := total[0, 0]) > 0.0:
        centre, squares = total[0] / count, total.diagonal() / count
        has_varied = (squares - centre**2 > 1e-9 * squares) & (count >= LEAST_ORDERS)
        scales[has_varied] = (squares - centre**2)[has_varied] ** -0.5
    elif reports:
        centre[-1] = np.nanmean([report.rows[:, -1] for report in reports]) - origin[-1]
    scales[[0, -1]] = 1.0
    standard = np.diag(scales)
    standard[1:, 0] = -(scales * centre)[1:]
    return standard
