import math

from tickstate.compiled import State, compiled, result, state
from tickstate.estimators.base import Estimator, is_usable
from tickstate.estimators.decaying import Decaying


@state
class Products(State):
    """Weighted sums of products about the means, which are offsets from the last pair."""

    weight: float
    xx: float
    xy: float
    yy: float
    _x: float
    _y: float
    _x_offset: float
    _y_offset: float

    @compiled
    def add(self, x: float, y: float, kept: float) -> None:
        earlier = self.weight * kept
        self.weight = earlier + 1.0
        rest = earlier / self.weight
        x_gap, y_gap = self._x_offset + (self._x - x), self._y_offset + (self._y - y)
        self._x, self._y, self._x_offset, self._y_offset = x, y, rest * x_gap, rest * y_gap
        self.xx = kept * self.xx + x_gap * self._x_offset
        self.xy = kept * self.xy + x_gap * self._y_offset
        self.yy = kept * self.yy + y_gap * self._y_offset

    @compiled
    def correlation(self) -> float:
        if min(self.xx, self.yy) < _FADED:
            return math.nan
        return min(max(self.xy / (math.sqrt(self.xx) * math.sqrt(self.yy)), -1.0), 1.0)

    @compiled
    def beta(self) -> float:
        return self.xy / self.xx if self.xx >= _FADED else math.nan


# After a long flat run the sums underflow, and their ratios would be rounding alone.
_FADED = 1e-280


@state
class Covariance(Estimator):
    """Running sample covariance, Σ(x - mean x)(y - mean y) / (n - 1), in units of x times y.

    O(1) time and memory.

    >>> pair = Covariance()
    >>> _ = pair.update_many([1, 2, 3], [2, 4, 6])
    >>> pair.covariance, pair.beta
    (2.0, 2.0)
    """

    _sums: Products

    def __init__(self) -> None:
        self._sums = Products()

    @compiled
    def update(self, x: float, y: float) -> None:
        if not (is_usable(x) and is_usable(y)):
            raise ValueError("x and y must be finite and below 1e100")
        self._sums.add(x, y, 1.0)

    @result
    def covariance(self) -> float:
        """The covariance."""
        return self._sums.xy / (self._sums.weight - 1.0) if self._sums.weight > 1.0 else math.nan

    @result
    def correlation(self) -> float:
        """From -1 to 1; unknown while x or y has not moved."""
        return self._sums.correlation()

    @result
    def beta(self) -> float:
        """The least-squares slope of y on x."""
        return self._sums.beta()


@state
class DecayedCovariance(Decaying):
    """Covariance in which a pair's weight halves every `half_life_s` seconds.

    With w = 2^(-age / half life) it is Σw(x - mean x)(y - mean y) / Σw, in units of x times y.
    O(1) time and memory.

    >>> pair = DecayedCovariance(half_life_s=60.0)
    >>> _ = pair.update_many([1, 2, 3], [6, 4, 2], t=[0, 1, 5])
    >>> round(pair.correlation, 9)
    -1.0
    """

    _sums: Products

    def __init__(self, half_life_s: float) -> None:
        super().__init__(half_life_s)
        self._sums = Products()

    @compiled
    def update(self, x: float, y: float, t: float) -> None:
        if not (is_usable(x) and is_usable(y) and is_usable(t)):
            raise ValueError("x, y and t must be finite and below 1e100")
        self._sums.add(x, y, self._advance(t))

    @result
    def covariance(self) -> float:
        """The weighted covariance."""
        return self._sums.xy / self._sums.weight if self._sums.weight else math.nan

    @result
    def correlation(self) -> float:
        """From -1 to 1; unknown while x or y has not moved."""
        return self._sums.correlation()

    @result
    def beta(self) -> float:
        """The weighted least-squares slope of y on x."""
        return self._sums.beta()
