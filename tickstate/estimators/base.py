"""The one shape that all estimators have."""

import math
from collections.abc import Iterable

from numpy.typing import ArrayLike

from tickstate.compiled import Results, State, run_batch, state


@state
class Estimator(State):
    """`update` takes one sample; named results are NaN until there is data for them.

    A sample that is refused raises ValueError and changes nothing.
    """

    def update_many(
        self, *columns: ArrayLike, only: Iterable[str] | None = None, **named: ArrayLike
    ) -> Results:
        """`update` on each row of the columns; gives the results (or `only` some) after each."""
        return run_batch(self, "update", columns, named, only)


def positive(name: str, value: float) -> float:
    if not 0.0 < value < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value!r}")
    return value
