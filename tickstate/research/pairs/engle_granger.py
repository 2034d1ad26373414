"""Engle and Granger's test of one series against many, as statsmodels' `coint` defines it.

All the regressions that the choice of lag needs come from one matrix of cross products, whose
Cholesky factor holds the residual sum of each. That matrix follows from its first row.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtr

from tickstate.compiled import Ints, Matrix, Vector

# MacKinnon's (1994) response surface for two series and a constant, highest power first.
_LOW_TAIL, _BODY = (0.039796, 1.5012, 2.92), (-0.042377, -0.29198, 0.64695, 2.1945)
_LEAST_STATISTIC, _TAIL_ENDS, _MOST_STATISTIC = -18.86, -2.62, 0.92
# With less of the variance left than this, the two are one series.
_COLLINEAR = 100.0 * math.sqrt(np.finfo(float).eps)
# Keeps the factor defined for a residual without noise.
_RIDGE = 1e-13


class Tests(NamedTuple):
    """Of a = hedge_ratio · b + level + residual, for each b."""

    statistic: Vector
    p_value: Vector
    hedge_ratio: Vector


def engle_granger(a: Vector, others: Matrix) -> Tests:
    """Test `a` against each row of `others`, with the lags chosen by AIC.

    The statistic is NaN if either series is constant, and -inf if they are collinear.
    """
    a, others = a - a.mean(), others - others.mean(axis=1, keepdims=True)
    squares = np.einsum("ij,ij->i", others, others)
    varies = (np.ptp(others, axis=1) > 0.0) & (np.ptp(a) > 0.0)
    hedge_ratio = np.einsum("ij,j->i", others, a) / np.where(varies, squares, np.nan)
    has_residual = hedge_ratio**2 * squares < (1.0 - _COLLINEAR) * np.einsum("j,j", a, a)
    statistic = np.where(varies, -np.inf, np.nan)
    if has_residual.any():
        residuals = a - hedge_ratio[has_residual, None] * others[has_residual]
        statistic[has_residual] = _dickey_fuller(residuals)
    return Tests(statistic, p_value(statistic), hedge_ratio)


def p_value(statistic: Vector) -> Vector:
    inside = statistic.clip(_LEAST_STATISTIC, _MOST_STATISTIC)
    tail, body = np.polyval(_LOW_TAIL, inside), np.polyval(_BODY, inside)
    outside = [statistic < _LEAST_STATISTIC, statistic > _MOST_STATISTIC]
    return np.select(outside, [0.0, 1.0], ndtr(np.where(inside <= _TAIL_ENDS, tail, body)))


def _dickey_fuller(levels: Matrix) -> Vector:
    length = levels.shape[1]
    most = min(math.ceil(12.0 * (length / 100.0) ** 0.25), length // 2 - 1)
    changes = np.diff(levels)
    products, rows = _cross_products(levels, changes, most), length - 1 - most
    # The columns are the change, its lags, and the level.
    order = [most + 1, *range(1, most + 1), 0]
    explained = _factor(products[:, order][:, :, order])[:, -1] ** 2
    unexplained = explained[:, :0:-1].cumsum(axis=1)[:, ::-1]
    lags = (rows * np.log(unexplained) + 2.0 * np.arange(most + 1)).argmin(axis=1)

    products += _earlier_products(levels, changes, most, lags)
    is_used = np.arange(most + 2) <= lags[:, None]
    is_used[:, -1] = True
    products = np.where(is_used[:, :, None] & is_used[:, None], products, np.eye(most + 2))
    order = [*range(1, most + 2), 0]
    last = _factor(products[:, order][:, :, order])[:, -1]
    statistic: Vector = last[:, -2] / last[:, -1] * np.sqrt(length - 2 - 2 * lags)
    return statistic


def _cross_products(levels: Matrix, changes: Matrix, most: int) -> Matrix:
    """Over the rows that have all the lags. Lagging both columns moves that window back by one."""
    products = np.empty((len(levels), most + 2, most + 2))
    products[:, 0, :-1] = [np.correlate(row, row[most:])[::-1] for row in changes]
    entering, leaving = changes[:, most - 1 :: -1], changes[:, : -most - 1 : -1]
    kept = levels[:, most:-1]
    products[:, 0, -1] = np.einsum("ij,ij->i", kept, changes[:, most:])
    products[:, -1, -1] = np.einsum("ij,ij->i", kept, kept)
    for lag in range(most):
        products[:, lag + 1, 0] = products[:, 0, lag + 1]
        edges = entering[:, lag, None] * entering - leaving[:, lag, None] * leaving
        products[:, lag + 1, 1:-1] = products[:, lag, :-2] + edges
    edges = levels[:, most - 1, None] * entering - levels[:, -2, None] * leaving
    products[:, 1:-1, -1] = products[:, :1, -1] + (edges + products[:, 1, 1:-1]).cumsum(axis=1)
    products[:, -1, :-1] = products[:, :-1, -1]
    return products


def _earlier_products(levels: Matrix, changes: Matrix, most: int, lags: Ints) -> Matrix:
    """Over the rows at the start that a regression with fewer lags can use too."""
    padded = np.pad(changes[:, :most], ((0, 0), (most, 0)))
    lagged = sliding_window_view(padded, most + 1, axis=1)[:, :, ::-1]
    rows = np.concatenate([lagged, levels[:, :most, None]], axis=2)
    rows *= (np.arange(most) >= lags[:, None])[:, :, None]
    products: Matrix = rows.transpose(0, 2, 1) @ rows
    return products


def _factor(products: Matrix) -> Matrix:
    size = products.shape[1]
    ridged: Matrix = products * (1.0 + _RIDGE * np.eye(size)) + 1e-300 * np.eye(size)
    return np.asarray(np.linalg.cholesky(ridged), np.float64)
