"""A Binance book: a REST snapshot, joined to the stream of changes."""

from collections import deque

from msgspec import Struct, field

from tickstate.connectors.book import Level, OrderBook
from tickstate.ticks import SECOND_NS, Sink

# 100 s of changes at the subscribed pace. A snapshot older than all of them is of no use.
MOST_HELD_CHANGES = 1000
# A side with this many levels may have been cut off by the request's limit.
_LEAST_LIMIT = 100
# How long the stream may stay behind a snapshot before the snapshot is doubted.
_JOIN_WITHIN_NS = 3 * SECOND_NS


class Change(Struct, gc=False):
    first_id: int = field(name="U")
    last_id: int = field(name="u")
    bids: list[Level] = field(name="b")
    asks: list[Level] = field(name="a")
    # Only USD-M sends it.
    previous_id: int | None = field(name="pu", default=None)


class Snapshot(Struct, rename="camel"):
    last_update_id: int
    bids: list[Level]
    asks: list[Level]


class BinanceBook(OrderBook):
    def __init__(self, instrument: str, sink: Sink) -> None:
        super().__init__(instrument, sink)
        self.held: deque[Change] = deque(maxlen=MOST_HELD_CHANGES)
        # When the snapshot came, until a change has been joined to it.
        self._snapshot_ns: int | None = None

    def forget(self, now_ns: int) -> None:
        super().forget(now_ns)
        self.held.clear()

    def take_change(self, change: Change, now_ns: int) -> None:
        before = self.update_id
        if before is not None and not self._advance(change, now_ns):
            self.forget(now_ns)
        elif self.update_id != before:
            self.publish(now_ns)
        # A book that has run low stays in use while its next snapshot is fetched.
        self.wants_snapshot |= self.update_id is None
        self.wants_snapshot |= self.bids.has_run_low or self.asks.has_run_low
        if self.wants_snapshot:
            self.held.append(change)

    def take_snapshot(self, snapshot: Snapshot, now_ns: int) -> None:
        if self.update_id is not None and not self.wants_snapshot:
            return
        self._load(snapshot)
        self.update_id, self._snapshot_ns = snapshot.last_update_id, now_ns
        if self.is_crossed or not all(self._advance(change, now_ns) for change in self.held):
            # Too old. The changes are kept, so that the next one need not be as new as they are.
            super().forget(now_ns)
            self.wants_snapshot = True
            return
        # With no change to compare it with, its age is not known yet.
        if self.held:
            self.publish(now_ns)
        self.held.clear()
        self.wants_snapshot = False

    def _load(self, snapshot: Snapshot) -> None:
        self.clear()
        self.apply(snapshot.bids, snapshot.asks)
        for side in (self.bids, self.asks):
            if len(side.levels) >= _LEAST_LIMIT:
                side.end_here()

    def _advance(self, change: Change, now_ns: int) -> bool:
        """Apply a change, or skip one that the book already has. False if it does not fit."""
        known_id, snapshot_ns = self.update_id or 0, self._snapshot_ns
        if change.last_id == known_id:
            return True
        if change.last_id < known_id:
            return snapshot_ns is not None and now_ns - snapshot_ns < _JOIN_WITHIN_NS
        if change.previous_id is None:
            follows = change.first_id <= known_id + 1
        else:
            # USD-M numbers all symbols' changes together, so they jump.
            spans_snapshot = snapshot_ns is not None and change.first_id <= known_id
            follows = change.previous_id == known_id or spans_snapshot
        if follows:
            self.apply(change.bids, change.asks)
            self.update_id, self._snapshot_ns = change.last_id, None
        return follows and not self.is_crossed
