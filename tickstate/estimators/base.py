"""The one shape that all estimators have."""

import math
import numbers
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from tickstate.compiled import Results, State, Vector, compiled, run_batch, state


@state
class Estimator(State):
    """`update` takes one sample; named results are NaN until there is data or a prior for them.

    A sample that is refused raises ValueError and changes nothing.
    """

    __slots__ = ()

    def update_many(
        self, *columns: ArrayLike, only: Iterable[str] | None = None, **named: ArrayLike
    ) -> Results:
        """`update` on each row of the columns; gives the results (or `only` some) after each."""
        return run_batch(self, "update", columns, named, only)


@compiled
def is_usable(x: float) -> bool:
    """Finite, and small enough that sums of squares stay so."""
    return abs(x) < 1e100


@compiled
def are_usable(values: Vector) -> bool:
    all_are = True
    for x in values:
        all_are &= is_usable(x)
    return all_are


def positive(name: str, value: float) -> float:
    if not 0.0 < value < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value!r}")
    return value


def non_negative(name: str, value: float) -> float:
    if not 0.0 <= value < math.inf:
        raise ValueError(f"{name} must be finite and not negative, not {value!r}")
    return value


def finite(name: str, value: float) -> float:
    if not is_usable(value):
        raise ValueError(f"{name} must be finite and below 1e100, not {value!r}")
    return value


def fraction(name: str, value: float) -> float:
    if not 0.0 < value <= 1.0:
        raise ValueError(f"{name} must be above 0 and at most 1, not {value!r}")
    return value


def whole(name: str, value: int, most: int) -> int:
    if not isinstance(value, numbers.Integral) or not 1 <= value <= most:
        raise ValueError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")
    return int(value)


def finite_array(name: str, value: ArrayLike, *shape: int) -> Vector:
    """The value as floats. With a shape it must have that, but a number may stand for a vector."""
    try:
        array = np.array(value, np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a regular array of numbers") from None
    if not np.all(np.abs(array) < 1e100):
        raise ValueError(f"{name} must be finite and below 1e100")
    if len(shape) == 1 and array.ndim == 0:
        return np.full(shape, array)
    if shape and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return array
