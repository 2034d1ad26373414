"""When to go in and come out."""

import math
from typing import Final

from tickstate.compiled import State, Transient, compiled, state
from tickstate.strategies.cross_exchange.band import Band
from tickstate.strategies.cross_exchange.edge import Edge
from tickstate.strategies.cross_exchange.leg import heard_ns
from tickstate.strategies.feed import Feed
from tickstate.ticks import MILLISECOND_NS, SECOND_NS

_PEAK_WINDOW_NS = 60 * SECOND_NS
# A leg this much later than usual is not stale yet, but its price is already history.
_MOST_LAG_NS = 250 * MILLISECOND_NS


@state
class Trigger(State):
    """Sides are 1 for selling a, -1 for buying it, and 0 for neither.

    `action` starts at the entry level and lasts while the edge is positive; `holding` lasts until
    the spread is back at the basis.
    """

    _confirm_ns: Final[int]
    action: Transient[int]
    holding: int
    count: int

    # A side whose entry level is passed, but for which a leg's next quote is awaited.
    pending: Transient[int]
    pending_since_ns: Transient[int]
    a_due_ns: Transient[int]
    b_due_ns: Transient[int]
    _acted_ns: Transient[int]

    _window: Transient[int]
    _peak: Transient[float] = -math.inf
    _earlier_peak: Transient[float] = -math.inf

    def __init__(self, confirm_s: float) -> None:
        self._confirm_ns = round(confirm_s * SECOND_NS)

    @compiled
    def judge(self, band: Band, edge: Edge, spread: float, a: Feed, b: Feed, now_ns: int) -> None:
        side = edge.side
        if self.action:
            self._acted_ns = now_ns
        if self.action == side and edge.net > 0.0 and _are_prompt(a, b):
            return
        beyond = spread - edge.upper_entry if side > 0 else edge.lower_entry - spread
        # Within one dislocation, an action that has ended needs a fresh push to start again.
        is_repeat = self.holding == side and self._acted_ns != now_ns
        self.action = 0
        if not (edge.net > 0.0 and beyond > (band.typical if is_repeat else 0.0)):
            self.pending = 0
            return
        if self.pending != side:
            self.pending, self.pending_since_ns = side, now_ns
            # The leg that moved has spoken. The other's next message may already be on its way.
            self.a_due_ns = now_ns + (heard_ns(a) != now_ns) * (self._confirm_ns + a.lag.lag_ns)
            self.b_due_ns = now_ns + (heard_ns(b) != now_ns) * (self._confirm_ns + b.lag.lag_ns)
        if _is_confirmed(self, a, b):
            self.count += is_repeat or self.holding != side
            self.action, self.holding, self.pending = side, side, 0

    @compiled
    def settle(self, edge: Edge, seen_ns: int) -> None:
        """All the ticks of one receipt time are in, so the pair is not half updated."""
        if edge.side != self.holding:
            self.holding = 0
        window = seen_ns // _PEAK_WINDOW_NS
        if window != self._window:
            self._earlier_peak = self._peak if window == self._window + 1 else -math.inf
            self._window, self._peak = window, -math.inf
        if not self.pending and edge.net > self._peak:
            self._peak = edge.net

    def action_now(self, a: Feed, b: Feed) -> int:
        """A repeated quote confirms too, but `judge` learns of one only at the next timer."""
        return self.pending if self.pending and _is_confirmed(self, a, b) else self.action

    def peak(self, edge: Edge, now_ns: int) -> float:
        age = now_ns // _PEAK_WINDOW_NS - self._window
        peaks = (self._peak, self._earlier_peak)[: max(2 - age, 0)]
        return max((*peaks, edge.net if self.action else -math.inf))


@compiled
def _is_confirmed(trigger: Trigger, a: Feed, b: Feed) -> bool:
    a_ns, b_ns = heard_ns(a), heard_ns(b)
    are_simultaneous = a_ns == b_ns and a_ns >= trigger.pending_since_ns
    have_spoken = are_simultaneous or (a_ns >= trigger.a_due_ns and b_ns >= trigger.b_due_ns)
    return have_spoken and _are_prompt(a, b)


@compiled
def _are_prompt(a: Feed, b: Feed) -> bool:
    return max(a.lag.lag_ns, b.lag.lag_ns) <= _MOST_LAG_NS
