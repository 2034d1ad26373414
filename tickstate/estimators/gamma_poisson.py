import math
from typing import Any, Final, Self

import numpy as np
from numpy.typing import ArrayLike

from tickstate.compiled import compiled, result, state
from tickstate.estimators.base import (
    Estimator,
    finite_array,
    fraction,
    is_usable,
    non_negative,
    positive,
)


@state
class GammaPoisson(Estimator):
    """The rate of events: Gamma(prior_events + Σ events, prior_exposure + Σ exposure).

    The rate is per unit of exposure, such as a second. The default prior is Jeffreys', which suits
    any unit. Earlier evidence, but not the prior, fades by `forgetting` for each unit of exposure.
    O(1) time and memory.

    >>> trades = GammaPoisson()
    >>> trades.update(12, exposure=5.0)
    >>> trades.rate
    2.5
    """

    prior_events: Final[float]
    prior_exposure: Final[float]
    forgetting: Final[float]
    _events: float
    _exposure: float

    def __init__(
        self, prior_events: float = 0.5, prior_exposure: float = 0.0, forgetting: float = 1.0
    ) -> None:
        self.prior_events = positive("prior_events", prior_events)
        self.prior_exposure = non_negative("prior_exposure", prior_exposure)
        self.forgetting = fraction("forgetting", forgetting)

    @classmethod
    def from_history(
        cls, events: ArrayLike, worth: float, exposure: ArrayLike = 1.0, forgetting: float = 1.0
    ) -> Self:
        """With the history's rate as a prior that is worth an exposure of `worth`."""
        history, size = cls(), np.size(events)
        if not size:
            raise ValueError("the history is empty")
        history.update_many(events, finite_array("exposure", exposure, size), only=())
        return cls(positive("worth", worth) * history.rate, worth, forgetting)

    @compiled
    def update(self, events: int, exposure: float = 1.0) -> None:
        if events < 0 or not (exposure > 0.0 and is_usable(exposure)):
            raise ValueError("events cannot be negative, and exposure must be positive and finite")
        kept = self.forgetting**exposure if self.forgetting < 1.0 else 1.0
        self._events, self._exposure = (
            kept * self._events + events,
            kept * self._exposure + exposure,
        )

    @result
    def rate(self) -> float:
        """The posterior mean of events per unit of exposure."""
        exposure = self.prior_exposure + self._exposure
        return (self.prior_events + self._events) / exposure if exposure else math.nan

    @result
    def standard_error(self) -> float:
        """The posterior standard deviation of the rate."""
        return self.rate / math.sqrt(self.prior_events + self._events)

    def posterior(self) -> Any:
        """The rate's distribution, from `scipy.stats`."""
        from scipy.stats import gamma

        shape = self.prior_events + self._events
        return gamma(shape, scale=self.rate / shape)

    def predictive(self, exposure: float = 1.0) -> Any:
        """The negative binomial distribution of the events in the next `exposure`."""
        from scipy.stats import nbinom

        shape = self.prior_events + self._events
        return nbinom(shape, shape / (shape + self.rate * positive("exposure", exposure)))
