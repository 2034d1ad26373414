"""Ticks of one or more instruments, as the closes of one index."""

import math
from typing import Final

import numpy as np

from tickstate.compiled import Ints, State, Vector, compiled, state
from tickstate.ticks import SECOND_NS

_BASKET_START = 100.0


@state
class Bars(State):
    """A bar ends at a multiple of its length, and a tick at that very time is its close.

    So a recorded bar, which is stamped with its end, gives what its ticks would have given.
    The index moves by the mean return of the members that have had a price before.
    """

    length_ns: Final[int]
    # Of the bar that is open, or 0.
    end_ns: int
    closed_ns: int
    log_close: float
    # By member, and 0 before its first price.
    closes: Vector
    _prices: Vector
    _heard_ns: Ints
    _heard_at_end: int

    def __init__(self, length_s: float, members: int) -> None:
        self.length_ns = round(length_s * SECOND_NS)
        self.closes, self._prices = np.zeros(members), np.zeros(members)
        self._heard_ns = np.zeros(members, np.int64)

    @compiled
    def take(self, member: int, price: float, now_ns: int) -> bool:
        """Gives whether the bar is complete: every member has had a tick at its end."""
        self._prices[member] = price
        if now_ns <= self.closed_ns:
            return False
        if not self.end_ns:
            self.end_ns = now_ns + -now_ns % self.length_ns
        if now_ns == self.end_ns and self._heard_ns[member] != now_ns:
            self._heard_ns[member] = now_ns
            self._heard_at_end += 1
        return self._heard_at_end == len(self._prices)

    @compiled
    def close(self) -> None:
        growth, members = 0.0, 0
        for i in range(len(self._prices)):
            if self.closes[i]:
                growth += self._prices[i] / self.closes[i]
                members += 1
            self.closes[i] = self._prices[i]
        if len(self.closes) == 1:
            self.log_close = math.log(self.closes[0])
        elif members:
            self.log_close += math.log(growth / members)
        else:
            self.log_close = math.log(_BASKET_START)
        self.closed_ns, self.end_ns, self._heard_at_end = self.end_ns, 0, 0
