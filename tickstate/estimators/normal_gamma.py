import math
from typing import Any, Final, Self

from numpy.typing import ArrayLike

from tickstate.compiled import compiled, result, state
from tickstate.estimators.base import Estimator, fraction, is_usable, positive
from tickstate.estimators.moments import Moments, check_prior


@state
class NormalGamma(Estimator):
    """The mean and variance of normal samples, both unknown; the next sample is Student-t.

    The prior is worth `prior_count` samples with that mean and sample variance. With n the prior
    count plus the samples' weight and s² the pooled sample variance, the prediction has n - 1
    degrees of freedom and scale s · √(1 + 1/n), in the units of x. Each update multiplies the
    earlier evidence, but not the prior, by `forgetting`. O(1) time and memory.

    >>> slippage = NormalGamma()
    >>> _ = slippage.update_many([1, 2, 3])
    >>> slippage.mean, slippage.degrees_of_freedom
    (2.0, 2.0)
    >>> round(float(slippage.predictive().ppf(0.975)), 2)
    6.97
    """

    prior_mean: Final[float]
    prior_count: Final[float]
    forgetting: Final[float]
    _prior_squares: Final[float]
    _weight: float
    # The samples' mean is an offset from the last of them, so a large level costs no digits.
    _last: float
    _offset: float
    _squares: float

    def __init__(
        self,
        prior_mean: float = 0.0,
        prior_variance: float = 0.0,
        prior_count: float = 0.0,
        forgetting: float = 1.0,
    ) -> None:
        self.prior_mean, self.prior_count = check_prior(prior_mean, prior_variance, prior_count)
        self._prior_squares = prior_variance * max(prior_count - 1.0, 0.0)
        self.forgetting = fraction("forgetting", forgetting)

    @classmethod
    def from_history(cls, x: ArrayLike, worth: float, forgetting: float = 1.0) -> Self:
        """With the history's mean and variance as a prior that is worth `worth` samples."""
        history = Moments()
        history.update_many(x, only=())
        if history.count < 2:
            raise ValueError("the history needs at least two samples")
        return cls(history.mean, history.variance, positive("worth", worth), forgetting)

    @compiled
    def update(self, x: float) -> None:
        if not is_usable(x):
            raise ValueError("x must be finite and below 1e100")
        earlier, gap = self.forgetting * self._weight, self._offset + (self._last - x)
        self._weight = earlier + 1.0
        self._last, self._offset = x, earlier / self._weight * gap
        self._squares = self.forgetting * self._squares + gap * self._offset

    @result
    def mean(self) -> float:
        """The posterior mean, which is also the centre of the prediction."""
        n, gap = self.prior_count + self._weight, self.prior_mean - self._last - self._offset
        return self._last + (self._offset + gap * self.prior_count / n) if n else math.nan

    @result
    def degrees_of_freedom(self) -> float:
        """Of the Student-t distributions of the mean and of the next sample."""
        n = self.prior_count + self._weight
        return n - 1.0 if n > 1.0 else math.nan

    @result
    def standard_error(self) -> float:
        """The scale of the mean's Student-t distribution."""
        n, gap = self.prior_count + self._weight, self.prior_mean - self._last - self._offset
        if n <= 1.0:
            return math.nan
        between = gap * gap * self.prior_count * self._weight / n
        return math.sqrt((self._prior_squares + self._squares + between) / ((n - 1.0) * n))

    @result
    def scale(self) -> float:
        """The scale of the next sample's Student-t distribution."""
        return self.standard_error * math.sqrt(self.prior_count + self._weight + 1.0)

    def posterior(self) -> Any:
        """The mean's distribution, from `scipy.stats`."""
        from scipy.stats import t

        return t(self.degrees_of_freedom, self.mean, self.standard_error)

    def predictive(self) -> Any:
        """The next sample's distribution, from `scipy.stats`."""
        from scipy.stats import t

        return t(self.degrees_of_freedom, self.mean, self.scale)
