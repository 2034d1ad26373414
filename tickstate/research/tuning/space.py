"""What is searched. The methods see a unit cube, and each `Range` is one of its axes."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tickstate.compiled import Matrix, Vector
from tickstate.errors import InputError

Point = dict[str, Any]
MOST_SETTINGS = 50
# Of a range's width. Finer values would only be harder to read.
_DIGITS = 5


@dataclass(frozen=True)
class Range:
    """Values from `low` to `high`: every `step`, or any. `log` searches by ratio.

    >>> Range(2, 50).count, Range(0.0, 1.0, step=0.25).count, Range(0.0, 1.0).count
    (49, 5, None)
    """

    low: float
    high: float
    step: float | None = None
    log: bool = False

    def __post_init__(self) -> None:
        if not -1e100 < self.low < self.high < 1e100:
            raise InputError(f"a range must rise and be finite, not {self.low} to {self.high}")
        if self.log and (self.low <= 0 or self.step is not None):
            raise InputError("a log range must start above 0, and takes no step")
        if self.step is not None and not 1e-12 < self.step / (self.high - self.low) <= 1.0:
            raise InputError(f"the step {self.step} does not fit {self.low} to {self.high}")

    @property
    def is_whole(self) -> bool:
        return all(isinstance(n, numbers.Integral) for n in (self.low, self.high, self.step or 1))

    @property
    def count(self) -> int | None:
        """How many values there are, unless it is continuous."""
        if self.step is None and not self.is_whole:
            return None
        return math.floor((self.high - self.low) / (self.step or 1) + 1e-9) + 1

    def values(self, units: Vector) -> list[Any]:
        units, width = units.clip(0.0, 1.0), self.high - self.low
        if self.log:
            values = self.low * (self.high / self.low) ** units
        elif count := self.count:
            values = self.low + (self.step or 1) * np.minimum(np.floor(units * count), count - 1)
        else:
            values = self.low + width * units
        if self.is_whole:
            return [round(value) for value in values.tolist()]
        if self.step:
            return [float(f"{round(value / self.step, 9) * self.step:.9g}") for value in values]
        places = _DIGITS - math.floor(math.log10(min(width, self.low) if self.log else width))
        return [float(min(max(round(v, places), self.low), self.high)) for v in values.tolist()]

    def unit(self, value: float) -> float:
        """Where a value lies, from 0 to 1."""
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        if count := self.count:
            return ((value - self.low) / (self.step or 1) + 0.5) / count
        return (value - self.low) / (self.high - self.low)


class Space:
    def __init__(self, ranges: Mapping[str, Range]) -> None:
        if not 1 <= len(ranges) <= MOST_SETTINGS:
            raise InputError(f"vary from 1 to {MOST_SETTINGS} settings")
        self.ranges, self.size = dict(ranges), len(ranges)
        self.counts = [axis.count or math.inf for axis in ranges.values()]

    def points(self, units: Matrix) -> list[Point]:
        axes = zip(self.ranges.values(), units.T, strict=True)
        rows = zip(*(axis.values(column) for axis, column in axes), strict=True)
        return [dict(zip(self.ranges, row, strict=True)) for row in rows]

    def units(self, point: Point) -> list[float]:
        return [axis.unit(point[name]) for name, axis in self.ranges.items()]


def point_text(point: Point) -> str:
    return ", ".join(f"{name} = {'unset' if v is None else v}" for name, v in point.items())
