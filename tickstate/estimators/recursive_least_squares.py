import math
from typing import Final

import numpy as np
from numpy.typing import ArrayLike

from tickstate.compiled import Matrix, Transient, Vector, compiled, result, state
from tickstate.estimators.base import (
    Estimator,
    are_usable,
    finite_array,
    fraction,
    is_usable,
    non_negative,
    whole,
)

# Forgetting leaves each direction this share of what one strong sample tells about it.
_LEAST_INFORMATION = 1e-2
# What is left of a column, as a share of its squares, if it only repeats earlier columns.
_ROUNDING = 2e-29


@state
class RecursiveLeastSquares(Estimator):
    """Least squares, a row at a time: minimises Σ forgetting^age (y - coef·x)².

    Gentleman's Givens rotations keep the triangular square root of XᵀX, which is never formed. When
    an input goes quiet its information stops fading at a floor, so there is no wind-up. A
    coefficient that the rows do not determine is NaN, and left out of predictions. The prior adds
    prior_weight · |coef - prior_coef|², as in ridge regression. Add a column of ones for an
    intercept. Coefficients are in units of y per x. O(n²) time and memory.

    >>> line = RecursiveLeastSquares(2)
    >>> _ = line.update_many([[1, 0], [1, 1], [1, 2]], [1, 3, 5])
    >>> round(line.predict([1, 10]), 9)
    21.0
    """

    forgetting: Final[float]
    # [X y]ᵀ[X y] = Uᵀ diag(information) U. This is U without its diagonal of ones.
    _factor: Matrix
    _information: Vector
    _strong_sample: Vector
    _column_squares: Vector
    _coef: Vector
    _squares: float
    _freedom: float
    _row: Transient[Vector]

    def __init__(
        self,
        n: int,
        forgetting: float = 1.0,
        prior_coef: ArrayLike = 0.0,
        prior_weight: float = 0.0,
    ) -> None:
        n, self.forgetting = whole("n", n, 4096), fraction("forgetting", forgetting)
        prior = finite_array("prior_coef", prior_coef, n)
        if prior.any() and not prior_weight:
            raise ValueError("prior_coef needs a prior_weight")
        self._factor = np.column_stack([np.zeros((n, n)), prior])
        self._information = np.full(n, non_negative("prior_weight", prior_weight), np.float64)
        self._strong_sample, self._column_squares = np.zeros(n), np.zeros(n)
        self._coef, self._row = prior, np.zeros(n + 1)

    @compiled
    def update(self, x: Vector, y: float) -> None:
        factor, information, row, coef = self._factor, self._information, self._row, self._coef
        n, strong, weight = len(x), self._strong_sample, 1.0
        if n != len(coef):
            raise ValueError("x must have one value for each of the n coefficients")
        if not (are_usable(x) and is_usable(y)):
            raise ValueError("x and y must be finite and below 1e100")
        for i in range(n):
            row[i] = x[i]
        row[n] = y
        for i in range(n):
            old, pivot = information[i], row[i]
            gained = weight * pivot * pivot
            if old == 0.0:
                self._column_squares[i] += x[i] * x[i]
                if gained <= _ROUNDING * self._column_squares[i] + 1e-280:
                    continue
            if self.forgetting < 1.0:
                old = max(self.forgetting * old, min(old, _LEAST_INFORMATION * strong[i]))
                # It at most doubles, so that one wild row cannot freeze the fit.
                strong[i] = max(strong[i], min(gained, 2.0 * strong[i]) if strong[i] else gained)
            information[i] = old + gained
            inverse = 1.0 / (old + gained)
            kept, taken = old * inverse, weight * pivot * inverse
            weight *= kept
            line, rest = factor[i, i + 1 :], row[i + 1 :]
            for j in range(len(line)):
                before = rest[j]
                rest[j] = before - pivot * line[j]
                line[j] = (
                    line[j] + taken * rest[j] if kept > 0.5 else kept * line[j] + taken * before
                )
        self._squares = self.forgetting * self._squares + weight * row[n] * row[n]
        self._freedom = self.forgetting * self._freedom + (1.0 if weight > 0.0 else 0.0)
        for i in range(n - 1, -1, -1):
            total = factor[i, n]
            for j in range(n - 1, i, -1):
                total -= factor[i, j] * coef[j]
            coef[i] = total

    @compiled
    def predict(self, x: Vector) -> float:
        """coef·x."""
        if len(x) != len(self._coef) or not are_usable(x):
            raise ValueError("x must have one finite value for each of the n coefficients")
        total, is_known = 0.0, False
        for i in range(len(x)):
            total += self._coef[i] * x[i]
            is_known |= self._information[i] > 0.0
        return total if is_known else math.nan

    @result
    def coef(self) -> Vector:
        """The coefficients."""
        shown = self._row[:-1]
        for i in range(len(shown)):
            shown[i] = self._coef[i] if self._information[i] else math.nan
        return shown

    @result
    def noise_variance(self) -> float:
        """The variance of y about the fit."""
        return self._squares / self._freedom if self._freedom else math.nan

    @property
    def standard_errors(self) -> Vector:
        """Of the coefficients; with forgetting they err on the wide side. O(n³)."""
        n, known = len(self._coef), self._information > 0.0
        inverse = np.linalg.inv(np.eye(n) + self._factor[:, :n])[:, known]
        variances = inverse**2 @ (self.noise_variance / self._information[known])
        return np.where(known, np.sqrt(variances), np.nan)
