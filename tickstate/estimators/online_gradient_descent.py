import math
from typing import Final

from numpy.typing import ArrayLike

from tickstate.compiled import Vector, compiled, state
from tickstate.estimators.base import non_negative
from tickstate.estimators.descent import Descent, Gradient


@state
class OnlineGradientDescent(Descent):
    """coef -= learning_rate · gradient / steps^decay.

    A `decay` of 0.5 has Zinkevich's O(√T) regret; 0 keeps up with drift. The rate is in units of
    coef per gradient, so it depends on the scale of x. O(n) time and memory.

    >>> descent = OnlineGradientDescent(1, learning_rate=0.5)
    >>> descent.update([1.0], 4.0)
    >>> descent.step([-2.0])
    >>> descent.coef
    array([3.])
    """

    decay: Final[float]

    def __init__(
        self,
        n: int,
        learning_rate: float = 0.01,
        decay: float = 0.0,
        prior_coef: ArrayLike = 0.0,
        gradient: Gradient | None = None,
    ) -> None:
        super().__init__(n, learning_rate, prior_coef, gradient)
        self.decay = non_negative("decay", decay)

    @compiled
    def _move(self, gradient: Vector) -> None:
        rate = self.learning_rate * (math.pow(self._steps, -self.decay) if self.decay else 1.0)
        for i in range(len(gradient)):
            self._coef[i] -= rate * gradient[i]
