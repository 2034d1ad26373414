"""The step that linear, extended and unscented Kalman filters share."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Final

import numpy as np
from numpy.typing import ArrayLike

from tickstate.compiled import Matrix, Model, Transient, Vector, compiled, result, state
from tickstate.estimators.base import Estimator, finite_array, is_usable, whole
from tickstate.estimators.factors import factorise, factors_of, orthogonalise

# A matrix, or a function of dt that gives one.
PerStep = ArrayLike | Callable[[float], Any]

MOST_STATES = 512
# This many outliers in a row on one side are a jump.
_JUMP_AFTER = 3
_DIVERGED = "the model gave a value that is not finite, or the filter diverged"


@state
class GaussianFilter(Estimator):
    """Base of Kalman filters in square-root form, which supply `_propagate` and `_project`.

    Both write deviations as columns of `_rows`, whose first m rows are the observations and the
    rest the state; each column is an independent source of variance `_weights`. Making the rows
    orthogonal gives the gains and the new covariance together, with no subtraction of variances.
    """

    nan_is_missing: Final[bool]
    outlier_sd: Final[float]
    # Columns that the subclass fills; those of the noise follow.
    _columns: Final[int]
    _process_model: Final[tuple[Model, ...]]
    _process_lower: Transient[Matrix]
    _process_variances: Transient[Vector]
    _noise_lower: Final[Matrix]
    _noise_variances: Final[Vector]

    outliers: int
    _steps: int
    _streak: int
    _mean: Vector
    _lower: Matrix
    _variances: Vector
    _covariance: Matrix
    _log_likelihood: float

    # The expected observations, then the mean; and the factors of their joint covariance.
    _joint: Transient[Vector]
    _joint_lower: Transient[Matrix]
    _joint_variances: Transient[Vector]
    _log_density: Transient[float]
    _corrected: Transient[Vector]
    _rows: Transient[Matrix]
    _weights: Transient[Vector]
    _next_lower: Transient[Matrix]
    _next_variances: Transient[Vector]

    def __init__(
        self,
        shape: tuple[int, int, int],
        noises: tuple[PerStep, ArrayLike],
        prior: tuple[ArrayLike, ArrayLike],
        nan_is_missing: bool,
        outlier_sd: float,
    ) -> None:
        m, n, self._columns = shape
        whole("the number of states and observations", m + n, MOST_STATES)
        if not outlier_sd >= 2.0:
            raise ValueError(f"outlier_sd must be at least 2, not {outlier_sd!r}")
        self.nan_is_missing, self.outlier_sd = nan_is_missing, outlier_sd
        self._process_model, process_noise = per_step("process_noise", noises[0], n)
        self._process_lower, self._process_variances = factors_of("process_noise", process_noise, n)
        self._noise_lower, self._noise_variances = factors_of("observation_noise", noises[1], m)
        self._mean = finite_array("prior_mean", prior[0], n)
        self._lower, self._variances = factors_of("prior_covariance", prior[1], n)
        self._covariance = self._lower * self._variances @ self._lower.T
        self._joint = self._joint_variances = self._corrected = np.zeros(m + n)
        self._joint_lower, self._next_lower = np.eye(m + n), np.eye(n)
        self._weights, self._next_variances = np.zeros(self._columns + max(m, n)), np.zeros(n)
        self._rows = np.zeros((m + n, len(self._weights)))

    @abstractmethod
    def _propagate(self, dt: float, m: int, n: int) -> None:
        """Move the mean in `_joint` on, and write the state's deviations, from `_next_*`."""

    @abstractmethod
    def _project(self, m: int, n: int) -> None:
        """Put the expected observations in `_joint`, and write all deviations, from `_next_*`."""

    @compiled
    def _step(self, z: Vector, dt: float, m: int, n: int, columns: int) -> bool:
        """Says whether this was an ordinary step that left the covariance as it was.

        The sizes are arguments, so that a caller who gives constants gets the loops unrolled.
        """
        missing = 0
        if len(z) != m:
            raise ValueError("z must have one value for each observation")
        for value in z:
            missing += int(self.nan_is_missing and math.isnan(value))
            if not (is_usable(value) or (self.nan_is_missing and math.isnan(value))):
                raise ValueError("z must be finite; for gaps, pass NaN with nan_is_missing=True")
        if not (dt >= 0.0 and is_usable(dt)):
            raise ValueError("dt must be finite and not negative")
        for i in range(n):
            self._joint[m + i], self._next_variances[i] = self._mean[i], self._variances[i]
            for j in range(i):
                self._next_lower[i, j] = self._lower[i, j]
        if self._steps and dt:
            self._propagate(dt, m, n)
            self._add_process_noise(dt, m, n, columns)
        # A second pass leaves an outlier out, or widens the state to take in a jump.
        streak, widening, is_left_out = 0 if missing < m else self._streak, 1.0, False
        for is_second in False, True:
            self._project(m, n)
            jump, side = self._condition(z, widening, is_left_out, m, n, columns)
            squares = self._correct(z, m, n)
            if is_second or squares <= self.outlier_sd * self.outlier_sd or self._steps < n:
                break
            streak = self._streak + side if self._streak * side > 0 else side
            is_left_out = abs(streak) < _JUMP_AFTER
            widening, streak = (1.0, streak) if is_left_out else (jump, 0)
        is_usual = not (missing or is_second) and self._steps >= n and dt > 0.0
        for i in range(m + n):
            if not (is_usable(self._corrected[i]) and is_usable(self._joint_variances[i])):
                raise ValueError(_DIVERGED)
        self._streak, self.outliers = streak, self.outliers + is_left_out
        self._keep_mean(squares, m, n)
        return self._keep_covariance(m, n) and is_usual

    @compiled
    def _add_process_noise(self, dt: float, m: int, n: int, columns: int) -> None:
        lower, variances = self._process_lower, self._process_variances
        for model in self._process_model:
            model.rows.inputs[0, 0], dt = dt, 1.0
            model.run()
            if not factorise(model.rows.outputs[0], lower, variances):
                raise ValueError("process_noise must return a covariance matrix")
        for j in range(n):
            self._weights[columns + j] = variances[j] * dt
            for i in range(n):
                self._rows[m + i, columns + j] = lower[i, j]
        rows, weights = self._rows[m:], self._weights
        orthogonalise(rows, weights, self._next_lower, self._next_variances, n, columns + n)

    @compiled
    def _condition(
        self, z: Vector, widening: float, is_left_out: bool, m: int, n: int, columns: int
    ) -> tuple[float, int]:
        """Fill in the joint factors. Gives the widening that would explain z, and z's side."""
        rows, weights, jump, side = self._rows, self._weights, 1.0, 1
        for j in range(m):
            weights[columns + j] = self._noise_variances[j]
            for i in range(m + n):
                rows[i, columns + j] = self._noise_lower[i, j] if i < m else 0.0
        for k in range(columns):
            weights[k] *= widening
        for j in range(m):
            own, error = 0.0, z[j] - self._joint[j]
            for k in range(columns):
                own += weights[k] * rows[j, k] * rows[j, k]
            if error * error > jump * own > 0.0:
                jump, side = min(error * error / own, 1e16), 1 if error > 0.0 else -1
            if is_left_out or math.isnan(z[j]):
                for k in range(columns + m):
                    rows[j, k] = 0.0
        orthogonalise(rows, weights, self._joint_lower, self._joint_variances, m + n, columns + m)
        self._log_density = 0.0
        for j in range(m):
            variance = self._joint_variances[j]
            self._log_density -= 0.5 * math.log(2.0 * math.pi * variance) if variance > 0.0 else 0.0
        return jump, side

    @compiled
    def _correct(self, z: Vector, m: int, n: int) -> float:
        """Apply the gains, one observation after another. Gives Σ error² / variance."""
        corrected, squares = self._corrected, 0.0
        for i in range(m + n):
            corrected[i] = self._joint[i]
        for j in range(m):
            if self._joint_variances[j] > 0.0:
                error = z[j] - corrected[j]
                squares += error * error / self._joint_variances[j]
                for i in range(j + 1, m + n):
                    corrected[i] += self._joint_lower[i, j] * error
        return squares

    @compiled
    def _keep_mean(self, squares: float, m: int, n: int) -> None:
        for i in range(n):
            self._mean[i] = self._corrected[m + i]
        self._log_likelihood += self._log_density - 0.5 * squares
        self._steps += 1

    @compiled
    def _keep_covariance(self, m: int, n: int) -> bool:
        """A change of rounding alone is not kept, so that a settled filter is exactly settled."""
        lower, variances = self._lower, self._variances
        is_same = True
        for i in range(n):
            is_same &= abs(self._joint_variances[m + i] - variances[i]) <= 2e-15 * variances[i]
            for j in range(i):
                change = self._joint_lower[m + i, m + j] - lower[i, j]
                is_same &= change * change * variances[j] <= 4e-30 * self._covariance[i, i]
        if is_same:
            return True
        for i in range(n):
            variances[i] = self._joint_variances[m + i]
            for j in range(i + 1):
                lower[i, j], total = self._joint_lower[m + i, m + j], 0.0
                for k in range(j + 1):
                    total += lower[i, k] * variances[k] * lower[j, k]
                self._covariance[i, j] = self._covariance[j, i] = total
        return False

    @result
    def mean(self) -> Vector:
        """The state's mean, given the observations so far."""
        return self._mean

    @result
    def covariance(self) -> Matrix:
        """The state's covariance."""
        return self._covariance

    @result
    def log_likelihood(self) -> float:
        """Of all the observations so far, less the outliers."""
        return self._log_likelihood


def per_step(name: str, value: PerStep, n: int) -> tuple[tuple[Model, ...], ArrayLike]:
    """The model of an n by n matrix if it is a function, or else its constant value."""
    if callable(value):
        return (Model(name, value, {"dt": None}, n * n),), np.eye(n)
    return (), value
