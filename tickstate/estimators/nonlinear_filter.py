"""What the extended and unscented Kalman filters share."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Final

import numpy as np
from numpy.typing import ArrayLike

from tickstate.compiled import Matrix, Model, Vector, compiled, state
from tickstate.estimators.base import finite_array
from tickstate.estimators.gaussian_filter import GaussianFilter, PerStep


@state
class NonlinearFilter(GaussianFilter):
    """Base of filters that try the user's functions at the mean and at 2n points around it.

    Subclasses say how far out the points lie, and what to make of the answers.
    """

    _transition: Final[Model]
    _observe: Final[Model]

    def __init__(
        self,
        transition: Callable[..., Any],
        observe: Callable[..., Any],
        process_noise: PerStep,
        observation_noise: ArrayLike,
        prior_mean: ArrayLike,
        prior_covariance: ArrayLike,
        nan_is_missing: bool = False,
        outlier_sd: float = math.inf,
    ) -> None:
        mean = finite_array("prior_mean", prior_mean)
        n, m = mean.size, len(np.atleast_1d(finite_array("observation_noise", observation_noise)))
        noises, prior = (process_noise, observation_noise), (prior_mean, prior_covariance)
        super().__init__((m, n, 2 * n + 1), noises, prior, nan_is_missing, outlier_sd)
        width = n if mean.ndim else None
        self._transition = Model("transition", transition, {"x": width, "dt": None}, n, 2 * n + 1)
        self._observe = Model("observe", observe, {"x": width}, m, 2 * n + 1)

    @abstractmethod
    def _reach(self) -> float:
        """The distance of the points from the mean, in standard deviations."""

    @abstractmethod
    def _summarise(self, answers: Matrix, reach: float, mean: Vector, rows: Matrix) -> None:
        """Write the mean of the answers, their deviations and `_weights`."""

    @compiled
    def update(self, z: Vector, dt: float = 1.0) -> None:
        self._step(z, dt, len(self._noise_variances), len(self._mean), self._columns)

    @compiled
    def _propagate(self, dt: float, m: int, n: int) -> None:
        points = self._transition.rows.inputs
        reach = self._place(points)
        for k in range(len(points)):
            points[k, -1] = dt
        self._transition.run()
        self._summarise(self._transition.rows.outputs, reach, self._joint[m:], self._rows[m:])

    @compiled
    def _project(self, m: int, n: int) -> None:
        points = self._observe.rows.inputs
        reach = self._place(points)
        self._summarise(points, reach, self._corrected[m:], self._rows[m:])
        self._observe.run()
        self._summarise(self._observe.rows.outputs, reach, self._joint[:m], self._rows)

    @compiled
    def _place(self, points: Matrix) -> float:
        """The mean, then n points on one side of it and n opposite them. Gives their reach."""
        mean, reach = self._joint[len(self._noise_variances) :], self._reach()
        n = len(mean)
        for j in range(n):
            points[0, j], length = mean[j], reach * math.sqrt(self._next_variances[j])
            for i in range(n):
                offset = length * self._next_lower[i, j]
                points[1 + j, i], points[1 + n + j, i] = mean[i] + offset, mean[i] - offset
        return reach
