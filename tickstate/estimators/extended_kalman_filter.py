import math

from tickstate.compiled import Matrix, Vector, compiled, state
from tickstate.estimators.nonlinear_filter import NonlinearFilter


@state
class ExtendedKalmanFilter(NonlinearFilter):
    """x' = transition(x, dt) + process noise, and z = observe(x) + noise, linearised at the mean.

    The derivatives are central differences, so no Jacobian is needed. x is an array, or a number
    if `prior_mean` is one. `observation_noise` has a row or a variance for each observation; the
    rest is as in `KalmanFilter`. O((n + m)³) time, and 2n + 1 calls of each function.

    >>> log_price = ExtendedKalmanFilter(lambda x, dt: x, lambda x: math.exp(x), 1e-4, 1, 4.5, 1)
    >>> _ = log_price.update_many([100.0] * 20)
    >>> log_price.mean.round(2)
    array([4.61])
    """

    @compiled
    def _reach(self) -> float:
        """Small, but wide enough that a difference keeps ten digits."""
        reach = 1e-4
        for i in range(len(self._mean)):
            if self._covariance[i, i] > 0.0:
                reach = max(reach, 1e-6 * abs(self._mean[i]) / math.sqrt(self._covariance[i, i]))
        return min(reach, 1.0)

    @compiled
    def _summarise(self, answers: Matrix, reach: float, mean: Vector, rows: Matrix) -> None:
        n = len(self._mean)
        for k in range(len(answers)):
            self._weights[k] = 1.0 if k < n else 0.0
        for i in range(len(mean)):
            mean[i] = answers[0, i]
            for k in range(len(answers)):
                difference = answers[1 + k, i] - answers[1 + n + k, i] if k < n else 0.0
                rows[i, k] = difference / (2.0 * reach)
