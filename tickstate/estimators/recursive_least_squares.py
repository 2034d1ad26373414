import math
from typing import Final

import numpy as np

from tickstate.compiled import Matrix, Transient, Vector, compiled, result, state
from tickstate.estimators.base import Estimator


@state
class RecursiveLeastSquares(Estimator):
    """Least squares, a row at a time: minimises Σ forgetting^age (y - coef·x)².

    Givens rotations keep the triangular factor of [X y]. O(n²) time and memory.

    >>> line = RecursiveLeastSquares(2)
    >>> _ = line.update_many([[1, 0], [1, 1], [1, 2]], [1, 3, 5])
    >>> round(line.predict([1, 10]), 9)
    21.0
    """

    forgetting: Final[float]
    _factor: Matrix
    _row: Transient[Vector]
    _coef: Transient[Vector]

    def __init__(self, n: int, forgetting: float = 1.0) -> None:
        if n < 1 or not 0.0 < forgetting <= 1.0:
            raise ValueError("n must be at least 1, and forgetting above 0 and at most 1")
        self.forgetting = forgetting
        self._factor, self._row, self._coef = np.zeros((n, n + 1)), np.zeros(n + 1), np.zeros(n)

    @compiled
    def update(self, x: Vector, y: float) -> None:
        n, factor, row = len(self._coef), self._factor, self._row
        if len(x) != n:
            raise ValueError("x must have n values")
        for j in range(n + 1):
            row[j] = x[j] if j < n else y
            if not math.isfinite(row[j]):
                raise ValueError("x and y must be finite")
        kept = math.sqrt(self.forgetting)
        for i in range(n):
            length = math.hypot(kept * factor[i, i], row[i])
            cos, sin = (kept * factor[i, i] / length, row[i] / length) if length else (1.0, 0.0)
            for j in range(i, n + 1):
                old = kept * factor[i, j]
                factor[i, j], row[j] = cos * old + sin * row[j], cos * row[j] - sin * old

    @result
    def coef(self) -> Vector:
        n, factor, coef = len(self._coef), self._factor, self._coef
        for i in range(n - 1, -1, -1):
            rest = factor[i, n]
            for j in range(i + 1, n):
                rest -= factor[i, j] * coef[j]
            coef[i] = rest / factor[i, i] if factor[i, i] else math.nan
        return coef

    @compiled
    def predict(self, x: Vector) -> float:
        coef, total = self.coef, 0.0
        if len(x) != len(coef):
            raise ValueError("x must have n values")
        for i in range(len(x)):
            total += coef[i] * x[i]
        return total
