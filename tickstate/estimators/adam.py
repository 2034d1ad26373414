import math
from typing import Final

import numpy as np
from numpy.typing import ArrayLike

from tickstate.compiled import Vector, compiled, state
from tickstate.estimators.base import positive
from tickstate.estimators.descent import Descent, Gradient


@state
class Adam(Descent):
    """Kingma and Ba's Adam: coef -= learning_rate · m / (√v + epsilon).

    m and v are the gradient's mean and mean square, forgotten at `beta1` and `beta2` a step and
    corrected for their start at zero. The rate is in units of coef. O(n) time and memory.

    >>> adam = Adam(1, learning_rate=0.1)
    >>> for _ in range(500):
    ...     adam.step(2 * (adam.coef - 3))  # the gradient of (coef - 3)²
    >>> adam.coef.round(3)
    array([3.])
    """

    beta1: Final[float]
    beta2: Final[float]
    epsilon: Final[float]
    _mean: Vector
    _square: Vector
    _mean_weight: float
    _square_weight: float

    def __init__(
        self,
        n: int,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        prior_coef: ArrayLike = 0.0,
        gradient: Gradient | None = None,
    ) -> None:
        super().__init__(n, learning_rate, prior_coef, gradient)
        if not (0.0 <= beta1 < 1.0 and 0.0 <= beta2 < 1.0):
            raise ValueError("beta1 and beta2 must be at least 0 and below 1")
        self.beta1, self.beta2, self.epsilon = beta1, beta2, positive("epsilon", epsilon)
        self._mean, self._square = np.zeros(n), np.zeros(n)

    @compiled
    def _move(self, gradient: Vector) -> None:
        self._mean_weight = self.beta1 * self._mean_weight + 1.0
        self._square_weight = self.beta2 * self._square_weight + 1.0
        mean, square = self._mean, self._square
        for i in range(len(gradient)):
            mean[i] += (gradient[i] - mean[i]) / self._mean_weight
            square[i] += (gradient[i] * gradient[i] - square[i]) / self._square_weight
            self._coef[i] -= self.learning_rate * mean[i] / (math.sqrt(square[i]) + self.epsilon)
