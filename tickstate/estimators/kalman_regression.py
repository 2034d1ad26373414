import math

import numpy as np
from numpy.typing import ArrayLike

from tickstate.compiled import Transient, Vector, compiled, state
from tickstate.estimators.base import are_usable, is_usable, whole
from tickstate.estimators.gaussian_filter import MOST_STATES
from tickstate.estimators.kalman_filter import LinearFilter


@state
class KalmanRegression(LinearFilter):
    """y = mean·x + observation noise, where the n coefficients in `mean` are a random walk.

    It is `KalmanFilter` with x as the observation matrix of each step, and has the same settings.
    `process_noise` is in squared units of the coefficients, per unit of dt. O(n³) time.

    >>> line = KalmanRegression(2, process_noise=1e-6, observation_noise=0.01)
    >>> _ = line.update_many([[1, 0], [1, 1], [1, 2]], [1, 3, 5])
    >>> line.mean.round(6)
    array([1., 2.])
    """

    _z: Transient[Vector]

    def __init__(
        self,
        n: int,
        process_noise: ArrayLike,
        observation_noise: float,
        prior_mean: ArrayLike = 0.0,
        prior_covariance: ArrayLike | None = None,
        outlier_sd: float = math.inf,
    ) -> None:
        matrices = np.eye(whole("n", n, MOST_STATES - 1)), np.zeros(n)
        prior = prior_mean, prior_covariance
        super().__init__(*matrices, process_noise, observation_noise, *prior, False, outlier_sd)
        self._z = np.zeros(1)

    @compiled
    def update(self, x: Vector, y: float, dt: float = 1.0) -> None:
        if len(x) != len(self._mean):
            raise ValueError("x must have one value for each of the n coefficients")
        if not (are_usable(x) and is_usable(y)):
            raise ValueError("x and y must be finite and below 1e100")
        for i in range(len(x)):
            self._observation[0, i] = x[i]
        self._z[0] = y
        self._step(self._z, dt, 1, len(x), len(x))
