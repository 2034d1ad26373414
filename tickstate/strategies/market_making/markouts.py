"""What the bot's own fills were worth a little later."""

import math
from typing import Final

import numpy as np

from tickstate.compiled import Ints, Matrix, State, Transient, compiled, state
from tickstate.signals import Fill
from tickstate.ticks import NEVER_NS, SECOND_NS

# Fills that fall due within a sixteenth of the horizon share a slot, so any number fit.
_SLOTS_PER_HORIZON = 16
_SLOTS = _SLOTS_PER_HORIZON + 2
_FILLS, _VALUE, _NET_SIZE, _NET_COST, _NET_FAIR_VALUE = range(5)
_MEMORY_FILLS = 100.0
_HALF_LIFE_NS = 3600 * SECOND_NS


@state
class Markouts(State):
    """Means over recent fills, weighted by value, as shares of the price."""

    _horizon_ns: Final[int]
    _waiting: Transient[Matrix]
    _due_ns: Transient[Ints]
    next_due_ns: Transient[int] = NEVER_NS

    fills: float
    _value: float
    _faded_ns: int
    # The fair price after the horizon, against the fill's price and against the fair price then.
    gain: float
    drift: float

    def __init__(self, horizon_ns: int) -> None:
        self._horizon_ns = horizon_ns
        self._waiting, self._due_ns = np.zeros((_SLOTS, 5)), np.full(_SLOTS, NEVER_NS)

    def add(self, fill: Fill, fair: float, now_ns: int) -> None:
        """A fill is not marked if it is reported after its horizon, or at an impossible price."""
        due_ns = min(fill.ts_ns or now_ns, now_ns) + self._horizon_ns
        if due_ns <= now_ns or not 0.5 * fair < fill.price < 2.0 * fair:
            return
        slot = due_ns * _SLOTS_PER_HORIZON // self._horizon_ns % _SLOTS
        size = fill.size if fill.side == "buy" else -fill.size
        self._waiting[slot] += 1.0, fill.size * fill.price, size, size * fill.price, size * fair
        self._due_ns[slot] = min(self._due_ns[slot], due_ns)
        self.next_due_ns = min(self.next_due_ns, due_ns)

    @compiled
    def settle(self, fair: float, now_ns: int) -> None:
        """Mark the fills that are due; with a `fair` of NaN, drop them."""
        waiting, self.next_due_ns = self._waiting, NEVER_NS
        for slot in range(_SLOTS):
            if self._due_ns[slot] > now_ns:
                self.next_due_ns = min(self.next_due_ns, self._due_ns[slot])
                continue
            if not math.isnan(fair):
                kept = math.exp(-waiting[slot, _FILLS] / _MEMORY_FILLS)
                self.fills = kept * self.fills + waiting[slot, _FILLS]
                value, worth = waiting[slot, _VALUE], waiting[slot, _NET_SIZE] * fair
                self._value = kept * self._value + value
                gain, drift = (
                    worth - waiting[slot, _NET_COST],
                    worth - waiting[slot, _NET_FAIR_VALUE],
                )
                self.gain += (gain - value * self.gain) / self._value
                self.drift += (drift - value * self.drift) / self._value
            self._due_ns[slot] = NEVER_NS
            for column in range(waiting.shape[1]):
                waiting[slot, column] = 0.0

    @compiled
    def fade(self, now_ns: int) -> None:
        """Bad fills that widen the quotes until none come must not keep them wide for ever."""
        if self.fills:
            kept = math.exp2(min(self._faded_ns - now_ns, 0) / _HALF_LIFE_NS)
            self.fills, self._value = kept * self.fills, kept * self._value
        self._faded_ns = now_ns
