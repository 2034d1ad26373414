import math

from tickstate.compiled import Matrix, Vector, compiled, state
from tickstate.estimators.nonlinear_filter import NonlinearFilter


@state
class UnscentedKalmanFilter(NonlinearFilter):
    """x' = transition(x, dt) + process noise, and z = observe(x) + noise, by Julier's sigma points.

    The points lie √max(n, 3) deviations out, so that no weight is negative. x is an array, or a
    number if `prior_mean` is one. `observation_noise` has a row or a variance for each observation;
    the rest is as in `KalmanFilter`. O((n + m)³) time, and 2n + 1 calls of each function.

    >>> log_price = UnscentedKalmanFilter(lambda x, dt: x, lambda x: math.exp(x), 1e-4, 1, 4.5, 0.1)
    >>> _ = log_price.update_many([100.0] * 20)
    >>> log_price.mean.round(2)
    array([4.61])
    """

    @compiled
    def _reach(self) -> float:
        return math.sqrt(max(len(self._mean), 3))

    @compiled
    def _summarise(self, answers: Matrix, reach: float, mean: Vector, rows: Matrix) -> None:
        n = len(self._mean)
        weight = 0.5 / max(n, 3)
        for k in range(len(answers)):
            self._weights[k] = weight if k else 1.0 - n / max(n, 3)
        for i in range(len(mean)):
            offset = 0.0
            for k in range(1, len(answers)):
                offset += weight * (answers[k, i] - answers[0, i])
            mean[i] = answers[0, i] + offset
            for k in range(len(answers)):
                rows[i, k] = answers[k, i] - answers[0, i] - offset
