"""The one way from a tick to the strategies, live and in replay."""

from collections.abc import Callable, Sequence
from typing import Final

import numpy as np

from tickstate.compiled import Ints, Matrix, State, Table, compiled, state
from tickstate.engine.deadlines import Deadlines
from tickstate.engine.node import Node
from tickstate.strategies.base import NO_LEG, TIMER
from tickstate.strategies.feed import DROPPED, Feed
from tickstate.ticks import KIND, NEVER_NS, NOTICE, QUOTE, SLOT, TIME_NS, TRADE, VALUE, VENUE_MS

# Leaves room to add any deadline; it is in the year 2116.
_LATEST_NS = 2**62


@state
class Lane(State):
    """An instrument's feed, and the nodes that have it as a leg, its own market first."""

    feed: Final[Feed]
    nodes: Final[tuple[Node, ...]]
    legs: Final[Ints]

    def __init__(self, feed: Feed, routes: Sequence[tuple[Node, int]]) -> None:
        self.feed = feed
        self.nodes = tuple(node for node, _ in routes)
        self.legs = np.array([leg for _, leg in routes], np.int64)


@state
class Router(State):
    """Signals that must go out wait in `queue` until time moves on or `flush` is called."""

    lanes: Final[tuple[Lane, ...]]
    nodes: Final[tuple[Node, ...]]
    deadlines: Final[Deadlines]
    _publish: Callable[[int], None]
    _queue: Ints
    _queue_start: int
    _queued: int
    has_listeners: bool
    now_ns: int

    def __init__(
        self, lanes: Sequence[Lane], nodes: Sequence[Node], publish: Callable[[int], None]
    ) -> None:
        self.lanes, self.nodes, self._publish = tuple(lanes), tuple(nodes), publish
        self.deadlines, self._queue = Deadlines(len(nodes)), np.zeros(len(nodes), np.int64)

    @compiled
    def quote(
        self,
        slot: int,
        now_ns: int,
        bid: float,
        ask: float,
        bid_size: float,
        ask_size: float,
        venue_ms: int,
    ) -> None:
        if now_ns > self.now_ns:
            self.advance(now_ns)
        feed = self.lanes[slot].feed
        fresh_until_ns = feed.fresh_until_ns
        event = feed.take_quote(self.now_ns, bid, ask, bid_size, ask_size, venue_ms)
        self.route(slot, _news(event, feed, fresh_until_ns, self.now_ns), False)

    @compiled
    def trade(
        self, slot: int, now_ns: int, price: float, size: float, side: int, venue_ms: int
    ) -> None:
        if now_ns > self.now_ns:
            self.advance(now_ns)
        feed = self.lanes[slot].feed
        fresh_until_ns = feed.fresh_until_ns
        event = feed.take_trade(self.now_ns, price, size, side, venue_ms)
        self.route(slot, _news(event, feed, fresh_until_ns, self.now_ns), False)

    @compiled
    def value(self, slot: int, now_ns: int, value: float) -> None:
        if now_ns > self.now_ns:
            self.advance(now_ns)
        self.route(slot, self.lanes[slot].feed.take_value(self.now_ns, value), False)

    @compiled
    def run(self, keys: Table, numbers: Matrix, start: int, stop: int) -> int:
        """Play rows of a TickBatch. Gives the row at which it stopped: `stop`, or a notice."""
        for i in range(start, stop):
            slot, now_ns, kind = keys[i, SLOT], keys[i, TIME_NS], keys[i, KIND]
            first, second, third = numbers[i, 0], numbers[i, 1], numbers[i, 2]
            if kind == QUOTE:
                self.quote(slot, now_ns, first, second, third, numbers[i, 3], keys[i, VENUE_MS])
            elif kind == TRADE:
                self.trade(slot, now_ns, first, second, int(third), keys[i, VENUE_MS])
            elif kind == VALUE:
                self.value(slot, now_ns, first)
            else:
                return i
        return stop

    @compiled
    def route(self, slot: int, event: int, is_material: bool) -> None:
        """The market learns first, but goes out last: bots act on the strategies' signals."""
        lane = self.lanes[slot]
        if len(lane.nodes) == 0:
            return
        market = lane.nodes[0]
        has_market_changed = event != DROPPED and market.step(0, event, self.now_ns)
        for i in range(1, len(lane.nodes)):
            self.tell(lane.nodes[i].index, lane.legs[i], event, is_material)
        self.tell(market.index, 0, DROPPED, is_material or has_market_changed)

    @compiled
    def tell(self, index: int, leg: int, event: int, is_material: bool) -> None:
        node, now_ns = self.nodes[index], self.now_ns
        if event != DROPPED:
            is_material |= node.step(leg, event, now_ns)
        if node.review(is_material, now_ns) and self.has_listeners and not node.is_queued:
            self._queue[(self._queue_start + self._queued) % len(self._queue)] = index
            self._queued += 1
            node.is_queued = True
        # A deadline that moves later is left to fire early, which spares the tree most ticks.
        at_ns = node.next_review_ns(now_ns)
        if at_ns < self.deadlines.at_ns[index]:
            self.deadlines.move(index, at_ns)

    @compiled
    def advance(self, now_ns: int) -> None:
        """Fire each deadline up to `now_ns` at its own time. A step back is no time passed."""
        if now_ns > _LATEST_NS:
            raise ValueError("the time is too far ahead to be nanoseconds since 1970")
        if self.now_ns == 0 and now_ns > 0:
            self.review_all(now_ns)
        while True:
            self.flush()
            index = self.deadlines.first()
            at_ns = self.deadlines.at_ns[index]
            if at_ns > now_ns:
                break
            self.now_ns = max(self.now_ns, at_ns)
            self.deadlines.move(index, NEVER_NS)
            strategy, event = self.nodes[index].strategy, DROPPED
            if strategy.wake_ns <= self.now_ns:
                strategy.wake_ns, event = NEVER_NS, TIMER
            self.tell(index, NO_LEG, event, False)
        self.now_ns = max(self.now_ns, now_ns)

    @compiled
    def review_all(self, at_ns: int) -> None:
        for index in range(len(self.nodes)):
            self.deadlines.move(index, at_ns)

    @compiled
    def flush(self) -> None:
        # The queue is in order before each call, since a listener may send inputs.
        while self._queued:
            index = self._queue[self._queue_start]
            self._queue_start = (self._queue_start + 1) % len(self._queue)
            self._queued -= 1
            self.nodes[index].is_queued = False
            self._publish(index)

    @compiled
    def next_deadline_ns(self) -> int:
        return int(self.deadlines.at_ns[self.deadlines.first()])


@compiled
def _news(event: int, feed: Feed, until_ns: int, now_ns: int) -> int:
    """A dropped tick is news if it ends or restores trust in a feed that had it `until_ns`."""
    if event != DROPPED:
        return event
    is_news = feed.fresh_until_ns < until_ns or until_ns <= now_ns < feed.fresh_until_ns
    return NOTICE if is_news else DROPPED
