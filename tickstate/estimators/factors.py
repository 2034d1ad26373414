"""Covariances as L diag(d) Lᵀ, with L unit lower triangular. No d can be negative."""

import numpy as np
from numpy.typing import ArrayLike

from tickstate.compiled import Matrix, Vector, compiled
from tickstate.estimators.base import finite_array


def factors_of(name: str, covariance: ArrayLike, n: int) -> tuple[Matrix, Vector]:
    """L and d of a matrix, of a list of variances, or of one variance for all."""
    given = finite_array(name, covariance)
    if given.ndim < 2:
        given = np.diag(finite_array(name, given, n))
    lower, variances = np.eye(n), np.zeros(n)
    if not factorise(finite_array(name, given, n, n).ravel(), lower, variances):
        raise ValueError(f"{name} must be symmetric, with no negative variance in any direction")
    return lower, variances


@compiled
def factorise(flat: Vector, lower: Matrix, variances: Vector) -> bool:
    """Fill in L and d from a matrix's rows laid end to end. Says whether it is a covariance."""
    n = len(variances)
    for i in range(n):
        own = left = flat[i * n + i]
        for j in range(i):
            rest, slack = flat[i * n + j], 1e-12 * own * flat[j * n + j]
            is_symmetric = (rest - flat[j * n + i]) ** 2 <= slack
            for k in range(j):
                rest -= lower[i, k] * lower[j, k] * variances[k]
            if not is_symmetric or (variances[j] == 0.0 and rest * rest > slack):
                return False
            lower[i, j] = rest / variances[j] if variances[j] else 0.0
            left -= lower[i, j] * rest
        if not (own >= 0.0 and left >= -1e-9 * own):
            return False
        variances[i] = left if left > 1e-15 * own else 0.0
    return True


@compiled
def orthogonalise(
    rows: Matrix, weights: Vector, lower: Matrix, variances: Vector, count: int, columns: int
) -> None:
    """Fill in L and d of rows · diag(weights) · rowsᵀ by Gram-Schmidt, which uses up `rows`."""
    for j in range(count):
        variance = 0.0
        for k in range(columns):
            variance += weights[k] * rows[j, k] * rows[j, k]
        variances[j], lower[j, j] = variance, 1.0
        for i in range(j + 1, count):
            shared = 0.0
            for k in range(columns):
                shared += weights[k] * rows[i, k] * rows[j, k]
            lower[i, j] = shared = shared / variance if variance > 0.0 else 0.0
            for k in range(columns):
                rows[i, k] -= shared * rows[j, k]
