"""From beliefs about arms to a choice."""

import functools
import math
from typing import Final, Literal, get_args

import numpy as np

from tickstate.compiled import Ints, Matrix, State, Transient, Vector, compiled, state
from tickstate.estimators.base import non_negative, positive
from tickstate.estimators.random_stream import RandomStream

PolicyName = Literal["index", "greedy", "epsilon_greedy", "softmax", "ucb", "thompson"]
POLICIES: tuple[PolicyName, ...] = get_args(PolicyName)
_INDEX, _GREEDY, _EPSILON_GREEDY, _SOFTMAX, _UCB, _THOMPSON = range(len(POLICIES))

# An arm's own noise is believed once it has about this many results; till then, all arms'.
SHARED_NOISE_ORDERS = 8.0
_INDEX_WEIGHT = 0.7
_LEAST_ORDERS_AHEAD = 50.0


@state
class Policy(State):
    """Its owner calls `believe` for each arm, and then `choose`."""

    _rule: Final[int]
    _horizon: Final[int]
    _sign: Final[float]
    _risk_aversion: Final[float]
    _epsilon: Final[float]
    _temperature: Final[float]
    _random: RandomStream
    choices: int
    # Choices whose results have not come.
    pending: Ints
    # The objective, in which more is better; its variance; and the variance of one result.
    scores: Transient[Vector]
    variances: Transient[Vector]
    _noises: Transient[Vector]

    def __init__(
        self,
        arms: int,
        name: PolicyName = "index",
        horizon: int | None = None,
        seed: int | None = None,
        minimize: bool = False,
        risk_aversion: float = 0.0,
        epsilon: float = 0.1,
        temperature: float | None = None,
    ) -> None:
        if name not in POLICIES:
            raise ValueError(f"policy must be one of {', '.join(POLICIES)}, not {name!r}")
        if not 0.0 <= epsilon <= 1.0:
            raise ValueError(f"epsilon must be from 0 to 1, not {epsilon!r}")
        self._rule, self._epsilon = POLICIES.index(name), epsilon
        self._horizon = 0 if horizon is None else math.ceil(positive("horizon", horizon))
        self._temperature = 0.0 if temperature is None else positive("temperature", temperature)
        self._sign = -1.0 if minimize else 1.0
        self._risk_aversion = non_negative("risk_aversion", risk_aversion)
        self._random, self.pending = RandomStream(seed), np.zeros(arms, np.int64)
        self.scores, self.variances, self._noises = np.zeros(arms), np.ones(arms), np.ones(arms)

    @compiled
    def believe(self, arm: int, mean: float, variance: float, noise: float, worth: float) -> None:
        """`noise` is the variance of one result, known as well as from `worth` results."""
        risk = self._risk_aversion * noise
        self.scores[arm] = self._sign * mean - risk
        self.variances[arm] = variance + 2.0 * risk * risk / worth if risk else variance
        self._noises[arm] = noise

    @compiled
    def choose(self, seen: float) -> int:
        """`seen` is the number of results remembered. Ties are broken at random."""
        rule, arms, random = self._rule, len(self.scores), self._random
        ahead = float(self._horizon - self.choices - 1)
        if ahead < 0.0:
            ahead = max(seen, _LEAST_ORDERS_AHEAD)
        scale = 2.0 * math.log(1.0 + seen + self.pending.sum()) if rule == _UCB else 0.0
        if rule == _SOFTMAX:
            scale = self._temperature or math.sqrt(self.variances.sum() / arms)
        is_blind = rule == _EPSILON_GREEDY and random.uniform() < self._epsilon
        best, chosen, ties = -math.inf, 0, 0
        for arm in range(arms):
            score, variance, noise = self.scores[arm], self.variances[arm], self._noises[arm]
            if rule == _THOMPSON:
                score += math.sqrt(variance) * random.normal()
            elif rule == _SOFTMAX:
                score -= scale * math.log(-math.log(random.uniform()))
            elif rule == _INDEX or rule == _UCB:  # noqa: SIM109
                if self.pending[arm]:
                    # Results on their way need no more exploring. The cap bounds the harm done
                    # by those that never come.
                    variance /= 1.0 + min(
                        self.pending[arm] * variance / noise, 1 + variance / noise
                    )
                if rule == _INDEX:
                    chances = ahead / arms * variance / (variance + noise)
                    scale = _INDEX_WEIGHT * math.log(1.0 + chances)
                score += math.sqrt(scale * variance)
            elif is_blind:
                score = 0.0
            if score > best:
                best, chosen, ties = score, arm, 1
            elif score == best:
                ties += 1
                if random.uniform() * ties < 1.0:
                    chosen = arm
        return chosen

    @compiled
    def send(self, arm: int) -> None:
        self.pending[arm] += 1
        self.choices += 1

    @compiled
    def settle(self, arm: int) -> None:
        self.pending[arm] = max(self.pending[arm] - 1, 0)


def probability_best(scores: Vector, covariance: Matrix) -> Vector:
    """How often each of these jointly normal scores is the highest, over fixed draws."""
    variances, axes = np.linalg.eigh(covariance)
    drawn = _normals(len(scores)) @ (axes * np.sqrt(np.maximum(variances, 0.0))).T + scores
    winners = drawn.argmax(axis=-1).ravel()
    return np.bincount(winners, minlength=len(scores)) / len(winners)


@functools.lru_cache(maxsize=8)
def _normals(arms: int) -> Matrix:
    """In blocks too small for BLAS to start threads, which stall on a busy machine."""
    half = np.random.default_rng(0).standard_normal((min(100, 10_000 // arms), 100, arms))
    return np.concatenate([half, -half])
