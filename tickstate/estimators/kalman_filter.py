import math
from typing import Any, Final

import numpy as np
from numpy.typing import ArrayLike

from tickstate.compiled import Matrix, Model, Transient, Vector, compiled, state
from tickstate.estimators.base import are_usable, finite_array
from tickstate.estimators.gaussian_filter import GaussianFilter, PerStep, per_step

# The default prior variance, over the observation noise.
_VAGUE = 1e14


@state
class LinearFilter(GaussianFilter):
    """Base of filters whose transition and observation are matrices."""

    _transition_model: Final[tuple[Model, ...]]
    _takes_any_dt: Final[bool]
    _transition: Transient[Matrix]
    _observation: Transient[Matrix]

    def __init__(
        self,
        transition: PerStep,
        observation: ArrayLike,
        process_noise: PerStep,
        observation_noise: ArrayLike,
        prior_mean: ArrayLike = 0.0,
        prior_covariance: ArrayLike | None = None,
        nan_is_missing: bool = False,
        outlier_sd: float = math.inf,
    ) -> None:
        self._observation = np.atleast_2d(finite_array("observation", observation))
        m, n = self._observation.shape
        self._transition_model, constant = per_step("transition", transition, n)
        constant = np.atleast_2d(finite_array("transition", constant))
        self._transition = finite_array("transition", constant, n, n)
        self._takes_any_dt = np.array_equal(constant, np.eye(n))
        if prior_covariance is None:
            noise = finite_array("observation_noise", observation_noise).max(initial=0.0)
            prior_covariance = _VAGUE * (noise or 1.0)
        noises, prior = (process_noise, observation_noise), (prior_mean, prior_covariance)
        super().__init__((m, n, n), noises, prior, nan_is_missing, outlier_sd)

    @compiled
    def _propagate(self, dt: float, m: int, n: int) -> None:
        if dt != 1.0 and not self._takes_any_dt:
            raise ValueError("for steps other than dt=1, give transition as a function of dt")
        for model in self._transition_model:
            model.rows.inputs[0, 0] = dt
            model.run()
            for i in range(n * n):
                self._transition[i // n, i % n] = model.rows.outputs[0, i]
        _multiply(self._transition, self._mean, self._joint[m:], n, n)
        self._deviate(self._transition, self._rows[m:], n, n)

    @compiled
    def _project(self, m: int, n: int) -> None:
        _multiply(self._observation, self._joint[m:], self._joint, m, n)
        self._deviate(self._observation, self._rows, m, n)
        for i in range(n):
            for j in range(n):
                self._rows[m + i, j] = self._next_lower[i, j]

    @compiled
    def _deviate(self, matrix: Matrix, rows: Matrix, count: int, n: int) -> None:
        for j in range(n):
            self._weights[j] = self._next_variances[j]
            for i in range(count):
                total = 0.0
                for k in range(j, n):
                    total += matrix[i, k] * self._next_lower[k, j]
                rows[i, j] = total


@compiled
def _multiply(matrix: Matrix, vector: Vector, product: Vector, rows: int, columns: int) -> None:
    for i in range(rows):
        total = 0.0
        for j in range(columns):
            total += matrix[i, j] * vector[j]
        product[i] = total


@state
class KalmanFilter(LinearFilter):
    """x' = transition · x + process noise, and z = observation · x + observation noise.

    A covariance is a matrix, a list of variances or one variance for all. The prior describes the
    state at the first observation, and is vague by default. `dt` is the time since the last one:
    a constant `process_noise` is per unit of it, and `transition` and `process_noise` may be
    functions of it. With `nan_is_missing` a NaN in z is a gap. An observation beyond `outlier_sd`
    deviations is left out and counted in `outliers`, unless it is the third in a row on one side,
    which is followed as a jump. O((n + m)³) time, and O((n + m)²) once the covariance has settled.

    >>> level = KalmanFilter(1, 1, process_noise=0.0, observation_noise=4.0)
    >>> _ = level.update_many([9.0, 10.0, 11.0, 14.0])
    >>> level.mean.round(9), level.covariance.round(9)
    (array([11.]), array([[1.]]))
    """

    # A checkpoint is of no use once the state is observed differently.
    state_depends_on = ("_observation",)

    # The step for which the last gains still hold.
    _settled_dt: Transient[float] = math.nan

    @compiled
    def update(self, z: Vector, dt: float = 1.0) -> None:
        m, n = self._observation.shape
        # The commonest models get code of their own size.
        if m == 1 and n == 1:
            self._take(z, dt, 1, 1)
        elif m == 1 and n == 2:
            self._take(z, dt, 1, 2)
        else:
            self._take(z, dt, m, n)

    @compiled
    def _take(self, z: Vector, dt: float, m: int, n: int) -> None:
        if dt == self._settled_dt and len(z) == m and self._coast(z, m, n):
            return
        self._settled_dt = math.nan
        if self._step(z, dt, m, n, n):
            self._settled_dt = dt

    @compiled
    def _coast(self, z: Vector, m: int, n: int) -> bool:
        """`_step` with the last gains, bit for bit. Declines an observation that is not usual."""
        joint = self._joint
        _multiply(self._transition, self._mean, joint[m:], n, n)
        _multiply(self._observation, joint[m:], joint, m, n)
        squares = self._correct(z, m, n)
        if not (squares <= min(self.outlier_sd * self.outlier_sd, 1e100) and are_usable(z)):
            return False
        self._keep_mean(squares, m, n)
        return True

    def _load(self, saved: dict[str, Any]) -> None:
        self._settled_dt = math.nan
        super()._load(saved)
