import math

import numpy as np

from tickstate.compiled import Matrix, Vector, compiled, result, state
from tickstate.estimators.base import Estimator, is_usable, positive, whole
from tickstate.estimators.dense_network import DenseNetwork
from tickstate.estimators.random_stream import RandomStream

_BATCH = 16
# Returns are in units of their root mean square. An expected return of this gets 73%.
_TEMPERATURE = 0.02
_MOST_RETURN, _SCALE_MEMORY = 10.0, 2000
# Exploring noise is uniform within twice a size that falls from the first to the last.
_FIRST_NOISE, _LAST_NOISE, _NOISE_HALF_LIFE = 1.0, 0.25, 2000.0
# Choices use the actor's weights averaged over about the last quarter of its trades.
_AVERAGED_PART, _MOST_AVERAGED_TRADES = 4.0, 10_000
# Priorities lie between this and 1, so a draw by rejection takes five tries at most on average.
_LEAST_PRIORITY = 0.2


@state
class Allocator(Estimator):
    """An actor-critic that picks a share of capital, 0 to 1, from `n` features of a trade.

    A share does not change which trade comes next, so its value is its own reward. The critic
    learns Q(features, share) = share · g(features). The actor's logit follows the natural gradient
    of Q plus an entropy bonus, which leaves the share at a half where g is near zero.

    Each `update` stores the trade among the last `memory`, and replays 16, drawn by the size of
    their last error and weighted to undo that bias. A trade's full-size return gives the reward of
    any share, so exploration costs no money: it is noise on the replayed shares, and is annealed.
    Features should be of order 1. O(n · hidden) time, O(n · memory) memory.

    >>> allocator = Allocator(1, seed=0)
    >>> _ = allocator.update_many([[1.0], [-1.0]] * 500, [0.01, -0.01] * 500)
    >>> allocator.choose([1.0]) > 0.9, allocator.choose([-1.0]) < 0.1
    (True, True)
    """

    _actor: DenseNetwork
    _critic: DenseNetwork
    _random: RandomStream
    _features: Matrix
    _returns: Vector
    _priorities: Vector
    _trades: int
    _mean_square: float

    def __init__(
        self,
        n: int,
        hidden: int = 16,
        memory: int = 512,
        learning_rate: float = 5e-4,
        seed: int | None = None,
    ) -> None:
        n, hidden = whole("n", n, 60), whole("hidden", hidden, 64)
        memory, rate = whole("memory", memory, 10**6), positive("learning_rate", learning_rate)
        rng = np.random.default_rng(seed)
        self._actor, self._critic = (DenseNetwork(n, hidden, rate, rng) for _ in range(2))
        self._random, self._features = RandomStream(seed), np.zeros((memory, n))
        self._returns, self._priorities = np.zeros(memory), np.zeros(memory)

    @compiled
    def choose(self, features: Vector) -> float:
        """The share of capital for a trade that looks like this. Changes nothing."""
        self._check(features)
        return _share(self._actor.forward(features, True))

    @compiled
    def update(self, features: Vector, full_return: float) -> None:
        """Learn from a finished trade, and what it would have returned on all the capital."""
        self._check(features)
        if not is_usable(full_return):
            raise ValueError("full_return must be finite and below 1e100")
        slot = self._trades % len(self._returns)
        for i in range(len(features)):
            self._features[slot, i] = features[i]
        self._returns[slot], self._priorities[slot] = full_return, 1.0
        self._trades += 1
        square = full_return * full_return
        self._mean_square += (square - self._mean_square) / min(self._trades, _SCALE_MEMORY)
        scale, noise = max(math.sqrt(self._mean_square), 1e-100), self.exploration
        stored, replayed = min(self._trades, len(self._returns)), 0
        while replayed < min(_BATCH, stored):
            slot = int(self._random.uniform() * stored)
            if self._random.uniform() < max(self._priorities[slot], _LEAST_PRIORITY):
                self._replay(slot, scale, noise)
                replayed += 1
        gain = max(_AVERAGED_PART / (self._trades + _AVERAGED_PART), 1.0 / _MOST_AVERAGED_TRADES)
        self._critic.step(gain)
        self._actor.step(gain)

    @compiled
    def _replay(self, slot: int, scale: float, noise: float) -> None:
        features = self._features[slot]
        weight = 1.0 / (_BATCH * max(self._priorities[slot], _LEAST_PRIORITY))
        logit = self._actor.forward(features, False)
        expected = self._critic.forward(features, False)
        share = min(abs(_share(logit) + noise * (4.0 * self._random.uniform() - 2.0)), 1.0)
        earned = min(max(self._returns[slot] / scale, -_MOST_RETURN), _MOST_RETURN)
        error = share * (expected - earned)
        self._critic.backward(features, weight * error * share)
        self._actor.backward(features, weight * (_TEMPERATURE * logit - expected))
        self._priorities[slot] = min(0.5 * math.sqrt(abs(error)), 1.0)

    @compiled
    def _check(self, features: Vector) -> None:
        is_right = len(features) == self._features.shape[1]
        for i in range(len(features)):
            is_right &= abs(features[i]) < 1e6
        if not is_right:
            raise ValueError("features must be n finite values, each below a million")

    @result
    def trades(self) -> int:
        """Trades learned from."""
        return self._trades

    @result
    def exploration(self) -> float:
        """The present size of the noise on replayed shares."""
        left = math.exp2(-self._trades / _NOISE_HALF_LIFE)
        return _LAST_NOISE + (_FIRST_NOISE - _LAST_NOISE) * left


@compiled
def _share(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(0.5 * logit)
