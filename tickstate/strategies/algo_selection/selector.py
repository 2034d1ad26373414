"""A bandit whose arms are judged for each order's symbol and context."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from tickstate.compiled import Vector
from tickstate.estimators import bandit_pooling as pooling
from tickstate.estimators.bandit_policy import (
    SHARED_NOISE_ORDERS,
    Policy,
    PolicyName,
    probability_best,
)
from tickstate.estimators.base import finite, positive
from tickstate.strategies.algo_selection.ledger import ALL, Ledger
from tickstate.strategies.algo_selection.posterior import Posterior, Report

MOST_ARMS, MOST_FEATURES = 32, 8
# These span orders of magnitude, so their logarithms are used.
_LOGARITHMIC = "size", "volatility"
_LARGEST = 1e30

Context = Mapping[str, float] | None


class Beliefs(NamedTuple):
    """For each arm: its expected result, the deviation of that, and the deviation of one order."""

    mean: Vector
    sd: Vector
    noise_sd: Vector
    probability_best: Vector


class AlgoSelector:
    """Learns from every order how the arms compare, and how that changes with symbol and context.

    It needs no prior: scales are learned. The other arguments are those of `Bandit`.

    >>> selector = AlgoSelector(["twap", "sniper"], context=["size"], seed=1)
    >>> for size in 100, 200, 400, 800, 1600, 3200:
    ...     selector.update("twap", 5.0, symbol="A", context={"size": size})
    ...     selector.update("sniper", size**0.5 / 4, symbol="A", context={"size": size})
    >>> [selector.best("B", {"size": size}) for size in (100, 3200)]
    ['sniper', 'twap']
    """

    def __init__(
        self,
        arms: Sequence[str],
        context: Sequence[str] = (),
        *,
        minimize: bool = True,
        noise_sd: float | None = None,
        half_life_s: float | None = None,
        risk_aversion: float = 0.0,
        policy: PolicyName = "index",
        horizon: int | None = None,
        epsilon: float = 0.1,
        temperature: float | None = None,
        seed: int | None = None,
        desk: str | None = None,
    ) -> None:
        self.arms = _names("arms", arms, 1, MOST_ARMS)
        self.features = _names("context", context, 0, MOST_FEATURES)
        self.minimize, self.desk = minimize, desk
        self._noise_sd = None if noise_sd is None else positive("noise_sd", noise_sd)
        self._half_life_s = None if half_life_s is None else positive("half_life_s", half_life_s)
        options = minimize, risk_aversion, epsilon, temperature
        self.policy = Policy(len(arms), policy, horizon, seed, *options)
        self._ledger = Ledger(len(arms), len(context), half_life_s)
        self.desks: pooling.Desks = {}
        self._has_noises: bool | None = None
        self._posterior: Posterior | None = None

    @property
    def orders(self) -> list[int]:
        """How many results each arm has had at this desk."""
        return list(map(int, self._ledger.orders[ALL]))

    def choose(self, symbol: str | None = None, context: Context = None) -> str:
        """The arm for an order that is about to be sent."""
        arm = self.suggest(symbol, context)
        self.policy.send(self.index(arm))
        return arm

    def suggest(self, symbol: str | None = None, context: Context = None) -> str:
        """As `choose`, without counting an order as sent."""
        self._believe(symbol, context)
        return self.arms[self.policy.choose(self._ledger.counts[ALL].sum())]

    def best(self, symbol: str | None = None, context: Context = None) -> str:
        """The arm with the best expected objective, with no thought for exploring."""
        self._believe(symbol, context)
        return self.arms[self.policy.scores.argmax()]

    def means(self, symbol: str | None = None, context: Context = None) -> Vector:
        """`beliefs(...).mean` alone, which is quicker."""
        return self._fitted().predict(symbol, self.read_context(context))[0]

    def beliefs(self, symbol: str | None = None, context: Context = None) -> Beliefs:
        """Without a symbol or some context, for the usual mix of this desk's orders."""
        means, covariance, of_scores = self._believe(symbol, context)
        posterior = self._fitted()
        scale = 1.0 if posterior.has_scale else math.nan
        can_guess = posterior.has_scale and bool(any(self.orders) or self._reports())
        return Beliefs(
            np.where((np.array(self.orders) > 0) | can_guess, means, math.nan),
            scale * np.sqrt(np.maximum(covariance.diagonal(), 0.0)),
            scale * np.sqrt(posterior.noises),
            probability_best(self.policy.scores, of_scores),
        )

    def update(
        self,
        arm: str,
        value: float,
        symbol: str | None = None,
        context: Context = None,
        noise: float | None = None,
        t: float | None = None,
    ) -> None:
        """`noise` is this order's deviation beside the others'; `t` is when it was sent (s)."""
        index, row = self.index(arm), np.array([1.0, *self.read_context(context), value])
        if missing := [name for name in self.features if name not in (context or {})]:
            raise ValueError(f"the context lacks {', '.join(missing)}, which each result needs")
        if not abs(value) < _LARGEST or not (noise is None or 1 / _LARGEST < noise < _LARGEST):
            raise ValueError("the value must be finite, and the noise positive, within 1e30")
        if self._has_noises not in (None, noise is not None):
            had = "had" if self._has_noises else "had no"
            raise ValueError(
                f"give a noise with every result or with none; earlier ones {had} noise"
            )
        if t is None and self._half_life_s:
            raise ValueError("with a half_life_s, update needs the order's time t")
        self._ledger.add(index, row, noise or 1.0, symbol, finite("t", t or 0.0))
        self._has_noises, self._posterior = noise is not None, None
        self.policy.settle(index)

    def advance(self, t: float) -> None:
        """Forget up to time `t`, as `update` does."""
        self._ledger.advance(finite("t", t))
        self._posterior = None

    def export(self, with_others: bool = True) -> dict[str, Any]:
        """Each arm's mean and deviation, for other desks to `merge`. It names no symbol."""
        shared = {arm: self._ledger.shared(i, self.features) for i, arm in enumerate(self.arms)}
        arms = {arm: totals for arm, totals in shared.items() if totals}
        own = pooling.DeskRecord(self._ledger.t or 0.0, self.minimize, arms)
        return pooling.exported(self.desk, own, self.desks if with_others else {})

    def merge(self, export: Mapping[str, Any]) -> None:
        """Learn from another desk's `export`. However it is repeated, no order counts twice."""
        self.desks = pooling.merged(self.desks, export, self.desk, self.arms, self.minimize)
        self._posterior = None

    def save(self) -> dict[str, Any]:
        return {
            "about": [self.arms, self.features, self.minimize],
            "ledger": self._ledger.save(),
            "policy": self.policy.save(),
            "desks": msgspec.to_builtins(self.desks),
            "has_noises": self._has_noises,
        }

    def restore(self, saved: dict[str, Any]) -> None:
        if saved["about"] != [self.arms, self.features, self.minimize]:
            raise ValueError("it was learned with other arms, context or minimize")
        ledger = Ledger(len(self.arms), len(self.features), self._half_life_s)
        ledger.restore(saved["ledger"])
        desks = pooling.read_desks(saved["desks"])
        self.policy.restore(saved["policy"])
        self._ledger, self.desks, self._has_noises = ledger, desks, saved["has_noises"]
        self._posterior = None

    def index(self, arm: str) -> int:
        if arm not in self.arms:
            raise ValueError(f"no arm is named {arm!r:.80}; there are {', '.join(self.arms)}")
        return self.arms.index(arm)

    def read_context(self, context: Context) -> Vector:
        """As the model takes it, with NaN for what is not given."""
        numbers = np.full(len(self.features), math.nan)
        for name, value in (context or {}).items():
            if name not in self.features:
                declared = ", ".join(self.features) or "nothing"
                raise ValueError(f"{name!r:.80} is not in `context`, which has {declared}")
            is_logarithmic = name in _LOGARITHMIC
            if not (0.0 if is_logarithmic else -_LARGEST) < value < _LARGEST:
                raise ValueError(f"{name} must be {'positive and ' * is_logarithmic}finite")
            numbers[self.features.index(name)] = math.log(value) if is_logarithmic else value
        return numbers

    def _believe(self, symbol: str | None, context: Context) -> tuple[Vector, Vector, Vector]:
        """Tell the policy. Gives the means, their covariance, and that of the objective."""
        posterior = self._fitted()
        means, covariance = posterior.predict(symbol, self.read_context(context))
        # Doubt that all arms share, such as about a new symbol's level, is no reason to explore.
        variances = covariance.diagonal()
        shared = (covariance.sum(axis=1) - variances) / max(len(means) - 1, 1)
        own = np.maximum(variances - shared, 1e-9 * posterior.noises)
        for arm, numbers in enumerate(
            zip(means, own, posterior.noises, posterior.worths, strict=True)
        ):
            self.policy.believe(arm, *numbers)
        return means, covariance, covariance + np.diag(self.policy.variances - own)

    def _fitted(self) -> Posterior:
        if self._posterior is None:
            self._posterior = Posterior(self._ledger, self._reports(), self._noise_sd)
        return self._posterior

    def _reports(self) -> list[Report]:
        reports = []
        for record in self.desks.values():
            rows = np.full((len(self.arms), len(self.features) + 2), math.nan)
            counts, noises, orders = np.zeros((3, len(self.arms)))
            for i, arm in enumerate(self.arms):
                if (totals := record.arms.get(arm)) and totals.weight:
                    context = (totals.context.get(name, math.nan) for name in self.features)
                    rows[i], orders[i] = (1.0, *context, totals.mean), totals.orders
                    counts[i] = totals.count * self._ledger.kept_since(record.t)
                    noises[i] = totals.sd**2 * totals.count / totals.weight
            if counts.any():
                # An arm with few orders may have seemed steady by luck.
                pooled = orders @ noises / np.maximum(orders - 1.0, 0.0).sum()
                lent = SHARED_NOISE_ORDERS
                noises = (lent * pooled + orders * noises) / (lent + orders - 1.0)
                reports.append(Report(rows, counts, noises))
        return reports


def _names(what: str, names: Sequence[str], least: int, most: int) -> list[str]:
    is_plain = not isinstance(names, str) and all(0 < len(name) <= 128 for name in names)
    if not (is_plain and least <= len(set(names)) == len(names) <= most):
        raise ValueError(f"{what} must be a list of {least} to {most} different names")
    return list(names)
