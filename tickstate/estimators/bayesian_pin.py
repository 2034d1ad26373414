import math
from typing import Final

from tickstate.compiled import compiled, result, state
from tickstate.estimators.base import Estimator, positive


@state
class BayesianPIN(Estimator):
    """Probability of informed trading, PIN = αμ / (αμ + 2ε), by online expectation-maximisation.

    In each bucket news comes with probability α, and is bad with probability δ. Uninformed buys
    and sells arrive at ε a bucket each; news adds μ on its side. O(1) time and memory.

    >>> pin = BayesianPIN(bucket_s=60)
    >>> for buys, sells in [(100, 100), (200, 100), (100, 100), (100, 200)] * 50:
    ...     pin.update_counts(buys, sells)
    >>> round(pin.pin, 2)
    0.2
    """

    bucket_s: Final[float]
    _bucket_end_t: float = -math.inf
    _buys: int
    _sells: int
    _buckets: int
    _trades: float
    _good: float = 0.25
    _bad: float = 0.25
    _excess: float

    def __init__(self, bucket_s: float) -> None:
        self.bucket_s = positive("bucket_s", bucket_s)

    @compiled
    def update(self, is_buy: bool, t: float) -> None:
        if not math.isfinite(t):
            raise ValueError("t must be finite")
        if t >= self._bucket_end_t:
            if self._buys + self._sells:
                self.update_counts(self._buys, self._sells)
            self._buys, self._sells, self._bucket_end_t = 0, 0, t + self.bucket_s
        self._buys += is_buy
        self._sells += not is_buy

    @compiled
    def update_counts(self, buys: int, sells: int) -> None:
        if buys < 0 or sells < 0:
            raise ValueError("buys and sells cannot be negative")
        if self._buckets == 0:
            self._excess = 0.125 * (buys + sells)
        else:
            lift = math.log1p(self.mu / self.epsilon)
            none = math.log(1.0 - self.alpha)
            good = math.log(self.alpha * (1.0 - self.delta)) + buys * lift - self.mu
            bad = math.log(self.alpha * self.delta) + sells * lift - self.mu
            top = max(none, good, bad)
            none, good, bad = math.exp(none - top), math.exp(good - top), math.exp(bad - top)
            self._good += good / (none + good + bad)
            self._bad += bad / (none + good + bad)
            self._excess += (good - bad) / (none + good + bad) * (buys - sells)
        self._buckets += 1
        self._trades += buys + sells

    @result
    def alpha(self) -> float:
        return (self._good + self._bad) / self._buckets if self._buckets else math.nan

    @result
    def delta(self) -> float:
        return self._bad / (self._good + self._bad) if self._buckets else math.nan

    @result
    def mu(self) -> float:
        return max(self._excess, 1e-9) / (self._good + self._bad) if self._buckets else math.nan

    @result
    def epsilon(self) -> float:
        return 0.5 * max(self._trades - self._excess, 1.0) / (self._buckets or math.nan)

    @result
    def pin(self) -> float:
        return self.alpha * self.mu / (self.alpha * self.mu + 2.0 * self.epsilon)
