"""Learns how far the mid goes, over the horizon, for each thing that pulls on it."""

from typing import Final

import numpy as np

from tickstate.compiled import Ints, Matrix, State, Transient, Vector, compiled, state

# The pulls, each a log price difference.
GAP, LEADER_MOVE, OWN_MOVE, OWN_QUEUES, LEADER_QUEUES = range(5)
_PULLS = 5
# Until the data say otherwise, the gap to the leader closes and nothing else matters.
_PRIOR, _LEAST, _MOST = 0, 1, 2
_WEIGHT_RULES = [(1, 0, 1), (0, 0, 1), (0, -1, 0.25), (0, 0, 1), (0, 0, 1)]
_PRIOR_SAMPLES = 30.0
_MEMORY_SAMPLES = 5000
_SAMPLES_PER_HORIZON, _SLOTS = 6, 8


@state
class Forecast(State):
    """Ridge regression with bounded weights; each sample moves it one sweep nearer its optimum.

    A sample is scored at the instrument's first quote after the horizon, so that a thin book
    that merely has not been updated does not teach that the leader is irrelevant.
    """

    horizon_ns: Final[int]
    _rules: Final[Matrix]
    pulls: Transient[Vector]
    weights: Vector
    # Means of each pull times each pull, and in the last column times the move.
    _products: Matrix
    _squared_move: float
    _samples: int

    # A ring of samples that wait for their outcome: the pulls, then the log price.
    _waiting: Transient[Matrix]
    _due_ns: Transient[Ints]
    _first: Transient[int]
    _count: Transient[int]
    _next_sample_ns: Transient[int]

    def __init__(self, horizon_ns: int) -> None:
        self.horizon_ns, self._rules = horizon_ns, np.array(_WEIGHT_RULES, float)
        self.pulls, self.weights = np.zeros(_PULLS), self._rules[:, _PRIOR]
        self._products = np.zeros((_PULLS, _PULLS + 1))
        self._waiting, self._due_ns = np.zeros((_SLOTS, _PULLS + 1)), np.zeros(_SLOTS, np.int64)

    @compiled
    def sample(self, log_price: float, at_ns: int) -> None:
        if at_ns < self._next_sample_ns or self._count == _SLOTS:
            return
        slot = (self._first + self._count) % _SLOTS
        for i in range(_PULLS):
            self._waiting[slot, i] = self.pulls[i]
        self._waiting[slot, _PULLS], self._due_ns[slot] = log_price, at_ns + self.horizon_ns
        self._count += 1
        self._next_sample_ns = at_ns + self.horizon_ns // _SAMPLES_PER_HORIZON

    @compiled
    def score(self, log_price: float, at_ns: int, is_trusted: bool) -> None:
        """Without trust, as after an outage, the waiting samples are dropped."""
        if not is_trusted:
            self._count = 0
        waiting, products, weights = self._waiting, self._products, self.weights
        while self._count and at_ns >= self._due_ns[self._first]:
            slot = self._first
            self._first, self._count = (slot + 1) % _SLOTS, self._count - 1
            move = waiting[slot, _PULLS] = log_price - waiting[slot, _PULLS]
            self._samples = min(self._samples + 1, _MEMORY_SAMPLES)
            share = 1.0 / self._samples
            self._squared_move += share * (move * move - self._squared_move)
            ridge = _PRIOR_SAMPLES * share * self._squared_move + 1e-16
            for i in range(_PULLS):
                for j in range(_PULLS + 1):
                    products[i, j] += share * (waiting[slot, i] * waiting[slot, j] - products[i, j])
                slope = products[i, _PULLS] + ridge * (self._rules[i, _PRIOR] - weights[i])
                for j in range(_PULLS):
                    slope -= products[i, j] * weights[j]
                weight = weights[i] + slope / (products[i, i] + ridge)
                weights[i] = min(max(weight, self._rules[i, _LEAST]), self._rules[i, _MOST])
