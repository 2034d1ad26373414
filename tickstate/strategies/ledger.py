"""The bot's position: its last statement for each venue, and the fills that are newer."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from tickstate.compiled import Ints, State, Transient, Vector, state
from tickstate.errors import InputError
from tickstate.signals import Fill, Inventory
from tickstate.strategies.feed import Feed
from tickstate.ticks import NEVER_NS, SECOND_NS, Instrument

_CLOCK_SLACK_NS = 5 * SECOND_NS
_REMEMBERED_FILLS = 1024
_SMALLEST, _LARGEST = 1e-30, 1e30


@state
class Ledger(State):
    """`total` is in units of the quoted instrument, and NaN until a position is stated.

    From then on, a venue whose own position has not been stated counts as its fills.
    """

    _positions: Vector
    # When each position was stated, by the bot's clock; 0 if never.
    _stated_ns: Ints
    _filled_ns: Ints
    # A statement from before this does not count as current.
    _restarted_ns: int
    total: float = math.nan
    valid_until_ns: int = NEVER_NS
    # A statement older than a fill that is no longer remembered cannot be brought up to date.
    _forgotten_ns: Transient[Ints]

    def __init__(self, feeds: Sequence[Feed], stale_after_s: float = 1e9) -> None:
        self._names = [feed.instrument.id for feed in feeds]
        self._units = [feed.multiplier / feeds[0].multiplier for feed in feeds]
        self._lifetime_ns = round(stale_after_s * SECOND_NS)
        self._fills: list[deque[tuple[int, float]]] = [deque() for _ in feeds]
        self._positions = np.zeros(len(feeds))
        self._stated_ns = self._filled_ns = self._forgotten_ns = np.zeros(len(feeds), np.int64)

    def check(self, message: Inventory | Fill, now_ns: int) -> int:
        """The leg that a message is about. Raises InputError if it cannot be right."""
        name = Instrument.parse(message.instrument).id if message.instrument else self._names[0]
        if name not in self._names:
            raise InputError(f"{name} is not a leg; choose from {', '.join(self._names)}")
        if message.ts_ns and message.ts_ns > now_ns + _CLOCK_SLACK_NS:
            ahead_s = (message.ts_ns - now_ns) / SECOND_NS
            raise InputError(f"ts_ns is {ahead_s:.0f} s in the future; check the bot's clock")
        if message.ts_ns and message.ts_ns < now_ns // 100:
            raise InputError("ts_ns must be in nanoseconds since 1970")
        if isinstance(message, Inventory):
            if abs(message.position) > _LARGEST:
                raise InputError("position is too large")
        elif message.side not in ("buy", "sell"):
            raise InputError(f'side must be "buy" or "sell", not {message.side!r}')
        elif not all(_SMALLEST <= number <= _LARGEST for number in (message.price, message.size)):
            raise InputError("a fill's price and size must be between 1e-30 and 1e30")
        return self._names.index(name)

    def take(self, message: Inventory | Fill, leg: int, now_ns: int) -> None:
        fills, stated_ns = self._fills[leg], int(self._stated_ns[leg])
        # Messages without a time count in the order in which they come.
        at_ns = message.ts_ns or max(now_ns, stated_ns + 1, int(self._filled_ns[leg]))
        if isinstance(message, Fill):
            size = message.size if message.side == "buy" else -message.size
            fills.append((at_ns, size))
            self._filled_ns[leg] = max(self._filled_ns[leg], at_ns)
            if len(fills) > _REMEMBERED_FILLS:
                self._forgotten_ns[leg] = max(self._forgotten_ns[leg], fills.popleft()[0])
            if at_ns > stated_ns:
                self._positions[leg] += size
        elif at_ns >= max(stated_ns, self._forgotten_ns[leg]):
            self._fills[leg] = deque(fill for fill in fills if fill[0] > at_ns)
            self._positions[leg] = message.position + sum(size for _, size in self._fills[leg])
            self._stated_ns[leg] = at_ns
        self._add_up()

    def restart(self, now_ns: int) -> None:
        """Fills may have come while nobody listened, and those before are known only as a sum."""
        self._forgotten_ns[:] = self._filled_ns
        self._restarted_ns = now_ns
        self._add_up()

    def problem(self, now_ns: int) -> str:
        stated_ns, name = self._oldest()
        if stated_ns < self._restarted_ns:
            return f"the inventory on {name} is from before the restart; send the position again"
        age_s = (now_ns - stated_ns) / SECOND_NS
        return f"the inventory on {name} is {age_s:.0f} s old; send the position again"

    def _add_up(self) -> None:
        if self._stated_ns.any():
            # Rounding makes a closed position exactly zero.
            self.total = round(float(self._positions @ self._units), 12)
            stated_ns = self._oldest()[0]
            is_current = stated_ns >= self._restarted_ns
            self.valid_until_ns = stated_ns + self._lifetime_ns if is_current else 0

    def _oldest(self) -> tuple[int, str]:
        stated = zip(self._stated_ns.tolist(), self._names, strict=True)
        return min((at_ns, name) for at_ns, name in stated if at_ns)
