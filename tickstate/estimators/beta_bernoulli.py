import math
from typing import Any, Final, Self

from numpy.typing import ArrayLike

from tickstate.compiled import compiled, result, state
from tickstate.estimators.base import Estimator, fraction, positive


@state
class BetaBernoulli(Estimator):
    """The probability of success: Beta(prior_successes + successes, prior_failures + failures).

    Each update multiplies the earlier evidence, but not the prior, by `forgetting`. O(1) cost.

    >>> fills = BetaBernoulli()
    >>> _ = fills.update_many([True, True, False])
    >>> fills.mean
    0.6
    """

    prior_successes: Final[float]
    prior_failures: Final[float]
    forgetting: Final[float]
    _successes: float
    _failures: float

    def __init__(
        self, prior_successes: float = 1.0, prior_failures: float = 1.0, forgetting: float = 1.0
    ) -> None:
        self.prior_successes = positive("prior_successes", prior_successes)
        self.prior_failures = positive("prior_failures", prior_failures)
        self.forgetting = fraction("forgetting", forgetting)

    @classmethod
    def from_history(cls, is_success: ArrayLike, worth: float, forgetting: float = 1.0) -> Self:
        """With the history's rate as a prior that is worth `worth` samples."""
        history = cls()
        history.update_many(is_success, only=())
        return cls(positive("worth", worth) * history.mean, worth * (1 - history.mean), forgetting)

    @compiled
    def update(self, is_success: bool) -> None:
        self._successes = self.forgetting * self._successes + is_success
        self._failures = self.forgetting * self._failures + (not is_success)

    @result
    def mean(self) -> float:
        """The probability that the next sample is a success."""
        a, b = self.prior_successes + self._successes, self.prior_failures + self._failures
        return a / (a + b)

    @result
    def standard_error(self) -> float:
        """The posterior standard deviation of that probability."""
        a, b = self.prior_successes + self._successes, self.prior_failures + self._failures
        return math.sqrt(a * b / (a + b + 1.0)) / (a + b)

    def posterior(self) -> Any:
        """The probability's distribution, from `scipy.stats`."""
        from scipy.stats import beta

        return beta(self.prior_successes + self._successes, self.prior_failures + self._failures)
