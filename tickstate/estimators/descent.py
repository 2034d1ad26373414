"""What the online optimisers share."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Final

import numpy as np
from numpy.typing import ArrayLike

from tickstate.compiled import Model, Transient, Vector, compiled, result, state
from tickstate.estimators.base import (
    Estimator,
    are_usable,
    finite_array,
    is_usable,
    positive,
    whole,
)

Gradient = Callable[..., Any]


@state
class Descent(Estimator):
    """Base of optimisers, which supply `_move`.

    `update(x, y)` descends the loss (y - coef·x)² / 2, or the one whose gradient the user's
    `gradient(coef, x, y)` returns. `step` takes a gradient that was worked out elsewhere.
    """

    learning_rate: Final[float]
    # The user's function, if there is one.
    _own: Final[tuple[Model, ...]]
    _coef: Vector
    _steps: int
    _gradient: Transient[Vector]

    def __init__(
        self, n: int, learning_rate: float, prior_coef: ArrayLike, gradient: Gradient | None
    ) -> None:
        n, self.learning_rate = whole("n", n, 4096), positive("learning_rate", learning_rate)
        self._coef, self._gradient = finite_array("prior_coef", prior_coef, n), np.zeros(n)
        widths = {"coef": n, "x": n, "y": None}
        self._own = () if gradient is None else (Model("gradient", gradient, widths, n),)

    @compiled
    def update(self, x: Vector, y: float) -> None:
        n, error = len(x), self.predict(x) - y
        if not is_usable(y):
            raise ValueError("y must be finite and below 1e100")
        gradient = self._gradient
        for i in range(n):
            gradient[i] = error * x[i]
        for model in self._own:
            given = model.rows.inputs[0]
            for i in range(n):
                given[i], given[n + i] = self._coef[i], x[i]
            given[2 * n] = y
            model.run()
            gradient = model.rows.outputs[0]
        self.step(gradient)

    @compiled
    def step(self, gradient: Vector) -> None:
        """Move against the gradient of the latest loss, taken at `coef`."""
        if len(gradient) != len(self._coef):
            raise ValueError("gradient must have one value for each of the n coefficients")
        if not are_usable(gradient):
            raise ValueError("the gradient must be finite; if it blew up, lower learning_rate")
        self._steps += 1
        self._move(gradient)

    @abstractmethod
    def _move(self, gradient: Vector) -> None:
        """Change `_coef`."""

    @compiled
    def predict(self, x: Vector) -> float:
        """coef·x."""
        if len(x) != len(self._coef) or not are_usable(x):
            raise ValueError("x must have one finite value for each of the n coefficients")
        total = 0.0
        for i in range(len(x)):
            total += self._coef[i] * x[i]
        return total

    @result
    def coef(self) -> Vector:
        """The coefficients, which start at the prior."""
        return self._coef
