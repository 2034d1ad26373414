"""A daemon for some of the signals, whose only subscriber and only disk are the front."""

import asyncio
import itertools
import logging
import pickle
from collections.abc import Iterator

from tickstate.cluster.clock import FollowingClock
from tickstate.cluster.measures import of_shard
from tickstate.cluster.messages import Opening, Orders
from tickstate.cluster.plan import Part
from tickstate.cluster.shard_store import ShardStore
from tickstate.daemon import Daemon
from tickstate.daemon.connect import Connectors
from tickstate.daemon.keeper import Keeper
from tickstate.daemon.steward import Steward
from tickstate.engine import Engine
from tickstate.signals import Measure, Signal
from tickstate.waiting import wait_at_most

# Reading this many pauses the ticks for about 5 ms.
_MOST_SIGNALS_AT_ONCE = 400


class Shard(Daemon):
    def __init__(self, index: int, front_ns: int, orders: Orders, opening: Opening) -> None:
        self.front_clock = FollowingClock(front_ns)
        self.store = ShardStore(index, opening)
        self._index = index
        super().__init__(self._take(orders).settings)
        self._clock, self.clock = self.front_clock, self.front_clock.now_ns
        self._connectors = Connectors(self.settings, self.engine.sink(), self.clock)
        self._keeper = _QuietKeeper(self.engine, self.store)
        self._steward = Steward(self.engine, self._keeper, self._clock)
        self._due: dict[str, None] = {}
        self._has_due = asyncio.Event()
        self.engine.on_change(self._note_change)

    async def start(self) -> None:
        await asyncio.to_thread(self.engine.wiring.warm_up)
        await self._steward.start()
        self.store.stored = {}

    async def run(self) -> None:
        """Until cancelled."""
        self._clock.watch_for_pauses(self._on_pause)
        async with asyncio.TaskGroup() as group:
            for job in (self._keep_time, self._connectors.run, self._steward.run):
                group.create_task(job())
            await self._keeper.keep_saving()

    async def save_for_good(self) -> None:
        self._steward.stop()
        await self._keeper.save_all(is_last=True)

    async def go_over_to(self, orders: Orders) -> None:
        await self.reload(self._take(orders).settings)
        self.store.stored = {}

    async def changed(self, patience_s: float) -> list[Signal]:
        """The signals that must go out, as soon as there are any."""
        await wait_at_most(self._has_due.wait(), patience_s)
        self.engine.advance(self.clock())
        names = list(itertools.islice(self._due, _MOST_SIGNALS_AT_ONCE))
        for name in names:
            del self._due[name]
        if not self._due:
            self._has_due.clear()
        return self.own_signals(names)

    def own_signals(self, names: list[str]) -> list[Signal]:
        return [self.engine.signal(name) for name in names if name not in self.store.borrowed]

    def measures(self) -> Iterator[Measure]:
        return of_shard(super().measures(), self._index, self.store.borrowed)

    def _take(self, orders: Orders) -> Part:
        part: Part = pickle.loads(orders.parcel)
        # Homes never change, so one that is no longer streamed is still another shard's.
        self.store.borrowed |= part.borrowed
        self.store.stored = orders.checkpoints
        return part

    def _note_change(self, name: str) -> None:
        self._due[name] = None
        self._has_due.set()


class _QuietKeeper(Keeper):
    def __init__(self, engine: Engine, store: ShardStore) -> None:
        super().__init__(engine, store)
        self._borrowed = store.borrowed

    def tell(self, name: str, text: str, level: int = logging.INFO) -> None:
        """Starts, commands and reloads are told by the front, once."""
        if level > logging.INFO and name not in self._borrowed:
            super().tell(name, text, level)
