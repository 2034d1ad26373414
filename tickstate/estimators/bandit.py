import math
from collections.abc import Mapping
from typing import Any, ClassVar, Final

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from tickstate.compiled import Ints, Matrix, Transient, Vector, compiled, result, state
from tickstate.estimators import bandit_pooling as pooling
from tickstate.estimators.bandit_policy import (
    SHARED_NOISE_ORDERS,
    Policy,
    PolicyName,
    probability_best,
)
from tickstate.estimators.base import Estimator, finite_array, is_usable, positive, whole

MOST_ARMS = 1000
# The columns of a table of totals, which has a row for each arm.
_COUNT, _WEIGHT, _MEAN, _SQUARES = range(4)
_NO_TIME, _LN_2 = -1e99, math.log(2.0)


@state
class Bandit(Estimator):
    """Which arm gets the next order, when each arm's results are normal around an unknown mean.

    `prior_mean`, `prior_sd` and `noise_sd` are in the units of the reward: one number, or one for
    each arm. With `noise_sd=None` each arm's noise is learned. `horizon` is how many times `choose`
    will be called, if that is known. With `minimize` the results are costs. The objective is the
    mean, less `risk_aversion` times the variance. `desk` names this bandit in `export`.
    O(arms) time and memory; docs/methods/algos.md has the policies.

    >>> bandit = Bandit(2, prior_mean=300, prior_sd=500, noise_sd=500, horizon=100, seed=1)
    >>> _ = bandit.update_many([0, 0, 0, 1, 1, 1], [0, 100, 0, 900, 700, 500])
    >>> bandit.mean.round().tolist(), bandit.choose()
    ([100.0, 600.0], 1)
    """

    # The totals are raw, so they outlive any change of settings.
    state_depends_on: ClassVar[tuple[str, ...]] = ()

    arms: Final[int]
    minimize: Final[bool]
    _prior_means: Final[Vector]
    _prior_variances: Final[Vector]
    # Zero where the noise is learned.
    _known_noises: Final[Vector]
    _half_life_s: Final[float]
    # The textbook greedy rules use the prior only for an arm that has no results.
    _goes_by_averages: Final[bool]
    _policy: Policy
    _t: float = _NO_TIME
    # All that is known; then this desk's part of it that has been exported, and that has not.
    _totals: Matrix
    _shared: Matrix
    _held: Matrix
    _shared_orders: Ints
    _held_orders: Ints
    _held_squared_weights: Vector
    _means: Transient[Vector]
    _sds: Transient[Vector]
    _noises: Transient[Vector]

    def __init__(
        self,
        arms: int,
        prior_mean: ArrayLike,
        prior_sd: ArrayLike,
        noise_sd: ArrayLike | None,
        horizon: int | None = None,
        policy: PolicyName = "index",
        seed: int | None = None,
        *,
        minimize: bool = False,
        half_life_s: float | None = None,
        risk_aversion: float = 0.0,
        epsilon: float = 0.1,
        temperature: float | None = None,
        desk: str | None = None,
    ) -> None:
        self.arms, self.minimize = whole("arms", arms, MOST_ARMS), minimize
        self._prior_means = finite_array("prior_mean", prior_mean, arms)
        self._prior_variances = _variances("prior_sd", prior_sd, arms)
        is_learned = noise_sd is None
        self._known_noises = (
            np.zeros(arms) if is_learned else _variances("noise_sd", noise_sd, arms)
        )
        self._half_life_s = 0.0 if half_life_s is None else positive("half_life_s", half_life_s)
        options = minimize, risk_aversion, epsilon, temperature
        self._policy = Policy(arms, policy, horizon, seed, *options)
        self._goes_by_averages = policy in ("greedy", "epsilon_greedy")
        self._totals = self._shared = self._held = np.zeros((arms, 4))
        self._shared_orders = self._held_orders = np.zeros(arms, np.int64)
        self._held_squared_weights = self._means = self._sds = self._noises = np.zeros(arms)
        self._desk = desk
        self._desks: pooling.Desks = {}

    @compiled
    def choose(self) -> int:
        """The arm for the next order. Its result may come at any later time, in any order."""
        seen = self._believe()
        if self._goes_by_averages:
            for arm in range(self.arms):
                if self._totals[arm, _WEIGHT]:
                    gap = self._totals[arm, _MEAN] - self._means[arm]
                    self._policy.scores[arm] += -gap if self.minimize else gap
        arm = self._policy.choose(seen)
        self._policy.send(arm)
        return arm

    @compiled
    def update(
        self, arm: int, reward: float, t: float = _NO_TIME, noise_scale: float = 1.0
    ) -> None:
        """`t` is when the order was sent, in seconds. `noise_scale` multiplies the arm's noise."""
        if not 0 <= arm < self.arms:
            raise ValueError("arm must be from 0 to arms - 1")
        if not (abs(reward) < 1e50 and is_usable(t) and 1e-20 < noise_scale < 1e20):
            raise ValueError("reward and t must be finite, and noise_scale positive")
        count = 1.0
        if self._half_life_s:
            if t == _NO_TIME:
                raise ValueError("with a half_life_s, update needs the order's time t")
            self.advance(t)
            count = math.exp(_LN_2 * (t - self._t) / self._half_life_s)
        weight = count / (noise_scale * noise_scale)
        _absorb(self._totals, arm, count, weight, reward, 0.0)
        _absorb(self._held, arm, count, weight, reward, 0.0)
        self._held_orders[arm] += 1
        self._held_squared_weights[arm] += weight * weight
        self._policy.settle(arm)

    @compiled
    def advance(self, t: float) -> None:
        """Forget up to time `t`, as `update` does. A step back is no time."""
        if not is_usable(t):
            raise ValueError("t must be finite")
        if self._half_life_s and t > self._t > _NO_TIME:
            kept = math.exp(_LN_2 * (self._t - t) / self._half_life_s)
            for arm in range(self.arms):
                self._held_squared_weights[arm] *= kept * kept
                for column in (_COUNT, _WEIGHT, _SQUARES):
                    self._totals[arm, column] *= kept
                    self._shared[arm, column] *= kept
                    self._held[arm, column] *= kept
        self._t = max(self._t, t)

    @result
    def mean(self) -> Vector:
        """What each arm's mean is believed to be."""
        self._believe()
        return self._means

    @result
    def sd(self) -> Vector:
        """The standard deviation of that belief."""
        self._believe()
        return self._sds

    @result
    def noise_sd(self) -> Vector:
        """The standard deviation of one result from each arm."""
        self._believe()
        return self._noises

    @property
    def count(self) -> Vector:
        """Each arm's results, after forgetting, with those of other desks."""
        return self._totals[:, _COUNT].copy()

    def probability_best(self) -> Vector:
        """For each arm, the probability that it has the best objective, to about 0.01."""
        self._believe()
        return probability_best(self._policy.scores, np.diag(self._policy.variances))

    @compiled
    def _believe(self) -> float:
        """Work out the beliefs and tell the policy. Gives the number of results remembered."""
        totals, seen, squares, freedom = self._totals, 0.0, 0.0, 0.0
        for arm in range(self.arms):
            seen += totals[arm, _COUNT]
            squares += totals[arm, _SQUARES]
            freedom += max(totals[arm, _COUNT] - 1.0, 0.0)
        for arm in range(self.arms):
            prior, noise, worth = self._prior_variances[arm], self._known_noises[arm], math.inf
            if noise == 0.0:
                common = squares / (freedom - 2.0) if freedom > 3.0 else prior
                lent = min(max(freedom, 1.0), SHARED_NOISE_ORDERS)
                worth = lent + max(totals[arm, _COUNT] - 1.0, 0.0)
                noise = max((lent * common + totals[arm, _SQUARES]) / worth, 1e-30 * prior)
            evidence = totals[arm, _WEIGHT] * prior
            share = 1.0 / (noise + evidence)
            mean = noise * share * self._prior_means[arm] + evidence * share * totals[arm, _MEAN]
            variance = noise * share * prior
            self._policy.believe(arm, mean, variance, noise, worth)
            self._means[arm], self._sds[arm] = mean, math.sqrt(variance)
            self._noises[arm] = math.sqrt(noise)
        return seen

    def export(self) -> dict[str, Any]:
        """Means and deviations for other desks to `merge`, as JSON, with those merged so far.

        An arm's newest results are held back until there are five.
        """
        arms = {}
        for arm in range(self.arms):
            if pooling.is_crowd(self._held[arm, _WEIGHT], self._held_squared_weights[arm]):
                _absorb(self._shared, arm, *self._held[arm])
                self._shared_orders[arm] += self._held_orders[arm]
                self._held[arm] = self._held_orders[arm] = self._held_squared_weights[arm] = 0
            count, weight, mean, squares = self._shared[arm].tolist()
            if count:
                orders, sd = int(self._shared_orders[arm]), math.sqrt(squares / count)
                arms[str(arm)] = pooling.ArmTotals(orders, count, weight, mean, sd)
        own = pooling.DeskRecord(0.0 if self._t == _NO_TIME else self._t, self.minimize, arms)
        return pooling.exported(self._desk, own, self._desks)

    def merge(self, export: Mapping[str, Any]) -> None:
        """Learn from another desk's `export`. However it is repeated, no order counts twice."""
        names = [str(arm) for arm in range(self.arms)]
        self._desks = pooling.merged(self._desks, export, self._desk, names, self.minimize)
        self._totals[:] = self._shared
        for arm, name in enumerate(names):
            _absorb(self._totals, arm, *self._held[arm])
            for record in self._desks.values():
                if other := record.arms.get(name):
                    age_s = max(self._t - record.t, 0.0)
                    kept = math.exp2(-age_s / self._half_life_s) if self._half_life_s else 1.0
                    count, weight = kept * other.count, kept * other.weight
                    _absorb(self._totals, arm, count, weight, other.mean, count * other.sd**2)

    def save(self) -> dict[str, Any]:
        return super().save() | {"desks": msgspec.to_builtins(self._desks)}

    def restore(self, saved: dict[str, Any]) -> None:
        desks = pooling.read_desks(saved.get("desks", {}))
        super().restore(saved)
        self._desks = desks


@compiled
def _absorb(
    table: Matrix, arm: int, count: float, weight: float, mean: float, squares: float
) -> None:
    """Add a group of results to an arm's totals."""
    if weight > 0.0:
        before, gap = table[arm, _WEIGHT], mean - table[arm, _MEAN]
        share = weight / (before + weight)
        table[arm, _COUNT] += count
        table[arm, _WEIGHT] += weight
        table[arm, _MEAN] += share * gap
        table[arm, _SQUARES] += squares + before * share * gap * gap


def _variances(name: str, sd: Any, arms: int) -> Vector:
    sds = finite_array(name, sd, arms)
    if not np.all((sds > 1e-50) & (sds < 1e50)):
        raise ValueError(f"{name} must be positive, from 1e-50 to 1e50")
    return sds * sds
