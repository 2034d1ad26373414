import math
from collections.abc import Callable
from typing import Any, Final

import numpy as np
from numpy.typing import ArrayLike

from tickstate.compiled import Matrix, Model, Transient, Vector, compiled, result, state
from tickstate.estimators.base import Estimator, are_usable, finite_array, is_usable, whole
from tickstate.estimators.factors import factors_of
from tickstate.estimators.random_stream import RandomStream


@state
class ParticleFilter(Estimator):
    """The bootstrap filter: x' = transition(x, dt, noise), weighted by exp(log_density(x, z)).

    x is an array, or a number if `prior_mean` is one; `noise` is standard normal and shaped like x,
    and should be the only randomness, so that a seed repeats. z is a number, or an array if there
    are several `observations`. The normal prior describes the state at the first observation.
    Resampling is systematic, whenever the effective count is below half. O(particles · n²) time.

    >>> level = ParticleFilter(
    ...     lambda x, dt, noise: x + 0.1 * math.sqrt(dt) * noise,
    ...     lambda x, z: -0.5 * (z - x) ** 2,
    ...     prior_mean=0.0, prior_covariance=4.0, particles=300, seed=1,
    ... )
    >>> _ = level.update_many([3.0] * 50)
    >>> level.mean.round()
    array([3.])
    """

    _transition: Final[Model]
    _density: Final[Model]
    _random: RandomStream
    _particles: Matrix
    _weights: Vector
    _mean: Vector
    _covariance: Matrix
    _effective_count: float
    _log_likelihood: float
    _has_started: bool
    # A step draws from a copy, so that a refused one leaves no trace.
    _trial: Transient[RandomStream]

    def __init__(
        self,
        transition: Callable[..., Any],
        log_density: Callable[..., Any],
        prior_mean: ArrayLike,
        prior_covariance: ArrayLike,
        particles: int = 1000,
        observations: int = 1,
        seed: int | None = None,
    ) -> None:
        mean = finite_array("prior_mean", prior_mean)
        n = whole("the number of states", mean.size, 512)
        count, m = (
            whole("particles", particles, 10**8 // n),
            whole("observations", observations, 512),
        )
        lower, variances = factors_of("prior_covariance", prior_covariance, n)
        width = n if mean.ndim else None
        widths = {"x": width, "dt": None, "noise": width}
        self._transition = Model("transition", transition, widths, n, count)
        widths = {"x": width, "z": m if m > 1 else None}
        self._density = Model("log_density", log_density, widths, 1, count)
        self._random, self._trial = RandomStream(seed), RandomStream(0)
        self._mean, self._covariance = (
            finite_array("prior_mean", mean, n),
            lower * variances @ lower.T,
        )
        draws = np.random.default_rng(seed).standard_normal((count, n))
        self._particles = self._mean + draws * np.sqrt(variances) @ lower.T
        self._weights, self._effective_count = np.full(count, 1.0 / count), count

    @compiled
    def update(self, z: Vector, dt: float = 1.0) -> None:
        (count, n), judged = self._particles.shape, self._density.rows.inputs
        if n + len(z) != judged.shape[1]:
            raise ValueError("z must have one value for each observation")
        if not (are_usable(z) and is_usable(dt) and dt >= 0.0):
            raise ValueError("z and dt must be finite, and dt not negative")
        self._trial.follow(self._random)
        moved, is_resampled = self._particles, self._effective_count < 0.5 * count
        if self._has_started:
            self._move(dt, is_resampled)
            moved = self._transition.rows.outputs
        are_finite = True
        for j in range(n):
            for i in range(count):
                judged[i, j] = moved[i, j]
                are_finite &= is_usable(moved[i, j])
        if not are_finite:
            raise ValueError("transition gave a value that is not finite")
        for j in range(len(z)):
            for i in range(count):
                judged[i, n + j] = z[j]
        self._density.run()
        self._weigh(is_resampled)
        self._keep(moved)
        self._random.follow(self._trial)
        self._has_started = True

    @compiled
    def _move(self, dt: float, is_resampled: bool) -> None:
        particles, weights, given = self._particles, self._weights, self._transition.rows.inputs
        count, n = particles.shape
        # Each particle marks where its offspring start; a running maximum fills in the rest.
        parents = self._density.rows.outputs[:, 0]
        for i in range(count):
            parents[i] = 0.0 if is_resampled else i
        if is_resampled:
            position = self._trial.uniform()
            for i in range(count):
                if position < count:
                    parents[int(position)] = i
                position += weights[i] * count
        parent = 0
        for i in range(count):
            parent, given[i, n] = max(parent, int(parents[i])), dt
            for j in range(n):
                given[i, j] = particles[parent, j]
        self._trial.fill_normal(given, n + 1)
        self._transition.run()

    @compiled
    def _weigh(self, is_resampled: bool) -> None:
        logs, weights = self._density.rows.outputs[:, 0], self._weights
        top, is_valid = -math.inf, True
        for i in range(len(logs)):
            is_valid &= logs[i] < math.inf
            if logs[i] > top and (is_resampled or weights[i] > 0.0):
                top = logs[i]
        if not (is_valid and top > -math.inf):
            raise ValueError("log_density gave NaN or infinity, or no particle can explain z")
        total, squares, even = 0.0, 0.0, 1.0 / len(logs)
        for i in range(len(logs)):
            weights[i] = (even if is_resampled else weights[i]) * math.exp(min(logs[i] - top, 0.0))
            total += weights[i]
        for i in range(len(logs)):
            weights[i] /= total
            squares += weights[i] * weights[i]
        self._effective_count = 1.0 / squares
        self._log_likelihood += top + math.log(total)

    @compiled
    def _keep(self, moved: Matrix) -> None:
        (count, n), weights, mean = moved.shape, self._weights, self._mean
        for j in range(n):
            offset = 0.0
            for i in range(count):
                self._particles[i, j] = moved[i, j]
                offset += weights[i] * (moved[i, j] - moved[0, j])
            mean[j] = moved[0, j] + offset
            for k in range(j + 1):
                total = 0.0
                for i in range(count):
                    total += weights[i] * (moved[i, j] - mean[j]) * (moved[i, k] - mean[k])
                self._covariance[j, k] = self._covariance[k, j] = total

    @result
    def mean(self) -> Vector:
        """The state's mean, given the observations so far."""
        return self._mean

    @result
    def covariance(self) -> Matrix:
        """The state's covariance."""
        return self._covariance

    @result
    def effective_count(self) -> float:
        """How many equal particles the weighted ones are worth; near 1 the filter is lost."""
        return self._effective_count

    @result
    def log_likelihood(self) -> float:
        """Of all the observations so far, up to any constant that `log_density` leaves out."""
        return self._log_likelihood

    def cloud(self) -> tuple[Matrix, Vector]:
        """The particles, a row each, and their weights, for what a mean cannot show."""
        return self._particles.copy(), self._weights.copy()
