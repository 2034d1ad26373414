"""A network with one hidden layer and one output, trained by Adam."""

import numpy as np

from tickstate.compiled import State, Transient, Vector, compiled, state
from tickstate.estimators.adam import Adam

_LEAK = 0.1
_WEIGHT_DECAY = 1e-3


@state
class DenseNetwork(State):
    """Leaky rectifiers, and an output that starts at zero everywhere.

    The weights are, for each hidden unit, its inputs', its bias and its output's; then one bias.
    """

    optimiser: Adam
    _average: Vector
    gradient: Transient[Vector]
    _hidden: Transient[Vector]

    def __init__(
        self, inputs: int, hidden: int, learning_rate: float, rng: np.random.Generator
    ) -> None:
        units = np.zeros((hidden, inputs + 2))
        units[:, :inputs] = rng.normal(0.0, inputs**-0.5, (hidden, inputs))
        weights = np.append(units, 0.0)
        self.optimiser = Adam(len(weights), learning_rate, prior_coef=weights)
        self._average = weights
        self.gradient, self._hidden = np.zeros(len(weights)), np.zeros(hidden)

    @compiled
    def forward(self, x: Vector, is_averaged: bool) -> float:
        """By the latest weights, or by their average, which is free of the last steps' noise."""
        weights, inputs = self._average if is_averaged else self.optimiser.coef, len(x)
        output = weights[-1]
        for unit in range(len(self._hidden)):
            start = unit * (inputs + 2)
            total = weights[start + inputs]
            for i in range(inputs):
                total += weights[start + i] * x[i]
            self._hidden[unit] = max(total, _LEAK * total)
            output += weights[start + inputs + 1] * self._hidden[unit]
        return float(output)

    @compiled
    def backward(self, x: Vector, slope: float) -> None:
        """Add to `gradient`, given the loss's slope in the output of the last `forward`."""
        weights, gradient, inputs = self.optimiser.coef, self.gradient, len(x)
        gradient[-1] += slope
        for unit in range(len(self._hidden)):
            start, active = unit * (inputs + 2), self._hidden[unit]
            inner = slope * weights[start + inputs + 1] * (1.0 if active > 0.0 else _LEAK)
            for i in range(inputs):
                gradient[start + i] += inner * x[i]
            gradient[start + inputs] += inner
            gradient[start + inputs + 1] += slope * active

    @compiled
    def step(self, average_gain: float) -> None:
        weights, gradient = self.optimiser.coef, self.gradient
        for i in range(len(gradient)):
            gradient[i] += _WEIGHT_DECAY * weights[i]
        self.optimiser.step(gradient)
        weights = self.optimiser.coef
        for i in range(len(gradient)):
            self._average[i] += average_gain * (weights[i] - self._average[i])
            gradient[i] = 0.0
