"""Serves the simulated venues on loopback, and plays a market or a capture on them."""

import asyncio
import contextlib
import ssl
import time
from collections.abc import AsyncIterator, Iterable, Sequence

from aiohttp import web

from tickstate.simulator.binance import SimulatedBinance
from tickstate.simulator.bybit import SimulatedBybit
from tickstate.simulator.captures import RecordedFrame
from tickstate.simulator.faults import FAULTS
from tickstate.simulator.market import Product, SimulatedMarket
from tickstate.simulator.venue import SimulatedVenue


class Simulator:
    def __init__(self, products: Sequence[Product]) -> None:
        self.binance, self.bybit = SimulatedBinance(products), SimulatedBybit(products)
        self.venues: dict[str, SimulatedVenue] = {"binance": self.binance, "bybit": self.bybit}
        self.port, self._is_secure = 0, False

    @contextlib.asynccontextmanager
    async def serving(
        self, port: int = 0, tls: ssl.SSLContext | None = None
    ) -> AsyncIterator["Simulator"]:
        app = web.Application()
        for venue in self.venues.values():
            app.add_routes(venue.routes())
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start()
            self.port, self._is_secure = runner.addresses[0][1], tls is not None
            yield self
        finally:
            await runner.cleanup()

    def venue_settings(self) -> dict[str, dict[str, str]]:
        """The `venues` table that points a daemon here."""
        address = f"{'s' * self._is_secure}://127.0.0.1:{self.port}"
        urls = {"ws_url": f"ws{address}", "rest_url": f"http{address}"}
        return {name: dict(urls) for name in self.venues}

    async def inject(self, fault: str, instrument: str, duration_s: float = 2.0) -> None:
        """Do one of `FAULTS` to an instrument or its venue. It returns once the data is good."""
        venue = self.venues[instrument.partition(":")[0]]
        [product] = (product for product in venue.products if product.instrument == instrument)
        await FAULTS[fault](venue, product, duration_s)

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
