import math
from typing import Final

import numpy as np

from tickstate.compiled import Matrix, Transient, Vector, compiled, result, state
from tickstate.estimators.base import Estimator, positive

# Each hypothesis is a size of news, as √(ε + μ) - √ε, which is half its standard deviations at any
# ε. Large news is easy to tell from none, so the grid is coarse there.
_NEWS_SIZES = tuple(0.4 * math.exp(0.18 * k + 0.007 * k * k) for k in range(24))
# Sums kept for each hypothesis: buckets of each kind, trades on the side of the news and
# elsewhere, and the entropy of the buckets' classification.
_NONE, _GOOD, _BAD, _WITH_NEWS, _WITHOUT_NEWS, _ENTROPY = range(6)
# A silence in which this many trades were due is taken for missing data.
_IMPLAUSIBLE_TRADES = 20.0
_MOST_EMPTY_BUCKETS = 1000
_TINY = 1e-9


@state
class BayesianPIN(Estimator):
    """Probability of informed trading, PIN = αμ / (αμ + 2ε) (Easley, Kiefer, O'Hara, Paperman).

    In each bucket news comes with probability α, and is bad with probability δ. Uninformed buys
    and sells arrive at ε a bucket each; news adds μ on its side. Buckets start at multiples of
    `bucket_s`, and each leaves `forgetting` of the weight of those before it.

    Twenty-four hypotheses about the size of news each classify the buckets and keep six sums.
    Results average them by their variational evidence, so an unlucky start does not stick.
    `no_news`, `good_news` and `bad_news` are the posterior for the open bucket. The model takes a
    busy bucket for an informed one, which `ConditionalPIN` does not. O(1) time and memory.

    >>> pin = BayesianPIN(bucket_s=60)
    >>> for buys, sells in [(100, 100), (200, 100), (100, 100), (100, 200)] * 50:
    ...     pin.update_counts(buys, sells)
    >>> round(pin.pin, 2)
    0.2
    >>> for second in range(20):
    ...     pin.update(True, t=second / 10)
    >>> pin.good_news > 0.99
    True
    >>> pin.advance(t=30.0)
    >>> pin.no_news > 0.99
    True
    """

    bucket_s: Final[float]
    forgetting: Final[float]
    _sums: Matrix
    _evidence: Transient[Vector]
    _buckets: float

    # The clock in buckets: where it stands, and where the first trade came.
    _now: float = -math.inf
    _start: float = -math.inf
    _buys: int
    _sells: int

    _alpha: float = math.nan
    _delta: float = math.nan
    _mu: float = math.nan
    _epsilon: float = math.nan
    _pin: float = math.nan
    _pin_sd: float = math.nan

    def __init__(self, bucket_s: float, forgetting: float = 1.0) -> None:
        self.bucket_s = positive("bucket_s", bucket_s)
        if not 0.0 < forgetting <= 1.0:
            raise ValueError(f"forgetting must be above 0 and at most 1, not {forgetting!r}")
        self.forgetting = forgetting
        self._sums, self._evidence = np.zeros((len(_NEWS_SIZES), 6)), np.zeros(len(_NEWS_SIZES))

    @compiled
    def update(self, is_buy: bool, t: float) -> None:
        self.advance(t)
        self._buys += is_buy
        self._sells += not is_buy

    @compiled
    def advance(self, t: float) -> None:
        """Time has passed without a trade, which speaks against news."""
        now = t / self.bucket_s
        if not abs(now) < 2.0**53:
            raise ValueError("t must be finite, and under 2**53 buckets")
        if self._now == -math.inf:
            self._now = self._start = now
        opened = math.floor(self._now)
        if now >= opened + 1:
            trades, unseen = self._buys + self._sells, max(self._start - opened, 0.0)
            is_cut_short = trades * unseen > _IMPLAUSIBLE_TRADES * (1.0 - unseen)
            empty = math.floor(now) - opened - (trades > 0)
            if trades and not is_cut_short:
                self.update_counts(self._buys, self._sells)
            if 2.0 * self._epsilon * empty < _IMPLAUSIBLE_TRADES:
                for _ in range(min(empty, _MOST_EMPTY_BUCKETS)):
                    self.update_counts(0, 0)
            self._buys = self._sells = 0
        self._now = max(self._now, now)

    @compiled
    def update_counts(self, buys: int, sells: int) -> None:
        """Learn from one whole bucket."""
        if buys < 0 or sells < 0:
            raise ValueError("buys and sells cannot be negative")
        sums, b, s = self._sums, float(buys), float(sells)
        for k in range(len(_NEWS_SIZES)):
            alpha, delta, _, epsilon = self._fit(k)
            if self._buckets == 0.0:
                epsilon = min(min(b, s) + 0.5 * math.sqrt(min(b, s)), 0.5 * (b + s)) + _TINY
            mu = (math.sqrt(epsilon) + _NEWS_SIZES[k]) ** 2 - epsilon
            none, good, bad = _posterior(alpha, delta, mu, epsilon, b, s, 1.0)
            for column in range(6):
                sums[k, column] *= self.forgetting
            sums[k, _NONE] += none
            sums[k, _GOOD] += good
            sums[k, _BAD] += bad
            sums[k, _WITH_NEWS] += good * b + bad * s
            sums[k, _WITHOUT_NEWS] += (none + bad) * b + (none + good) * s
            sums[k, _ENTROPY] -= _x_log(none, none) + _x_log(good, good) + _x_log(bad, bad)
        self._buckets = self.forgetting * self._buckets + 1.0
        self._average()

    @compiled
    def _fit(self, k: int) -> tuple[float, float, float, float]:
        """α, δ, μ and ε under one hypothesis, with uniform priors on α and δ."""
        sums = self._sums
        news = sums[k, _GOOD] + sums[k, _BAD]
        epsilon = (sums[k, _WITHOUT_NEWS] + _TINY) / (2.0 * self._buckets - news + _TINY)
        mu = max(sums[k, _WITH_NEWS] - news * epsilon, 0.0) / (news + _TINY)
        return (news + 1.0) / (self._buckets + 2.0), (sums[k, _BAD] + 1) / (news + 2.0), mu, epsilon

    @compiled
    def _average(self) -> None:
        sums, best = self._sums, -math.inf
        for k in range(len(_NEWS_SIZES)):
            alpha, delta, mu, epsilon = self._fit(k)
            news = sums[k, _GOOD] + sums[k, _BAD]
            self._evidence[k] = (
                _x_log(sums[k, _WITHOUT_NEWS], epsilon)
                + _x_log(sums[k, _WITH_NEWS], epsilon + mu)
                - (2.0 * self._buckets * epsilon + news * mu)
                + _x_log(sums[k, _NONE], 1.0 - alpha)
                + _x_log(sums[k, _GOOD], alpha * (1.0 - delta))
                + _x_log(sums[k, _BAD], alpha * delta)
                + sums[k, _ENTROPY]
            )
            best = max(best, self._evidence[k])
        total = alphas = deltas = informed = epsilons = pins = pin_squares = 0.0
        for k in range(len(_NEWS_SIZES)):
            weight = math.exp(self._evidence[k] - best)
            alpha, delta, mu, epsilon = self._fit(k)
            trades = alpha * mu + 2.0 * epsilon
            pin = alpha * mu / trades
            # The delta method, on the variance of αμ.
            variance = alpha * (mu * mu * (1.0 - alpha) + mu + epsilon) / (self._buckets + 2.0)
            total += weight
            alphas += weight * alpha
            deltas += weight * delta
            informed += weight * alpha * mu
            epsilons += weight * epsilon
            pins += weight * pin
            pin_squares += weight * (pin * pin + variance * ((1.0 - pin) / trades) ** 2)
        self._alpha, self._delta = alphas / total, deltas / total
        self._mu, self._epsilon = informed / alphas, epsilons / total
        self._pin = informed / (informed + 2.0 * epsilons)
        self._pin_sd = math.sqrt(min(max(pin_squares / total - (pins / total) ** 2, 0.0), 0.25))

    @compiled
    def _news(self) -> tuple[float, float, float]:
        if self._buckets == 0.0:
            return math.nan, math.nan, math.nan
        seen = 0.0 if self._now == -math.inf else min(self._now % 1.0, self._now - self._start)
        buys, sells = float(self._buys), float(self._sells)
        return _posterior(self._alpha, self._delta, self._mu, self._epsilon, buys, sells, seen)

    @result
    def pin(self) -> float:
        return self._pin

    @result
    def pin_sd(self) -> float:
        return self._pin_sd

    @result
    def alpha(self) -> float:
        return self._alpha

    @result
    def delta(self) -> float:
        return self._delta

    @result
    def mu(self) -> float:
        return self._mu

    @result
    def epsilon(self) -> float:
        return self._epsilon

    @result
    def no_news(self) -> float:
        return self._news()[0]

    @result
    def good_news(self) -> float:
        return self._news()[1]

    @result
    def bad_news(self) -> float:
        return self._news()[2]


@compiled
def _posterior(
    alpha: float, delta: float, mu: float, epsilon: float, buys: float, sells: float, seen: float
) -> tuple[float, float, float]:
    """The probabilities of no, good and bad news, after the share `seen` of a bucket."""
    lift = math.log1p(mu / epsilon)
    good, bad = buys * lift - mu * seen, sells * lift - mu * seen
    top = max(0.0, good, bad)
    none = (1.0 - alpha) * math.exp(-top)
    good, bad = alpha * (1.0 - delta) * math.exp(good - top), alpha * delta * math.exp(bad - top)
    total = none + good + bad
    return none / total, good / total, bad / total


@compiled
def _x_log(x: float, y: float) -> float:
    return x * math.log(y) if y > 0.0 else 0.0
