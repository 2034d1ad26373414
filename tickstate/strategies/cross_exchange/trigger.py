"""When to go in and come out."""

import math

from tickstate.compiled import State, Transient, compiled, state
from tickstate.strategies.cross_exchange.band import Band
from tickstate.strategies.cross_exchange.confirmation import Confirmation, are_prompt, is_given
from tickstate.strategies.cross_exchange.edge import Edge
from tickstate.strategies.feed import Feed
from tickstate.ticks import SECOND_NS

_PEAK_WINDOW_NS = 60 * SECOND_NS


@state
class Trigger(State):
    """Sides are 1 for selling a, -1 for buying it, and 0 for neither.

    `action` starts at the entry level and lasts while the edge is positive; `holding` lasts until
    the spread is back at the basis. Both legs must confirm an entry and an exit.
    """

    action: Transient[int]
    holding: int
    count: int

    _entry: Transient[Confirmation]
    _exit: Transient[Confirmation]
    _acted_ns: Transient[int]

    _window: Transient[int]
    _peak: Transient[float] = -math.inf
    _earlier_peak: Transient[float] = -math.inf

    def __init__(self, a: Feed, b: Feed, conversion: Feed, confirm_s: float) -> None:
        self._entry, self._exit = (Confirmation(a, b, conversion, confirm_s) for _ in range(2))

    @compiled
    def judge(self, band: Band, edge: Edge, spread: float, now_ns: int) -> None:
        side, held = edge.side, self.holding
        # A mid that came back only because the book widened cannot be closed at.
        is_back = held and side != held and abs(spread - band.basis) >= edge.widening()
        if self._exit.wait(held if is_back else 0, now_ns):
            self.holding = 0
        if self.action:
            self._acted_ns = now_ns
        if self.action == side and edge.net > 0.0 and are_prompt(self._entry):
            return
        beyond = spread - edge.upper_entry if side > 0 else edge.lower_entry - spread
        # Within one dislocation, an action that has ended needs a fresh push to start again.
        is_repeat = self.holding == side and self._acted_ns != now_ns
        self.action = 0
        is_beyond = edge.net > 0.0 and beyond > (band.typical if is_repeat else 0.0)
        if self._entry.wait(side if is_beyond else 0, now_ns):
            self.count += is_repeat or self.holding != side
            self.action, self.holding, self._exit.side = side, side, 0

    @compiled
    def stand_down(self) -> None:
        self.action = self._entry.side = self._exit.side = 0

    @compiled
    def waiting_since_ns(self) -> int:
        """Since when a leg's next quote is awaited, or 0."""
        entry, exit_ = self._entry, self._exit
        return entry.since_ns if entry.side else exit_.since_ns if exit_.side else 0

    @compiled
    def settle(self, edge: Edge, seen_ns: int) -> None:
        """All the ticks of one receipt time are in, so the pair is not half updated."""
        window = seen_ns // _PEAK_WINDOW_NS
        if window != self._window:
            self._earlier_peak = self._peak if window == self._window + 1 else -math.inf
            self._window, self._peak = window, -math.inf
        if not self._entry.side and edge.net > self._peak:
            self._peak = edge.net

    def advice(self) -> tuple[int, int]:
        """The action, and the side to keep open.

        A repeated quote confirms too, but `judge` learns of one only at the next timer.
        """
        action = self._entry.side if is_given(self._entry) else self.action
        return action, action or (0 if is_given(self._exit) else self.holding)

    def peak(self, edge: Edge, now_ns: int) -> float:
        age = now_ns // _PEAK_WINDOW_NS - self._window
        peaks = (self._peak, self._earlier_peak)[: max(2 - age, 0)]
        return max((*peaks, edge.net if self.action else -math.inf))
