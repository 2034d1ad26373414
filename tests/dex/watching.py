"""A pool connector feeding an engine, with everything that it says kept."""

import asyncio
import contextlib
import time

from tests.support import until
from tickstate.daemon.connect_pools import pool_connectors
from tickstate.engine import Engine
from tickstate.settings import parse_settings
from tickstate.ticks import PoolState

POOL = "pool:p"


class Watcher:
    def __init__(self, table, **strategy):
        strategy = {"kind": "stablecoin", "instrument": POOL, **strategy}
        self.settings = parse_settings({"pools": {"p": table}, "strategies": {"s": strategy}})
        self.engine = Engine(self.settings)
        self.notices, self.trades, self.signals = [], [], []
        self.engine.on_signal(lambda signal: signal.name == "s" and self.signals.append(signal))
        self._sink = self.engine.sink()
        self.slot, self.quote, self.flush = self._sink.slot, self._sink.quote, self._sink.flush
        # Compile first, so that no reply times out meanwhile.
        Engine({"watch": [POOL]}).quote(POOL, 1, 1.0, 1.0)

    def notice(self, now_ns, notice):
        self.notices.append(notice)
        self._sink.notice(now_ns, notice)

    def trade(self, slot, now_ns, price, size, side, venue_ms):
        self.trades.append((price, size, side))
        self._sink.trade(slot, now_ns, price, size, side, venue_ms)

    @property
    def states(self):
        return [notice for notice in self.notices if isinstance(notice, PoolState)]

    @property
    def signal(self):
        return self.engine.signal("s")

    async def at_block(self, number):
        def is_there():
            last = self.notices[-1] if self.notices else None
            return isinstance(last, PoolState) and last.block == number

        await until(is_there)
        return self.signal.values

    async def reason(self, text):
        return await until(lambda: text in (self.signal.reason or "") and self.signal.reason)


@contextlib.asynccontextmanager
async def watching(table, **strategy):
    watcher = Watcher(table, **strategy)
    [connector] = pool_connectors(watcher.settings, watcher, time.time_ns)
    task = asyncio.create_task(connector.run())
    try:
        yield watcher
    finally:
        assert not task.done(), task.exception()
        task.cancel()
        await asyncio.wait([task])
