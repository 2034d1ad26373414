import math

from tickstate.compiled import compiled, result, state
from tickstate.estimators.base import Estimator, finite, is_usable, non_negative


@state
class Moments(Estimator):
    """Running mean and sample variance (Welford): m += (x - m) / n, variance = Σ(x - m)² / (n - 1).

    The mean carries its own rounding error, so it does not drift however long the run. The prior
    counts as `prior_count` earlier samples. Results are in the units of x. O(1) time and memory.

    >>> moments = Moments()
    >>> moments.update_many([1, 2, 6]).mean
    array([1. , 1.5, 3. ])
    >>> moments.variance
    7.0
    """

    # With no `__dict__` CPython finds `update` faster, which counts when the work is this small.
    __slots__ = ()

    _count: int
    _weight: float
    _mean: float
    _mean_rest: float
    _squares: float

    def __init__(
        self, prior_mean: float = 0.0, prior_variance: float = 0.0, prior_count: float = 0.0
    ) -> None:
        self._mean, self._weight = check_prior(prior_mean, prior_variance, prior_count)
        self._squares = prior_variance * max(prior_count - 1.0, 0.0)

    @compiled
    def update(self, x: float) -> None:
        if not is_usable(x):
            raise ValueError("x must be finite and below 1e100")
        self._count += 1
        self._weight += 1.0
        deviation = x - self._mean - self._mean_rest
        step = deviation / self._weight
        self._squares += deviation * (deviation - step)
        mean = self._mean + (step + self._mean_rest)
        self._mean, self._mean_rest = mean, step + self._mean_rest - (mean - self._mean)

    @result
    def count(self) -> int:
        """Samples taken."""
        return self._count

    @result
    def mean(self) -> float:
        """The mean."""
        return self._mean if self._weight else math.nan

    @result
    def variance(self) -> float:
        """The variance."""
        return self._squares / (self._weight - 1.0) if self._weight > 1.0 else math.nan

    @property
    def standard_error(self) -> float:
        """Of the mean, if the samples are independent."""
        return math.sqrt(self.variance / (self._weight or math.nan))


def check_prior(mean: float, variance: float, count: float) -> tuple[float, float]:
    """The mean and count, if they make a prior with the variance."""
    if (finite("prior_mean", mean) or variance) and not count:
        raise ValueError("a prior needs prior_count, the number of samples that it is worth")
    non_negative("prior_variance", variance)
    return mean, non_negative("prior_count", count)
