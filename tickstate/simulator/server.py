"""Serves the simulated venues on loopback, and plays a market or a capture on them."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterable, Sequence

from aiohttp import web

from tickstate.simulator.binance import SimulatedBinance
from tickstate.simulator.bybit import SimulatedBybit
from tickstate.simulator.captures import RecordedFrame
from tickstate.simulator.market import Product, SimulatedMarket
from tickstate.simulator.venue import SimulatedVenue


class Simulator:
    def __init__(self, products: Sequence[Product]) -> None:
        self.binance, self.bybit = SimulatedBinance(products), SimulatedBybit(products)
        self.venues: dict[str, SimulatedVenue] = {"binance": self.binance, "bybit": self.bybit}
        self.port = 0

    @contextlib.asynccontextmanager
    async def serving(self, port: int = 0) -> AsyncIterator["Simulator"]:
        app = web.Application()
        for venue in self.venues.values():
            app.add_routes(venue.routes())
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
            self.port = runner.addresses[0][1]
            yield self
        finally:
            await runner.cleanup()

    def venue_settings(self) -> dict[str, dict[str, str]]:
        """The `venues` table that points a daemon here."""
        address = f"127.0.0.1:{self.port}"
        urls = {"ws_url": f"ws://{address}", "rest_url": f"http://{address}"}
        return {name: dict(urls) for name in self.venues}

    async def play(self, market: SimulatedMarket) -> None:
        """Play the market in real time until cancelled."""
        started = time.monotonic() - market.elapsed_s
        while True:
            for tick in market.step():
                await self.venues[tick.product.venue].publish(tick)
            await asyncio.sleep(started + market.elapsed_s - time.monotonic())

    async def play_recorded(self, frames: Iterable[RecordedFrame], speed: float = 1.0) -> None:
        """Play captured frames, `speed` times as fast as they were recorded."""
        started, first_s = time.monotonic(), None
        for frame in frames:
            first_s = first_s or frame.time_s
            wait_s = started + (frame.time_s - first_s) / speed - time.monotonic()
            if wait_s > 0.001:
                await asyncio.sleep(wait_s)
            await self.venues[frame.venue].publish_recorded(frame.text, frame.is_perp)
