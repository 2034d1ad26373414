import math

import numpy as np
from numpy.typing import ArrayLike

from tickstate.compiled import Matrix, Transient, Vector, compiled, state
from tickstate.estimators.base import positive
from tickstate.estimators.descent import Descent, Gradient


@state
class OnlineNewtonStep(Descent):
    """Hazan, Agarwal and Kale's step: A += ggᵀ, coef -= learning_rate · A⁻¹g, from A = epsilon · I.

    A square root of A⁻¹ is updated by Potter's rule, so nothing is inverted and it stays positive
    definite. The coefficients are not projected onto any set. `epsilon` is in squared units of the
    gradient g. O(n²) time and memory.

    >>> newton = OnlineNewtonStep(1)
    >>> _ = newton.update_many([[1.0], [2.0]] * 200, [0.5, 1.0] * 200)
    >>> newton.coef.round(3)
    array([0.5])
    """

    _root: Matrix
    _whitened: Transient[Vector]

    def __init__(
        self,
        n: int,
        learning_rate: float = 1.0,
        epsilon: float = 1.0,
        prior_coef: ArrayLike = 0.0,
        gradient: Gradient | None = None,
    ) -> None:
        super().__init__(n, learning_rate, prior_coef, gradient)
        self._root = np.eye(n) / math.sqrt(positive("epsilon", epsilon))
        self._whitened = np.zeros(n)

    @compiled
    def _move(self, gradient: Vector) -> None:
        n, root, whitened, growth = len(gradient), self._root, self._whitened, 1.0
        for j in range(n):
            total = 0.0
            for i in range(n):
                total += root[i, j] * gradient[i]
            whitened[j] = total
            growth += total * total
        shrink = 1.0 / (growth + math.sqrt(growth))
        for i in range(n):
            direction = 0.0
            for j in range(n):
                direction += root[i, j] * whitened[j]
            self._coef[i] -= self.learning_rate * direction / growth
            for j in range(n):
                root[i, j] -= shrink * direction * whitened[j]
