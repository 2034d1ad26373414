import math
from typing import Final

import numpy as np

from tickstate.compiled import Vector, compiled, result, state
from tickstate.estimators.base import Estimator, positive

# A bucket is the last three strides: long enough to tell a lean from chance, and short enough to
# fit inside one spell of news.
_STRIDE_ORDERS = 12
_BUCKET_ORDERS = 3 * _STRIDE_ORDERS
_PRIOR_BUCKETS, _PRIOR_SHARE = 20.0, 0.5
# A lean of 0 could never grow again.
_LEAST_LEAN, _MOST_LEAN = 0.02, 0.98


@state
class ConditionalPIN(Estimator):
    """The share of orders that are informed, however much the market's activity varies.

    Given a bucket's total, its buys are binomial, with probability 1/2 without news and
    (1 ± q) / 2 with it, where q = μ / (μ + 2ε). Any activity common to both sides cancels.
    With a share s of orders coming during news, PIN = s q = αμ / (αμ + 2ε).

    A bucket is 36 orders, so it needs no sizing. A decayed histogram of the buckets' imbalance
    is a sufficient statistic, on which each bucket makes one step of expectation-maximisation.
    The half-life is at least `least_half_life_orders`, since in fewer the share of news is mostly
    chance. O(1) time and memory.

    >>> pin = ConditionalPIN()
    >>> balanced, buying = [True, False] * 2000, [True, True, True, False] * 1000
    >>> for t, is_buy in enumerate(balanced + buying):
    ...     pin.update(is_buy, t)
    >>> round(pin.pin, 2)
    0.25
    """

    half_life_s: Final[float]
    _most_half_lives_a_stride: Final[float]
    # Buckets by half their imbalance.
    _histogram: Vector
    # Their middle strides' net orders, counted in the direction of the bucket.
    _middles: Vector
    # Buys less sells in each of the three strides.
    _oldest: int
    _middle: int
    _newest: int
    _orders: int
    _t: float = -math.inf
    _share: float = _PRIOR_SHARE
    _lean: float = 0.2
    _pin: float = math.nan

    def __init__(self, half_life_s: float = 86_400.0, least_half_life_orders: int = 24_000) -> None:
        self.half_life_s = positive("half_life_s", half_life_s)
        if not least_half_life_orders >= 1200:
            raise ValueError("least_half_life_orders must be 1200 or more")
        self._most_half_lives_a_stride = _STRIDE_ORDERS / least_half_life_orders
        self._histogram = self._middles = np.zeros(_BUCKET_ORDERS // 2 + 1)

    @compiled
    def update(self, is_buy: bool, t: float) -> None:
        if not math.isfinite(t):
            raise ValueError("t must be finite")
        self._newest += 1 if is_buy else -1
        self._orders += 1
        if self._orders % _STRIDE_ORDERS == 0:
            if self._orders >= _BUCKET_ORDERS:
                self._learn(t)
            self._oldest, self._middle, self._newest = self._middle, self._newest, 0

    @compiled
    def _learn(self, t: float) -> None:
        half_lives = min(max(t - self._t, 0.0) / self.half_life_s, self._most_half_lives_a_stride)
        kept, self._t = 1.0 - math.log(2.0) * half_lives, max(t, self._t)
        net = self._oldest + self._middle + self._newest
        self._histogram[abs(net) // 2] += 1.0
        self._middles[abs(net) // 2] += self._middle if net > 0 else -self._middle

        # The odds of news that goes with a bucket's imbalance, and against it, to no news.
        step = (1.0 + self._lean) / (1.0 - self._lean)
        along = 0.5 * self._share / (1.0 - self._share)
        along *= (1.0 - self._lean * self._lean) ** (_BUCKET_ORDERS // 2)
        against, step_back = along, 1.0 / step
        buckets = news = imbalance = informed = 0.0
        for half in range(len(self._histogram)):
            self._histogram[half] *= kept
            self._middles[half] *= kept
            count, scale = self._histogram[half], 1.0 / (1.0 + along + against)
            buckets += count
            news += count * scale * (along + against)
            imbalance += count * scale * (along - against) * 2.0 * half
            informed += self._middles[half] * scale * (along - against)
            along *= step
            against *= step_back
        self._share = (news + _PRIOR_BUCKETS * _PRIOR_SHARE) / (buckets + _PRIOR_BUCKETS)
        # The prior's one balanced bucket keeps a rare extreme from claiming the whole model.
        lean = imbalance / (_BUCKET_ORDERS * (news + 1.0))
        self._lean = min(max(lean, _LEAST_LEAN), _MOST_LEAN)
        # Where news starts or turns inside a bucket its ends cancel, but seldom its middle.
        self._pin = max(informed, 0.0) / (_STRIDE_ORDERS * buckets)

    @result
    def pin(self) -> float:
        return self._pin
