"""The earliest of many deadlines, each of which can be moved."""

import numpy as np

from tickstate.compiled import Ints, State, compiled, state
from tickstate.ticks import NEVER_NS


@state
class Deadlines(State):
    """A tournament tree: each branch names the earlier of its two. Ties go to the lower index."""

    at_ns: Ints
    _winners: Ints

    def __init__(self, count: int) -> None:
        leaves = 1 << max(count - 1, 1).bit_length()
        winners = [0] * leaves + list(range(leaves))
        for branch in range(leaves - 1, 0, -1):
            winners[branch] = winners[2 * branch]
        self.at_ns, self._winners = np.full(leaves, NEVER_NS), np.array(winners)

    @compiled
    def first(self) -> int:
        return int(self._winners[1])

    @compiled
    def move(self, index: int, at_ns: int) -> None:
        times, winners = self.at_ns, self._winners
        times[index] = at_ns
        branch = (len(times) + index) >> 1
        while branch:
            left, right = winners[2 * branch], winners[2 * branch + 1]
            winners[branch] = left if times[left] <= times[right] else right
            branch >>= 1
