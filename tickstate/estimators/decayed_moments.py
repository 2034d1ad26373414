import math

from tickstate.compiled import compiled, result, state
from tickstate.estimators.base import is_usable
from tickstate.estimators.decaying import Decaying
from tickstate.estimators.moments import check_prior


@state
class DecayedMoments(Decaying):
    """Mean and variance in which a sample's weight halves every `half_life_s` seconds.

    With w = 2^(-age / half life): mean = Σwx / Σw and variance = Σw(x - mean)² / Σw, in the units
    of x. The prior counts as `prior_count` samples at the time of the first. O(1) time and memory.

    >>> moments = DecayedMoments(half_life_s=10.0)
    >>> moments.update(4.0, t=0.0)
    >>> moments.update(1.0, t=10.0)
    >>> moments.mean
    2.0
    """

    _weight: float
    _squared_weight: float
    # The mean is kept as an offset from the last sample, so a large level costs no digits.
    _last: float
    _offset: float
    _variance: float

    def __init__(
        self,
        half_life_s: float,
        prior_mean: float = 0.0,
        prior_variance: float = 0.0,
        prior_count: float = 0.0,
    ) -> None:
        super().__init__(half_life_s)
        self._last, self._weight = check_prior(prior_mean, prior_variance, prior_count)
        self._variance, self._squared_weight = prior_variance, prior_count

    @compiled
    def update(self, x: float, t: float) -> None:
        if not (is_usable(x) and is_usable(t)):
            raise ValueError("x and t must be finite and below 1e100")
        kept = self._advance(t)
        earlier = self._weight * kept
        self._weight, self._squared_weight = earlier + 1.0, self._squared_weight * kept**2 + 1.0
        share, gap = 1.0 / self._weight, self._offset + (self._last - x)
        self._last, self._offset = x, earlier * share * gap
        self._variance = earlier * share * (self._variance + share * gap * gap)

    @result
    def mean(self) -> float:
        """The weighted mean."""
        return self._last + self._offset if self._weight else math.nan

    @result
    def variance(self) -> float:
        """The weighted variance."""
        return self._variance if self._weight else math.nan

    @property
    def standard_error(self) -> float:
        """Of the mean, if the samples are independent."""
        pairs = self._weight**2 - self._squared_weight
        return math.sqrt(self._variance * self._squared_weight / pairs) if pairs > 0 else math.nan
