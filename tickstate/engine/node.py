"""One signal's place in the router: its status, and when it expires and is repeated."""

from collections.abc import Callable, Sequence
from typing import Final

import numpy as np

from tickstate.compiled import Ints, State, attempt, compiled, handle, state
from tickstate.signals import STATUSES
from tickstate.strategies.base import HALTED, STALE, WARMING, Strategy
from tickstate.strategies.feed import Feed
from tickstate.ticks import NEVER_NS, SECOND_NS

# The longest that a bot goes on acting after the daemon has died.
LIFETIME_NS = 5 * SECOND_NS


@state
class Node(State):
    repeats: Final[bool]
    strategy: Final[Strategy]
    required: Final[tuple[Feed, ...]]
    _step: Callable[[int, int, int], bool]
    _on_error: Callable[[BaseException], None]

    # Its place in the router, which a reload may change.
    index: int
    status: int = WARMING
    # Set from outside the strategy. A failed strategy gets no more ticks; a held one learns on.
    has_failed: bool
    is_held: bool
    is_queued: bool
    _has_warmed: bool
    valid_until_ns: int
    _expires_ns: int
    _repeat_ns: int

    steps: int
    changes: int
    status_since_ns: int
    ns_in_status: Ints

    def __init__(
        self,
        strategy: Strategy,
        required: Sequence[Feed],
        on_error: Callable[[BaseException], None],
        repeats: bool,
    ) -> None:
        self.strategy, self.required = strategy, tuple(required)
        self._step, self._on_error, self.repeats = handle(strategy, "on_tick"), on_error, repeats
        self.ns_in_status = np.zeros(len(STATUSES), np.int64)

    @compiled
    def step(self, leg: int, event: int, now_ns: int) -> bool:
        self.steps += 1
        return not self.has_failed and attempt(self._step, self._on_error, (leg, event, now_ns))

    @compiled
    def review(self, is_material: bool, now_ns: int) -> bool:
        """Bring the status up to date, and say whether the signal must go out."""
        status = self._judge(now_ns)
        if status != self.status or self.status_since_ns == 0:
            self.ns_in_status[self.status] += now_ns - (self.status_since_ns or now_ns)
            self.status, self.status_since_ns, is_material = status, now_ns, True
        expires_ns = self.expiry_ns(now_ns)
        # A repeat is of use only if it lasts longer than the copy that bots hold.
        is_repeat = self.repeats and now_ns >= self._repeat_ns and expires_ns > self._expires_ns
        is_cut_short = expires_ns < self._expires_ns
        if not (is_material or is_repeat or is_cut_short):
            return False
        self.changes += is_material
        self._expires_ns, self._repeat_ns = expires_ns, expires_ns - (expires_ns - now_ns) // 2
        return True

    @compiled
    def expiry_ns(self, now_ns: int) -> int:
        has_valid_data = now_ns < self.valid_until_ns
        return min(now_ns + LIFETIME_NS, self.valid_until_ns if has_valid_data else NEVER_NS)

    @compiled
    def next_review_ns(self, now_ns: int) -> int:
        at_ns = self.valid_until_ns if now_ns < self.valid_until_ns else NEVER_NS
        if self.repeats:
            at_ns = min(at_ns, self._repeat_ns if now_ns < self._repeat_ns else self._expires_ns)
        return max(min(at_ns, self.strategy.wake_ns), now_ns + 1)

    @compiled
    def _judge(self, now_ns: int) -> int:
        valid_until_ns = self.strategy.valid_until_ns
        is_halted = self.has_failed or self.is_held or self.strategy.status == HALTED
        for feed in self.required:
            valid_until_ns = min(valid_until_ns, feed.fresh_until_ns)
            is_halted |= feed.is_halted
        self.valid_until_ns = valid_until_ns
        self._has_warmed |= self.strategy.status not in (WARMING, HALTED)
        if is_halted:
            return HALTED
        if now_ns < valid_until_ns:
            return self.strategy.status
        return STALE if self._has_warmed else WARMING
