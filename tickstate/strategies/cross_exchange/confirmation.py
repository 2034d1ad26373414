"""When one leg moves first, the spread jumps although nothing can be traded."""

from typing import Final

from tickstate.compiled import State, Transient, compiled, state
from tickstate.strategies.cross_exchange.leg import heard_ns
from tickstate.strategies.feed import Feed
from tickstate.ticks import MILLISECOND_NS, SECOND_NS

# A feed this much later than usual is not stale yet, but its price is already history.
_MOST_LAG_NS = 250 * MILLISECOND_NS


@state
class Confirmation(State):
    """Waits until both legs have been quoted since the spread passed a level."""

    a: Final[Feed]
    b: Final[Feed]
    conversion: Final[Feed]
    _confirm_ns: Final[int]
    # The side for which a quote is awaited, or 0.
    side: Transient[int]
    since_ns: Transient[int]
    a_due_ns: Transient[int]
    b_due_ns: Transient[int]

    def __init__(self, a: Feed, b: Feed, conversion: Feed, confirm_s: float) -> None:
        self.a, self.b, self.conversion = a, b, conversion
        self._confirm_ns = round(confirm_s * SECOND_NS)

    @compiled
    def wait(self, side: int, now_ns: int) -> bool:
        """Start or go on waiting, or with a `side` of 0 stop. Gives whether the wait is over."""
        a, b = self.a, self.b
        if side and side != self.side:
            self.since_ns = now_ns
            # The leg that moved has spoken. The other's next message may already be on its way.
            self.a_due_ns = now_ns + (heard_ns(a) != now_ns) * (self._confirm_ns + a.lag.lag_ns)
            self.b_due_ns = now_ns + (heard_ns(b) != now_ns) * (self._confirm_ns + b.lag.lag_ns)
        self.side = side
        if not is_given(self):
            return False
        self.side = 0
        return True


# These are functions so that reading a signal can run them as Python, with nothing to compile.
@compiled
def is_given(wait: Confirmation) -> bool:
    if not wait.side:
        return False
    a_ns, b_ns = heard_ns(wait.a), heard_ns(wait.b)
    are_simultaneous = a_ns == b_ns and a_ns >= wait.since_ns
    have_spoken = are_simultaneous or (a_ns >= wait.a_due_ns and b_ns >= wait.b_due_ns)
    return have_spoken and are_prompt(wait)


@compiled
def are_prompt(wait: Confirmation) -> bool:
    return max(wait.a.lag.lag_ns, wait.b.lag.lag_ns, wait.conversion.lag.lag_ns) <= _MOST_LAG_NS
